"""The rule `forbid_imports`, which is judged from the files alone."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.modules import (
    ProjectModule,
    imports_of,
    is_python,
    parse_module,
    unresolved_names,
)
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.surfaces import entry_files
from gatewright.spec.diagnostics import listed

_RULE = "forbid_imports"


def judge_imports(plan: Plan, target: Target, forbidden: Collection[str]) -> Iterator[Finding]:
    """Yield a failure for each forbidden import, and an unknown for code that cannot be read."""
    if not forbidden:
        return
    unread = [part.id for part in target.parts if _has_unreadable_code(part)]
    if unread:
        problem = f"the code of {listed(unread)} is not Python in this repository"
        yield finding(_RULE, "unknown", f"{problem}, so it is not read")

    modules = _reachable_modules(plan, target)
    for file, module in modules.items():
        if is_python(file) and parse_module(file) is None:
            yield finding(_RULE, "unknown", f"{plan.name(file)} is not valid Python")
        # A module of a forbidden package is reported where it is imported.
        if _is_forbidden(module.name, forbidden) and module.importer:
            continue
        for line, name in _forbidden_lines(module, forbidden):
            message = f"{plan.name(file)}:{line} imports `{name}`"
            importers = _import_chain(file, modules)
            if importers:
                message += f", reached from {' → '.join(map(plan.name, importers))}"
            yield finding(_RULE, "fail", message)


def _has_unreadable_code(target: Target) -> bool:
    return target.traits.runs_own_code and not any(map(is_python, target.entry_files))


def _is_forbidden(module_name: str, forbidden: Collection[str]) -> bool:
    return any(f"{module_name}.".startswith(f"{name}.") for name in forbidden)


def _forbidden_lines(module: ProjectModule, forbidden: Collection[str]) -> list[tuple[int, str]]:
    """Return each line that has a forbidden import, with the first such name on it."""
    names_by_line: dict[int, str] = {}
    for name, line in module.imports:
        if _is_forbidden(name, forbidden):
            names_by_line.setdefault(line, name)
    return sorted(names_by_line.items())


def _import_chain(file: Path, modules: Mapping[Path, ProjectModule]) -> list[Path]:
    """Return the files by which the target comes to import `file`, from its entry point on."""
    chain: list[Path] = []
    importer = modules[file].importer
    while importer:
        chain.insert(0, importer)
        importer = modules[importer].importer
    return chain


def _reachable_modules(plan: Plan, target: Target) -> dict[Path, ProjectModule]:
    """Return the modules that the target may import.

    Code can change `sys.path` as it runs, so a name may mean a module anywhere in the repository.
    """
    folders_by_name = _top_level_modules(plan.repository)
    roots: list[Path] = []
    while True:
        modules = imports_of(entry_files(target), plan.root, plan.repository, roots)
        new_roots: list[Path] = []
        for name in sorted(unresolved_names(modules.values())):
            new_roots += folders_by_name.pop(name, [])
        if not new_roots:
            return modules
        roots += new_roots


def _top_level_modules(repository: Path) -> dict[str, list[Path]]:
    """Return, for each name of a top-level module or package, the folders that hold one."""
    listing = git(repository, "ls-files", "-zco", "--exclude-standard", "*.py") or b""
    folders_by_name: dict[str, list[Path]] = {}
    for name in listing.split(b"\0"):
        if not name:
            continue
        file = repository / os.fsdecode(name)
        module = file.parent if file.stem == "__init__" else file
        if not module.with_name("__init__.py").exists():
            folders_by_name.setdefault(module.stem, []).append(module.parent)
    return folders_by_name
