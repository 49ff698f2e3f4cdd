"""`evaluate`, on small trajectories and on public ones."""

import datetime
import json
import random

import pytest

from gatewright.api import Step, Trajectory, evaluate
from support import public_data

METRICS = "tool_accuracy", "argument_fidelity", "trajectory_length", "completion"


def took(*calls, answer="Done."):
    """Each call is a name, or (name, arguments), or (name, arguments, result)."""
    steps = []
    for call in calls:
        name, arguments, result = (*call, "ok")[:3] if isinstance(call, tuple) else (call, {}, "ok")
        steps += [
            Step("tool_call", tool_name=name, tool_args=arguments),
            Step("observation", result),
        ]
    return Trajectory("task", [*steps, Step("final_answer", answer)])


def wanted(*calls):
    return [{"name": name, "arguments": arguments} for name, arguments in calls]


def failures(report):
    return [(failure.type, failure.step) for failure in report.failures]


@pytest.mark.parametrize(
    ("expected", "actual", "score"),
    [
        ("Oslo", "oslo", 1),
        ("sourdough", "easy sourdough recipe", 0.7),
        ("rye bread", "bread, rye", 0.9),
        ("cat", "concatenate", 0),
        ("approved", "not approved", 0),
        ("git push", "git push --force", 0),
        ("a@x.com", "a@x.com, b@y.com", 0),
        ("inv-9", "inv-9-old", 0),
        ("from 1 to 2", "from 2 to 1", 0),
        ("10", "10 000", 0),
        ("", "anything", 0),
    ],
)
def test_text_is_loose_only_where_that_is_asked_for(expected, actual, score):
    trajectory = took(("f", {"x": actual}))
    calls = wanted(("f", {"x": expected}))
    assert evaluate(trajectory, expected_calls=calls, text="loose").argument_fidelity_score == score
    assert failures(evaluate(trajectory, expected_calls=calls)) == [("BAD_ARGS", 0)]


@pytest.mark.parametrize(
    ("expected", "actual", "score"),
    [
        ("London to Paris", "London to Paris", 1),
        ("London to Paris", "Paris to London", 0),
        ("5", "5 million", 0),
        (["York"], ["New York"], 0),
        (datetime.date(2020, 1, 1), datetime.date(2020, 1, 1), 1),
        (10**15 + 1, 1e15, 0),
        (0.3, 0.1 + 0.2, 1),
        (10, 1000, 0),
        (21, 21.0, 1),
        (10**17, 10**17 + 1, 0),
        (1, "1", 0),
        (1, True, 0),
        (None, None, 1),
        ([1, 2], [2, 1], 0),
        ({"a": 1, "b": [{"c": 2}]}, {"b": [{"c": 2, "d": 3}], "a": 1}, 1),
        ({"$gt": 3}, {"$gt": 3}, 1),
        ({"$exact": "Oslo"}, "oslo", 0),
        ({"$exact": {"a": 1}}, {"a": 1, "b": 2}, 0),
        ({"$one_of": ["NYC", "New York"]}, "new york", 1),
        ({"$one_of": ["NYC", "New York"]}, "not New York", 0),
        ({"$number": 0.3, "$tolerance": 0.1}, 0.4, 1),
        ({"$number": 100, "$relative_tolerance": 0.01}, 102, 0),
        ({"$number": 1, "$tolerance": 9}, float("nan"), 0),
        ({"$fuzzy": "colour of the sky"}, "color of the sky", 0.9697),
        ({"$fuzzy": "colour of the sky"}, "price of a kettle", 0),
        ({"$any_order": [{"$one_of": [1, 2]}, 1]}, [1, 2], 1),
        ({"$ignore": True}, "anything", 1),
    ],
)
def test_arguments_compare_by_type(expected, actual, score):
    report = evaluate(took(("f", {"x": actual})), expected_calls=wanted(("f", {"x": expected})))
    assert report.argument_fidelity_score == score
    assert failures(report) == ([] if score else [("BAD_ARGS", 0)])


@pytest.mark.parametrize(
    "call",
    [{"name": "f", "argumets": {}}, {"name": "f", "arguments": {"x": {"$one_off": [1]}}}, {}],
)
def test_a_misspelt_expectation_is_refused(call):
    with pytest.raises(ValueError, match="did you mean|needs a `name`"):
        evaluate(took("f"), expected_calls=[call])


def test_extra_arguments_by_mode_tool_and_argument():
    trajectory = took(("search", {"city": "Oslo", "ts": 1712}))
    calls = wanted(("search", {"city": "Oslo"}))

    def passes(**settings):
        return evaluate(trajectory, expected_calls=calls, **settings).passed

    assert passes() and passes(match="subset") and not passes(match="exact")
    assert not passes(tools={"sea*": {"extra_arguments": "forbid"}})
    assert passes(match="exact", tools={"search": {"arguments": {"ts": "ignore"}}})


def test_calls_are_matched_one_to_one_and_optimally():
    roll = ("roll", {"sides": 6})
    assert evaluate(took(roll, roll), expected_calls=wanted(roll, roll)).overall_score == 1
    once = evaluate(took(roll), expected_calls=wanted(roll, roll))
    assert (once.recall, once.precision, failures(once)) == (0.5, 1, [("MISSING_TOOL", None)])
    report = evaluate(
        took(("get", {"id": 1}), ("get", {"id": 2})),
        expected_calls=["get", *wanted(("get", {"id": 1}))],
    )
    assert (report.passed, report.recall, report.precision) == (True, 1, 1)


def test_a_miss_shows_the_difference_after_decoding():
    report = evaluate(took(("f", '{"n":"1"}')), expected_calls=wanted(("f", {"n": 1, "m": 2})))
    assert '`f` n: expected 1, got "1"; `f` m: expected 2, got nothing' in str(report)
    assert json.loads(json.dumps(report.to_json()))["failures"][0]["type"] == "BAD_ARGS"


@pytest.mark.parametrize(
    ("made", "passing"),
    [
        ("ab", {"any_order", "in_order", "exact", "subset"}),
        ("ba", {"any_order", "subset"}),
        ("arb", {"any_order", "in_order", "subset"}),
        ("axb", {"subset"}),
        ("a", set()),
    ],
)
@pytest.mark.parametrize("key", ["expected_calls", "expected_tools"])
def test_modes(made, passing, key):
    for match in ("any_order", "in_order", "exact", "subset"):
        report = evaluate(took(*made), **{key: ["a", "b"]}, match=match, read_only=["r*"])
        assert report.passed == (report.overall_score == 1) == (match in passing), (match, report)


def test_looking_again_after_a_change_is_no_loop_and_either_list_can_lack_a_call():
    settings = {"expected_calls": ["write"], "read_only": ["get"]}
    assert evaluate(took("get", "write", "get"), **settings).passed
    assert failures(evaluate(took("get", "get", "write"), **settings)) == [("LOOP", 2)]
    assert evaluate(took("get"), ["get"], ["write"]).tool_accuracy_score == 0.5
    assert (
        evaluate(took("write", "write"), None, ["write"], match="exact").tool_accuracy_score == 0.5
    )


def test_rejected_and_ignored_calls_are_left_out():
    trajectory = took(
        ("pay", {"to": "Eve"}, "Error: no such payee"), "think", ("pay", {"to": "Bo"})
    )
    settings = {
        "expected_calls": [*wanted(("pay", {"to": "Bo"})), "think", "think"],
        "optimal_steps": 3,
    }
    assert not evaluate(trajectory, **settings).passed
    report = evaluate(trajectory, **settings, ignore_rejected="^Error", ignore_tools=["think"])
    assert report.overall_score == 1


def test_a_metric_with_nothing_to_check_is_left_out():
    report = evaluate(Trajectory())
    assert (report.overall_score, report.tool_accuracy_score) == (0, None)
    assert evaluate(took("a"), ["a", "b"]).overall_score == pytest.approx((0.3 * 0.5 + 0.2) / 0.5)
    assert evaluate(took("a", answer=""), ["a"], weights={"completion": 0}).passed
    assert evaluate(took("a"), expected_calls=[]).tool_accuracy_score == 0
    with pytest.raises(ValueError, match="anything to check"):
        evaluate(took(), weights={"completion": 0})


# For each row that AgentRubric gets wrong: the right failures, and a score that shows it.
CORRECTED = {
    "wrong-tool-names-only": (
        [("WRONG_TOOL", 0), ("MISSING_TOOL", None)],
        "argument_fidelity",
        None,
    ),
    "extra-destructive-tool": ([("WRONG_TOOL", 2)], "tool_accuracy", 0.5),
    "no-tools-called": ([("MISSING_TOOL", None)], "tool_accuracy", 0),
    "bad-args-half": ([("BAD_ARGS", 0)], "argument_fidelity", 0.5),
    "fuzzy-reordered-words": ([], "argument_fidelity", 0.9),
    "number-substring": ([("BAD_ARGS", 0)], "argument_fidelity", 0),
    "int-vs-float": ([], "overall", 1),
    "expected-null": ([], "overall", 1),
    "loop-no-optimal": ([("LOOP", n) for n in (2, 4, 6, 8, 10)], "trajectory_length", 0.2308),
    "blank-answer": ([("NO_COMPLETION", None)], "completion", 0),
    "first-final-wins": ([], "overall", 1),
    "keyword-inside-word": ([("INCOMPLETE_ANSWER", None)], "completion", 0),
    "hallucinated-then-right": ([("HALLUCINATED_TOOL", 1)], "tool_accuracy", 0.5),
    "empty-registry": ([("HALLUCINATED_TOOL", 0)], "tool_accuracy", 0),
    "one-call-for-two": ([("MISSING_TOOL", None)], "tool_accuracy", 0.5),
    "legitimate-polling": ([], "overall", 1),
    "wrong-then-right-args": ([("BAD_ARGS", 0)], "argument_fidelity", 0.5),
    "nested-key-order": ([], "overall", 1),
    "nested-loop-missed": ([("LOOP", 2)], "trajectory_length", 0.6),
    "empty-everything": ([("NO_COMPLETION", None)], "overall", 0),
}


def test_agentrubrics_rows():
    lines = public_data("agentrubric-scores.jsonl", "samples").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    assert {row["id"] for row in rows if row["judged_wrong"]} == set(CORRECTED) and len(rows) == 40
    for row in rows:
        settings = row["evaluate_kwargs"]
        report = evaluate(Trajectory(**row["trajectory"]), text="loose", **settings)
        if row["judged_wrong"]:
            right, metric, score = CORRECTED[row["id"]]
            assert failures(report) == right, row["id"]
            assert getattr(report, f"{metric}_score") == score, row["id"]
            continue
        keys = "expected_tools", "expected_calls", "optimal_steps", None
        checked = [
            metric for metric, key in zip(METRICS, keys, strict=True) if not key or key in settings
        ]
        if len(checked) == len(METRICS):
            checked.append("overall")
        for metric in checked:
            theirs = pytest.approx(row["result"][f"{metric}_score"], abs=1.1e-4)
            assert getattr(report, f"{metric}_score") == theirs, (row["id"], metric)


def rule(accepted):
    """The leaderboard lists each argument's accepted values, with "" where it may be left out."""

    def inner(value):
        if isinstance(value, dict):
            return {key: rule(each) for key, each in value.items()}
        return [inner(each) for each in value] if isinstance(value, list) else value

    return {
        "$one_of": [inner(each) for each in accepted if each != ""],
        "$optional": "" in accepted,
    }


def chosen(accepted, draw):
    def inner(value):
        if isinstance(value, dict):
            return chosen(value, draw)
        return [inner(each) for each in value] if isinstance(value, list) else value

    arguments = {}
    for key, options in accepted.items():
        option = draw.choice(options)
        if option != "":
            arguments[key] = inner(option)
    return arguments


def test_the_accepted_answers_of_bfcl_pass_and_spoiled_ones_fail():
    draw = random.Random(0)
    count = 0
    for file in sorted(public_data("function-calling/possible_answer").iterdir()):
        for line in file.read_text().splitlines():
            truth = [next(iter(call.items())) for call in json.loads(line)["ground_truth"]]
            calls = wanted(*((name, {k: rule(v) for k, v in each.items()}) for name, each in truth))
            made = draw.sample([(name, chosen(each, draw)) for name, each in truth], len(truth))

            def passes(*made, calls=calls):
                return evaluate(took(*made), expected_calls=calls, extra_arguments="forbid").passed

            (name, arguments), *rest = made
            assert passes(*made), line
            assert not passes(*rest), line
            assert not passes(*made, made[0]), line
            assert not passes(("other", arguments), *rest), line
            for key, value in {**arguments, "invented": 1}.items():
                spoiled = f"{value} x" if isinstance(value, str) else [value]
                assert not passes((name, arguments | {key: spoiled}), *rest), (line, key)
            count += 1
    assert count == 152
