"""The rules that two skills, or two agents, share neither a name nor a description."""

from collections.abc import Set
from pathlib import Path

from gatewright.compiler.definitions.definition import Definition, DefinitionKind
from gatewright.compiler.definitions.library import plugin_of
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.skills.lint.index import DefinitionIndex, NameDeclaration
from gatewright.spec.diagnostics import Code, Location


def check_unique_name(
    definition: Definition, linted: Set[Definition], index: DefinitionIndex, problems: Problems
) -> None:
    """Report a name that something else has too. Of two linted files, the later is at fault."""
    other = _first_clash(definition, linted, index)
    if other is None:
        return
    message = f"another {definition.kind} has the name `{definition.name}`"
    hint = f"keep one, or rename one; the other is in {_file_and_line(other.location)}"
    if other.location.file in index.project.manifests.files:
        hint += ", which could name this file as its `definition`"
    problems.error(Code.DUPLICATE_NAME, definition.at("name"), message, hint)


def check_unique_descriptions(
    linted: Set[Definition], index: DefinitionIndex, problems: Problems
) -> None:
    """Warn of each linted definition whose description one of another name has too."""
    first_users: dict[tuple[DefinitionKind, str], Definition] = {}
    # The files that are not linted go first, so that the linted one of a pair gets the warning.
    for definition in sorted(index.definitions, key=lambda candidate: candidate in linted):
        description = " ".join(definition.description.casefold().split())
        if not description or "[todo:" in description:
            continue
        other = first_users.setdefault((definition.kind, description), definition)
        if definition in linted and other.name != definition.name:
            message = f"`{other.name}` has the same description"
            hint = f"say what sets this one apart from {_file_and_line(other.at('description'))}"
            location = definition.at("description")
            problems.warning(Code.DESCRIPTION_DUPLICATE, location, message, hint)


def _first_clash(
    definition: Definition, linted: Set[Definition], index: DefinitionIndex
) -> NameDeclaration | None:
    has_reached_itself = False
    for declaration in index.declarations_of(definition.kind, definition.name):
        if declaration.definition is definition:
            has_reached_itself = True
        if has_reached_itself and declaration.definition in linted:
            continue
        if _share_a_namespace(definition, declaration):
            return declaration
    return None


def _share_a_namespace(definition: Definition, other: NameDeclaration) -> bool:
    """Return whether one loader would see both.

    A plugin has names of its own, and so has each host's folder, such as `.claude`, and each
    package that keeps its own `skills/` or `agents/`.
    """
    other_file = other.location.file
    if other.definition:
        differing_parts = set(definition.file.parts) ^ set(other_file.parts)
        host_count = sum(part.startswith(".") for part in differing_parts)
        is_copy = other.definition.source.text == definition.source.text
        is_in_plugin = plugin_of(definition.file) is not None
        if host_count > 1 or (host_count == 1 and (is_copy or is_in_plugin)):
            return False
        packages = {_package_of(definition.file), _package_of(other_file)} - {None}
        if len(packages) > 1 and not is_in_plugin:
            return False
    return plugin_of(definition.file) == plugin_of(other_file)


def _package_of(file: Path) -> Path | None:
    """Return what holds the nearest `skills/` or `agents/`, directly or in a host's folder."""
    for folder in file.parents:
        if folder.name in ("skills", "agents"):
            holder = folder.parent
            return holder.parent if holder.name.startswith(".") else holder
    return None


def _file_and_line(location: Location) -> str:
    file = relative_path(location.file, Path.cwd()).removeprefix("./")
    return f"{file}:{location.line}"
