"""The commit that stands for the baseline's agent, when files are compared and none is run."""

from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import commit_of, is_committed
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.confirming.history import BaselineHistory
from gatewright.gates.old_baselines.locks import commit_of_baseline


class EarlierCommit(NamedTuple):
    """A commit to compare the working tree with. It is None where git holds none."""

    commit: str | None
    # False if it only stands in for the one that recorded the results, which git cannot tell.
    has_recorded: bool


def origin_behind(baseline: Baseline, case_id: str | None) -> Origin:
    """Return the agent whose results a case is held to, which may be older than the latest."""
    if baseline.held and case_id and case_id in baseline.case_reference.origins:
        return baseline.case_reference.origins[case_id]
    return Origin.of(baseline)


def earlier_commit(
    plan: Plan, gate: Gate, baseline: Baseline, origin: Origin, base: str | None
) -> EarlierCommit:
    """Return the commit that recorded the origin's results, or else the base commit or HEAD."""
    tip = commit_of(plan.repository, base or "HEAD")
    if tip is None:
        return EarlierCommit(None, has_recorded=False)
    if not (base or is_committed(gate.baseline_file)):
        return EarlierCommit(tip, has_recorded=False)
    if baseline.held:
        recording = BaselineHistory(plan, gate, tip).recording_of(origin)
        if recording and not recording.is_cut_off:
            return EarlierCommit(recording.commit, has_recorded=True)
    commit = commit_of_baseline(plan, gate, tip)
    if commit is None and base:
        # The gate is new, so the change has recorded its baseline.
        commit = commit_of_baseline(plan, gate)
    return EarlierCommit(commit or tip, has_recorded=commit is not None)
