"""Whether a change's baseline passes the base commit's bar on to the next change.

The change's file is not trusted: what it must hold is worked out again from the base commit's.
"""

from collections import Counter
from collections.abc import Mapping

from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.rules.holding import (
    CaseBars,
    MeasuredCase,
    carried_bars,
    held_after,
    sample_of,
    scores_alike,
)
from gatewright.runtime.records.case_results import CaseResult
from gatewright.spec.gate import GateManifest


def keeps_bar(rules: GateManifest, old: Baseline, new: Baseline) -> bool:
    """Return whether `new` holds all that one refresh of `old` would, or as much in another way.

    The other ways are trials that were added to the held results, and a gain by an earlier
    refresh within the same change.
    """
    expected = new.with_held(held_after(rules, old, new))
    if new.held == expected.held:
        return True
    if expected.held_prefix != new.held_prefix and not _has_shorter_prefix(new, expected):
        return False
    # Imported late, since numpy and scipy take longer than many a deterministic gate.
    from gatewright.gates.rules import refreshes

    before = carried_bars(old, new)
    wanted = carried_bars(expected, new)
    found = carried_bars(new, new)
    ids = list(new.cases)
    old_mean = sample_of(before.for_mean, ids)
    found_mean = sample_of(found.for_mean, ids)
    wanted_mean = sample_of(wanted.for_mean, ids)
    found_cases = sample_of(found.for_cases, ids)
    if refreshes.worse_figures(rules, wanted_mean, found_mean):
        return False
    if refreshes.fallen_cases(rules, sample_of(wanted.for_cases, ids), found_cases).any():
        return False
    means = (wanted_mean, found_mean)
    if all(refreshes.is_proven_better(rules, old_mean, sample) for sample in means):
        return True

    if expected.held and not found.figures_apart.issuperset(expected.held.figures_apart):
        return False
    is_mended = refreshes.mended_cases(rules, sample_of(before.for_cases, ids), found_cases)
    mended_ids = {case_id for case_id, mended in zip(ids, is_mended, strict=True) if mended}
    return _keeps_earlier_results(rules, before, found, new.cases, mended_ids)


def _has_shorter_prefix(baseline: Baseline, than: Baseline) -> bool:
    prefix = baseline.held_prefix
    other = than.held_prefix
    return bool(prefix and other and prefix.tokens < other.tokens)


def _keeps_earlier_results(
    rules: GateManifest,
    before: CaseBars,
    found: CaseBars,
    latest: Mapping[str, CaseResult],
    mended_ids: set[str],
) -> bool:
    """Return whether each result that set the bar still does, unless its case was mended."""
    for case_id, old in before.for_mean.items():
        if not _continues(rules, old, found.for_mean[case_id], latest[case_id]):
            return False
    return all(
        _continues(rules, old, found.for_cases[case_id], latest[case_id])
        for case_id, old in before.for_cases.items()
        if case_id not in mended_ids
    )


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
