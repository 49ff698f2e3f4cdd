"""Putting a gate's result together from its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Plan
from gatewright.gates.case_changes import (
    case_changes,
    with_paired_cases,
    with_positions,
    without_drift,
)
from gatewright.gates.cause_result import CheckCause
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.evaluation.evaluate import Evaluation
from gatewright.gates.incremental_result import IncrementalResult
from gatewright.gates.verdict import (
    Carried,
    CaseChange,
    ControlResult,
    GateResult,
    Position,
    Preflight,
    verdict_of,
)
from gatewright.runtime.contract.spending import total_spent
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run, Spent

_SECONDS_PLACES = 3
_CHANGES_FOR_THE_WORSE = ("regressed", "failing", "worse", "unknown")


@dataclass(frozen=True)
class ResultContext:
    """What a result says about its check, whatever the trials show."""

    preflight: Preflight
    # The base commit, where the gate's manifest is, and a command that repeats the check.
    base: str | None = None
    position: Position | None = None
    command: str | None = None


@dataclass(frozen=True)
class FollowUpRuns:
    """The runs that a gate made besides its own."""

    control: ControlResult | None = None
    audits: Sequence[Outcome] = ()
    # Whether an earlier command paid for them, so that their trials are not counted again.
    is_stored: bool = False
    # Those of the old agents, if the verdict rests on them.
    old_runs: Sequence[Run] = ()
    carried: Carried | None = None
    incremental: IncrementalResult | None = None
    cause: CheckCause | None = None

    @property
    def trials(self) -> int:
        """Return the trials of theirs that count for this command."""
        control_trials = self.control.trials if self.control else 0
        if self.is_stored:
            # The verdict rests on the trials of an old agent as much as on those of the new one.
            return control_trials if self.control and self.control.commit else 0
        return control_trials + sum(outcome.trials_spent for outcome in self.audits)

    @property
    def spent(self) -> dict[str, Spent]:
        """Return what the audits spent, their judges included. A control states its own."""
        if not self.audits:
            return {}
        parts = []
        for outcome in self.audits:
            parts += [outcome.run.spent, *outcome.run.helpers_spent.values()]
        return {"audit": total_spent(parts)}


def result_without_trials(context: ResultContext) -> GateResult:
    """Return the result that the files alone give."""
    preflight = context.preflight
    return GateResult(
        **_preflight_fields(preflight),
        findings=preflight.findings,
        verdict=verdict_of(preflight.findings),
        base=context.base,
        position=context.position,
    )


def result_of_run(
    context: ResultContext,
    outcome: Outcome,
    evaluation: Evaluation,
    follow_ups: FollowUpRuns,
    plan: Plan | None = None,
) -> GateResult:
    """Return the result of a gate that ran. With the `plan`, changed cases get their positions."""
    run = outcome.run
    baseline = evaluation.bars[0].baseline_with_locks
    changes = evaluation.judgement.changes
    held = repriced(baseline.mean_reference.results, run) if baseline else None
    protected = baseline.case_reference.results if baseline else None
    held_summary = summarise(held.cases) if held else None
    paired_summary = None
    if held and protected and follow_ups.old_runs:
        paired_summary = summarise(with_paired_cases(held, follow_ups.old_runs).cases)
        protected = with_paired_cases(protected, follow_ups.old_runs)
        is_cleared = follow_ups.control is not None and follow_ups.control.fault == "baseline"
        is_blamed = evaluation.verdict == "fail" and not is_cleared
        changes = without_drift(changes, Comparison(protected, run), is_blamed)
    cases = case_changes(protected, run, changes, outcome)
    if plan:
        cases = with_positions(cases, outcome, plan)
    return GateResult(
        **_preflight_fields(context.preflight) | {"mode": run.mode},
        findings=evaluation.findings,
        verdict=evaluation.verdict,
        blocks=evaluation.blocks,
        trials=outcome.trials_spent + follow_ups.trials,
        source=run.source,
        cases=cases,
        unchanged=_unchanged_ids(run, cases),
        seconds=_seconds_by_case(run),
        evidence=evaluation.judgement.evidence,
        surfaces=Comparison(baseline, run).surfaces if baseline else None,
        cause=follow_ups.cause,
        summary=run.summary,
        baseline=held_summary,
        paired_baseline=paired_summary,
        spent=run.spent,
        helpers_spent=run.helpers_spent | follow_ups.spent,
        reused=run.reused,
        carried=follow_ups.carried,
        incremental=_with_likely_cause(follow_ups.incremental, cases),
        behaviour=run.behaviour,
        interpreters=run.interpreters,
        control=follow_ups.control,
        base=context.base,
        run=str(outcome.folder),
        position=context.position,
        command=context.command,
    )


def _with_likely_cause(
    incremental: IncrementalResult | None, cases: Sequence[CaseChange]
) -> IncrementalResult | None:
    """Return the totals, with the first difference of the worst case that was touched, if any."""
    if incremental is None:
        return None
    for case in cases:
        if case.id in incremental.differences and case.change in _CHANGES_FOR_THE_WORSE:
            difference = incremental.differences[case.id]
            return incremental.model_copy(update={"first_difference": difference})
    return incremental


def _unchanged_ids(run: Run, changes: Sequence[CaseChange]) -> list[str]:
    changed_ids = {case.id for case in changes}
    return [case_id for case_id in run.cases if case_id not in changed_ids]


def _seconds_by_case(run: Run) -> dict[str, float]:
    return {
        case_id: round(case.usage["latency"].mean * case.answered, _SECONDS_PLACES)
        for case_id, case in run.cases.items()
        if "latency" in case.usage
    }


def _preflight_fields(preflight: Preflight) -> dict[str, Any]:
    """Return the fields that a result inherits, apart from the findings."""
    return {name: getattr(preflight, name) for name in Preflight.model_fields if name != "findings"}
