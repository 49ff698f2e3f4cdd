"""Run a gate's target once, and hold the result to one bar or two."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar, judge_stored
from gatewright.gates.comparing import old_baselines
from gatewright.gates.purposes import for_check, opening_trials, run_gate
from gatewright.gates.verdict import Judgement, finding
from gatewright.runtime.gateway.recordings import recorded_trials, recordings_folder
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.session import RunSession, RunSettings, trace_shelf
from gatewright.spec.diagnostics import listed


def run_and_judge(
    plan: Plan, gate: Gate, bars: Sequence[Bar], settings: RunSettings, purpose: str = "gate"
) -> tuple[Outcome, Judgement]:
    """A second bar is the change's own, which it leaves behind for the next one."""
    gate = replace(gate, rules=bars[0].rules.model_copy(update={"budget": gate.rules.budget}))
    settings = for_check(gate, settings, purpose)
    if (most := most_trials(plan, gate, bars, settings)) is None:
        outcome = run_gate(plan, gate, opening_trials(gate), settings)
        judgements = [judge_whole(bar, outcome) for bar in bars]
    else:
        from gatewright.gates.rules import statistical

        with RunSession(plan, gate.target, gate.eval, gate.eval.cases, settings) as run:
            outcome, judgements = statistical.judge_as_it_runs(run, bars, most)
    return outcome, settled(bars, outcome, judgements)


def most_trials(plan: Plan, gate: Gate, bars: Sequence[Bar], settings: RunSettings) -> int | None:
    """That can be had of a case. None for a deterministic gate, which chooses no trials."""
    if bars[0].rules.deterministic:
        return None
    if gate.target.traces:
        shelved = trace_shelf(gate.target, gate.eval).trials(dict.fromkeys(gate.eval.by_id, 1))
        return min(shelved.values())
    if settings.mode != "replay" or settings.record:
        return max(bar.rules.max_trials for bar in bars)
    # A replay has only the trials that were recorded.
    recorded = recorded_trials(recordings_folder(plan.root, gate.target, gate.eval.id))
    return max(recorded, min(bar.rules.baseline_trials for bar in bars))


def judge_whole(bar: Bar, outcome: Outcome) -> Judgement:
    """For a run whose trials were not chosen by this bar."""
    return judge_stored(bar.rules, bar.baseline, outcome.run.without_reruns(), bar.base_surfaces)


def settled(bars: Sequence[Bar], outcome: Outcome, judgements: Sequence[Judgement]) -> Judgement:
    """One judgement out of one for each bar."""
    for bar, judged in zip(bars, judgements, strict=True):
        _judge_must_pass(bar, outcome, judged)
    judgement, *others = judgements
    for other in others:
        judgement.absorb(other, "by this change's own baseline and rules")

    baseline, run = bars[0].baseline, outcome.run
    if baseline and (baseline.source == "stub") != (run.source == "stub"):
        mismatch = f"the baseline is {baseline.source} and this run is {run.source}"
        return Judgement(
            findings=[finding("baseline", "unknown", f"{mismatch}: use the same --mode")]
        )
    if not any(case.answered for case in run.cases.values()):
        # An agent that never answers may be broken, or may only be set up wrongly here.
        return Judgement(changes=dict.fromkeys(outcome.cases, "unknown"))
    return judgement


def _judge_must_pass(bar: Bar, outcome: Outcome, judgement: Judgement) -> None:
    tags = set(bar.rules.must_pass_tags)
    results = bar.allowance(outcome.run).view(outcome.run).cases
    bound = {id: results[id] for id, case in outcome.cases.items() if tags & {*case.tags}}
    if failing := [id for id, case in bound.items() if case.passes < case.measured]:
        judgement.add("must_pass_tags", "fail", f"{listed(failing)} must always pass, and did not")
        for id in failing:
            if judgement.changes.get(id) != "regressed":
                judgement.changes[id] = "failing"
    elif unknown := [id for id, case in bound.items() if case.unknown]:
        message = f"{listed(unknown)} must always pass, and was not measured"
        judgement.add("must_pass_tags", "unknown", message)
    elif excused := [id for id in bound if outcome.run.cases[id].passes < bound[id].passes]:
        message = (
            f"counted in full, {listed(excused)} will break `must_pass_tags` once the baseline is "
            f"refreshed: allow for the newly seen steps in its checks, which needs acceptance"
        )
        judgement.add(old_baselines.RULE, "pass", message)
