"""Holding a base commit's floors and ceilings to the cases that they were set for.

Added cases can move a mean though the agent is no better. So a limit must also hold on the
base commit's cases alone, and on those that it had before an addition which eased the limit.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, additions_after
from gatewright.gates.comparing.comparison import case_fingerprints
from gatewright.gates.rules.limits.bounds import FigureMissing, Limit
from gatewright.gates.rules.limits.gate_limits import limits_of
from gatewright.gates.stats.estimates import Estimate
from gatewright.gates.stats.samples import Flags, Sample, baseline_sample
from gatewright.runtime.records.case_results import RESOURCES, Resource
from gatewright.spec.diagnostics import counted
from gatewright.spec.gate import GateManifest

# An earlier addition has diluted a limit if it moved the figure by this share of the bound.
_NOTABLE_SHARE = 0.1
# It has diluted a ceiling on growth if the cases before it spend at most this share of the mean.
_OUTWEIGHED_SHARE = 0.5
# So large a share of the cases gets enough trials to settle a limit.
_SHARE_TO_SETTLE = 1 / 3
_GROWTH_KEYS = {f"max_{resource}_growth": resource for resource in RESOURCES}


class _Subset(NamedTuple):
    """Some of the cases, on which a limit is harder to keep than on all."""

    rows: Flags
    # The less, the harder: how far their baseline is from the bound or, for a ceiling on growth,
    # their share of the mean.
    clearance: float


def undiluted_limits(bar: Bar, fingerprints: Mapping[str, str]) -> list[Limit]:
    """Return the further limits of a base commit's bar on a run of these cases, given by id."""
    baseline = bar.baseline
    if not (bar.base_commit and baseline and bar.rules.has_limits):
        return []
    before = baseline_sample(baseline.mean_reference.results, fingerprints)
    is_known = before.score.size > 0
    if not is_known.any():
        return []
    earlier_rows = _rows_before_additions(fingerprints, is_known, baseline.additions)

    limits = []
    for limit in _limits_on_means(bar.rules, int(is_known.sum())):
        if not is_known.all() and _applies_to(limit, before.where(is_known)):
            limits.append(_restricted(limit, is_known, "that the base commit has"))
        diluted = _most_diluted(limit, before, earlier_rows)
        if diluted:
            limits.append(_restricted(limit, diluted.rows, "from before others were added"))
    remedy = f"added cases do not offset that; if it is intended, run `{bar.accept_command}`"
    return [replace(limit, remedy=remedy) for limit in limits]


def forgotten_dilution(rules: GateManifest, old: Baseline, new: Baseline) -> Iterator[str]:
    """Yield a phrase for each limit that is eased by additions which `new` does not record."""
    true_additions = additions_after(old, new.cases)
    if true_additions == new.additions:
        return
    sample = baseline_sample(new, case_fingerprints(new))
    every_row = np.ones(len(new.cases), bool)
    true_rows = _rows_before_additions(new.cases, every_row, true_additions)
    recorded_rows = _rows_before_additions(new.cases, every_row, new.additions)
    for limit in _limits_on_means(rules, len(new.cases)):
        true = _most_diluted(limit, sample, true_rows)
        if true is None:
            continue
        recorded = _most_diluted(limit, sample, recorded_rows)
        if recorded is None or _is_notable(limit, recorded.clearance - true.clearance):
            yield f"its baseline leaves out the `additions` that dilute `{limit.key}`"


def _limits_on_means(rules: GateManifest, case_count: int) -> Iterator[Limit]:
    """Yield the limits that added cases can ease."""
    for limit in limits_of(rules, case_count):
        if limit.key == "min_passed_case_delta":
            # Its figure is of the shared cases, but its slack grows with every case.
            if limit.slack:
                yield limit
        elif limit.key.startswith(("min_", "max_average_")) or limit.key in _GROWTH_KEYS:
            yield limit


def _applies_to(limit: Limit, sample: Sample) -> bool:
    """Return whether a limit needs to be judged on the shared cases apart."""
    if limit.key in _GROWTH_KEYS:
        # It is on no others anyway.
        return False
    # Only added cases may have its metric.
    return limit.key != "min_metrics" or _clearance(limit, sample) is not None


def _rows_before_additions(
    case_ids: Collection[str], rows: Flags, additions: Sequence[Sequence[str]]
) -> list[Flags]:
    """Return, for each addition, which of the rows were there before it."""
    row_numbers = {case_id: row for row, case_id in enumerate(case_ids)}
    subsets = []
    for added in reversed(additions):
        rows = rows.copy()
        rows[[row_numbers[case_id] for case_id in added if case_id in row_numbers]] = False
        if rows.any():
            subsets.append(rows)
    return subsets


def _most_diluted(limit: Limit, baseline: Sample, subsets: Sequence[Flags]) -> _Subset | None:
    """Return the subset that keeps the limit most narrowly, if all the cases do so with more ease.

    A subset that breaks it in the baseline is passed over: that was accepted, or the limit was
    set with the later cases in mind.
    """
    if not subsets:
        return None
    if limit.key in _GROWTH_KEYS:
        return _most_outweighed(_GROWTH_KEYS[limit.key], baseline, subsets)
    overall = _clearance(limit, baseline.where(baseline.score.size > 0))
    if overall is None:
        return None
    diluted = []
    for rows in subsets:
        sample = baseline.where(rows)
        clearance = _clearance(limit, sample)
        if clearance is None or not _is_notable(limit, overall - clearance):
            continue
        if limit.is_kept_by(sample):
            diluted.append(_Subset(rows, clearance))
    return min(diluted, key=lambda subset: subset.clearance, default=None)


def _most_outweighed(
    resource: Resource, baseline: Sample, subsets: Sequence[Flags]
) -> _Subset | None:
    """Return the cheapest subset, if dearer cases would hide its growth."""
    usage = baseline.usage.get(resource)
    if usage is None:
        return None
    is_answered = usage.size > 0
    overall = usage.mean[is_answered].mean()
    outweighed = []
    for rows in subsets:
        amounts = usage.mean[rows & is_answered]
        if amounts.any() and amounts.mean() <= _OUTWEIGHED_SHARE * overall:
            outweighed.append(_Subset(rows, float(amounts.mean() / overall)))
    return min(outweighed, key=lambda subset: subset.clearance, default=None)


def _clearance(limit: Limit, sample: Sample) -> float | None:
    try:
        return limit.clearance(limit.estimate(sample, sample).value)
    except FigureMissing:
        return None


def _is_notable(limit: Limit, gain: float) -> bool:
    return gain > _NOTABLE_SHARE * abs(limit.bound)


def _restricted(limit: Limit, rows: Flags, which: str) -> Limit:
    def estimate(before: Sample, after: Sample) -> Estimate:
        return limit.estimate(before.where(rows), after.where(rows))

    label = f"on the {counted(int(rows.sum()), 'case')} {which}, {limit.label}"
    # A few cases among many get too few of a check's trials to rule out as small a miss.
    widening = sqrt(max(_SHARE_TO_SETTLE / float(rows.mean()), 1))
    return replace(limit, label=label, estimate=estimate, slack=limit.slack * widening)
