"""`status`, `doctor`, `check` and `gate` give one answer to whether a baseline is current."""

import json

import pytest

from answering import CASES, answers, baselined, redefine, rules
from support import completion


def rename(project, old, new):
    manifests = project.read("gatewright.yaml").replace(f'"{old}"', f'"{new}"')
    project.write("gatewright.yaml", manifests)


NEW_CASE = {"id": "e", "input": "ask e", "expected": "yes"}
EDITED_CASE = CASES[0] | {"input": "ask again"}
# An edit, the state of the baseline after it, and the reasons for which that is stale.
EDITS = {
    "nothing": (lambda project: None, "current", []),
    "renamed eval": (lambda project: rename(project, "suite", "other"), "current", []),
    "edited surface": (lambda project: answers(project, a="yes!"), "drifted", []),
    "renamed agent": (
        lambda project: rename(project, "bot", "robot"),
        "stale",
        ["it is of target `bot`"],
    ),
    "added case": (
        lambda project: redefine(project, [*CASES, NEW_CASE]),
        "stale",
        ["case `e` added"],
    ),
    "removed case": (lambda project: redefine(project, CASES[1:]), "stale", ["case `a` removed"]),
    "edited case": (
        lambda project: redefine(project, [EDITED_CASE, *CASES[1:]]),
        "stale",
        ["case `a` edited"],
    ),
    "other scorer": (
        lambda project: redefine(project, eval={"scorer": "equals"}),
        "stale",
        ["scorer `expected` edited"],
    ),
    "other weights": (
        lambda project: redefine(project, eval={"weights": {"expected": 2}}),
        "stale",
        ["scorer `expected` edited"],
    ),
    "added check": (
        lambda project: redefine(project, eval={"checks": {"forbidden_terms": "z"}}),
        "stale",
        ["scorer `forbidden_terms` added"],
    ),
}


def assert_one_answer(project, state, reasons):
    is_stale = state == "stale"
    status = project("status", "--json").json["gates"][0]
    assert (status["baseline"], status["stale"]) == (state, reasons)

    checks = project("doctor", "--offline", "--json", code=None).json["checks"]
    (doctor,) = [check for check in checks if check["subject"] == "check: baseline"]
    assert doctor["message"].startswith(f"it is {state}")
    assert doctor["state"] == ("fail" if is_stale else "pass")

    findings = project("check", "--json", "--fail-on", "none").json["findings"]
    concerns = {finding["code"]: finding["message"] for finding in findings}
    assert ("stale-baseline" in concerns) == is_stale
    assert ("drift" in concerns) == (state == "drifted")

    gate = project("gate", "--json", code=3 if is_stale else 0).gate
    assert rules(gate) == (["require_clean_benchmark"] if is_stale else [])
    assert any(gate["surfaces"].values()) == (state == "drifted")
    for reason in reasons:
        assert reason in concerns["stale-baseline"]
        assert reason in gate["findings"][0]["message"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("edit", "state", "reasons"), EDITS.values(), ids=EDITS)
def test_the_commands_agree(project, edit, state, reasons):
    baselined(project)
    edit(project)
    assert_one_answer(project, state, reasons)


def test_the_commands_agree_on_another_judge(project, server):
    server.reply = lambda body: completion(json.dumps({"reason": "It does.", "pass": True}))
    cases = [{"id": "a", "input": "ask a", "rubric": "It agrees."}]
    judge = {"model": {"name": "first-judge", "base_url": server.url}}
    project.define(cases, "def answer(input): return 'yes'", eval={"judge": judge})
    project("baseline", "update")
    rename(project, "first-judge", "second-judge")
    assert_one_answer(project, "stale", ["scorer `rubric` edited"])
