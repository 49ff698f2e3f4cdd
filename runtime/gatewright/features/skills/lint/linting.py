"""Lint skills and agents: read them, apply the rules, and keep what is not suppressed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.definition import Definition, read_definition
from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository, real_path
from gatewright.features.skills.contracts.contract import definition_contract
from gatewright.features.skills.lint.delegation import check_cycles, check_sub_agents
from gatewright.features.skills.lint.duplicates import check_unique_descriptions, check_unique_name
from gatewright.features.skills.lint.identifiers import check_field_spelling, check_identifiers
from gatewright.features.skills.lint.index import DefinitionIndex
from gatewright.features.skills.lint.links import check_links
from gatewright.features.skills.lint.skill_uses import check_preloads, check_skill_calls
from gatewright.features.skills.lint.specification import check_specification
from gatewright.features.skills.lint.style import check_style
from gatewright.features.skills.lint.suppressions import suppressed_rules
from gatewright.features.skills.lint.triggers import check_trigger
from gatewright.features.skills.project import SkillsProject
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.lint import LintSettings


def lint_files(
    project: SkillsProject, files: Sequence[Path], ignored: Collection[str]
) -> list[Diagnostic]:
    """Return the problems in `files`, apart from those of the rules in `ignored`.

    Only these files are reported on, but they are judged among the definitions around them.
    """
    problems = Problems()
    linted = _read_definitions(files, problems)
    index = _build_index(project, files, linted)

    known_names = _known_names(project, index)
    for definition in linted:
        _check_alone(definition, project.settings, known_names, problems)
    _check_together(linted, index, problems)

    suppressed = {definition.file: suppressed_rules(definition, problems) for definition in linted}
    diagnostics = []
    for diagnostic in problems.ordered():
        location = diagnostic.location
        is_suppressed = location and diagnostic.code in suppressed.get(location.file, ())
        severity = project.settings.severity_of(diagnostic)
        if severity != "off" and not is_suppressed and diagnostic.code not in ignored:
            diagnostics.append(replace(diagnostic, severity=severity))
    return diagnostics


def _check_alone(
    definition: Definition, settings: LintSettings, known_names: set[str], problems: Problems
) -> None:
    """Apply the rules that read one definition."""
    contract = definition_contract(definition, _boundary_of(definition.file), problems)
    field_names: set[str] = set()
    for _section, *names in contract.fields:
        field_names.update(names)

    if definition.kind == "skill":
        check_specification(definition, problems)
    check_style(definition, settings, problems)
    check_trigger(definition, settings, problems)
    check_links(definition, problems)
    # Most names in a body are those of other people's code, so all are checked only on request.
    if Code.UNKNOWN_IDENTIFIER in settings.rules:
        check_identifiers(definition, field_names, known_names, problems)
    else:
        check_field_spelling(definition, field_names, known_names, problems)


def _check_together(
    linted: Sequence[Definition], index: DefinitionIndex, problems: Problems
) -> None:
    """Apply the rules that compare a definition with the others."""
    linted_set = set(linted)
    check_unique_descriptions(linted_set, index, problems)
    check_cycles(linted_set, index, problems)
    for definition in linted:
        check_unique_name(definition, linted_set, index, problems)
        check_preloads(definition, index, problems)
        check_skill_calls(definition, index, problems)
        check_sub_agents(definition, index, problems)


def _read_definitions(files: Iterable[Path], problems: Problems) -> list[Definition]:
    definitions = (read_definition(file, None, problems) for file in files)
    return [definition for definition in definitions if definition is not None]


def _build_index(
    project: SkillsProject, files: Sequence[Path], linted: list[Definition]
) -> DefinitionIndex:
    neighbours = _neighbouring_files(project, files)
    others = _read_definitions(filter(is_definition, neighbours), Problems())
    definitions = sorted(linted + others, key=lambda definition: definition.file)
    yaml_files = [file for file in neighbours if file.suffix.lower() != ".md"]
    return DefinitionIndex(project, definitions, yaml_files)


def _neighbouring_files(project: SkillsProject, files: Sequence[Path]) -> list[Path]:
    """Return the other source files around `files`, each once however it is linked."""
    folders = {file.parent for file in files}
    by_real_path = {}
    for root in {_search_root(project, folder) for folder in folders}:
        for file in source_files(root):
            by_real_path[real_path(file)] = file

    linted = {real_path(file) for file in files}
    neighbours = [file for real, file in sorted(by_real_path.items()) if real not in linted]
    return project.without_excluded(neighbours)


def _search_root(project: SkillsProject, folder: Path) -> Path:
    """Return the folder's repository or, outside git, its project or what holds its `skills/`."""
    repository = find_repository(folder)
    if (repository / ".git").exists():
        return repository
    if folder.is_relative_to(project.root):
        return project.root
    for ancestor in (folder, *folder.parents[:2]):
        if ancestor.name in ("agents", "skills"):
            return ancestor.parent
    return folder


def _boundary_of(file: Path) -> Path:
    """Return the folder that the schema files of a definition's contract may not leave."""
    repository = find_repository(real_path(file).parent)
    return repository if (repository / ".git").exists() else Path(file.anchor)


def _known_names(project: SkillsProject, index: DefinitionIndex) -> set[str]:
    """Return the names that any body may mention: skills, agents, tools and listed identifiers."""
    names = index.names | set(project.settings.identifiers)
    for target in project.manifests.targets:
        names.update(str(getattr(tool, "name", tool)) for tool in target.manifest.tools)
    return names
