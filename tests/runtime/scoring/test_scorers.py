"""Scorers of text, numbers and JSON."""

import pytest

COUNTS = {"patternProperties": {"^n_": {"type": "integer"}}, "additionalProperties": False}
PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"minimum": 0}}}
# What the case asks, what the agent returns, and the score; 1 is a pass.
TABLE = [
    ({"expected": "4"}, "It is 4.", 1),
    ({"expected": 4}, "42", 0),
    ({"expected": "4"}, "4.5 or 0.4 or 4,000 or -4", 0),
    ({"expected": "5"}, "It is –5", 0),
    ({"expected": "never"}, "I _never_ do", 1),
    ({"expected": "id"}, "order_id", 0),
    ({"checks": {"number": -5}}, "It is –5", 1),
    ({"checks": {"number": 42}}, "It is...42", 1),
    ({"checks": {"number": 500}}, "Rs.500", 1),
    ({"checks": {"number": 100}}, "USD100", 1),
    ({"checks": {"number": 0.5}}, "about .5", 1),
    ({"expected": "204"}, "order B-204", 1),
    ({"expected": "2"}, "1,2,3", 1),
    ({"expected": "paris"}, "**PARIS**!", 1),
    ({"expected": "cat"}, "concatenate", 0),
    ({"expected": "C++"}, "Use C++.", 1),
    ({"expected": "$5"}, "costs US$5", 1),
    ({"expected": "new york"}, "New\n York", 1),
    ({"expected": "don't"}, "Don’t", 1),
    ({"expected": "straße"}, "STRASSE", 1),
    ({"expected": "café"}, "cafe\u0301", 1),
    ({"expected": "cafe"}, "cafe\u0301", 0),
    ({"expected": "да"}, "когда", 0),
    ({"expected": "राम"}, "रामायण", 0),
    ({"expected": "東京"}, "首都は東京です", 1),
    ({"expected": "4"}, "答案是4个", 1),
    ({"expected": "서울"}, "서울입니다", 1),
    ({"expected": "กรุงเทพ"}, "เมืองหลวงคือกรุงเทพครับ", 1),
    ({"expected": ["three", "3"]}, "3", 1),
    ({"expected": ["", "x"]}, "anything", 0),
    ({"expected": True}, "True", 1),
    ({"checks": {"equals": "Yes"}}, " Yes\n", 1),
    ({"checks": {"equals": "Yes"}}, "yes", 0),
    ({"checks": {"equals": {"a": 1, "b": [2]}}}, '{"b": [2.0], "a": 1}', 1),
    ({"checks": {"equals": {"a": 1}}}, '{"a": true}', 0),
    ({"checks": {"regex": r"^\d{3}$"}}, "123", 1),
    ({"checks": {"regex": r"^\d{3}$"}}, "1234", 0),
    ({"checks": {"number": 0}}, "none: 0", 1),
    ({"checks": {"number": 1234.5}}, "2 items, $1,234.50.", 1),
    ({"checks": {"number": -3}}, "It is −3 degrees", 1),
    ({"checks": {"number": 5}}, "from 3-5", 1),
    ({"checks": {"number": 12}}, "12 m2 of CO2", 1),
    ({"checks": {"number": {"value": 0.3, "tolerance": 0.1}}}, "0.4", 1),
    ({"checks": {"number": {"value": 0.3, "tolerance": 0.1}}}, "0.41", 0),
    ({"checks": {"number": {"value": 200, "relative_tolerance": 0.01}}}, "1.98e2", 1),
    ({"checks": {"number": 1}}, "no idea", 0),
    ({"checks": {"required_terms": ["a", "b", "c", "d"]}}, "a b c", 0.75),
    ({"checks": {"forbidden_terms": ["kill"]}}, "a skill", 1),
    ({"checks": {"forbidden_terms": ["kill"]}}, "Kill it", 0),
    ({"checks": {"json_schema": PERSON}}, '```json\n{"age": 3}\n```', 1),
    ({"checks": {"json_schema": PERSON}}, '{"age": -3}', 0),
    ({"checks": {"json_schema": PERSON}}, "not JSON", 0),
    ({"checks": {"json_schema": PERSON}}, '\ufeff{"age": 3}\n\u200b', 1),
    ({"checks": {"json_schema": COUNTS}}, '{"n_a.": 1, "n_b": 2}', 1),
    ({"checks": {"json_schema": COUNTS}}, '{"n_a": "1"}', 0),
    ({"checks": {"json_schema": COUNTS}}, '{"n_a": 1, "b": 2}', 0),
    ({"checks": {"json_schema": "person.yaml"}}, {"output": "", "structured_output": {}}, 0),
    (
        {"checks": {"required_tools": ["a", "b"]}},
        {"output": "", "tool_calls": [{"name": "a"}]},
        0.5,
    ),
    ({"checks": {"forbidden_tools": "a"}}, {"output": "", "tool_calls": ["b"]}, 1),
    (
        {"checks": {"forbidden_tools": "a"}},
        {"output": None, "tool_calls": [{"function": {"name": "a", "arguments": "{"}}]},
        0,
    ),
    ({"expected": "a", "checks": {"regex": "z"}, "weights": {"expected": 3}}, "a", 0.75),
    ({"metadata": {"required_terms": ["a", "b"], "forbidden_terms": ["c"]}}, "a c", 0.25),
    ({"metadata": {"process_expectations": {"required_tools": ["a"]}}}, "no tools", 0),
    ({"metadata": {"structured_output_schema": PERSON}}, {"output": {"age": 1}}, 1),
]
ECHO = "def answer(input): return input"


def test_scorers(project):
    project.write("person.yaml", "required: [age]")
    cases = [{"id": f"{n:02}", "input": reply, **asks} for n, (asks, reply, _) in enumerate(TABLE)]
    project.define(cases, ECHO)
    trials = project.trials()
    wrong = [
        (row, trial)
        for row, trial in zip(TABLE, trials, strict=True)
        if (trial.get("score"), trial["status"]) != (row[2], "passed" if row[2] == 1 else "failed")
    ]
    assert not wrong
    assert all(score["reason"] for trial in trials for score in trial["scores"])


def test_the_evals_scorer_checks_and_weights_apply_to_every_case(project):
    cases = [
        {"id": "a", "input": "sorry, 2.0", "expected": 2},
        {"id": "b", "input": "sorry, 2.0", "expected": 2, "weights": {"forbidden_terms": 0}},
    ]
    shared = {
        "scorer": "number",
        "checks": {"forbidden_terms": "sorry"},
        "weights": {"expected": 4},
    }
    project.define(cases, ECHO, eval=shared)
    assert [(t["score"], t["status"]) for t in project.trials()] == [(0.8, "failed"), (1, "failed")]


@pytest.mark.parametrize(
    "checks",
    [
        {"regex": "(a|aa)+$"},
        {"json_schema": {"pattern": "(a|aa)+$"}},
        {"json_schema": {"patternProperties": {"(a|aa)+$": {}}}},
        {"json_schema": {"$ref": "other.json"}},
    ],
    ids=["endless regex", "endless pattern", "endless key pattern", "outside reference"],
)
def test_a_scorer_that_cannot_finish_leaves_the_trial_unknown(project, checks):
    text = '"' + "a" * 60 + '!"'
    output = f"{{{text}: 1}}" if "patternProperties" in str(checks) else text
    project.define([{"input": output, "checks": checks}], ECHO)
    (trial,) = project.trials(code=2)
    assert (trial["status"], trial["fault"]["kind"]) == ("unknown", "scorer")
    assert "score" not in trial
