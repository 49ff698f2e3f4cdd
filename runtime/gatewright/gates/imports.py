"""The rule `forbid_imports`, judged from the files alone."""

from collections.abc import Collection, Iterator
from pathlib import Path

from gatewright.compiler.modules import imports_of, parse_module
from gatewright.compiler.plan import Plan, Target
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.surfaces import entry_files
from gatewright.spec.diagnostics import listed


def forbidden_imports(plan: Plan, target: Target, forbidden: Collection[str]) -> Iterator[Finding]:
    if not forbidden:
        return
    unread = [
        part.id
        for part in target.parts
        if part.manifest.adapter in ("python", "factory", "command") and not part.entry_files
    ]
    if unread:
        message = f"the code of {listed(unread)} is not in the repository, so it cannot be read"
        yield finding("forbid_imports", "unknown", message)

    found = imports_of(entry_files(target), plan.root, plan.repository)
    for file, module in found.items():
        if file.suffix == ".py" and parse_module(file) is None:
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


def _is_among(module: str, forbidden: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for name in forbidden)
