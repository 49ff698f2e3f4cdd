"""The change in the mean score, and its interval, that reports quote for a decision."""

from math import sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.sequential.decision import Confirmation, Decision
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    Interval,
    measured_in_both,
    paired_change_interval,
    share_change_interval,
)
from gatewright.gates.stats.samples import Sample
from gatewright.gates.verdict import Evidence
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.spec.gate import GateManifest


def evidence_of(rules: GateManifest, before: Sample, decision: Decision) -> Evidence | None:
    """Return the evidence that the decision rests on, or None if no case can be compared."""
    if decision.confirmation:
        return _paired_evidence(rules, decision.confirmation)
    if decision.scope and decision.scope.is_narrow:
        return _incremental_evidence(rules, decision.scope, decision)
    return _evidence(rules, before, decision.figures)


def _incremental_evidence(rules: GateManifest, scope: Scope, decision: Decision) -> Evidence | None:
    """Return the evidence of a check in which trials that replay as they were add no error."""
    shift = scope.shift(lambda sample: sample.score, decision.sample)
    if shift is None:
        return _evidence(rules, scope.before, decision.figures)
    # Trials are at their noisiest once half of what they could lose is lost.
    new_error = shift.new_error_after(min(decision.drop, shift.old_mean / 2 - shift.known_change))
    error = sqrt(new_error + shift.old_error)
    margin = float(-ndtri(SHOWN_TAIL)) * error
    return Evidence(
        change=_rounded(shift.change),
        low=_rounded(max(shift.change - margin, -1)),
        high=_rounded(min(shift.change + margin, 1)),
        p_value=float(ndtr(shift.change / error)) if error else float(_rounded(shift.change) >= 0),
        smallest_visible_drop=_rounded(max(margin, rules.ignored_drop)),
    )


def _evidence(rules: GateManifest, before: Sample, after: Sample) -> Evidence | None:
    if not measured_in_both(before.score, after.score).any():
        return None
    change = share_change_interval(before.score, after.score, SHOWN_TAIL)
    # Measured at an unchanged agent, since after a collapse there is no room left to fall.
    unchanged = before.score._replace(size=after.score.size * (before.score.size > 0))
    hidden_by_noise = -share_change_interval(before.score, unchanged, SHOWN_TAIL).low
    smallest_visible_drop = max(change.value - change.low, hidden_by_noise, rules.ignored_drop)
    return Evidence(
        change=_rounded(change.value),
        low=_rounded(change.low),
        high=_rounded(change.high),
        p_value=suite_p_value(before.scores, after.scores),
        smallest_visible_drop=round(smallest_visible_drop, PLACES),
    )


def _paired_evidence(rules: GateManifest, confirmation: Confirmation) -> Evidence | None:
    old = confirmation.old.scores
    new = confirmation.new.scores
    if np.isnan(new - old).all():
        return _evidence(rules, confirmation.old, confirmation.new)
    of_paired_cases = paired_change_interval(new - old, SHOWN_TAIL)
    change = Interval(*(confirmation.touched_share * each for each in of_paired_cases))
    return Evidence(
        change=_rounded(change.value),
        low=_rounded(change.low),
        high=_rounded(change.high),
        p_value=suite_p_value(old, new),
        smallest_visible_drop=_rounded(max(change.high - change.value, rules.ignored_drop)),
        is_paired=True,
    )


def _rounded(value: float) -> float:
    """Round a figure. Adding 0 turns a negative zero into a plain one."""
    return round(value, PLACES) + 0
