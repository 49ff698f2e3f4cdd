"""Gates that the base commit has and this change does not, and the acceptance of that."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import BASELINES
from gatewright.compiler.resolving.gates import baseline_file
from gatewright.gates.baselines.baseline import Baseline, read_baseline
from gatewright.gates.baselines.recording_folders import delete_own_folder
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.records.base import Record
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.gate import GateManifest


class Removal(Record):
    """A statement that deleting or renaming a gate is intended. It holds for one change only."""

    format: Literal[1]
    gate: str
    reason: str = Field(min_length=1)
    replaces: str = Field(description="Fingerprint of the base commit's rules and baseline.")


class GateSelection(NamedTuple):
    """The gates that a command is about."""

    gates: list[Gate]
    # The ids of those that only the base commit has.
    removed_ids: list[str]


def select_gates(
    plan: Plan,
    base: BaseCommit | None,
    ids: Collection[str],
    *,
    renames: bool = False,
    may_be_none: bool = False,
) -> GateSelection:
    """Return the named gates, or all, including those that the change removes.

    With `renames`, naming a new gate also names a removed one of the same eval. Having no gate
    at all is an error, unless `may_be_none`.
    """
    base_rules = base.rules if base else {}
    removed_ids = sorted(base_rules.keys() - plan.gates.keys())
    if not ids:
        is_rightly_empty = not plan.gates and (may_be_none or bool(removed_ids))
        return GateSelection([] if is_rightly_empty else plan.select_gates([]), removed_ids)

    present_ids = [gate_id for gate_id in ids if gate_id not in removed_ids]
    gates = plan.select_gates(present_ids) if present_ids else []
    named_ids = set(ids)
    if renames:
        named_ids.update(_former_ids(gates, base_rules))
    return GateSelection(gates, sorted(named_ids.intersection(removed_ids)))


def removal_file(plan: Plan, gate_id: str) -> Path:
    """Return the file that accepts the removal of a gate, if any does."""
    return plan.root / BASELINES / "removed" / f"{gate_id}.json"


def accepted_removal(plan: Plan, base: BaseCommit, gate_id: str) -> str | None:
    """Return the reason, if this change gives one for exactly what the base commit holds."""
    file = removal_file(plan, gate_id)
    try:
        removal = _parse_removal(file.read_bytes())
    except OSError:
        return None
    base_bar = base.bar(gate_id)
    if removal is None or base_bar is None:
        return None
    if removal.gate != gate_id or removal.replaces != base_bar.fingerprint:
        return None
    # One that an earlier change left behind speaks for that change.
    if _parse_removal(base.read(file) or b"") == removal:
        return None
    return removal.reason


def accept_removal(plan: Plan, gate_id: str, reason: str, base: BaseCommit) -> Path:
    """Write the acceptance of a gate's removal, delete its baseline, and return the new file."""
    base_bar = base.bar(gate_id)
    assert base_bar
    file = removal_file(plan, gate_id)
    require_inside(file, plan.repository)
    removal = Removal(format=1, gate=gate_id, reason=reason, replaces=base_bar.fingerprint)
    write_atomically(file, removal.model_dump_json(indent=2).encode() + b"\n")
    if base_bar.baseline:
        _delete_baseline(plan, gate_id, base_bar.baseline)
    return file


def _former_ids(gates: list[Gate], base_rules: Mapping[str, GateManifest]) -> list[str]:
    """Return the base commit's gates that have the same eval as a gate that is new."""
    evals = {gate.eval.id for gate in gates if gate.id not in base_rules}
    return [gate_id for gate_id, rules in base_rules.items() if rules.eval in evals]


def _delete_baseline(plan: Plan, gate_id: str, committed: Baseline) -> None:
    """Delete a removed gate's baseline, but only if git keeps that very baseline."""
    # On some file systems a gate that was renamed only in its case shares the file.
    if gate_id.casefold() in map(str.casefold, plan.gates):
        return
    file = baseline_file(plan.root, gate_id)
    with suppress(BadInput):
        baseline = read_baseline(file)
        # A bar's baseline says nothing of its recordings.
        if baseline and baseline.with_recordings({}) == committed:
            file.unlink()
            delete_own_folder(plan.root, baseline)


def _parse_removal(content: bytes) -> Removal | None:
    try:
        return Removal.model_validate_json(content.decode("utf-8-sig"))
    except ValueError:
        return None
