"""Measure how well a judge's verdicts agree with people's labels.

Plain agreement flatters a judge: where nine answers in ten are good, one that passes everything
agrees 90% of the time. Cohen's kappa leaves out the agreement that chance would give. It is 1 for
a perfect judge, and 0 for one that does no better than chance.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from gatewright.features.scorers.labels import LabelledRow
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import NotMeasured

_RESAMPLES = 10_000
_PERCENTILES_OF_95_INTERVAL = (2.5, 97.5)
# It is added to each of the four counts before resampling. Otherwise a judge that has not erred
# yet would seem sure never to.
_PRIOR_ROWS = 0.5


class Calibration(Record):
    """How a judge did on the rows that have both a person's label and a verdict."""

    source: Source
    true_passes: int
    true_fails: int
    # The judge passed what a person failed, and the other way round.
    false_passes: int
    false_fails: int
    rows: int
    agreed: int
    agreement: float
    agreement_interval: tuple[float, float]
    # Cohen's. Null where both sides give one and the same label throughout.
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    disagreements: list[str]
    unlabelled: int
    # The labelled rows that have no verdict, each with why.
    unknown: dict[str, str]


class _ConfusionMatrix(NamedTuple):
    """The number of rows with each pair of a label and a verdict."""

    true_passes: int
    true_fails: int
    false_passes: int
    false_fails: int


def measure_agreement(rows: Sequence[LabelledRow], source: Source) -> Calibration:
    """Compare the verdicts with the labels. Raise NotMeasured if no row has both."""
    labelled = [row for row in rows if row.human is not None]
    judged = [row for row in labelled if row.verdict is not None]
    if not judged:
        message = "no row has both a label and a verdict"
        if labelled:
            message += f": {labelled[0].why_unknown}"
        raise NotMeasured(message)

    matrix = _confusion_matrix(judged)
    agreed = matrix.true_passes + matrix.true_fails
    agreement_interval = binomtest(agreed, len(judged)).proportion_ci(method="wilson")
    kappa = _kappa(matrix)
    return Calibration(
        source=source,
        true_passes=matrix.true_passes,
        true_fails=matrix.true_fails,
        false_passes=matrix.false_passes,
        false_fails=matrix.false_fails,
        rows=len(judged),
        agreed=agreed,
        agreement=agreed / len(judged),
        agreement_interval=(agreement_interval.low, agreement_interval.high),
        kappa=kappa,
        kappa_interval=None if kappa is None else _kappa_interval(matrix, kappa),
        disagreements=[row.name for row in judged if row.human != row.verdict],
        unlabelled=len(rows) - len(labelled),
        unknown={row.name: row.why_unknown for row in labelled if row.verdict is None},
    )


def _confusion_matrix(rows: Sequence[LabelledRow]) -> _ConfusionMatrix:
    by_label_and_verdict = Counter((row.human, row.verdict) for row in rows)
    return _ConfusionMatrix(
        true_passes=by_label_and_verdict[True, True],
        true_fails=by_label_and_verdict[False, False],
        false_passes=by_label_and_verdict[False, True],
        false_fails=by_label_and_verdict[True, False],
    )


def _kappa(matrix: _ConfusionMatrix) -> float | None:
    kappa = float(_kappas(np.array([matrix]))[0])
    return None if np.isnan(kappa) else kappa


def _kappa_interval(matrix: _ConfusionMatrix, kappa: float) -> tuple[float, float]:
    """Return the range that holds 95% of the kappas of random files like this one."""
    rows = sum(matrix)
    shares = (np.array(matrix) + _PRIOR_ROWS) / (rows + _PRIOR_ROWS * len(matrix))
    resampled = np.random.default_rng(0).multinomial(rows, shares, _RESAMPLES)
    low, high = np.nanpercentile(_kappas(resampled), _PERCENTILES_OF_95_INTERVAL)
    return min(low, kappa), max(high, kappa)


def _kappas(matrices: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the kappa of each row of four counts, or NaN where it is undefined."""
    true_passes, true_fails, false_passes, false_fails = matrices.T.astype(float)
    judge_passes = true_passes + false_passes
    judge_fails = true_fails + false_fails
    person_passes = true_passes + false_fails
    person_fails = true_fails + false_passes
    # Both are shares of the rows, times the square of their number, which cancels out.
    agreement_beyond_chance = 2 * (true_passes * true_fails - false_passes * false_fails)
    disagreement_by_chance = judge_passes * person_fails + person_passes * judge_fails
    with np.errstate(invalid="ignore"):
        return np.asarray(agreement_beyond_chance / disagreement_by_chance)
