"""Lint skills and agents: read them, apply the rules, and keep what is not silenced."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.definition import Definition, read_definition
from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository, real_path
from gatewright.features.skills.lint.contracts import definition_contract
from gatewright.features.skills.lint.references import check_identifiers, check_links
from gatewright.features.skills.lint.style import check_style
from gatewright.features.skills.lint.tree import Tree
from gatewright.features.skills.lint.workspace import Workspace
from gatewright.spec.diagnostics import Code, Diagnostic, suggest
from gatewright.spec.lint import RULES

_SILENCER = re.compile(r"(?<!`)(?:<!--|#) *gatewright-ignore: *(\w[\w-]*(?:, *\w[\w-]*)*)")


def lint(workspace: Workspace, files: Sequence[Path], ignored: Collection[str]) -> list[Diagnostic]:
    """Only `files` are reported on, and they are judged among the definitions around them."""
    problems, settings = Problems(), workspace.settings
    chosen = [*filter(None, (read_definition(file, None, problems) for file in files))]
    around = _around(workspace, files)
    others = (read_definition(file, None, Problems()) for file in around if is_definition(file))
    every = sorted([*chosen, *filter(None, others)], key=lambda each: each.file)
    tree = Tree(workspace, every, [file for file in around if file.suffix.lower() != ".md"])

    targets = workspace.manifests.targets
    tools = {getattr(tool, "name", tool) for each in targets for tool in each.manifest.tools}
    known = {*tree.names, *settings.identifiers, *map(str, tools)}
    for each in chosen:
        fields = definition_contract(each, _top(each.file), problems).fields
        declared = {word for path in fields for word in path[1:]}
        check_style(each, any(path[0] != "tools" for path in fields), settings, problems)
        check_links(each, problems)
        check_identifiers(each, declared, known, problems)
    tree.check(chosen, problems)

    silenced = {(each.file, code) for each in chosen for code in _silenced(each, problems)}
    kept = []
    for found in problems.ordered():
        severity = settings.rules.get(found.code, found.severity)
        is_silenced = found.location and (found.location.file, found.code) in silenced
        if severity != "off" and not is_silenced and found.code not in ignored:
            kept.append(replace(found, severity=severity))
    return kept


def _top(file: Path) -> Path:
    """The folder that a contract's own files may not leave."""
    repository = find_repository(real_path(file).parent)
    return repository if (repository / ".git").exists() else Path(file.anchor)


def _around(workspace: Workspace, files: Sequence[Path]) -> list[Path]:
    """The other files of their repository or, outside git, of the folder that holds `skills/`."""
    homes = set()
    for folder in {file.parent for file in files}:
        if not ((home := find_repository(folder)) / ".git").exists():
            lineage = folder, *folder.parents[:2]
            home = next((f.parent for f in lineage if f.name in ("agents", "skills")), folder)
            home = workspace.root if folder.is_relative_to(workspace.root) else home
        homes.add(home)
    own = set(map(real_path, files))
    found = {real_path(file): file for home in homes for file in source_files(home)}
    return workspace.included(file for real, file in sorted(found.items()) if real not in own)


def _silenced(each: Definition, problems: Problems) -> Iterator[str]:
    for number, line in enumerate(each.source.lines):
        found = _SILENCER.search(line) if "gatewright-ignore" in line else None
        is_sample = found and number >= each.front.length and found[0].startswith("#")
        if found and not (is_sample or number in each.prose.code_lines):
            for name in re.findall(r"\w[\w-]*\w|\w", found[1]):
                yield name
                if name not in RULES:
                    at = each.source.location(number, line.index(name, found.start(1)), len(name))
                    message = f"there is no rule `{name}`"
                    problems.warning(Code.UNKNOWN_NAME, at, message, suggest(name, RULES))
