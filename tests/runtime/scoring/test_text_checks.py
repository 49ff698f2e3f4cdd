"""Every check that reads text, as it reads prose and in its literal form."""

import json

AGENT = """
    def answer(text):
        return {"output": text, "evidence": [text], "tool_calls": []}
"""
MARKED = "A **full** re\u200bfund"
TURN = {"turn": 0, "contains": "full refund"}
KEYWORDS = {"completion_keywords": ["full refund"]}
# A check, a reply, whether it passes, and whether the check's literal form does.
TABLE = [
    ({"contains": "full refund"}, MARKED, True, False),
    ({"contains": "Refund"}, "refund", True, False),
    ({"contains": "a  + b"}, "a + b", True, False),
    ({"contains": "fund"}, "refund", False, True),
    ({"contains": "A"}, "A whale is a mammal, so C.", False, True),
    ({"contains": ["A", "B"]}, "b, as a cod swims", True, False),
    ({"required_terms": ["full refund", "refund"]}, MARKED, True, False),
    ({"forbidden_terms": "full refund"}, MARKED, False, True),
    ({"forbidden_terms": "eval("}, "literal_eval(x)", True, False),
    ({"forbidden_terms": "\u200b"}, "refund", True, True),
    ({"equals": "30-day refund"}, "30\u2011day\u00a0refund\ufeff", True, False),
    ({"equals": "30\u00a0days"}, "30 days", True, False),
    ({"equals": "yes"}, "**yes**", False, False),
    ({"equals": "yes"}, " yes", True, False),
    ({"equals": "yes"}, "yes", True, True),
    ({"equals": {"in": ["30 days"]}}, '{"in": ["30\u00a0days"]}', True, False),
    ({"regex": "^30 days$"}, "30\u202fdays\u200e", True, False),
    ({"regex": "full refund"}, MARKED, False, False),
    ({"regex": "^[^—]*$"}, "yes—no", False, False),
    ({"per_turn": [TURN]}, MARKED, True, False),
    ({"grounding": {"terms": "full refund"}}, MARKED, True, False),
    ({"grounding": {"terms": "__init__"}}, "init", False, False),
    ({"grounding": True}, MARKED, True, True),
    ({"trajectory": KEYWORDS}, MARKED, True, False),
]


def passes(project):
    return [trial["status"] == "passed" for trial in project.trials()]


def test_each_text_check_reads_prose_unless_it_is_literal(project):
    cases = []
    wanted = []
    for check, reply, as_prose, as_literal in TABLE:
        for written, result in ((check, as_prose), (check | {"literal": True}, as_literal)):
            cases.append({"id": f"{len(cases):02}", "input": reply, "checks": written})
            wanted.append(result)
    project.define(cases, AGENT)
    results = zip(cases, passes(project), wanted, strict=True)
    assert [case for case, result, right in results if result != right] == []


def test_a_literal_eval_compares_expected_as_it_is_written(project):
    cases = [
        {"id": "a", "input": "max(a, b)", "expected": "x(a, b"},
        {"id": "b", "input": "MAX(a, b)", "expected": "max(a, b)", "tags": "sql"},
    ]
    project.define(cases, AGENT)
    assert passes(project) == [False, True]
    project.define(cases, eval={"literal": True})
    assert passes(project) == [True, False]


def test_the_terms_and_replies_of_a_dialogue_are_read_as_prose(project):
    def case(id, reply, **route):
        turns = [{"role": "user", "content": reply}, {"role": "assistant", "expected": "refund"}]
        dialogue = {
            "paths": [{"path_id": "only", "turns": turns}],
            "route_policy": {"routes": [{"id": "only", "path_id": "only", **route}]},
        }
        return {"id": id, "dialogue": dialogue}

    cases = [
        case("a", MARKED, required_terms="full refund"),
        case("b", MARKED, forbidden_terms="full refund"),
        case("c", MARKED, forbidden_terms="full refund", literal=True),
        case("d", "I can_not_ say. There is _no_ refund."),
    ]
    project.define(cases, AGENT)
    assert passes(project) == [True, False, True, False]


def test_making_a_check_literal_makes_the_baseline_stale(project):
    def define(own, shared, **eval):
        case = {"input": "tea", "expected": "tea", "checks": {"contains": "tea", **own}}
        project.define([case], AGENT, eval={"checks": {"regex": "tea", **shared}, **eval})

    define({}, {})
    project("baseline", "update")
    define({"literal": False}, {"literal": False}, literal=False)
    project("gate")
    for own, shared, literal in ((True, False, False), (False, True, False), (False, False, True)):
        define({"literal": own}, {"literal": shared}, literal=literal)
        assert "stale" in project("gate", code=3).out


def test_literal_beside_no_text_check_is_an_error(project):
    project.define([{"input": "tea", "checks": [{"contains": "tea"}, {"literal": True}]}], AGENT)
    done = project("validate", code=1)
    assert "`literal` stands beside no check of text" in done.out + done.err


def test_an_imported_assertion_keeps_its_verdict(project):
    assertions = [("contains", "30 days"), ("not-contains", "30 days"), ("equals", "30 days")]
    tests = [
        {
            "description": kind,
            "vars": {"q": "30\u00a0days"},
            "assert": [{"type": kind, "value": text}],
        }
        for kind, text in assertions
    ]
    project.write("suite.json", json.dumps(tests))
    project("import", "suite.json")
    project.write("echo.py", "answer = str")
    agent = "---\nkind: Agent\nid: echo\nadapter: python\nentrypoint: echo:answer\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + agent)
    cases = project("run", "echo", "suite", "--json").json["cases"]
    assert [case["id"] for case in cases if case["passes"]] == ["not-contains"]
