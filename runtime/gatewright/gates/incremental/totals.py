"""Adding up what an incremental check touched, replayed and ran live."""

from collections.abc import Sequence

from gatewright.gates.incremental_result import FirstDifference, IncrementalResult
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Spent, read_trials
from gatewright.runtime.records.survey import SurveyedCases


def incremental_result(outcome: Outcome, old_runs: Sequence[Outcome]) -> IncrementalResult | None:
    """Return the totals of a gate's run and of the old agents beside it, if it was incremental."""
    survey = outcome.run.survey
    if survey is None:
        return None
    replays = []
    replayed_trials = 0
    live_trials = 0
    for each in (outcome, *old_runs):
        for trial in read_trials(each.folder):
            # A trial that is carried over from an earlier attempt has no `replay`.
            if trial.replay is None or (trial.fault and trial.fault.kind == "not-run"):
                continue
            replays.append(trial.replay)
            if trial.replay.is_surveyed or trial.source == "replayed":
                replayed_trials += 1
            elif trial.replay.live_calls or trial.status != "unknown":
                live_trials += 1

    savings = [replay.saved for replay in replays if replay.saved]
    saved = total_usage(savings)
    differences = _differences(survey)
    unstored_live_calls = sum(case.unstored_live_calls for case in survey.values())
    return IncrementalResult(
        cases=len(survey),
        touched_cases=sum(case.is_touched for case in survey.values()),
        rescored_cases=sum(case.is_rescored and not case.is_touched for case in survey.values()),
        replayed_trials=replayed_trials,
        live_trials=live_trials,
        replayed_calls=sum(replay.replayed_calls for replay in replays),
        live_calls=sum(replay.live_calls for replay in replays) + unstored_live_calls,
        saved=Spent.of(saved.tokens, saved.cost, is_free=not savings),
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
