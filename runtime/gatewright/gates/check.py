"""The pipeline of a gate: plan, run, evaluate, control, audit, explain, and record the verdict."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from gatewright.compiler.plan import Plan
from gatewright.gates.cause_result import CheckCause
from gatewright.gates.causes.notes import drift_notes, first_broken_case, is_cleared, with_one_reset
from gatewright.gates.evaluation.evaluate import Evaluation, evaluate
from gatewright.gates.incremental.choosing import (
    ChosenRecordings,
    choose_recordings,
    marked_if_of_checked_agent,
)
from gatewright.gates.incremental.surveyed_run import run_incrementally
from gatewright.gates.incremental.totals import incremental_result
from gatewright.gates.planning import GatePlan
from gatewright.gates.preflight import PlannedGate, choose_mode
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.lowering import review_run
from gatewright.gates.result import (
    FollowUpRuns,
    ResultContext,
    result_of_run,
    result_without_trials,
)
from gatewright.gates.running.audit import run_audit
from gatewright.gates.running.bumps import bump_behind_crash, has_crashed
from gatewright.gates.running.confirmation import confirmation_result
from gatewright.gates.running.control import prepare_control, run_control
from gatewright.gates.running.trials import run_trials
from gatewright.gates.running.work import as_run, min_trials_notes, opening_work, run_gate
from gatewright.gates.stored.judged import Judged, write_judged
from gatewright.gates.verdict import (
    ControlResult,
    GateResult,
    Position,
    Preflight,
    Verdicts,
)
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings


def check_gate(
    plan: Plan, gate_plan: GatePlan, planned: PlannedGate, settings: RunSettings
) -> GateResult:
    """Run one of the gates that `plan_gates` chose, and return its result."""
    # 1. Plan: the files have said which bars apply, and may settle the verdict by themselves.
    if not planned.needs_trials:
        return preflight_result(plan, gate_plan, planned.preflight)
    bars = planned.bars_for_trials
    asked = settings
    settings, mode_notes = choose_mode(plan, gate_plan.base, planned, asked)

    # 2. Run the trials, with the old agent beside the new one where the baseline is not enough.
    with _recordings_for(plan, gate_plan, planned, asked, settings) as chosen:
        if chosen.recordings:
            bars = [marked_if_of_checked_agent(plan, planned.gate, bar) for bar in bars]
        gate_run = run_trials(
            plan,
            planned.gate,
            bars,
            settings,
            base=gate_plan.base,
            waives_drift=gate_plan.trigger != "schedule",
            recordings=chosen.recordings,
        )
    outcome = gate_run.outcome

    # 3. Evaluate them.
    evaluation = evaluate(bars, gate_run.measurement, planned.own_bar)
    if gate_plan.base and planned.base_bar:
        known_ways = planned.preflight.lowered
        lowering = review_run(planned.gate, gate_plan.base, planned.base_bar, outcome, known_ways)
        evaluation = evaluation.including(lowering)

    # 4. Name the edits, and say what is at fault. Where no pairs can tell, the base commit may.
    bump = bump_behind_crash(plan, planned.gate, bars[0], outcome.run)
    cause = _cause(plan, gate_plan, planned, evaluation, outcome)
    control = confirmation_result(gate_run)
    has_failed_unpaired = not gate_run.stops and evaluation.judgement.verdict == "fail"
    if has_failed_unpaired or (bump and not gate_run.old_runs):
        control = _control(plan, gate_plan, planned, outcome.run, cause, settings) or control
    causes = [bump] if bump else drift_notes(evaluation, outcome.run, cause, control)

    # 5. Audit the attachments that the rules name.
    audit = run_audit(plan, planned.gate, planned.bars, outcome, settings)

    # 6. Put the verdict together.
    findings = with_one_reset(planned.preflight.findings, evaluation)
    findings += [*mode_notes, *chosen.notes, *causes, *audit.findings]
    findings += min_trials_notes(planned.gate, outcome.run)
    rerun = gate_run.rerun
    evaluation = evaluation.including([*findings, *(rerun.notes if rerun else ())])
    context = _context_of_run(plan, gate_plan, planned.preflight, outcome.run)
    follow_ups = FollowUpRuns(
        control,
        audit.outcomes,
        old_runs=gate_run.confirming_runs,
        carried=rerun.carried if rerun else None,
        incremental=incremental_result(outcome, [old.outcome for old in gate_run.old_runs]),
        cause=None if is_cleared(cause, control) else cause,
    )
    result = result_of_run(context, outcome, evaluation, follow_ups, plan)

    # 7. Show what the old agent did in the broken cases, and store it all beside the run.
    if result.verdict != "pass" or result.lowered_results:
        # Imported late, since a check that passes needs none of it.
        from gatewright.gates.explaining.explain import explain
        from gatewright.gates.explaining.old_trials import FinishedCheck

        check = FinishedCheck(plan, planned.gate, bars, gate_plan.base, gate_run, settings)
        result = explain(check, result)
    write_judged(plan, outcome, Judged.of(gate_run, evaluation, planned.own_bar, result))
    if rerun:
        rerun.finish(has_passed=result.verdict == "pass")
    return result


def run_shard_of_check(
    plan: Plan, gate_plan: GatePlan, planned: PlannedGate, asked: RunSettings
) -> Outcome:
    """Run one shard of a check's opening trials, and judge nothing."""
    settings, _ = choose_mode(plan, gate_plan.base, planned, asked)
    gate = as_run(planned.gate, planned.bars_for_trials[0])
    work = opening_work(plan, gate, settings)
    with _recordings_for(plan, gate_plan, planned, asked, settings) as chosen:
        if chosen.recordings is None:
            return run_gate(plan, gate, work.trials, work.settings)
        return run_incrementally(plan, gate, chosen.recordings, work.trials, work.settings)


def prepare_gate(plan: Plan, gate_plan: GatePlan, planned: PlannedGate) -> None:
    """Build ahead the environments of the earlier agents that a check may run. Raises NotBuilt."""
    from gatewright.gates.confirming.old_agent import prepare_old_agents

    is_live = planned.needs_trials and planned.preflight.mode == "live"
    if gate_plan.base is None or not is_live:
        return
    prepare_old_agents(plan, planned.gate, planned.bars_for_trials[0], gate_plan.base)
    if _wants_control(planned):
        prepare_control(plan, planned.gate.id, gate_plan.base)


def preflight_result(plan: Plan, gate_plan: GatePlan, preflight: Preflight) -> GateResult:
    """Return the result that the files alone give for a gate."""
    return result_without_trials(_context(plan, gate_plan, preflight))


def collect_verdicts(plan: Plan, gate_plan: GatePlan, results: Sequence[GateResult]) -> Verdicts:
    """Return the results of the gates that were due, with what the files say of the others.

    A gate that did not run is listed as skipped, unless the files alone keep it from passing.
    """
    gates = list(results)
    skipped = []
    for preflight in gate_plan.preflights:
        if preflight.runs:
            continue
        result = preflight_result(plan, gate_plan, preflight)
        if result.verdict == "pass":
            skipped.append(preflight)
        else:
            gates.append(result)
    return Verdicts(
        format=1,
        trigger=gate_plan.trigger,
        base=gate_plan.base_commit,
        gates=sorted(gates, key=lambda result: result.id),
        skipped=skipped,
    )


def _recordings_for(
    plan: Plan, gate_plan: GatePlan, planned: PlannedGate, asked: RunSettings, chosen: RunSettings
) -> AbstractContextManager[ChosenRecordings]:
    """Open the recordings that a check starts from. `chosen` has the mode that it runs in."""
    if not (planned.is_incremental(asked) and chosen.mode == "live"):
        return nullcontext(ChosenRecordings())
    return choose_recordings(plan, planned.gate, planned.bars_for_trials, gate_plan.base)


def _wants_control(planned: PlannedGate) -> bool:
    return any(bar.rules.control for bar in planned.bars)


def _control(
    plan: Plan,
    gate_plan: GatePlan,
    planned: PlannedGate,
    run: Run,
    cause: CheckCause | None,
    settings: RunSettings,
) -> ControlResult | None:
    if _wants_control(planned) and gate_plan.base and run.mode == "live":
        return run_control(plan, planned.gate.id, gate_plan.base, run, cause, settings)
    return None


def _cause(
    plan: Plan, gate_plan: GatePlan, planned: PlannedGate, evaluation: Evaluation, outcome: Outcome
) -> CheckCause | None:
    """Return what has changed since the baseline, if the agent fell short of it or crashed."""
    baseline = evaluation.bars[0].baseline_with_locks
    has_fallen_short = evaluation.judgement.verdict in ("fail", "inconclusive")
    if baseline is None or evaluation.verdict == "pass":
        return None
    if not (has_fallen_short or has_crashed(outcome.run)):
        return None
    # Imported late, since a check that passes needs none of it.
    from gatewright.gates.causes.cause import find_cause

    broken_case = first_broken_case(evaluation)
    return find_cause(plan, planned.gate, baseline, outcome, gate_plan.base, broken_case)


def _context(plan: Plan, gate_plan: GatePlan, preflight: Preflight) -> ResultContext:
    # A gate that the change removes is not in the plan.
    gate = plan.gates.get(preflight.id)
    position = Position.of(gate.place.location, plan) if gate else None
    return ResultContext(preflight, gate_plan.base_commit, position)


def _context_of_run(
    plan: Plan, gate_plan: GatePlan, preflight: Preflight, run: Run
) -> ResultContext:
    command = _repeat_command(plan, preflight.id, gate_plan.base, run)
    return replace(_context(plan, gate_plan, preflight), command=command)


def _repeat_command(plan: Plan, gate_id: str, base: BaseCommit | None, run: Run) -> str:
    """Return a command that repeats the check, from the repository's root."""
    words = ["gatewright", "gate", gate_id]
    if base:
        words += ["--base", base.short_commit]
    if run.mode != "live" or (plan.gates[gate_id].rules.incremental and not run.is_incremental):
        words += ["--mode", run.mode]
    if run.seed:
        words += ["--seed", str(run.seed)]
    folder = plan.name(plan.root)
    if folder == ".":
        return shlex.join(words)
    return f"cd {shlex.quote(f'./{folder}')} && {shlex.join(words)}"
