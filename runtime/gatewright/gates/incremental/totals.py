"""Adding up what an incremental check touched, replayed and ran live."""

from collections.abc import Sequence

from gatewright.gates.incremental_result import FirstDifference, IncrementalResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.replay_totals import sum_if_known
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.survey import SurveyedCases


def incremental_result(outcome: Outcome, old_runs: Sequence[Outcome]) -> IncrementalResult | None:
    """Return the totals of a gate's run and of the old agents beside it, if it was incremental."""
    survey = outcome.run.survey
    if survey is None:
        return None
    totals = [each.replay_totals for each in (outcome, *old_runs)]
    saved_tokens = sum_if_known([each.saved_tokens for each in totals])
    saved_cost = sum_if_known([each.saved_cost for each in totals])
    differences = _differences(survey)
    unstored_live_calls = sum(case.unstored_live_calls for case in survey.values())
    return IncrementalResult(
        cases=len(survey),
        touched_cases=sum(case.is_touched for case in survey.values()),
        rescored_cases=sum(case.is_rescored and not case.is_touched for case in survey.values()),
        replayed_trials=sum(each.replayed_trials for each in totals),
        live_trials=sum(each.live_trials for each in totals),
        replayed_calls=sum(each.replayed_calls for each in totals),
        live_calls=sum(each.live_calls for each in totals) + unstored_live_calls,
        saved=Spent.of(saved_tokens, saved_cost, is_free=False),
        first_difference=min(differences.values(), key=lambda each: each.call, default=None),
        differences=differences,
        unusable={id: case.unusable for id, case in survey.items() if case.unusable},
    )


def _differences(survey: SurveyedCases) -> dict[str, FirstDifference]:
    return {
        id: FirstDifference(
            case=id,
            recording=case.differs_in,
            call=case.difference.call,
            message=case.difference.message,
        )
        for id, case in survey.items()
        if case.difference
    }
