"""The cases that changed, with what a reader needs to see why."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from gatewright.compiler.plan import Plan
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.verdict import CaseChange, Change, Figures, Position
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.stored_cases import input_text
from gatewright.spec.cuts import keep_start

_INPUT_CHARACTERS = 400
_MOST_LOCATED = 50
_MOST_IN_DETAIL = 20
# A case that moved with a p-value above this is called flaky.
_CHANCE_LEVEL = 0.05
_REPORT_ORDER = get_args(Change)


def moved_cases(comparison: Comparison) -> dict[str, Change]:
    """Return each case whose figures differ. One that may well differ by chance is flaky."""
    changes: dict[str, Change] = {}
    for case_id, (before, after) in comparison.each_pair():
        difference = after.pass_rate - before.pass_rate
        if abs(difference) <= EPSILON:
            difference = after.score - before.score
        if abs(difference) <= EPSILON:
            continue
        if _could_be_chance(before, after):
            changes[case_id] = "flaky"
        else:
            changes[case_id] = "improved" if difference > 0 else "worse"
    return changes


def with_paired_cases(baseline: Results, old_runs: Sequence[Results]) -> Results:
    """Return the baseline with what its agent does now, in the cases that it has run again."""
    paired: dict[str, CaseResult] = {}
    prices = dict(baseline.prices)
    for old in old_runs:
        prices |= old.prices
        for case_id, case in old.cases.items():
            most_so_far = paired[case_id].measured if case_id in paired else 0
            if case_id in baseline.cases and case.measured > most_so_far:
                paired[case_id] = case
    return baseline.model_copy(update={"cases": baseline.cases | paired, "prices": prices})


def without_drift(
    judged: Mapping[str, Change], paired: Comparison, is_blamed: bool
) -> dict[str, Change]:
    """Return the changes, in which a case is only worse if it is so beside the old agent too."""
    changes = dict(judged)
    moved = moved_cases(paired)
    for case_id, (old, new) in paired.each_pair():
        if judged.get(case_id) != "worse" or (is_blamed and new.score < old.score):
            continue
        del changes[case_id]
        if case_id in moved:
            changes[case_id] = moved[case_id]
    return changes


def case_changes(
    before: Results | None, after: Results, judged: Mapping[str, Change], outcome: Outcome | None
) -> list[CaseChange]:
    """Return the cases that were edited, not measured or `judged` to have changed, worst first.

    With the `outcome` of the run behind `after`, they show their input and their worst trial.
    """
    changes: dict[str, Change] = {}
    if before:
        for change, case_ids in Comparison(before, after).cases.by_change.items():
            changes |= dict.fromkeys(case_ids, change)
    for case_id, case in after.cases.items():
        if case.unknown:
            changes[case_id] = "unknown"
    changes |= judged

    present = [case_id for case_id in after.cases if case_id in changes]
    removed = sorted(changes.keys() - after.cases.keys())
    described = [_describe(id, changes[id], before, after) for id in present + removed]
    described.sort(key=_distance_moved, reverse=True)
    described.sort(key=lambda case: _REPORT_ORDER.index(case.change))
    if outcome:
        for index, changed in enumerate(described):
            described[index] = with_texts(changed, outcome, in_detail=index < _MOST_IN_DETAIL)
    return described


def with_positions(cases: Sequence[CaseChange], outcome: Outcome, plan: Plan) -> list[CaseChange]:
    """Return the cases, the first few with their lines, which are slow to find in a long file."""
    located = list(cases)
    for index, case in enumerate(cases[:_MOST_LOCATED]):
        if case.id in outcome.cases:
            position = Position.of(outcome.cases[case.id].place.location, plan)
            located[index] = replace(case, position=position)
    return located


def _could_be_chance(before: CaseResult, after: CaseResult) -> bool:
    old_scores = [score for score, _ in before.scores]
    new_scores = [score for score, _ in after.scores]
    never_varied = len(old_scores) == 1 and len(new_scores) == 1
    are_apart = min(old_scores) > max(new_scores) or min(new_scores) > max(old_scores)
    if never_varied or are_apart:
        return False
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.stats.exact import case_p_value

    p_of_fall = case_p_value(before.passes, before.measured, after.passes, after.measured)
    p_of_rise = case_p_value(after.passes, after.measured, before.passes, before.measured)
    return min(p_of_fall, p_of_rise) > _CHANCE_LEVEL


def _describe(case_id: str, change: Change, before: Results | None, after: Results) -> CaseChange:
    return CaseChange(
        id=case_id,
        change=change,
        before=Figures.of(before.cases.get(case_id)) if before else None,
        after=Figures.of(after.cases.get(case_id)),
    )


def with_texts(case: CaseChange, outcome: Outcome, *, in_detail: bool) -> CaseChange:
    """Return a case with its input, and with what its worst trial gave."""
    example = outcome.samples.get(case.id)
    if example is None:
        return case
    return replace(
        case,
        input=keep_start(outcome.hide(input_text(outcome.cases[case.id])), _INPUT_CHARACTERS),
        output=example.output,
        reason=example.reason,
        files=example.files,
        details=example.details if in_detail else None,
    )


def _distance_moved(case: CaseChange) -> float:
    old_score = case.before.score if case.before else None
    new_score = case.after.score if case.after else None
    if old_score is None or new_score is None:
        return 0.0
    return abs(old_score - new_score)
