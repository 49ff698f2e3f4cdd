"""Run a gate that is due, and put together its result."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gatewright.compiler.plan import Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.comparing import old_baselines
from gatewright.gates.comparing.changes import case_changes, located
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.judging import most_trials, run_and_judge
from gatewright.gates.planning import GatePlan, PlannedGate
from gatewright.gates.pull_requests.control import run_control
from gatewright.gates.stored.judged import Judged, keep_judged
from gatewright.gates.verdict import (
    Finding,
    GateResult,
    Judgement,
    Position,
    Preflight,
    Verdict,
    Verdicts,
    finding,
    in_order,
    worst,
)
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import CaseResult, Resource, Results, summarise
from gatewright.runtime.records.runs import Run, Spent
from gatewright.runtime.running.session import RunSettings
from gatewright.runtime.scoring.scorers.visibility import Sight
from gatewright.runtime.setup.environment import load_env_files
from gatewright.spec.diagnostics import listed


def settle_mode(
    plan: Plan, due: PlannedGate, settings: RunSettings
) -> tuple[RunSettings, list[Finding]]:
    """--mode, or else the gate's; and a note if that had to give way to its fallback."""
    mode = settings.mode or due.standing.mode
    if mode == "live" and due.may_fall_back and not (settings.mode or settings.record):
        load_env_files(plan.env_files)
        absent = [name for name in due.gate.secrets if not os.getenv(name, "").strip()]
        # A change could name a secret that nobody has, so as never to run live.
        if absent and due.base and (earlier := due.base.gate(due.gate.id)):
            absent = [name for name in absent if name in earlier.secrets]
        if absent:
            note = f"{listed(absent)} is not set, so the model's answers are replayed, not live"
            return replace(settings, mode="replay"), [finding("fallback", "pass", note)]
    return replace(settings, mode=mode), []


def unrun(plan: Plan, agenda: GatePlan, standing: Preflight) -> GateResult:
    """The result that the files alone give."""
    gate = plan.gates.get(standing.id)
    return GateResult(
        **dict(standing),
        verdict=worst(each.verdict for each in standing.findings),
        base=agenda.base.commit if agenda.base else None,
        position=gate and Position.of(gate.place.location, plan),
    )


def gather(plan: Plan, agenda: GatePlan, results: list[GateResult]) -> Verdicts:
    """The results of the gates that were due, and the standing of the others."""
    others = [unrun(plan, agenda, each) for each in agenda.standings if not each.runs]
    barred = {each.id: each for each in others if each.verdict != "pass"}
    return Verdicts(
        format=1,
        trigger=agenda.trigger,
        base=agenda.base.commit if agenda.base else None,
        gates=sorted([*results, *barred.values()], key=lambda result: result.id),
        skipped=[each for each in agenda.standings if not each.runs and each.id not in barred],
    )


def check_gate(plan: Plan, agenda: GatePlan, due: PlannedGate, settings: RunSettings) -> GateResult:
    result, bar, own = unrun(plan, agenda, due.standing), due.bars[0], due.bars[-1]
    rules, baseline = bar.rules, bar.baseline
    if not due.needs_trials:
        return result

    settings, notes = settle_mode(plan, due, settings)
    is_second = (
        own.rules.deterministic == rules.deterministic and own.fingerprint != bar.fingerprint
    )
    bars = [bar, own] if is_second else [bar]
    outcome, judgement = run_and_judge(plan, due.gate, bars, settings)
    run, surfaces = outcome.run, baseline and Comparison(baseline, outcome.run).surfaces

    control = None
    if settings.mode == "live" and any(each.verdict == "fail" for each in judgement.findings):
        if agenda.base and any(each.rules.control for each in due.bars):
            control = run_control(plan, result.id, agenda.base, run, settings)
        elif agenda.trigger == "schedule" and baseline and not surfaces:
            drift = (
                "no surface has changed since the baseline, so this is drift outside them, or luck"
            )
            notes.append(finding("drift", "pass", drift))

    audits: list[Outcome] = []
    if any(each.rules.attachment for each in due.bars):
        from gatewright.gates.rules.audit import Audit

        found, audits = Audit.run(plan, due.gate, [b.rules for b in due.bars], outcome, settings)
        notes += found

    given = [*result.findings, *notes]
    result = concluded(result, bars, own, outcome, judgement, given)
    spent_trials = sum(each.trials_spent for each in audits) + (control.trials if control else 0)
    figures = {
        "trials": result.trials + spent_trials,
        "cases": located(result.cases, outcome, plan),
        "helpers_spent": run.helpers_spent | ({"audit": _spent(audits)} if audits else {}),
        "control": control,
        "command": _command(plan, result, outcome),
    }
    result = result.model_copy(update=figures)
    most, stopped = most_trials(plan, due.gate, bars, settings), outcome.stopped
    judged = Judged(
        format=1, bars=bars, own=own, most_trials=most, given=given, stopped=stopped, result=result
    )
    keep_judged(plan, outcome, judged)
    return result


def concluded(
    result: GateResult,
    bars: Sequence[Bar],
    own: Bar,
    outcome: Outcome,
    judgement: Judgement,
    given: Sequence[Finding],
) -> GateResult:
    """`result` with the verdict and the figures of a run."""
    run, baseline = outcome.run, bars[0].baseline
    findings = in_order([*judgement.findings, *given, *_doubts(bars[0], own.baseline, outcome)])
    findings = _after_refresh(findings, bars[0], own, run)
    verdict = worst(each.verdict for each in findings)
    only_warns = verdict == "inconclusive" and all(b.rules.on_inconclusive == "warn" for b in bars)
    cases = case_changes(baseline, run, judgement.changes, outcome)
    changed = {case.id for case in cases}
    figures = {
        "verdict": verdict,
        "blocks": verdict != "pass" and not only_warns,
        "evidence": judgement.evidence,
        "trials": outcome.trials_spent,
        "mode": run.mode,
        "source": run.source,
        "findings": findings,
        "cases": cases,
        "unchanged": [id for id in run.cases if id not in changed],
        "surfaces": baseline and Comparison(baseline, run).surfaces,
        "summary": run.summary,
        "baseline": baseline and summarise(repriced(baseline, run).cases),
        "spent": run.spent,
        "helpers_spent": run.helpers_spent,
        "reused": run.reused,
        "behaviour": run.behaviour,
        "run": str(outcome.folder),
    }
    return result.model_copy(update=figures)


def _after_refresh(findings: list[Finding], held: Bar, own: Bar, run: Results) -> list[Finding]:
    """Where the change has replaced a baseline of release 0.1.0, do not ask for that again."""
    if own.baseline is None or own.baseline.is_from_0_1:
        return findings
    others = [each for each in findings if each.rule != old_baselines.RULE]
    if not held.allowance(run).is_granted:
        return others if all(each.verdict == "pass" for each in findings) else findings
    allowance = held.allowance(own.baseline)
    notes = [*allowance.why_figures_differ(own.baseline)]
    notes += allowance.after_refresh(own.baseline, own.rules)
    why_it_fails = [each for each in findings if old_baselines.STILL_SEEN in each.message]
    return [*others, *why_it_fails, *(finding(old_baselines.RULE, "pass", n) for n in notes)]


def _spent(outcomes: Sequence[Outcome]) -> Spent:
    every = [s for o in outcomes for s in (o.run.spent, *o.run.helpers_spent.values())]
    whole = total(Usage(tokens=each.tokens, cost=each.cost) for each in every)
    return Spent.of(whole.tokens, whole.cost, is_free=False)


def _command(plan: Plan, result: GateResult, outcome: Outcome) -> str:
    """One that repeats the check, from the repository's root."""
    run, words = outcome.run, ["gatewright", "gate", result.id]
    words += ["--base", result.base[:12]] if result.base else []
    words += ["--mode", run.mode] if run.mode != "live" else []
    words += ["--seed", str(run.seed)] if run.seed else []
    folder = plan.name(plan.root)
    return ("" if folder == "." else f"cd {shlex.quote(f'./{folder}')} && ") + shlex.join(words)


def _doubts(bar: Bar, own: Baseline | None, outcome: Outcome) -> Iterator[Finding]:
    """What makes the comparison itself unsound."""
    rules, run = bar.rules, outcome.run
    yield from (finding(rule, "pass", warning) for rule, warning in outcome.warnings.items())
    if reason := outcome.why_unknown(rules.min_coverage):
        rule = "forbidden_tools" if reason == run.behaviour.unseen else "min_coverage"
        yield finding(rule, "unknown", reason)
    elif rules.max_average_steps is not None and not run.behaviour.steps_visible:
        yield finding("max_average_steps", "unknown", Sight.STEPS.why_unseen)
    if own and (reasons := Comparison(own, run).staleness()):
        refresh = f"refresh it with `gatewright baseline update {rules.id}`"
        message = f"the baseline is stale: {'; '.join(reasons)}; {refresh}"
        verdict: Verdict = "fail" if rules.require_clean_benchmark else "pass"
        yield finding("require_clean_benchmark", verdict, message)
    # A run that release 0.1.0 stored has passed such checks without seeing anything.
    if bar.baseline and "forbidden_tools" in run.scorers and not reason:
        was, now = (any("steps" in c.usage for c in r.cases.values()) for r in (bar.baseline, run))
        if was and not now:
            message = "the agent no longer reports its tool calls, so none can be ruled out"
            yield finding("forbidden_tools", "unknown", message)
    if own and not reason and _has_stopped_calling_a_model(own, run):
        message = (
            "the baseline's trials called a model, and none of this run's did; give the agent its "
            f"key, or if that is meant, run `gatewright baseline update {rules.id}`"
        )
        yield finding("baseline", "unknown", message)
    if bar.baseline and not reason and not Comparison(bar.baseline, run).pairs:
        yield finding("baseline", "unknown", "no case can be compared with the baseline")


def _has_stopped_calling_a_model(baseline: Baseline, run: Run) -> bool:
    """Return whether the model calls are gone, as where an agent hides that it has no key.

    Its client then fails before any request, so the gateway meets no outage.
    """
    if run.behaviour.model_calls or any(_spends(case, "tokens") for case in run.cases.values()):
        return False
    before = (baseline.cases[id] for id in run.cases.keys() & baseline.cases.keys())
    return any(_spends(case, "tokens") and _spends(case, "steps") for case in before)


def _spends(case: CaseResult, resource: Resource) -> bool:
    return resource in case.usage and case.usage[resource].mean > 0
