"""Which edits make a baseline stale, and which are named as changes of the target."""

import pytest

from answering import (
    CASES,
    baselined,
    judged,
    redefine,
    rules,
)


@pytest.mark.parametrize(
    ("cases", "eval", "said"),
    [
        ([*CASES, {"id": "e", "input": "e", "expected": "yes"}], {}, "case `e` added"),
        (CASES[1:], {}, "case `a` removed"),
        ([CASES[0] | {"expected": "no"}, *CASES[1:]], {}, "case `a` edited"),
        (CASES, {"scorer": "equals"}, "scorer `expected` edited"),
        (CASES, {"weights": {"expected": 2}}, "scorer `expected` edited"),
        (CASES, {"checks": {"forbidden_terms": "z"}}, "scorer `forbidden_terms` added"),
    ],
)
def test_a_changed_eval_is_stale_and_no_gain(project, cases, eval, said):
    baselined(project, a="no")
    redefine(project, cases, eval=eval)
    (finding,) = judged(project, 3)["findings"]
    assert "stale" in finding["message"] and said in finding["message"]


def test_without_a_clean_benchmark_the_shared_cases_are_judged(project):
    loose = {"require_clean_benchmark": False}
    baselined(project, gate=loose)
    redefine(project, CASES[1:], gate=loose)
    assert rules(judged(project, 0), "pass") == ["require_clean_benchmark"]
    redefine(project, [{"id": "new", "input": "x", "expected": "yes"}], gate=loose)
    judged(project, 2)


def test_what_changes_nothing_is_no_drift(project):
    baselined(project)
    before = (project.root / "baselines/check.json").read_bytes()
    redefine(project, [dict(reversed(case.items())) for case in reversed(CASES)])
    unrelated = "---\nkind: Eval\nid: other\ncases: [{input: a, checks: {regex: b}}]\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + unrelated)
    project.edit("agent.py", '"answers.json"', "'answers.json'  # reformatted\n")
    for name in ("gatewright.yaml", "cases.jsonl", "agent.py", "baselines/check.json"):
        project.write(name, b"\xef\xbb\xbf" + project.read(name).replace("\n", "\r\n").encode())
    gate = judged(project, 0)
    assert gate["findings"] == [] and not any(gate["surfaces"].values())

    (project.root / "baselines/check.json").unlink()
    project("baseline", "update")
    assert (project.root / "baselines/check.json").read_bytes() == before
    assert [line[5] for line in before.decode().splitlines() if "fingerprint" in line] == [*"abcd"]


def test_a_change_in_an_imported_module_is_run_and_named(project):
    project.write("tools/search.py", "def find(): return 'yes'")
    project.define(CASES, "from tools import search\ndef answer(x): return search.find()")
    project("baseline", "update")
    project.write("tools/search.py", "def find(): return 'nothing'")
    assert judged(project, 3)["surfaces"]["edited"] == ["code:tools/search.py"]


def test_an_edit_to_a_shared_module_is_not_laid_to_each_tool_in_it(project):
    project.write("shared.py", "def a(): return 1\ndef b(): return 1")
    project.write("own.py", "def c(): return 1")
    tools = [{"name": at[-1], "entrypoint": at} for at in ("shared:a", "shared:b", "own:c")]
    project.define(CASES, "def answer(x): return 'yes'", agent={"tools": tools})
    project("baseline", "update")
    project.write("shared.py", "def a(): return 2\ndef b(): return 1")
    project.write("own.py", "def c(): return 2")
    assert judged(project, 0)["surfaces"]["edited"] == ["code:own.py", "code:shared.py", "tool:c"]
