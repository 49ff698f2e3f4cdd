"""Turning the replays of an incremental check into the arrays that the sequential test reads."""

import numpy as np

from gatewright.gates.rules.supply import Replays
from gatewright.gates.running.trial_arrays import TrialArrays
from gatewright.runtime.records.survey import SurveyedCases
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures

_NOT_REPLAYED = TrialFigures(number=0, status="unknown", score=None, values=(), usage=())


def replay_arrays(
    survey: SurveyedCases, tally: Tally, arrays: TrialArrays, is_held: bool
) -> Replays:
    """Return the recorded and the replayed trials, with a row for each case of the tally."""
    width = max(1, *(len(case.recorded) for case in survey.values()))
    scores = np.full((len(tally.cases), width), np.nan)
    passes = np.full_like(scores, np.nan)
    first_replays = {}
    second_replays = {}
    for row, case_id in enumerate(tally.cases):
        case = survey[case_id]
        count = len(case.recorded)
        scores[row, :count] = [trial.score for trial in case.recorded]
        passes[row, :count] = [trial.passed for trial in case.recorded]

        stored = tally.trial_figures(case_id)[: len(case.replays)]
        by_number = {trial.number: trial for trial in stored}
        replays = [by_number.get(number, _NOT_REPLAYED) for number in range(2 * count)]
        first_replays[case_id] = replays[:count]
        second_replays[case_id] = replays[:count] if case.is_steady else replays[count:]
    replayed = arrays.of(first_replays.values(), width)
    return Replays(scores, passes, replayed, arrays.of(second_replays.values(), width), is_held)
