"""The rule `forbid_imports`, judged from the files alone."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.modules import Module, imports_of, is_python, parse_module
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.surfaces import entry_files
from gatewright.spec.diagnostics import listed


def forbidden_imports(plan: Plan, target: Target, forbidden: Collection[str]) -> Iterator[Finding]:
    if not forbidden:
        return
    unread = [
        part.id
        for part in target.parts
        if part.traits.runs_own_code and not any(map(is_python, part.entry_files))
    ]
    if unread:
        message = (
            f"the code of {listed(unread)} is not Python in this repository, so it is not read"
        )
        yield finding("forbid_imports", "unknown", message)

    found = _reachable(plan, target)
    for file, module in found.items():
        if is_python(file) and parse_module(file) is None:
            yield finding("forbid_imports", "unknown", f"{plan.name(file)} is not valid Python")
        if _is_among(module.name, forbidden) and module.importer:
            continue  # The tool's own modules, which have been reported where they are imported.
        lines = {
            line: name for name, line in reversed(module.imports) if _is_among(name, forbidden)
        }
        for line, name in sorted(lines.items()):
            way: list[Path] = []
            while importer := found[way[0] if way else file].importer:
                way.insert(0, importer)
            through = f", reached from {' → '.join(map(plan.name, way))}" if way else ""
            message = f"{plan.name(file)}:{line} imports `{name}`{through}"
            yield finding("forbid_imports", "fail", message)


def _reachable(plan: Plan, target: Target) -> dict[Path, Module]:
    """The path can be changed at run time, so a name may mean a module anywhere in git."""
    listing = git(plan.repository, "ls-files", "-zco", "--exclude-standard", "*.py") or b""
    homes: dict[str, list[Path]] = {}
    for file in (plan.repository / os.fsdecode(name) for name in listing.split(b"\0") if name):
        module = file.parent if file.stem == "__init__" else file
        if not module.with_name("__init__.py").exists():
            homes.setdefault(module.stem, []).append(module.parent)
    roots: list[Path] = []
    while True:
        found = imports_of(entry_files(target), plan.root, plan.repository, roots)
        names = {name.partition(".")[0] for each in found.values() for name, _ in each.imports}
        names -= {each.name.partition(".")[0] for each in found.values()} | sys.stdlib_module_names
        if not (more := [home for name in sorted(names) for home in homes.pop(name, ())]):
            return found
        roots += more


def _is_among(module: str, forbidden: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for name in forbidden)
