"""Whatever cases a change adds, they neither ease a limit nor break one that all cases keep."""

from dataclasses import replace
from statistics import fmean

from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement

from ..evaluation.test_evaluate import bar, case, changed, run

TOKENS = st.lists(st.integers(1, 100), min_size=1, max_size=8)
SCORES = st.lists(st.sampled_from([0, 0.25, 0.5, 1]), min_size=1, max_size=8)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


def results(cases):
    return changed(run(), cases={f"c{number}": case for number, case in enumerate(cases)})


def fails(rule, bound, known, added):
    """Return whether a pull request that adds cases breaks a rule of its base commit."""
    base_bar = replace(bar(results(known), **{rule: bound}), base_commit="abc")
    evaluation = evaluate([base_bar], Measurement(results(known + added)))
    return any(failure.rule == rule for failure in evaluation.failures)


@seeded
@given(TOKENS, TOKENS, st.integers(1, 100))
def test_a_ceiling_holds_on_the_known_cases_and_on_all(known, added, ceiling):
    is_broken = max(fmean(known), fmean(known + added)) > ceiling
    known_cases = [case(1, tokens=tokens) for tokens in known]
    added_cases = [case(1, tokens=tokens) for tokens in added]
    assert fails("max_average_tokens", ceiling, known_cases, added_cases) == is_broken


@seeded
@given(SCORES, SCORES, st.sampled_from([0.25, 0.5, 0.75, 1]))
def test_a_floor_holds_on_the_known_cases_and_on_all(known, added, floor):
    is_broken = min(fmean(known), fmean(known + added)) < floor
    known_cases = [case(score) for score in known]
    added_cases = [case(score) for score in added]
    assert fails("min_average_score", floor, known_cases, added_cases) == is_broken
