"""A pull request cannot lower its own bar without saying why."""

import json

import pytest

from answering import CASES, answers, baselined, changes, judged, redefine, rules
from support import Project

pytestmark = pytest.mark.pull_requests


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
