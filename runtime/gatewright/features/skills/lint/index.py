"""All the skills and agents around the linted files, for the rules that look one up by name."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import Definition, DefinitionKind
from gatewright.compiler.definitions.library import SkillLibrary, default_roots, plugin_of
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.features.skills.project import SkillsProject
from gatewright.spec.agent import TargetManifest
from gatewright.spec.diagnostics import Location

# A skill is test data if `fixtures` is among this many last parts of its path.
_FIXTURE_DEPTH = 5


class NameDeclaration(NamedTuple):
    """A place that gives a name to a skill or an agent."""

    kind: DefinitionKind
    name: str
    location: Location
    # None where a manifest or another YAML file declares the name.
    definition: Definition | None = None


class DefinitionIndex:
    """The skills and agents of Markdown files, of manifests, and of other tools' YAML files."""

    def __init__(
        self, project: SkillsProject, definitions: Sequence[Definition], yaml_files: Sequence[Path]
    ) -> None:
        self.project = project
        self.definitions = definitions
        self.skills = SkillLibrary(filter(_is_usable_skill, definitions))
        self._yaml_files = yaml_files
        self._libraries: dict[tuple[Path, ...], SkillLibrary] = {}

    @property
    def names(self) -> set[str]:
        """Return every declared name, as it is written."""
        declarations = chain.from_iterable(self._declarations.values())
        return {declaration.name for declaration in declarations}

    @property
    def agent_names(self) -> list[str]:
        """Return the name of every agent, with its case folded."""
        return [name for kind, name in self._declarations if kind == "agent"]

    def declarations_of(self, kind: DefinitionKind, name: str) -> list[NameDeclaration]:
        """Return all that declare the name, in any case. Markdown files come last, by path."""
        return self._declarations.get((kind, name.casefold()), [])

    def find_agent(self, name: str, caller: Definition) -> NameDeclaration | None:
        """Return the agent that a caller means by the name, preferring one of its own plugin."""
        declarations = self.declarations_of("agent", without_plugin(name))
        for declaration in declarations:
            if plugin_of(declaration.location.file) == plugin_of(caller.file):
                return declaration
        return declarations[0] if declarations else None

    def has_skill(self, name: str, caller: Definition) -> bool:
        """Return whether the caller can reach a skill of that name."""
        return bool(self.skills.find(name) or self._library_of(caller).find(name))

    def _library_of(self, caller: Definition) -> SkillLibrary:
        """Return the skills in the caller's roots, where git may ignore them or they are linked."""
        roots = default_roots(caller.file, self.project.repository)
        agent = self.project.agents_by_definition.get(caller.file)
        if agent:
            roots += [agent.paths.folder / name for name in agent.manifest.skills_roots]
        key = tuple(roots)
        if key not in self._libraries:
            self._libraries[key] = SkillLibrary.of(roots)
        return self._libraries[key]

    @cached_property
    def _declarations(self) -> dict[tuple[DefinitionKind, str], list[NameDeclaration]]:
        declarations = list(self._manifest_declarations())
        for file in self._yaml_files:
            declarations.extend(_yaml_declarations(file))
        for definition in self.definitions:
            declarations.append(
                NameDeclaration(definition.kind, definition.name, definition.at("name"), definition)
            )

        by_name: dict[tuple[DefinitionKind, str], list[NameDeclaration]] = {}
        for declaration in declarations:
            key = (declaration.kind, declaration.name.casefold())
            by_name.setdefault(key, []).append(declaration)
        return by_name

    def _manifest_declarations(self) -> Iterator[NameDeclaration]:
        agent_files = {
            definition.name.casefold(): definition.file
            for definition in self.definitions
            if definition.kind == "agent"
        }
        for target in self.project.manifests.targets:
            target_id = target.manifest.id
            # A manifest that names the Markdown file is that same agent, and not a second one.
            if agent_files.get(target_id.casefold()) not in _files_named_by(target):
                yield NameDeclaration("agent", target_id, (target.place / "id").location)


def without_plugin(name: str) -> str:
    """Return a name such as `plugin:reviewer` without its plugin."""
    return name.rpartition(":")[2]


def _is_usable_skill(definition: Definition) -> bool:
    is_fixture = "fixtures" in definition.file.parts[-_FIXTURE_DEPTH:]
    return definition.kind == "skill" and not is_fixture


def _files_named_by(target: Declared[TargetManifest]) -> set[Path]:
    manifest = target.manifest
    names = [getattr(manifest, "definition", None), *manifest.prompts.values(), *manifest.files]
    return {Path(abspath(target.paths.folder / name)) for name in names if isinstance(name, str)}


def _yaml_declarations(file: Path) -> Iterator[NameDeclaration]:
    kind = _kind_of_yaml_file(file)
    if kind is None:
        return
    source = read_source(file, None, Problems())
    if source is None:
        return
    for value, place in read_yaml(source, Problems()).documents:
        if isinstance(value, dict) and isinstance(value.get("name"), str):
            yield NameDeclaration(kind, value["name"], (place / "name").location)


def _kind_of_yaml_file(file: Path) -> DefinitionKind | None:
    """Tell what a YAML file defines by its own name, or by those of the two folders above it."""
    words = {folder.removesuffix("s") for folder in file.parent.parts[-2:]}
    words.add(file.stem)
    if "skill" in words:
        return "skill"
    if "agent" in words:
        return "agent"
    return None
