"""Evidence on whether the rate of an event has risen, which may be looked at after every round.

The evidence is a ratio whose expected value is at most 1 if what it doubts is true. So the
chance that it *ever* reaches 1 / level is then at most `level` (Ville's inequality). Against a
stored baseline, that chance is an average over the baselines that one agent might have given.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, betaln

from gatewright.gates.stats.samples import Floats

# The parts of its wealth that a bettor stakes on each pair. The evidence is the mean of them all.
_STAKES = np.array([0.1, 0.2, 0.35, 0.55, 0.8, 0.95])
# Jeffreys' prior counts as half a trial of each kind.
_PRIOR = 0.5
_QUANTILES = (np.arange(40) + 0.5) / 40
_ALMOST_ONE = 1 - 1e-9
# Larger logarithms would overflow, and say no more.
_LARGEST_LOG = 500
# Many cases have the same few counts.
_REMEMBERED = 4096


class PairCounts(NamedTuple):
    """Pairs of trials, by the side on which the event happened."""

    only_new: int
    only_old: int
    both_or_neither: int


@lru_cache(maxsize=_REMEMBERED)
def rise_in_pairs(pairs: PairCounts) -> float:
    """Return the evidence against the new rate being no higher than the old one."""
    return _mean_of_exp(pairs.only_new * np.log1p(_STAKES) + pairs.only_old * np.log1p(-_STAKES))


@lru_cache(maxsize=_REMEMBERED)
def no_rise_in_pairs(pairs: PairCounts, rise: float) -> float:
    """Return the evidence against the new rate being higher by `rise` or more."""
    bets = _STAKES / (1 - min(rise, _ALMOST_ONE))
    return _mean_of_exp(
        pairs.only_new * np.log1p(-_STAKES)
        + pairs.only_old * np.log1p(bets * (1 + rise))
        + pairs.both_or_neither * np.log1p(bets * rise)
    )


@lru_cache(maxsize=_REMEMBERED)
def rise_since_baseline(old: tuple[int, int], new: tuple[int, int]) -> float:
    """Return the evidence against an unchanged rate. Each side gives its events and its trials."""
    events, trials = new
    old_events, old_trials = old
    if events * old_trials <= old_events * trials:
        return 0
    if_any_rate = betaln(events + 1, trials - events + 1)
    return _mean_of_exp(np.array([if_any_rate - _log_chance_if_unchanged(old, new)]))


@lru_cache(maxsize=_REMEMBERED)
def no_rise_since_baseline(old: tuple[int, int], new: tuple[int, int], rise: float) -> float:
    """Return the evidence against the rate being higher by `rise` than the baseline's true one."""
    events, trials = new
    risen = np.minimum(_likely_rates(*old) + rise, _ALMOST_ONE)
    if_risen = events * np.log(risen) + (trials - events) * np.log1p(-risen)
    return 1 / _mean_of_exp(if_risen - _log_chance_if_unchanged(old, new))


@lru_cache(maxsize=_REMEMBERED)
def largest_likely_rise(old: tuple[int, int], new: tuple[int, int], tail: float) -> float:
    """Return the rise that the true one exceeds with a chance of `tail`, at a last look."""
    rises = np.subtract.outer(_likely_rates(*new), _likely_rates(*old)).ravel()
    rank = int((1 - tail) * rises.size)
    return float(np.partition(rises, rank)[rank])


@lru_cache(maxsize=_REMEMBERED)
def chance_of_no_rise(old: tuple[int, int], new: tuple[int, int]) -> float:
    """Return the chance that the old rate is truly the higher one, at a last look."""
    events, trials = old
    old_is_lower = betainc(events + _PRIOR, trials - events + _PRIOR, _likely_rates(*new))
    return 1 - float(old_is_lower.mean())


def _log_chance_if_unchanged(old: tuple[int, int], new: tuple[int, int]) -> float:
    """Return the log of the chance of the new trials, in their order, given the old ones."""
    old_events, old_trials = old
    events, trials = new
    with_event = old_events + _PRIOR
    without = old_trials - old_events + _PRIOR
    after_both = betaln(with_event + events, without + trials - events)
    return float(after_both - betaln(with_event, without))


@lru_cache(maxsize=_REMEMBERED)
def _likely_rates(events: int, trials: int) -> Floats:
    """Return true rates that are all equally likely, given these trials."""
    rates: Floats = betaincinv(events + _PRIOR, trials - events + _PRIOR, _QUANTILES)
    return rates


def _mean_of_exp(logs: Floats) -> float:
    return float(np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG)).mean())
