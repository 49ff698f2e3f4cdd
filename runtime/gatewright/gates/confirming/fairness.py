"""Whether an old agent's trials are fit to compare with.

An old agent that breaks down for reasons of its own would make any change look good.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gatewright.gates.rules.supply import NotRunnable
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.samples import Floats
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.records.trial_figures import TrialFigures

# Errors are clearly more than in the baseline below these p-values. A mistake here costs only the
# confirmation, so they are less strict than those of a verdict.
SUITE_LEVEL = 0.01
CASE_LEVEL = 0.05
# Below this one, the trials of the new agent may make up for a baseline that has too few to tell.
_LEVEL_OF_SUSPICION = 0.25


class PairedCase(NamedTuple):
    """The trials of one case on both sides, and the old agent's result in its baseline."""

    recorded: CaseResult | None
    old: Sequence[TrialFigures]
    new: Sequence[TrialFigures]


def has_answered(trial: TrialFigures) -> bool:
    """Return whether a trial was measured and is no error. Only others can make pairs unfair."""
    return trial.score is not None and trial.status != "error"


def require_measured(cases: Sequence[PairedCase], min_coverage: float, old_tally: Tally) -> None:
    """Raise NotRunnable if the old side alone lacks more trials than the gate allows."""
    pairs = sum(len(case.old) for case in cases)
    old_unknown = sum(trial.score is None for case in cases for trial in case.old)
    new_unknown = sum(trial.score is None for case in cases for trial in case.new)
    allowed = pairs * (1 - min_coverage) + EPSILON
    if new_unknown > allowed:
        # An outage or the end of the budget has hit both sides, though seldom exactly alike.
        return
    if old_unknown - new_unknown > allowed:
        reasons = old_tally.commonest_unknown_reasons()
        raise NotRunnable(": ".join(["its trials were not measured", *reasons[:1]]))


def require_usual_errors(cases: Sequence[PairedCase], level: float, old_tally: Tally) -> None:
    """Raise NotRunnable if the old agent errs on these cases clearly more than in its baseline."""
    known = [case for case in cases if case.recorded and case.old]
    errors = sum(_answers(case.old).count(0) for case in known)
    if not errors:
        return
    now = [_answers(case.old) for case in known]
    before = [_recorded_answers(case.recorded) for case in known if case.recorded]
    p_value = suite_p_value(_as_array(before), _as_array(now))
    if level < p_value <= _LEVEL_OF_SUSPICION:
        others = [row + _answers(case.new) for row, case in zip(before, known, strict=True)]
        p_value = suite_p_value(_as_array(others), _as_array(now))

    errors_before = sum(row.count(0) for row in before)
    trials = sum(map(len, now))
    has_stopped_answering = errors == trials > 1 and not errors_before
    if p_value <= level or has_stopped_answering:
        counts = f"{errors:,} of {trials:,} trials, against {errors_before:,}"
        message = f"it errs in {counts} of {sum(map(len, before)):,} in its baseline"
        raise NotRunnable(": ".join([message, *_error_messages(old_tally)[:1]]))


def _answers(trials: Sequence[TrialFigures]) -> list[int]:
    """Return 1 for each trial in which the agent answered, and 0 for each error."""
    return [int(trial.status != "error") for trial in trials if trial.score is not None]


def _recorded_answers(case: CaseResult) -> list[int]:
    return [1] * case.answered + [0] * case.errors


def _as_array(rows: Sequence[Sequence[int]]) -> Floats:
    values = np.full((len(rows), max(1, *map(len, rows))), np.nan)
    for index, row in enumerate(rows):
        values[index, : len(row)] = row
    return values


def _error_messages(tally: Tally) -> list[str]:
    examples = [tally.examples[case_id] for case_id in sorted(tally.examples)]
    return [example.reason for example in examples if example.status == "error"]
