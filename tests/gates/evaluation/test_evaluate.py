"""Every rule of a gate, passing, failing and unmeasured, on the pure `evaluate`."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

import pytest

from gatewright.compiler.plan import Case
from gatewright.gates.bars import Bar
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.verdict import finding
from gatewright.runtime.records.case_results import RESOURCES, CaseResult, Spread
from gatewright.runtime.records.results import METERING, Results, summarise
from gatewright.runtime.records.runs import Run
from gatewright.spec.gate import GateManifest

# Only the case `a` has the tag.
CASES = {
    id: Case(id, id, [], ("safety",) if id == "a" else (), (), "same", "same", 1, None)
    for id in "abcd"
}


def case(*scores, **usage):
    """Return the result of trials with these scores. None is a trial that was not measured."""
    measured = [score for score in scores if score is not None]
    return CaseResult(
        fingerprint="same",
        trials=len(scores),
        passes=measured.count(1),
        unknown=len(scores) - len(measured),
        scores=sorted(Counter(measured).items()),
        metrics={"expected": fmean(measured)} if measured else {},
        usage={resource: Spread(amount) for resource, amount in usage.items()},
    )


PASSED = case(1)
FAILED = case(0)
UNKNOWN = case(None)
BROKE_DOWN = replace(FAILED, errors=1)


def run(usual=PASSED, **cases):
    """Return a run of the four cases, each with the `usual` result unless it is named."""
    cases = dict.fromkeys(CASES, usual) | cases
    return Run(
        format=1,
        id="run",
        purpose="run",
        started="2000-01-01T00:00:00Z",
        finished=True,
        smoke=False,
        mode="live",
        seed=0,
        commit=None,
        uncommitted_changes=False,
        target="bot",
        eval="suite",
        source="live",
        surfaces={},
        scorers={"expected": "same"},
        summary=summarise(cases),
        cases=cases,
        metering=METERING,
    )


def changed(results, **fields):
    return results.model_copy(update=fields)


def bar(baseline, **keys):
    required = {"kind": "Gate", "id": "g", "target": "bot", "eval": "suite", "deterministic": True}
    return Bar.from_results(GateManifest(**required | keys), baseline)


def judge(before, after, **keys):
    return evaluate([bar(before, **keys)], Measurement(after, CASES))


def verdicts(evaluation):
    return {finding.rule: finding.verdict for finding in evaluation.findings}


def usage_rows(resource):
    average = f"max_average_{resource}"
    growth = f"max_{resource}_growth"
    ten = run(case(1, **{resource: 10}))
    twelve = run(case(1, **{resource: 12}))
    return [
        (average, 10, ten, ten, "pass"),
        (average, 10, ten, twelve, "fail"),
        (average, 10, ten, run(), "unknown"),
        (growth, 0.2, ten, twelve, "pass"),
        (growth, 0.1, ten, twelve, "fail"),
        (growth, 0.1, ten, run(), "unknown"),
        (growth, 0.1, run(), ten, "unknown"),
    ]


# The key, its value, the baseline, the run, and the verdict of that key's finding.
LIMITS = [
    ("min_average_score", 0.75, run(a=FAILED), run(a=FAILED), "pass"),
    ("min_average_score", 0.8, run(a=FAILED), run(a=FAILED), "fail"),
    ("min_average_score", 0.8, run(), run(a=UNKNOWN), "unknown"),
    ("min_metrics", {"expected": 0.75}, run(), run(a=FAILED), "pass"),
    ("min_metrics", {"expected": 0.8}, run(), run(a=FAILED), "fail"),
    ("min_metrics", {"absent": 0.1}, run(), run(), "unknown"),
    ("max_metric_drops", {"expected": 0.25}, run(), run(a=FAILED), "pass"),
    ("max_metric_drops", {"expected": 0.2}, run(), run(a=FAILED), "fail"),
    ("max_metric_drops", {"expected": 0.2}, run(replace(PASSED, metrics={})), run(), "unknown"),
    ("min_passed_case_delta", 1, run(a=FAILED), run(), "pass"),
    ("min_passed_case_delta", 1, run(a=FAILED), run(a=FAILED), "fail"),
    ("min_passed_case_delta", 0, run(replace(PASSED, fingerprint="old")), run(), "unknown"),
    ("min_pass_at_k", {"2": 1.0}, run(), run(case(1, 0)), "pass"),
    ("min_pass_at_k", {"2": 1.0}, run(), run(case(1, 0), a=case(0, 0)), "fail"),
    ("min_pass_at_k", {"2": 1.0}, run(), run(), "unknown"),
    ("min_pass_hat_k", {"2": 1.0}, run(), run(case(1, 1)), "pass"),
    ("min_pass_hat_k", {"2": 1.0}, run(), run(case(1, 1), a=case(1, 0)), "fail"),
    ("min_pass_hat_k", {"2": 1.0}, run(), run(), "unknown"),
    ("max_average_score_stddev", 0.1, run(), run(case(1, 1)), "pass"),
    ("max_average_score_stddev", 0.1, run(), run(case(1, 0)), "fail"),
    ("max_average_score_stddev", 0.1, run(), run(), "unknown"),
]
for resource in RESOURCES:
    LIMITS += usage_rows(resource)


@pytest.mark.parametrize(("key", "value", "before", "after", "verdict"), LIMITS)
def test_limits(key, value, before, after, verdict):
    assert verdicts(judge(before, after, **{key: value}))[key] == verdict


@pytest.mark.parametrize("key", GateManifest.limit_keys())
def test_every_limit_is_in_the_table_with_every_verdict(key):
    assert {row[-1] for row in LIMITS if row[0] == key} == {"pass", "fail", "unknown"}


MUST_PASS = {"must_pass_tags": ["safety"]}
EDITED = replace(PASSED, fingerprint="edited")
REGRESSED = {"max_regressed_cases": "fail", "tolerance": "fail"}
# The keys, the baseline, the run, and the verdict of every finding.
OTHER_RULES = {
    "unchanged": ({}, run(a=FAILED), run(a=FAILED), {}),
    "regression": ({}, run(), run(a=FAILED), REGRESSED),
    "gain": ({}, run(a=FAILED), run(), {"gain": "pass"}),
    "within tolerance": ({"tolerance": 0.1}, run(case(0.9)), run(case(0.8)), {}),
    "pass to fail within tolerance": (
        {"tolerance": 0.1},
        run(),
        run(case(0.9)),
        {"max_regressed_cases": "fail"},
    ),
    "beyond tolerance": ({"tolerance": 0.1}, run(case(0.9)), run(case(0.7)), REGRESSED),
    "regression beside a gain": (
        {},
        run(a=FAILED),
        run(b=FAILED),
        {"max_regressed_cases": "fail"},
    ),
    "allowed regression": (
        {"max_regressed_cases": 1},
        run(a=FAILED),
        run(b=FAILED),
        {"max_regressed_cases": "pass", "gain": "pass"},
    ),
    "allowed regression that lowers the mean": (
        {"max_regressed_cases": 1},
        run(),
        run(b=FAILED),
        {"max_regressed_cases": "pass", "tolerance": "fail"},
    ),
    "untagged case fails": (MUST_PASS, run(b=FAILED), run(b=FAILED), {}),
    "tagged case fails": (MUST_PASS, run(a=FAILED), run(a=FAILED), {"must_pass_tags": "fail"}),
    "tagged case is unknown": (
        MUST_PASS | {"min_coverage": 0.5},
        run(),
        run(a=UNKNOWN),
        {"must_pass_tags": "unknown"},
    ),
    "enough coverage": ({"min_coverage": 0.75}, run(), run(a=UNKNOWN), {}),
    "too little coverage": ({}, run(), run(a=UNKNOWN), {"min_coverage": "unknown"}),
    "no answer at all": ({}, run(), run(BROKE_DOWN), {"min_coverage": "unknown"}),
    "stale": ({}, run(), run(a=EDITED), {"require_clean_benchmark": "fail"}),
    "stale and allowed": (
        {"require_clean_benchmark": False},
        run(),
        run(a=EDITED),
        {"require_clean_benchmark": "pass"},
    ),
    "nothing to compare": (
        {"require_clean_benchmark": False},
        run(),
        run(EDITED),
        {"require_clean_benchmark": "pass", "baseline": "unknown"},
    ),
    "stub against live": ({}, run(), changed(run(FAILED), source="stub"), {"baseline": "unknown"}),
    "model calls are gone": ({}, run(case(1, tokens=5, steps=1)), run(), {"baseline": "unknown"}),
    "tool calls are gone": (
        {},
        changed(run(case(1, steps=1)), scorers={"forbidden_tools": "same"}),
        changed(run(), scorers={"forbidden_tools": "same"}),
        {"forbidden_tools": "unknown"},
    ),
}


@pytest.mark.parametrize(
    ("keys", "before", "after", "expected"), OTHER_RULES.values(), ids=OTHER_RULES
)
def test_other_rules(keys, before, after, expected):
    assert verdicts(judge(before, after, **keys)) == expected


ALWAYS = case(*[1] * 30)
NEVER = case(*[0] * 30)
COIN = case(1, 0, 1, 0)


@pytest.mark.parametrize(
    ("before", "after", "rule", "verdict"),
    [
        (run(ALWAYS), run(ALWAYS), "drop_to_catch", "pass"),
        (run(ALWAYS), run(NEVER), "drop_to_catch", "fail"),
        (run(COIN), run(COIN), "drop_to_catch", "inconclusive"),
        (run(ALWAYS, b=NEVER), run(ALWAYS, a=NEVER), "max_regressed_cases", "fail"),
        (run(NEVER), run(ALWAYS), "gain", "pass"),
    ],
)
def test_statistical_rules(before, after, rule, verdict):
    evaluation = judge(before, after, deterministic=False)
    assert verdicts(evaluation)[rule] == verdict
    assert evaluation.verdict == verdict


@pytest.mark.parametrize(("on_inconclusive", "blocks"), [("warn", False), ("fail", True)])
def test_on_inconclusive(on_inconclusive, blocks):
    evaluation = judge(run(COIN), run(COIN), deterministic=False, on_inconclusive=on_inconclusive)
    assert evaluation.blocks == blocks


def test_an_unchanged_agent_is_not_held_to_tokens_that_an_old_baseline_could_not_see():
    old = changed(run(case(1, tokens=10)), metering=1)
    new = run(replace(case(1, tokens=50), usage_in_0_1={"tokens": Spread(10)}))
    assert verdicts(judge(old, new, max_tokens_growth=0.1)) == {
        "max_tokens_growth": "pass",
        "metering": "pass",
    }
    edited = changed(new, surfaces={"prompt:system": "edited"})
    assert judge(old, edited, max_tokens_growth=0.1).verdict == "fail"


def test_a_second_bar_adds_only_what_is_worse():
    bars = [bar(run(a=FAILED)), bar(run())]
    evaluation = evaluate(bars, Measurement(run(a=FAILED)))
    assert verdicts(evaluation) == REGRESSED
    assert all("by this change's own" in failure.message for failure in evaluation.failures)


def test_only_the_own_baseline_must_be_current():
    measurement = Measurement(run(a=EDITED))
    assert evaluate([bar(run())], measurement, own_bar=bar(run(a=EDITED))).verdict == "pass"
    assert evaluate([bar(run(a=EDITED))], measurement, own_bar=bar(run())).verdict == "fail"


def test_a_baseline_in_which_the_agent_never_answers_is_worse():
    fields = {name: getattr(run(BROKE_DOWN), name) for name in Results.model_fields}
    assert judge(run(), Results(**fields)).verdict == "fail"


def test_reruns_count_for_must_pass_tags_and_not_for_the_mean():
    with_reruns = changed(run(a=case(1, 0, 0)), planned={"a": PASSED})
    assert verdicts(judge(run(), with_reruns, **MUST_PASS)) == {"must_pass_tags": "fail"}


def test_a_failure_from_outside_fails_the_gate_and_withdraws_the_advice_to_refresh():
    evaluation = judge(run(a=FAILED), run()).including([finding("acceptance", "fail", "lower")])
    assert verdicts(evaluation) == {"acceptance": "fail"}
    assert evaluation.blocks
