"""Run a gate's target and judge it."""

from collections.abc import Iterator
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.base_commit import Bar, BaseCommit, loosened
from gatewright.gates.baseline import Baseline, how_to_record, read_baseline
from gatewright.gates.changes import case_changes
from gatewright.gates.comparison import Comparison
from gatewright.gates.deterministic import judge_deterministic
from gatewright.gates.purposes import for_check, opening_trials, run_gate
from gatewright.gates.verdict import (
    Finding,
    GateResult,
    Judgement,
    Verdict,
    finding,
    gravest,
    in_order,
)
from gatewright.runtime.experiment import RunSettings
from gatewright.runtime.outcome import Outcome
from gatewright.runtime.results import Results, summarise
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest


def check_gate(
    plan: Plan, gate: Gate, settings: RunSettings, base: BaseCommit | None = None
) -> GateResult:
    own = bar = Bar(gate.rules, read_baseline(gate.baseline_file))
    findings, accepted = [], None
    if base and (held := base.bar(gate)) and not (accepted := own.accepted_over(held)):
        bar = Bar(held.rules, held.baseline or own.baseline)
        findings += _lowering(held, own)
        if held.baseline is None:
            note = "the base commit has no readable baseline, so this change's own is used"
            findings.append(finding("baseline", "pass", note))
    if own.baseline is None:
        findings.append(finding("baseline", "unknown", f"{how_to_record(gate.id)}, and commit it"))

    result = GateResult(
        id=gate.id,
        verdict=gravest(each.verdict for each in findings),
        trials=0,
        findings=findings,
        base=base.commit if base else None,
        accepted=accepted,
    )
    rules, baseline = bar.rules, bar.baseline
    if baseline is None and not rules.has_limits and not rules.must_pass_tags:
        # No trial could change the verdict.
        return result

    # The change must also meet the bar that it leaves behind for the next one.
    is_second = (
        bar is not own
        and own.rules.deterministic == rules.deterministic
        and own.fingerprint != bar.fingerprint
    )
    bars = [bar, own] if is_second else [bar]
    outcome, judgements = _run_and_judge(plan, gate, bars, settings)
    for each, judged in zip(bars, judgements, strict=True):
        _judge_must_pass(each.rules, outcome, judged)
    judgement = judgements[0]
    if is_second:
        judgement.absorb(judgements[1], "by this change's own baseline and rules")
    if not any(case.answered for case in outcome.run.cases.values()):
        # An agent that never answers may be broken, or may only be set up wrongly here.
        judgement = Judgement(changes=dict.fromkeys(outcome.cases, "unknown"))
    if baseline and (baseline.source == "stub") != (outcome.run.source == "stub"):
        mismatch = f"the baseline is {baseline.source} and this run is {outcome.run.source}"
        judgement = Judgement(
            findings=[finding("baseline", "unknown", f"{mismatch}: use the same --mode")]
        )
    findings = in_order([*judgement.findings, *findings, *_doubts(bar, own.baseline, outcome)])
    verdict = gravest(each.verdict for each in findings)
    is_let_through = verdict == "inconclusive" and all(
        b.rules.on_inconclusive == "warn" for b in bars
    )
    figures = {
        "verdict": verdict,
        "blocks": verdict != "pass" and not is_let_through,
        "evidence": judgement.evidence,
        "trials": outcome.trials_spent,
        "source": outcome.run.source,
        "findings": findings,
        "cases": case_changes(baseline, outcome.run, judgement.changes, outcome),
        "surfaces": baseline and Comparison(baseline, outcome.run).surfaces,
        "summary": outcome.run.summary,
        "baseline": baseline and summarise(baseline.cases),
        "spent": outcome.run.spent,
        "reused": outcome.run.reused,
        "behaviour": outcome.run.behaviour,
        "run": str(outcome.folder),
    }
    return result.model_copy(update=figures)


def _run_and_judge(
    plan: Plan, gate: Gate, bars: list[Bar], settings: RunSettings
) -> tuple[Outcome, list[Judgement]]:
    gate = replace(gate, rules=bars[0].rules.model_copy(update={"budget": gate.rules.budget}))
    settings = for_check(gate, settings)
    if gate.rules.deterministic:
        outcome = run_gate(plan, gate, opening_trials(gate), settings)
        return outcome, [judge_deterministic(b.rules, b.baseline, outcome.run) for b in bars]
    from gatewright.gates.statistical import run_and_judge

    return run_and_judge(plan, gate, bars, settings)


def _judge_stored(rules: GateManifest, before: Results, after: Results) -> Judgement:
    if rules.deterministic:
        return judge_deterministic(rules, before, after)
    from gatewright.gates.statistical import judge_stored

    return judge_stored(rules, before, after)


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


def _doubts(bar: Bar, own: Baseline | None, outcome: Outcome) -> Iterator[Finding]:
    """What makes the comparison itself unsound."""
    rules, run = bar.rules, outcome.run
    if warning := outcome.bypass_warning:
        yield finding("mode", "pass", warning)
    if reason := outcome.why_unknown(rules.min_coverage):
        yield finding("min_coverage", "unknown", reason)
    if own and (reasons := Comparison(own, run).staleness()):
        refresh = f"refresh it with `gatewright baseline update {rules.id}`"
        message = f"the baseline is stale: {'; '.join(reasons)}; {refresh}"
        verdict: Verdict = "fail" if rules.require_clean_benchmark else "pass"
        yield finding("require_clean_benchmark", verdict, message)
    if bar.baseline and "forbidden_tools" in run.scorers and not reason:
        was, now = (any("steps" in c.usage for c in r.cases.values()) for r in (bar.baseline, run))
        if was and not now:
            message = "the agent no longer reports its tool calls, so none can be ruled out"
            yield finding("forbidden_tools", "unknown", message)
    if bar.baseline and not reason and not Comparison(bar.baseline, run).pairs:
        yield finding("baseline", "unknown", "no case can be compared with the baseline")


def _lowering(held: Bar, own: Bar) -> list[Finding]:
    reasons = []
    if keys := list(loosened(held.rules, own.rules)):
        reasons.append(f"it loosens or swaps {listed(keys)}")
    if held.baseline and own.baseline and held.baseline != own.baseline:
        comparison = Comparison(held.baseline, own.baseline)
        if held.rules.require_clean_benchmark:
            # Adding to the eval lowers nothing.
            for noun, drift in (("case", comparison.cases), ("scorer", comparison.scorers)):
                reasons += drift.model_copy(update={"added": []}).describe(noun)
        judgement = _judge_stored(held.rules, held.baseline, own.baseline)
        if failures := [each.message for each in judgement.findings if each.verdict == "fail"]:
            reasons.append(f"in its baseline, {failures[0]}")
    if not reasons:
        return []
    accept = f'if that is intended, run `gatewright baseline update {own.rules.id} --accept "WHY"`'
    message = f"this change lowers the base commit's bar: {'; '.join(reasons)}; {accept}"
    return [finding("acceptance", "fail", message)]
