"""Findings about how a target is built: its code, and the shape of a workload."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.modules import is_python, parse_module
from gatewright.features.health.findings import CheckCode
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import Diagnostic, Location, listed
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.readiness import CheckSettings

# A string in code with more characters than this may be a prompt.
_LONGEST_TEXT_IN_CODE = 600


def code_findings(plan: Plan, target: Target) -> Iterator[Diagnostic]:
    """Yield what makes the target's Python files invalid, or a change to them hard to trace."""
    for file in read_surfaces(target, plan.root, plan.repository).files:
        if is_python(file):
            yield from _module_findings(file, plan.check)


def topology_findings(target: Target) -> Iterator[Diagnostic]:
    """Yield what is unrealistic or needless in a workload.

    Dead ends, endless loops and unmatched routes are not looked for, since `validate` refuses them.
    """
    if target.oracle_names:
        names = listed(target.oracle_names)
        message = f"`{target.id}` uses {names}, which a real system would not know"
        hint = "route on what the agents themselves say"
        yield Diagnostic(CheckCode.ORACLE, message, hint, severity="warning")
    for part in target.parts:
        if part.graph and len(part.graph.nodes) == 1 and not part.attachments:
            message = f"the workload `{part.id}` has a single node"
            hint = "gate that agent itself"
            yield Diagnostic(CheckCode.NEEDLESS_WORKLOAD, message, hint, severity="info")
    for ids in _identical_members(target):
        message = f"in `{target.id}`, {listed(ids)} differ only in name"
        hint = "use one, or give each its own prompt"
        yield Diagnostic(CheckCode.TWIN_AGENTS, message, hint, severity="warning")


def _module_findings(file: Path, settings: CheckSettings) -> Iterator[Diagnostic]:
    tree = parse_module(file)
    if tree is None:
        message = "it is not valid Python"
        yield Diagnostic(CheckCode.INVALID_CODE, message, "mend it", Location(file))
        return

    lines = len(file.read_bytes().splitlines())
    if lines > settings.max_file_lines:
        message = f"it has {lines:,} lines"
        hint = "split it, so that a change can be traced to one surface"
        yield Diagnostic(CheckCode.LONG_FILE, message, hint, Location(file), "info")

    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _long_function(node, file, settings.max_function_lines)
        elif isinstance(node, ast.Constant) and node not in docstrings:
            yield from _prompt_in_code(node, file)


def _long_function(
    function: ast.FunctionDef | ast.AsyncFunctionDef, file: Path, most_lines: int
) -> Iterator[Diagnostic]:
    lines = (function.end_lineno or 0) - function.lineno + 1
    if lines > most_lines:
        message = f"`{function.name}` has {lines:,} lines"
        location = Location(file, function.lineno)
        yield Diagnostic(CheckCode.LONG_FUNCTION, message, "split it", location, "info")


def _prompt_in_code(constant: ast.Constant, file: Path) -> Iterator[Diagnostic]:
    if isinstance(constant.value, str) and len(constant.value) > _LONGEST_TEXT_IN_CODE:
        message = "this long text may be a prompt"
        hint = "declare it under `prompts`, so that it can be blamed and ablated alone"
        location = Location(file, constant.lineno)
        yield Diagnostic(CheckCode.PROMPT_IN_CODE, message, hint, location, "info")


def _identical_members(target: Target) -> list[list[str]]:
    """Return the ids of each group of members that differ only in id and description."""
    ids_by_settings = defaultdict(list)
    members = target.parts[1:]
    for member in members:
        settings = {**member.settings.written, "id": None, "description": None}
        ids_by_settings[fingerprint(settings)].append(member.id)
    return [ids for ids in ids_by_settings.values() if len(ids) > 1]
