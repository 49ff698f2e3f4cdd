"""Deterministic gates and their baselines."""

import json

import pytest

from answering import (
    AGENT,
    CASES,
    answers,
    baselined,
    changes,
    judged,
    redefine,
    rules,
)


def test_a_regression_fails_and_the_report_leads_with_it(project, tmp_path):
    baselined(project, [{"id": "sum", "input": "ask sum", "expected": "4"}], sum="4")
    assert judged(project, 0)["trials"] == 1
    answers(project, sum="5")
    report = project("gate", "--summary", tmp_path / "summary.md", code=3).out
    assert report.splitlines()[:8] == [
        "Gate check: FAIL",
        "",
        "  regressed sum  pass → fail",
        "    input     ask sum",
        "    output    5",
        '    reason    expected "4" in the output',
        "",
        "  surfaces  file:answers.json edited",
    ]
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "Eval gates: fail" in summary and 'expected "4" in the output' in summary


def test_a_gain_elsewhere_does_not_hide_a_regression(project):
    baselined(project, a="no")
    answers(project, b="no")
    assert changes(judged(project, 3)) == {"b": "regressed", "a": "improved"}


def test_a_failing_case_may_go_on_failing_and_a_gain_asks_for_a_refresh(project):
    baselined(project, a="no")
    assert judged(project, 0)["findings"] == []
    answers(project)
    assert "gatewright baseline update check" in project("gate").out


def test_a_check_of_no_weight_still_guards_its_case(project):
    case = CASES[0] | {"checks": {"forbidden_terms": "damn"}, "weights": {"forbidden_terms": 0}}
    baselined(project, [case])
    answers(project, a="yes damn")
    judged(project, 3)


@pytest.mark.parametrize(
    ("rule", "before", "after", "failing"),
    [
        ({"min_average_score": 0.8}, {"a": "no"}, {"a": "no"}, ["min_average_score"]),
        ({"must_pass_tags": ["safety"]}, {"a": "no"}, {"a": "no"}, ["must_pass_tags"]),
    ],
)
def test_optional_rules(project, rule, before, after, failing):
    baselined(project, [CASES[0] | {"tags": ["safety"]}, *CASES[1:]], rule, **before)
    answers(project, **after)
    assert rules(judged(project, 3 if failing else 0)) == failing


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


def test_unscored_cases_inflate_nothing(project):
    baselined(project)
    before = project.read("baselines/check.json")
    answers(project, b="down", c="down", d="down")
    report = project("gate", code=2).out
    assert "1 of 4 trials scored" in report and "1.000 → unknown" in report
    project("baseline", "update", code=2)
    assert project.read("baselines/check.json") == before

    redefine(project, gate={"min_coverage": 0.25})
    judged(project, 0)
    project("baseline", "update", code=2)


def test_a_regression_wins_over_an_unknown_and_an_error_is_a_failure(project):
    baselined(project)
    answers(project, a="crash", b="down")
    gate = judged(project, 3)
    assert changes(gate) == {"a": "regressed", "b": "unknown"}
    assert (gate["summary"]["errors"], gate["summary"]["unknown"]) == (1, 1)
    answers(project, **dict.fromkeys("abcd", "crash"))
    judged(project, 2)


def test_a_missing_baseline_is_unknown_and_costs_nothing(project):
    project.define(CASES, AGENT)
    assert judged(project, 2)["trials"] == 0
    for command in ("show", "diff"):
        assert "baseline update check" in project("baseline", command, code=2).out


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text.replace('    "a"', '<<<<<<< HEAD\n    "a"'), "merge conflict"),
        (lambda text: "", "cannot read"),
        (lambda text: json.dumps(json.loads(text) | {"cases": {}}), "every case"),
        (lambda text: text.replace('"trials": 1}', '"trials": 2}'), "do not add up"),
    ],
)
def test_a_damaged_baseline_is_refused_and_can_be_replaced(project, damage, said):
    baselined(project)
    good = project.read("baselines/check.json")
    project.write("baselines/check.json", damage(good).encode())
    assert said in project("gate", code=1).err
    project("baseline", "update")
    assert project.read("baselines/check.json") == good


def test_a_baseline_from_a_newer_version_is_left_alone(project):
    baselined(project)
    project.edit("baselines/check.json", '"format": 1', '"format": 99')
    assert "upgrade" in project("baseline", "update", code=1).err


def test_a_file_that_is_no_baseline_is_left_alone(project):
    project.define(CASES, AGENT)
    project.write("baselines/check.json", '{"my": "data"}')
    assert "foreign-file" in project("baseline", "update", code=1).err


def test_an_agent_that_stops_reporting_its_tools_is_not_cleared_of_calling_one(project):
    agent = "def answer(x): return {'output': 'yes', 'tool_calls': []}"
    project.define([CASES[0] | {"checks": {"forbidden_tools": "delete"}}], agent)
    project("baseline", "update")
    project.edit("agent.py", "'tool_calls': []", "'tools_used': ['delete']")
    assert rules(judged(project, 2), "unknown") == ["forbidden_tools"]


def test_diff_and_show(project):
    baselined(project, a="no")
    start = project.commit()
    assert "failed  a     0/1" in project("baseline", "show").out
    answers(project, b="no")
    wanted = {"a": "improved", "b": "worse"}
    assert changes(project("baseline", "diff", "--json").json["baselines"][0]) == wanted
    assert "baselines" not in project.git("status", "--porcelain")
    project("baseline", "update")
    (diff,) = project("baseline", "diff", "--base", start, "--json").json["baselines"]
    assert (changes(diff), diff["trials"]) == (wanted, 0)


def test_of_several_gates_the_gravest_sets_the_exit_code(project):
    baselined(project)
    second = "---\nkind: Gate\nid: new\ntarget: bot\neval: suite\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    project("gate", code=2)
    answers(project, a="no")
    verdicts = [gate["verdict"] for gate in project("gate", "--json", code=3).json["gates"]]
    assert verdicts == ["fail", "unknown"]
    assert "did you mean `check`?" in project("gate", "check", "chek", code=1).err
    project.write("gatewright.yaml", "kind: Project\n")
    project("gate", code=1)


def test_output_stays_text(project, tmp_path):
    baselined(project)
    answers(project, a="[red]x\n::error::y ##[error]z \x1b[2J \u202e\n```\n# @all")
    report = project("gate", "--summary", tmp_path / "summary.md", code=3).out
    assert r"[red]x\n::error::y ## [error]z \x1b[2J \u202e\n```\n# @all" in report
    assert r"\n```\n# @all ```` |" in (tmp_path / "summary.md").read_text(encoding="utf-8")
