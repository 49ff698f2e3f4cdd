"""Gates that the base commit has and this change does not, and the acceptance of that."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import BASELINES
from gatewright.compiler.resolving.gates import baseline_file
from gatewright.gates.baselines.baseline import read_baseline
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.records.trial import Record
from gatewright.spec.diagnostics import BadInput


class Removal(Record):
    """A statement that deleting or renaming a gate is intended. It holds for one change only."""

    format: Literal[1]
    gate: str
    reason: str = Field(min_length=1)
    replaces: str = Field(description="Fingerprint of the base commit's rules and baseline.")


def removal_file(plan: Plan, gate: str) -> Path:
    return plan.root / BASELINES / "removed" / f"{gate}.json"


def split_selection(
    plan: Plan,
    base: BaseCommit | None,
    ids: Collection[str],
    *,
    renames: bool = False,
    may_be_none: bool = False,
) -> tuple[list[Gate], list[str]]:
    """The named gates, or all: those that exist, and those that only the base commit has.

    With `renames`, naming a new gate also names a removed one of the same eval.
    """
    earlier = base.rules if base else {}
    gone = sorted(earlier.keys() - plan.gates.keys())
    named = [id for id in ids if id not in gone]
    is_all_gone = gone and not (named if ids else plan.gates)
    gates = (
        [] if is_all_gone or (may_be_none and not (ids or plan.gates)) else plan.select_gates(named)
    )
    evals = {gate.eval.id for gate in gates if renames and gate.id not in earlier}
    return gates, [id for id in gone if not ids or id in ids or earlier[id].eval in evals]


def accepted_removal(plan: Plan, base: BaseCommit, gate: str) -> str | None:
    """The reason, if this change gives one for exactly what the base commit holds."""
    file, held = removal_file(plan, gate), base.bar(gate)
    with suppress(OSError, ValueError):
        removal = _parsed(file.read_bytes())
        # One that an earlier change left behind speaks for that change.
        is_old = (before := base.read(file)) is not None and _is_same(before, removal)
        if held and (removal.gate, removal.replaces) == (gate, held.fingerprint) and not is_old:
            return removal.reason
    return None


def accept_removal(plan: Plan, gate: str, reason: str, base: BaseCommit) -> Path:
    held, file = base.bar(gate), removal_file(plan, gate)
    assert held
    require_inside(file, plan.repository)
    removal = Removal(format=1, gate=gate, reason=reason, replaces=held.fingerprint)
    write_atomically(file, removal.model_dump_json(indent=2).encode() + b"\n")
    # Only what git keeps is deleted. On some file systems a renamed gate shares the file.
    is_shared = gate.casefold() in map(str.casefold, plan.gates)
    with suppress(BadInput):
        orphan = baseline_file(plan.root, gate)
        if held.baseline and read_baseline(orphan) == held.baseline and not is_shared:
            orphan.unlink()
    return file


def _parsed(content: bytes) -> Removal:
    return Removal.model_validate_json(content.decode("utf-8-sig"))


def _is_same(content: bytes, removal: Removal) -> bool:
    try:
        return _parsed(content) == removal
    except ValueError:
        return False
