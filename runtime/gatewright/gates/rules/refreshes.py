"""What a refresh gains: whether it moves the bar, and which cases and figures it improves.

It knows results only as arrays, so `baseline update` and the benchmark drive this same code.
A gain must be plain, or repeated refreshes would raise the bar to their luckiest results.
"""

from typing import NamedTuple

import numpy as np

from gatewright.gates.stats.exact import case_p_value, suite_p_value
from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    Interval,
    amount_change_interval,
    measured_in_both,
    share_change_interval,
)
from gatewright.gates.stats.samples import Flags, Moments, Sample
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import RESOURCES
from gatewright.spec.gate import GateManifest

# The chance that luck proves the mean, or another figure of the whole suite, better.
_SUITE_LEVEL = 0.002
# The chance that luck mends one case.
_CASE_LEVEL = 0.01
# A case with such a score or pass rate is reliable, and stays held to it after a fall.
_RELIABLE = 0.75
_MOSTLY_FAILING = 0.5


class Refresh(NamedTuple):
    """What new results do to a bar."""

    # Whether the mean is held to the new results from now on.
    moves_bar: bool
    # The cases that are singly held to the new results from now on. Unless the bar moves, these
    # are the ones that were mended or added.
    renewed_cases: Flags
    # Likewise for the figures of `limited_figures`.
    renewed_figures: frozenset[str]


def judge_refresh(rules: GateManifest, held: Sample, protected: Sample, new: Sample) -> Refresh:
    """Return what new results gain on those that the mean, and single cases, are held to."""
    changes = {
        figure: _figure_change(rules, figure, held, new) for figure in limited_figures(rules, new)
    }
    is_as_good = _scores_alike(held, new) and all(
        change.is_better or change.is_same for change in changes.values()
    )
    if is_as_good or is_proven_better(rules, held, new):
        not_worse = frozenset(figure for figure, change in changes.items() if not change.is_worse)
        return Refresh(True, ~fallen_cases(rules, protected, new), not_worse)

    is_added = protected.score.size == 0
    gained = frozenset(figure for figure, change in changes.items() if change.is_gain)
    return Refresh(False, is_added | mended_cases(rules, protected, new), gained)


def is_proven_better(rules: GateManifest, old: Sample, new: Sample) -> bool:
    """Return whether the mean rose beyond luck. In a deterministic gate it need only not fall."""
    shared = measured_in_both(old.score, new.score)
    if not shared.any():
        return True
    score_gain = (new.score.mean - old.score.mean)[shared].mean()
    pass_gain = (new.passing.mean - old.passing.mean)[shared].mean()
    if min(score_gain, pass_gain) < -EPSILON:
        return False
    if rules.deterministic:
        return True
    return bool(score_gain > EPSILON and suite_p_value(new.scores, old.scores) <= _SUITE_LEVEL)


def mended_cases(rules: GateManifest, old: Sample, new: Sample) -> Flags:
    """Return the cases that pass more often or score higher, by more than luck explains."""
    shared = measured_in_both(old.score, new.score)
    pass_gain = new.passing.mean - old.passing.mean
    score_gain = new.score.mean - old.score.mean
    passes_more = shared & (pass_gain > EPSILON)
    passes_no_less = shared & (pass_gain >= -EPSILON)
    if rules.deterministic:
        return passes_more | (passes_no_less & (score_gain > EPSILON))

    # Ten trials seldom prove more, and a case that mostly fails is not watched at all.
    has_become_reliable = (old.passing.mean < _MOSTLY_FAILING) & (new.passing.mean >= _RELIABLE)
    mended: Flags = passes_more & has_become_reliable
    for row in np.flatnonzero(passes_more).tolist():
        mended[row] |= case_p_value(*_counts(new, row), *_counts(old, row)) <= _CASE_LEVEL
    if old.is_graded or new.is_graded:
        scores_more = passes_no_less & (score_gain > rules.tolerance + EPSILON)
        for row in np.flatnonzero(scores_more & ~mended).tolist():
            mended[row] = suite_p_value(new.scores[[row]], old.scores[[row]]) <= _CASE_LEVEL
    return mended


def fallen_cases(rules: GateManifest, old: Sample, new: Sample) -> Flags:
    """Return the cases whose new results would protect them less than the old ones do."""
    fallen = mended_cases(rules, new, old)
    if rules.deterministic:
        return fallen
    shared = measured_in_both(old.score, new.score)
    for before, after in ((old.score, new.score), (old.passing, new.passing)):
        fall = before.mean - after.mean
        fallen |= shared & (before.mean >= _RELIABLE) & (fall > rules.drop_to_catch + EPSILON)
    return fallen


def limited_figures(rules: GateManifest, sample: Sample) -> list[str]:
    """Return the figures, the score aside, whose change the rules limit.

    Each is `usage.` and a resource, or `metrics.` and a metric.
    """
    resources = [name for name in RESOURCES if getattr(rules, f"max_{name}_growth") is not None]
    metrics = set(rules.max_metric_drops)
    if rules.deterministic:
        # `tolerance` limits the fall of every metric.
        metrics.update(sample.metrics)
    return [f"usage.{name}" for name in resources] + [f"metrics.{name}" for name in sorted(metrics)]


def worse_figures(rules: GateManifest, old: Sample, new: Sample) -> list[str]:
    """Return the limited figures that are worse in the new results, by more than noise."""
    figures = limited_figures(rules, old)
    return [figure for figure in figures if _figure_change(rules, figure, old, new).is_worse]


class _FigureChange(NamedTuple):
    """How the suite's mean of one figure has changed. It may be none of these."""

    is_same: bool = False
    is_worse: bool = False
    is_better: bool = False
    # Whether it is better by enough to be held apart from the scores.
    is_gain: bool = False


def _figure_change(rules: GateManifest, figure: str, old: Sample, new: Sample) -> _FigureChange:
    before = _moments(old, figure)
    after = _moments(new, figure)
    if before is None or after is None or not measured_in_both(before, after).any():
        # With nothing to compare, whichever side has the figure sets its bar.
        is_new = after is not None
        return _FigureChange(is_worse=not is_new, is_same=True, is_gain=is_new)

    shown = _gain(figure, before, after, None if rules.deterministic else SHOWN_TAIL)
    proven = _gain(figure, before, after, None if rules.deterministic else _SUITE_LEVEL)
    least_gain = 0 if rules.deterministic else rules.tolerance
    is_better = proven.low > EPSILON
    is_same = abs(shown.value) <= EPSILON
    if rules.deterministic and figure == "usage.latency" and not is_same:
        # Timings never repeat, and one trial a case does not say by how much they vary.
        ceiling = rules.max_latency_growth or 0
        is_better = proven.low > ceiling / (1 + ceiling)
        return _FigureChange(is_worse=not is_better, is_better=is_better, is_gain=is_better)
    return _FigureChange(
        is_same=is_same,
        is_worse=shown.high < -EPSILON,
        is_better=is_better,
        is_gain=is_better and shown.value > least_gain,
    )


def _gain(figure: str, before: Moments, after: Moments, tail: float | None) -> Interval:
    """Return the rise in a metric, or the share of a resource that is saved."""
    if figure.startswith("metrics."):
        return share_change_interval(before, after, tail)
    growth = amount_change_interval(before, after, tail)
    scale = float(before.mean[measured_in_both(before, after)].mean()) or 1
    return Interval(-growth.value / scale, -growth.high / scale, -growth.low / scale)


def _moments(sample: Sample, figure: str) -> Moments | None:
    kind, _, name = figure.partition(".")
    by_name = sample.metrics if kind == "metrics" else sample.usage
    return next((moments for key, moments in by_name.items() if key == name), None)


def _scores_alike(old: Sample, new: Sample) -> bool:
    shared = measured_in_both(old.score, new.score)
    score_change = np.abs(new.score.mean - old.score.mean)
    pass_change = np.abs(new.passing.mean - old.passing.mean)
    return bool((np.maximum(score_change, pass_change)[shared] <= EPSILON).all())


def _counts(sample: Sample, row: int) -> tuple[int, int]:
    """Return the passes and the trials of a case."""
    trials = int(sample.passing.size[row])
    return round(float(sample.passing.mean[row]) * trials), trials
