"""Run a gate's target once, and hold the result to one bar or two."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.deterministic import judge_deterministic
from gatewright.gates.purposes import for_check, opening_trials, run_gate
from gatewright.gates.verdict import Judgement, finding
from gatewright.runtime.experiment import RunSettings
from gatewright.runtime.outcome import Outcome
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest


def run_and_judge(
    plan: Plan, gate: Gate, bars: Sequence[Bar], settings: RunSettings, purpose: str = "gate"
) -> tuple[Outcome, Judgement]:
    """A second bar is the change's own, which it leaves behind for the next one."""
    gate = replace(gate, rules=bars[0].rules.model_copy(update={"budget": gate.rules.budget}))
    settings = for_check(gate, settings, purpose)
    if gate.rules.deterministic:
        outcome = run_gate(plan, gate, opening_trials(gate), settings)
        judgements = [judge_deterministic(bar.rules, bar.baseline, outcome.run) for bar in bars]
    else:
        from gatewright.gates import statistical

        outcome, judgements = statistical.run_and_judge(plan, gate, bars, settings)
    for bar, judged in zip(bars, judgements, strict=True):
        _judge_must_pass(bar.rules, outcome, judged)
    judgement, *others = judgements
    for other in others:
        judgement.absorb(other, "by this change's own baseline and rules")

    baseline, run = bars[0].baseline, outcome.run
    if baseline and (baseline.source == "stub") != (run.source == "stub"):
        mismatch = f"the baseline is {baseline.source} and this run is {run.source}"
        return outcome, Judgement(
            findings=[finding("baseline", "unknown", f"{mismatch}: use the same --mode")]
        )
    if not any(case.answered for case in run.cases.values()):
        # An agent that never answers may be broken, or may only be set up wrongly here.
        return outcome, Judgement(changes=dict.fromkeys(outcome.cases, "unknown"))
    return outcome, judgement


def _judge_must_pass(rules: GateManifest, outcome: Outcome, judgement: Judgement) -> None:
    tags = set(rules.must_pass_tags)
    bound = {id: outcome.run.cases[id] for id, case in outcome.cases.items() if tags & {*case.tags}}
    if failing := [id for id, case in bound.items() if case.passes < case.measured]:
        judgement.add("must_pass_tags", "fail", f"{listed(failing)} must always pass, and did not")
        for id in failing:
            if judgement.changes.get(id) != "regressed":
                judgement.changes[id] = "failing"
    elif unknown := [id for id, case in bound.items() if case.unknown]:
        message = f"{listed(unknown)} must always pass, and was not measured"
        judgement.add("must_pass_tags", "unknown", message)
