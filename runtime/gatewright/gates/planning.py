"""Choosing the gates that a command runs, from the files alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.compiler.plan import Plan
from gatewright.gates.preflight import PlannedGate, plan_gate, removal_preflight
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.removal import select_gates
from gatewright.gates.verdict import Preflight
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.gate import Trigger


@dataclass(frozen=True)
class GatePlan:
    """The gates that are due, and what the files say about all that were considered."""

    base: BaseCommit | None
    trigger: Trigger | None
    gates_to_run: list[PlannedGate]
    # Of the gates that are due, skipped or removed.
    preflights: list[Preflight]

    @property
    def base_commit(self) -> str | None:
        """Return the hash of the base commit, if there is one."""
        return self.base.commit if self.base else None


def plan_gates(
    plan: Plan,
    ids: Sequence[str],
    base_ref: str | None,
    trigger: Trigger | None,
    *,
    may_be_none: bool = False,
) -> GatePlan:
    """Return the plan for the named gates, or for all. A gate that is named is always due.

    With a base commit, the trigger is by default a pull request. `may_be_none` allows a project
    that has no gate at all.
    """
    base = None if base_ref is None else BaseCommit(plan, base_ref)
    if base and trigger is None:
        trigger = "pull_request"
    selection = select_gates(plan, base, ids, may_be_none=may_be_none)
    considered = [
        plan_gate(plan, gate, base, trigger, is_named=bool(ids)) for gate in selection.gates
    ]
    due = [planned for planned in considered if planned.preflight.runs]
    if not due and not base:
        message = f"no gate has the trigger `{trigger}`"
        hint = "set a gate's `trigger`, or name one"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))

    preflights = [planned.preflight for planned in considered]
    if base:
        preflights += [removal_preflight(plan, base, gate_id) for gate_id in selection.removed_ids]
    return GatePlan(base, trigger, due, preflights)
