"""Reports of generated files, and of the gates that the workflow will run."""

import json
from collections.abc import Iterator, Sequence

from pydantic import JsonValue
from rich.text import Text

from gatewright.compiler.outputs import Change
from gatewright.compiler.plan import Gate, Plan
from gatewright.reports.lines import line, shown_path, table
from gatewright.spec.diagnostics import counted

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def change_lines(changes: Sequence[Change], plan: Plan, as_diff: bool) -> Iterator[Text]:
    for change in changes:
        if as_diff:
            for text in change.diff(shown_path(change.path, plan.repository)):
                yield line((text, _DIFF_STYLES.get(text[:1], "")))
        else:
            yield line(f"{change.action}d {shown_path(change.path)}")
    if as_diff:
        folder = shown_path(plan.root, plan.repository)
        where = "" if folder == "." else f" in {folder}"
        stale = f"Stale: {counted(len(changes), 'generated file')}. "
        yield Text()
        yield line((stale, "bold red"), f"Run `gatewright compile`{where} and commit the result.")


def changes_json(changes: Sequence[Change], plan: Plan) -> list[JsonValue]:
    return [
        {
            "file": shown_path(change.path),
            "action": change.action,
            "diff": "\n".join(change.diff(shown_path(change.path, plan.repository))),
        }
        for change in changes
    ]


def plan_lines(gates: Sequence[Gate]) -> Iterator[Text]:
    rows = [
        (gate.id, gate.target.id, gate.eval.id, f"{len(gate.eval.cases):,}", secrets or "-")
        for gate in gates
        for secrets in [", ".join(gate.target.secrets)]
    ]
    yield from table([("gate", "target", "eval", "cases", "secrets"), *rows], indent="")


def plan_json(gates: Sequence[Gate]) -> list[JsonValue]:
    return [
        {
            "id": gate.id,
            "target": gate.target.id,
            "eval": gate.eval.id,
            "cases": len(gate.eval.cases),
            "secrets": [*gate.target.secrets],
        }
        for gate in gates
    ]


def step_outputs(gates: Sequence[Gate]) -> str:
    """The matrix, and which of its jobs is given which secret."""
    outputs = {
        "any": bool(gates),
        "gates": [gate.id for gate in gates],
        "needed": [f"{gate.id}/{name}" for gate in gates for name in gate.target.secrets],
    }
    return "".join(f"{name}={json.dumps(value)}\n" for name, value in outputs.items())
