"""Pairing many calls of one tool: the same verdict as from a whole table, with little work."""

import random

import pytest

from gatewright.api import Step, Trajectory, evaluate
from gatewright.runtime.scoring.trajectories import call_pairing
from gatewright.runtime.scoring.trajectories.call_matcher import CallMatcher

COUNT = 400


def judge(expected, actual, **settings):
    steps = [Step("tool_call", tool_name="f", tool_args=arguments) for arguments in actual]
    calls = [{"name": "f", "arguments": arguments} for arguments in expected]
    weights = {"length_efficiency": 0, "completion": 0}
    return evaluate(Trajectory("task", steps), expected_calls=calls, weights=weights, **settings)


def payments(**more):
    return [{"to": {"id": f"a {number}"}, "unit": "USD", **more} for number in range(COUNT)]


def with_one_wrong(calls):
    return [*calls[:99], {"to": {"id": "nobody"}, "unit": "USD"}, *calls[100:]]


def with_reads_between(calls):
    return [step for call in calls for step in ({"read": True}, call)]


@pytest.mark.parametrize(
    ("expected", "actual", "settings", "failures"),
    [
        (payments(), payments()[::-1], {}, 0),
        (payments(), payments(at=5)[::-1], {}, 0),
        (payments(), payments()[::-1], {"text": "loose"}, 0),
        (payments(), with_one_wrong(payments()[::-1]), {}, 1),
        (payments(), payments(unit="EUR")[::-1], {}, COUNT),
        (payments(), payments()[:9:-1], {}, 10),
        (payments(sum={"$number": 3, "$tolerance": 1}), payments(sum=3.5)[::-1], {}, 0),
        (
            [{"n": {"$one_of": [n, -n]}} for n in range(COUNT)],
            [{"n": -n} for n in range(COUNT)][::-1],
            {},
            0,
        ),
        ([{"sides": 6}] * COUNT, [{"sides": 6}] * COUNT, {}, 0),
        ([{"sides": 6}] * COUNT, with_one_wrong([{"sides": 6}] * COUNT), {}, 1),
        ([None] * COUNT + payments(), payments() + payments(unit="EUR"), {}, 0),
        (payments(), payments(), {"match": "exact"}, 0),
        (payments(), with_one_wrong(payments()), {"match": "in_order"}, 1),
        (payments(), with_reads_between(payments()), {"match": "in_order", "read_only": ["f"]}, 0),
    ],
)
def test_each_call_is_compared_with_only_a_few(monkeypatch, expected, actual, settings, failures):
    compared = []
    compare = CallMatcher.compare
    monkeypatch.setattr(
        CallMatcher, "compare", lambda self, call: compared.append(call) or compare(self, call)
    )
    assert len(judge(expected, actual, **settings).failures) == failures
    assert len(compared) < 10 * len(expected)


def random_expectation(draw):
    values = [1, 2, 2.5, "a", "A b", {"$one_of": [1, "a"]}, {"$number": 2, "$tolerance": 0.5}, [1]]
    return {key: draw.choice(values) for key in "xy" if draw.random() < 0.7}


def random_call(draw):
    values = [1, 1.0000000000000002, 2, 2.5, "a", "A", "b a", [1]]
    return {key: draw.choice(values) for key in "xy"}


@pytest.mark.parametrize("match", ["subset", "in_order"])
@pytest.mark.parametrize("text", [None, "loose"])
def test_the_shortcuts_find_as_many_right_calls_as_a_whole_table(monkeypatch, match, text):
    draw = random.Random(19)
    verdicts = set()
    for _ in range(200):
        expected = [random_expectation(draw) for _ in range(draw.randint(1, 4))]
        actual = [random_call(draw) for _ in range(draw.randint(1, 9))]
        reports = []
        for largest_table in (1000, 0):
            monkeypatch.setattr(call_pairing, "_LARGEST_TABLE", largest_table)
            reports.append(judge(expected, actual, match=match, text=text, read_only=["f"]))
        whole, shortcut = reports
        assert shortcut.passed == whole.passed
        assert shortcut.reasons["argument_fidelity"] == whole.reasons["argument_fidelity"]
        verdicts.add(whole.passed)
    assert verdicts == {True, False}
