"""Running the trials on which a gate is judged."""

from collections.abc import Sequence

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.incremental.recorded import BaselineRecordings
from gatewright.gates.incremental.surveyed_run import open_surveyed_run, run_incrementally
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.running.work import (
    as_run,
    opening_trials,
    replayable_trials,
    settings_for_check,
    trials_to_replay,
)
from gatewright.runtime.running.arms import Arm, open_arm, run_arms
from gatewright.runtime.running.copies import RepositoryCopy
from gatewright.runtime.running.settings import RunSettings


def run_trials(
    plan: Plan,
    gate: Gate,
    bars: Sequence[Bar],
    settings: RunSettings,
    *,
    base: BaseCommit | None = None,
    waives_drift: bool = True,
    purpose: str = "gate",
    copy: RepositoryCopy | None = None,
    recordings: BaselineRecordings | None = None,
) -> GateRun:
    """Run as many trials as the bars need: a fixed number, or those that their tests ask for.

    The old agents that confirm a drop are looked for in the history of `base`, or else of HEAD.
    `copy` is the copy of another commit that the gate comes from, if it is not of this checkout.
    With `recordings`, the run replays those first, and its other trials go on from them.
    """
    gate = as_run(gate, bars[0])
    settings = settings_for_check(gate, settings, purpose)
    arm = Arm(purpose, gate.target, copy)
    fixed = _fixed_trials(copy.plan if copy else plan, gate, bars, settings)
    if fixed is not None and recordings:
        return GateRun(run_incrementally(plan, gate, recordings, fixed, settings))
    if fixed is not None:
        return GateRun(run_arms(plan, [arm], gate.eval, fixed, settings)[purpose])

    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.confirming.live_pairs import LiveOldAgents
    from gatewright.gates.reruns.rerun import Rerun, has_fresh_trials
    from gatewright.gates.running.sampling import SequentialSampler

    sampler = SequentialSampler(bars, waives_drift=waives_drift)
    if recordings:
        opening = open_surveyed_run(plan, gate, recordings, settings)
    else:
        opening = open_arm(plan, arm, gate.eval, settings)
    with opening as session, LiveOldAgents(plan, gate, base, session) as old_agents:
        rerun = None
        if purpose == "gate" and has_fresh_trials(session.run):
            rerun = Rerun(session, bars, settings, is_scheduled=not waives_drift)
            rerun.begin(session)
        outcome = sampler.sample(session, old_agents, rerun.note_kind if rerun else None)
        old_runs = old_agents.finish()
    most_trials = max(bar.rules.most_trials for bar in bars)
    refusal = old_agents.refusal
    return GateRun(outcome, most_trials, sampler.stops, waives_drift, old_runs, refusal, rerun)


def _fixed_trials(
    plan: Plan, gate: Gate, bars: Sequence[Bar], settings: RunSettings
) -> dict[str, int] | None:
    """Return the trials of each case, or None if the sequential test is to choose them."""
    if gate.rules.deterministic or gate.target.traces:
        return opening_trials(gate, replayable_trials(plan, gate, settings))
    if settings.mode == "replay":
        # The recordings are those of the change's own baseline.
        return trials_to_replay(plan, gate, bars[-1].baseline, settings)
    return None
