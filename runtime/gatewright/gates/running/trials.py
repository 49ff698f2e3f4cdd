"""Running the trials on which a gate is judged."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.baseline_size import first_baseline_trials
from gatewright.gates.running.gate_run import GateRun
from gatewright.gates.running.work import opening_trials, replayable_trials, settings_for_check
from gatewright.runtime.gateway.recording.files import recorded_trials, recordings_folder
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
) -> GateRun:
    """Run as many trials as the bars need: a fixed number, or those that their tests ask for.

    The old agents that confirm a drop are looked for in the history of `base`, or else of HEAD.
    `copy` is the copy of another commit that the gate comes from, if it is not of this checkout.
    """
    # The first bar says how to run, but the budget is no rule and so stays the gate's own.
    gate = replace(gate, rules=bars[0].rules.model_copy(update={"budget": gate.rules.budget}))
    settings = settings_for_check(gate, settings, purpose)
    arm = Arm(purpose, gate.target, copy)
    if gate.rules.deterministic or gate.target.traces:
        replayable = replayable_trials(copy.plan if copy else plan, gate, settings)
        outcomes = run_arms(plan, [arm], gate.eval, opening_trials(gate, replayable), settings)
        return GateRun(outcomes[purpose])

    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.confirming.live_pairs import LiveOldAgents
    from gatewright.gates.reruns.rerun import Rerun, is_a_draw
    from gatewright.gates.running.sampling import SequentialSampler

    most_trials = _most_trials(copy.plan if copy else plan, gate, bars, settings)
    sampler = SequentialSampler(bars, most_trials, waives_drift=waives_drift)
    with (
        open_arm(plan, arm, gate.eval, settings) as session,
        LiveOldAgents(plan, gate, base, session) as old_agents,
    ):
        rerun = None
        if purpose == "gate" and is_a_draw(session.run):
            rerun = Rerun(session, bars, settings, is_scheduled=not waives_drift)
            rerun.begin()
        outcome = sampler.sample(session, old_agents, rerun.note_kind if rerun else None)
        old_runs = old_agents.finish()
    refusal = old_agents.refusal
    return GateRun(outcome, most_trials, sampler.stops, waives_drift, old_runs, refusal, rerun)


def _most_trials(plan: Plan, gate: Gate, bars: Sequence[Bar], settings: RunSettings) -> int:
    """Return the most trials that one case of a statistical gate may get."""
    if settings.mode == "replay" and not settings.record:
        # A replay has only the trials that were recorded.
        recorded = recorded_trials(recordings_folder(plan.root, gate.target, gate.eval.id))
        fewest = min(first_baseline_trials(bar.rules, len(gate.eval.cases)) for bar in bars)
        return max(recorded, fewest)
    return max(bar.rules.most_trials for bar in bars)
