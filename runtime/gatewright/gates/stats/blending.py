"""Putting two series of trials together: one after the other, or each by its share of a case."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from gatewright.gates.stats.samples import (
    Counts,
    Flags,
    Floats,
    Moments,
    OrderedTrials,
    Sample,
    Sightings,
)
from gatewright.runtime.records.sightings import Prohibition

_Name = TypeVar("_Name")


def joined(first: OrderedTrials, second: OrderedTrials) -> OrderedTrials:
    """Return the trials of each case in `first`, followed by those in `second`."""
    absent = np.full_like(second.scores, np.nan)

    def join(these: Mapping[_Name, Floats], those: Mapping[_Name, Floats]) -> dict[_Name, Floats]:
        return {name: np.hstack([these[name], those.get(name, absent)]) for name in these}

    scores = np.hstack([first.scores, second.scores])
    passes = scores if first.passes is first.scores else np.hstack([first.passes, second.passes])
    sightings = dict(first.sightings)
    for prohibition, seen in second.sightings.items():
        moved = seen._replace(columns=tuple(each + first.scores.shape[1] for each in seen.columns))
        sightings[prohibition] = sightings.get(prohibition, Sightings()).plus(moved)
    usage = join(first.usage, second.usage)
    return OrderedTrials(scores, passes, usage, join(first.metrics, second.metrics), sightings)


def blend(live: Sample, replayed: Sample, live_share: Floats, rows: Flags) -> Sample:
    """Return a sample of these cases in which live trials have their share, and replays the rest.

    Its moments have exactly those weights. Its arrays come as near as whole trials can: the live
    ones, and then as many replayed ones as go with them.
    """
    available = replayed.score.size
    in_proportion = live.score.size * (1 - live_share) / np.where(live_share > 0, live_share, 1)
    counts = np.where(live_share > 0, np.rint(in_proportion), available).astype(np.int64) * rows
    columns = _evenly_picked(replayed, counts)
    has_live = rows & (live_share > 0)

    def values(of_live: Floats, of_replays: Floats) -> Floats:
        picked = np.where(columns >= 0, np.take_along_axis(of_replays, columns, axis=1), np.nan)
        return np.hstack([np.where(has_live[:, None], of_live, np.nan), picked])

    def mixed(of_live: Moments, of_replays: Moments) -> Moments:
        return _mixture(of_live, of_replays, live_share * rows, (1 - live_share) * rows, counts)

    def by_name(
        of_live: Mapping[_Name, Moments], of_replays: Mapping[_Name, Moments]
    ) -> dict[_Name, Moments]:
        """Return the figures that both sides have, or the only side with trials."""
        if not live.score.size.any():
            return {name: mixed(live.score, each) for name, each in of_replays.items()}
        shared = of_live.keys() & of_replays.keys()
        return {name: mixed(of_live[name], of_replays[name]) for name in shared}

    return Sample(
        scores=values(live.scores, replayed.scores),
        passes=values(live.passes, replayed.passes),
        usage=by_name(live.usage, replayed.usage),
        metrics=by_name(live.metrics, replayed.metrics),
        sightings=_sightings(live, replayed, columns),
        weighted_score=mixed(live.score, replayed.score),
        weighted_passing=mixed(live.passing, replayed.passing),
    )


def _evenly_picked(sample: Sample, counts: Counts) -> Counts:
    """Return the columns of so many trials of each case, spread over its scores, and then -1."""
    picks = np.arange(counts.max())
    ranks = (picks + 0.5) * sample.score.size[:, None] / np.maximum(counts, 1)[:, None]
    is_picked = picks < counts[:, None]
    lowest_first = np.argsort(sample.scores, axis=1)
    columns = np.take_along_axis(lowest_first, ranks.astype(np.int64) * is_picked, axis=1)
    return np.where(is_picked, columns, -1)


def _mixture(
    live: Moments, replayed: Moments, live_weight: Floats, replayed_weight: Floats, counts: Counts
) -> Moments:
    """Return the moments of both parts together. A part without the figure has no weight."""
    live_weight = live_weight * (live.size > 0)
    replayed_weight = replayed_weight * (replayed.size > 0)
    total = np.where(live_weight + replayed_weight > 0, live_weight + replayed_weight, 1)
    live_weight = live_weight / total
    replayed_weight = replayed_weight / total

    within = live_weight * live.variance + replayed_weight * replayed.variance
    between = live_weight * replayed_weight * (live.mean - replayed.mean) ** 2
    # To pick a replay twice tells no more than to pick it once.
    replays = np.clip(counts, live_weight == 0, replayed.size) * (replayed_weight > 0)
    return Moments(
        mean=live_weight * live.mean + replayed_weight * replayed.mean,
        variance=within + between,
        size=live.size * (live_weight > 0) + replays,
    )


def _sightings(live: Sample, replayed: Sample, columns: Counts) -> dict[Prohibition, Sightings]:
    """Return the sightings in the live trials, and in the replayed ones that follow them."""
    sightings = dict(live.sightings)
    for prohibition, seen in replayed.sightings.items():
        if seen.columns:
            picks = np.flatnonzero(np.isin(columns[prohibition.row], seen.columns))
            moved = seen._replace(columns=tuple((picks + live.scores.shape[1]).tolist()))
            sightings[prohibition] = live.seen(prohibition).plus(moved)
    return sightings
