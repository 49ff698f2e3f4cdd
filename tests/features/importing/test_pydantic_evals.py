"""`gatewright import` of a pydantic-evals dataset."""

import json


def test_pydantic_evaluators_keep_their_meaning_or_are_listed(project):
    def case(name, inputs, expected, evaluator):
        return {
            "name": name,
            "inputs": inputs,
            "expected_output": expected,
            "evaluators": [evaluator],
        }

    cases = [
        case("item", '["cat"]', ["cat"], {"Contains": "cat"}),
        case("part", '["cattle"]', ["cat"], {"Contains": "cat"}),
        case("key", '{"cat": 1}', {"cat": 2}, {"Contains": "cat"}),
        case("value", '{"a": "cat"}', {"cat": 2}, {"Contains": "cat"}),
        case("empty", " ", "", "EqualsExpected"),
        case("talks", "hi", "", "EqualsExpected"),
        case("null", "hi", "hi", {"Equals": None}),
    ]
    project.write("set.json", json.dumps({"cases": cases}))
    warnings = project("import", "set.json").err
    assert "`Equals` is not carried over" in warnings
    assert "no evaluator is left" in warnings
    project.write("echo.py", "answer = str")
    agent = "---\nkind: Agent\nid: echo\nadapter: python\nentrypoint: echo:answer\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + agent)
    results = project("run", "echo", "set", "--json").cases
    passed = {case_id for case_id, result in results.items() if result["passes"]}
    assert passed == {"item", "key", "empty", "null"}
