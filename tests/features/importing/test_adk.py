"""`gatewright import` of an ADK eval set."""

import json


def test_an_adk_case_with_no_conversation_is_listed(project):
    turn = {"user_content": {"parts": [{"text": "hi"}]}}
    cases = [{"eval_id": "a", "conversation": [turn]}, {"eval_id": "b", "conversation": []}]
    project.write("set.evalset.json", json.dumps({"eval_cases": cases}))
    assert "it has no conversation" in project("import", "set.evalset.json").err
