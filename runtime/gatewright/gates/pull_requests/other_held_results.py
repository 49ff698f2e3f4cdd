"""Whether held results keep a bar, though they are not what a single refresh would hold.

Honest ways to that are trials that were added to the held results, and a gain by an earlier
refresh within the same change.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.rules.holding import (
    CaseBars,
    MeasuredCase,
    carried_bars,
    sample_of,
    scores_alike,
)
from gatewright.gates.rules.refreshes import (
    fallen_cases,
    is_proven_better,
    mended_cases,
    worse_figures,
)
from gatewright.runtime.records.case_results import CaseResult
from gatewright.spec.gate import GateManifest


def holds_as_much(rules: GateManifest, old: Baseline, expected: Baseline, new: Baseline) -> bool:
    """Return whether `new` keeps the bar of `old`, though one refresh would leave `expected`."""
    if _prefix_tokens(new) > _prefix_tokens(expected):
        return False
    bars = _ThreeBars(carried_bars(old, new), carried_bars(expected, new), carried_bars(new, new))
    if _loses_figures(rules, bars, new) or _loses_cases(rules, bars, new):
        return False
    if _has_moved_up(rules, bars, new):
        return True
    figures_apart = expected.held.figures_apart if expected.held else []
    return bars.found.figures_apart.issuperset(figures_apart) and _has_stayed(rules, bars, new)


class _ThreeBars(NamedTuple):
    """The base commit's bars, those that one refresh would leave, and those in the file."""

    before: CaseBars
    expected: CaseBars
    found: CaseBars


def _prefix_tokens(baseline: Baseline) -> int:
    prefix = baseline.held_prefix
    return prefix.tokens if prefix else 0


def _loses_figures(rules: GateManifest, bars: _ThreeBars, new: Baseline) -> bool:
    expected = sample_of(bars.expected.for_mean, new.cases)
    return bool(worse_figures(rules, expected, sample_of(bars.found.for_mean, new.cases)))


def _loses_cases(rules: GateManifest, bars: _ThreeBars, new: Baseline) -> bool:
    """Return whether a single case is protected less than it should be."""
    expected = bars.expected.for_cases
    found = bars.found.for_cases
    ids = _discontinued(rules, expected, found, new)
    return bool(fallen_cases(rules, sample_of(expected, ids), sample_of(found, ids)).any())


def _has_moved_up(rules: GateManifest, bars: _ThreeBars, new: Baseline) -> bool:
    """Return whether both the latest results and the held ones are proven better than before."""
    before = sample_of(bars.before.for_mean, new.cases)
    return all(
        is_proven_better(rules, before, sample_of(after.for_mean, new.cases))
        for after in (bars.expected, bars.found)
    )


def _has_stayed(rules: GateManifest, bars: _ThreeBars, new: Baseline) -> bool:
    """Return whether each result that set the bar still does, unless its case was mended."""
    if _discontinued(rules, bars.before.for_mean, bars.found.for_mean, new):
        return False
    before = bars.before.for_cases
    found = bars.found.for_cases
    ids = _discontinued(rules, before, found, new)
    return bool(mended_cases(rules, sample_of(before, ids), sample_of(found, ids)).all())


def _discontinued(
    rules: GateManifest,
    before: Mapping[str, MeasuredCase],
    after: Mapping[str, MeasuredCase],
    new: Baseline,
) -> list[str]:
    """Return the cases whose earlier results have given way to others."""
    return [
        case_id
        for case_id, case in before.items()
        if not _continues(rules, case, after[case_id], new.cases[case_id])
    ]


def _continues(
    rules: GateManifest, old: MeasuredCase, new: MeasuredCase, latest: CaseResult
) -> bool:
    """Return whether `new` is `old`, or that with some of the latest trials of the same agent."""
    if scores_alike(rules, old, new):
        return True
    old_scores = Counter(dict(old.result.scores))
    new_scores = Counter(dict(new.result.scores))
    added_scores = new_scores - old_scores
    added_failures = new.result.trials - old.result.trials - new.result.passes + old.result.passes
    return (
        old.origin.is_same_agent(new.origin)
        and old_scores < new_scores
        and added_scores <= Counter(dict(latest.scores))
        and added_failures <= latest.trials - latest.passes
    )
