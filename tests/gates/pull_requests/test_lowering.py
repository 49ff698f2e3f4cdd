"""A pull request cannot lower its own bar without saying why."""

import json
import shlex

import pytest

from answering import CASES, GRADED, TERMS, answers, baselined, changes, judged, redefine, rules
from support import Project


@pytest.fixture(autouse=True)
def pull_request(project):
    baselined(project, gate={"min_average_score": 0.5}, d="no")
    project.commit()
    project.git("checkout", "-qb", "change")


def test_a_lowered_baseline_needs_an_acceptance_of_exactly_that_change(project):
    answers(project, a="no", d="no")
    project("baseline", "update")
    judged(project, 0)
    assert "acceptance" in rules(judged(project, 3, "--base", "main"))

    project("baseline", "update", "--accept", "Policy changed")
    project("baseline", "update")
    assert judged(project, 0, "--base", "main")["accepted"] == "Policy changed"
    redefine(project, gate={"min_average_score": 0.1})
    judged(project, 3, "--base", "main")


def test_an_acceptance_is_void_for_another_base(project):
    answers(project, a="no", d="no")
    project("baseline", "update", "--accept", "Policy changed")
    project.commit()
    project.git("checkout", "-q", "main")
    answers(project)
    project("baseline", "update")
    project.commit()
    project.git("checkout", "-q", "change")
    assert judged(project, 3, "--base", "main")["accepted"] is None


@pytest.mark.parametrize(
    ("cases", "gate", "code"),
    [
        (CASES[:3], {"min_average_score": 0.5}, 3),
        (CASES, {}, 3),
        (CASES, {"min_average_score": 0.5, "tolerance": 1}, 3),
        (CASES, {"min_average_score": 0.6, "tolerance": 0}, 0),
        ([*CASES, {"id": "e", "input": "e", "expected": "yes"}], {"min_average_score": 0.5}, 0),
    ],
    ids=["removed case", "removed rule", "looser", "stricter", "added case"],
)
def test_only_a_lower_bar_fails(project, cases, gate, code):
    redefine(project, cases, gate=gate)
    project("baseline", "update")
    assert rules(judged(project, code, "--base", "main")) == ["acceptance"] * (code == 3)


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_change_must_meet_its_own_baseline_too(project, deterministic):
    gate = {"deterministic": deterministic}
    baselined(project, gate=gate, d="no")
    project.commit()
    baselined(project, [*CASES, {"id": "e", "input": "ask e", "expected": "yes"}], gate)
    for lost in "de":
        answers(project, **{lost: "no"})
        found = judged(project, 3, "--base", "HEAD")
        assert changes(found)[lost] == "regressed"
        assert "own baseline" in found["findings"][0]["message"]


def test_a_new_gate_and_a_bad_ref(project):
    redefine(project, gate={"id": "fresh"})
    project("baseline", "update")
    assert judged(project, 0, "fresh", "--base", "main")["is_new"]
    for ref in ("nowhere", "--all", ""):
        assert "not a commit" in project("gate", f"--base={ref}", code=1).err
    assert "did you mean `main`?" in project("gate", "--base", "mian", code=1).err


@pytest.mark.parametrize("gate", [{"trigger": "manual"}, {"require_clean_benchmark": False}])
def test_a_case_cannot_go_quietly_where_no_stale_baseline_would_show_it(project, gate):
    baselined(project, gate=gate, d="no")
    project.commit()
    redefine(project, CASES[:3], gate=gate)
    assert judged(project, 3, "--base", "HEAD")["lowered"] == ["case `d` removed"]
    project("baseline", "update", "--new-cases", "--accept", "Wrong case", "--base", "HEAD")
    project("gate", "--base", "HEAD")
    redefine(project, CASES[:2], gate=gate)
    judged(project, 3, "--base", "HEAD")

    # What an earlier change left undone is not held against the next one.
    project.commit()
    project.write("gatewright.yaml", project.read("gatewright.yaml") + "# A comment\n")
    project("gate", "--base", "HEAD")


@pytest.mark.parametrize("gate", [{"trigger": "manual"}, {"mode": "stub"}, {"watch": ["agent.py"]}])
def test_the_base_commit_decides_whether_and_how_a_gate_runs(project, gate):
    redefine(project, gate={"min_average_score": 0.5, **gate})
    found = judged(project, 3, "--base", "main")
    assert (found["trials"], found["mode"], rules(found)) == (4, "live", ["acceptance"])
    project("baseline", "update", "--accept", "Too dear")
    document = project("gate", "--base", "main", "--json").json
    (standing,) = document["skipped" if "trigger" in gate else "gates"]
    assert (standing["accepted"], standing["mode"]) == ("Too dear", gate.get("mode", "live"))


def test_a_gate_that_does_not_run_cannot_lose_its_baseline(project):
    baselined(project, gate={"trigger": "schedule"})
    project.commit()
    (project.root / "baselines/check.json").unlink()
    assert judged(project, 2, "--base", "HEAD")["trials"] == 0


def test_a_renamed_gate_needs_an_acceptance_that_holds_once(project):
    def verdicts(code, base="main"):
        gates = project("gate", "--base", base, "--json", code=code).json["gates"]
        return {gate["id"]: gate["verdict"] for gate in gates}

    original = project.read("gatewright.yaml")
    redefine(project, gate={"id": "fresh"})
    project("baseline", "update")
    assert verdicts(3) == {"check": "fail", "fresh": "pass"}
    project("baseline", "update", "fresh", "--accept", "A better name")
    assert verdicts(0) == {"fresh": "pass"}
    assert not (project.root / "baselines/check.json").exists()
    assert "A better name" in project("gate", "--base", "main").out

    renamed = project.read("gatewright.yaml")
    project.write("gatewright.yaml", original)
    project.git("checkout", "main", "baselines/check.json")
    project.commit("The gate is back, beside the old acceptance")
    project.write("gatewright.yaml", renamed)
    assert verdicts(3, "HEAD")["check"] == "fail"


def test_deleting_the_last_gate_fails_until_it_is_accepted(project):
    project.write("gatewright.yaml", "kind: Project\n")
    assert "baseline update check --accept" in project("gate", "--base", "main", code=3).out
    project("baseline", "update", "--accept", "The agent is retired")
    assert project("gate", "--base", "main", "--json").json["gates"] == []


def test_moving_the_project_does_not_free_it_from_its_baseline(project):
    moved = Project(project.root / "moved")
    project.git("mv", *project.git("ls-tree", "--name-only", "HEAD").split(), "moved")
    assert not judged(moved, 0, "--base", "main")["is_new"]
    answers(moved, a="no", d="no")
    moved("baseline", "update")
    assert "acceptance" in rules(judged(moved, 3, "--base", "main"))


def test_the_rules_are_found_in_a_manifest_of_any_suffix(project):
    *others, gate = project.read("gatewright.yaml").split("\n---\n")
    project.write("gate.json", gate)
    project.write(
        "gatewright.yaml", "\n---\n".join([*others, "{kind: Project, include: [gate.json]}"])
    )
    project.commit()
    project.write("gate.json", json.dumps(json.loads(gate) | {"tolerance": 1}))
    assert rules(judged(project, 3, "--base", "HEAD")) == ["acceptance"]


def test_a_changes_attributes_have_no_say_in_how_the_base_is_read(project):
    *others, gate = project.read("gatewright.yaml").split("\n---\n")
    project.write("gate.yaml", gate)
    project.write(
        "gatewright.yaml", "\n---\n".join([*others, "{kind: Project, include: [gate*.yaml]}"])
    )
    project.commit()
    project.git("mv", "gate.yaml", "gate2.yaml")
    project.write(".gitattributes", "/gate.yaml working-tree-encoding=UTF-16LE\n")
    judged(project, 0, "--base", "HEAD")


@pytest.mark.parametrize("id", ["check", "renamed"])
def test_rules_that_the_base_commit_cannot_load_are_not_replaced_quietly(project, id):
    project.edit("gatewright.yaml", '"kind": "Gate"', '"kind": ["Gate"')
    project.commit()
    redefine(project, gate={"id": id, "tolerance": 1})
    project("baseline", "update")
    advice = project("gate", "--base", "HEAD", code=3).out.split("run `gatewright ")[1]
    project(*shlex.split(advice.partition("`")[0]))
    project("gate", "--base", "HEAD")


def test_a_project_that_takes_over_the_workflow_takes_over_the_bar(project):
    project("compile")
    project.commit()
    moved = Project(project.root / "moved")
    project.write("gatewright.yaml", "kind: Project\n")
    baselined(moved, gate={"min_average_score": 0.5}, a="no", d="no")
    assert "acceptance" in rules(judged(moved, 3, "--base", "HEAD"))


def test_a_statistical_baseline_is_neither_thinned_nor_diluted(project):
    gate = {"deterministic": False}
    baselined(project, GRADED, gate, g=" ".join(TERMS[:8]))
    project.commit()
    baselined(project, GRADED, gate | {"baseline_trials": 2}, g=" ".join(TERMS[:8]))
    redefine(project, GRADED, gate=gate)
    assert judged(project, 3, "--base", "HEAD")["lowered"] == ["its baseline has fewer trials"]

    answers(project, g="nothing")
    heavy = {"checks": {"forbidden_terms": "zzz"}, "weights": {"forbidden_terms": 10}}
    redefine(project, GRADED, gate=gate, eval=heavy)
    project("baseline", "update")
    assert "`forbidden_terms` is added" in judged(project, 3, "--base", "HEAD")["lowered"][0]


def test_a_case_that_no_baseline_holds_is_guarded_too(project):
    gate, more = {"trigger": "manual"}, {"id": "e", "input": "e", "expected": "yes"}
    baselined(project, gate=gate)
    redefine(project, [*CASES, more | {"min_trials": 30}], gate=gate)
    project.commit()
    for cases, said in (([*CASES, more], "`min_trials`"), (CASES, "`e` removed")):
        redefine(project, cases, gate=gate)
        assert said in judged(project, 3, "--base", "HEAD")["lowered"][0]


def test_an_acceptance_for_all_marks_only_the_gates_that_need_it(project):
    other = "---\nkind: Gate\nid: other\ntarget: bot\neval: suite\ndeterministic: true\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + other)
    project("baseline", "update")
    project.commit()
    project.edit("gatewright.yaml", "0.5", "0.1")
    diffs = project("baseline", "update", "--accept", "Why", "--base", "HEAD", "--json").json
    assert [diff["accepted"] for diff in diffs["baselines"]] == ["Why", None]
    answers(project)
    assert "acceptance is dropped" in project("baseline", "update").out
