"""A refresh that is neither accepted nor proven better does not lower the bar, and keeps gains."""

import json
import shutil
import subprocess

import pytest

from gates.refreshing.history import (
    FILE,
    ONE_FAILURE,
    TEN_TRIALS,
    graded,
    lowered,
    merge,
    refresh_graded,
    stored,
)
from scripted import baselined, define, judged, scripts, verdicts

THREE_PASSES = "YNNYNNYNNN"


def held_passes(project, part="cases"):
    """Return the passes and the trials of each held result."""
    results = {id: case["result"] for id, case in stored(project)["held"].get(part, {}).items()}
    return {id: (result["passes"], result["trials"]) for id, result in results.items()}


def rewrite(project, edit):
    document = stored(project)
    edit(document)
    project.write(FILE, json.dumps(document))


@pytest.fixture
def slightly_worse(project):
    """A change whose refresh has one failure more than the base commit's baseline."""
    baselined(project, 6, TEN_TRIALS, c5=THREE_PASSES)
    merge(project)
    scripts(project, c0=ONE_FAILURE, c5=THREE_PASSES)
    assert "score 0.883, latest 0.867" in project("baseline", "update").out
    return project


def test_a_refresh_within_noise_holds_the_earlier_results(slightly_worse):
    project = slightly_worse
    assert stored(project)["cases"]["c0"]["passes"] == 9
    assert held_passes(project)["c0"] == (10, 10)
    assert sum('"origin": ' in line for line in project.lines(FILE)) == 6
    assert lowered(project) == ""
    merge(project)
    assert "score 0.883, latest 0.867" in project("baseline", "show").out
    gate = judged(project, "pass", "--base", "main")
    assert (gate["baseline"]["score"], verdicts(gate)["held"]) == (0.883333, "pass")

    project("baseline", "update", "--new-cases", "--accept", "The provider drifted")
    assert "held" not in stored(project)
    assert judged(project, "pass", "--base", "main")["accepted"] == "The provider drifted"


def _lower_a_case(document):
    document["held"]["cases"]["c0"]["result"] |= {"passes": 9, "scores": [[0, 1], [1, 9]]}


def _invent_trials(document):
    failures = {"trials": 13, "scores": [[0, 3], [1, 10]]}
    document["held"]["cases"]["c1"]["result"] |= failures


def _name_the_new_agent(document):
    (origin,) = document["held"]["origins"].values()
    origin["loaded"] = document["loaded"]


def test_the_held_results_of_a_change_are_not_trusted(slightly_worse):
    project = slightly_worse
    honest = project.read(FILE)
    for edit in (_lower_a_case, _invent_trials, _name_the_new_agent, lambda file: file.pop("held")):
        project.write(FILE, honest)
        rewrite(project, edit)
        assert "does not hold the earlier results" in lowered(project)
    assert verdicts(judged(project, "fail", "--base", "main"))["acceptance"] == "fail"

    project("baseline", "update", "--new-cases", "--base", "main")
    assert project.read(FILE) == honest
    (project.root / FILE).unlink()
    project.commit()
    project("baseline", "update")
    assert project.read(FILE) == honest

    rewrite(project, lambda file: file["held"].pop("origins"))
    assert "not among its `origins`" in project("gate", code=1).text


def test_a_refresh_that_was_never_merged_sets_no_bar(project):
    baselined(project, 4, TEN_TRIALS, c0="N", c1="N")
    merge(project)
    first = project.read(FILE)
    scripts(project)
    project("baseline", "update")
    assert "held" not in stored(project)
    project.commit()

    scripts(project, c0="N", c1="N")
    project("baseline", "update")
    assert project.read(FILE) == first


@pytest.mark.exhaustive
def test_a_gain_by_an_earlier_refresh_of_the_same_change_needs_no_acceptance(project):
    baselined(project, 4, TEN_TRIALS, c0="N", c1="N")
    base = project.commit()
    for steps in ("Y", ONE_FAILURE):
        scripts(project, c0=steps)
        project("baseline", "update")
        project.commit()
    assert held_passes(project)["c0"] == (10, 10)
    assert lowered(project, base) == ""


def test_a_mended_case_is_protected_by_the_agent_that_mended_it(project):
    noisy = {f"c{n}": "YN" for n in range(1, 7)}
    baselined(project, 12, TEN_TRIALS, c0=THREE_PASSES, **noisy)
    merge(project)
    # Seven passes after five may well be luck.
    noisy["c1"] = "YNYYNYYNYY"
    scripts(project, c0="YYYYYYYYNN", **noisy)
    project("baseline", "update")
    assert held_passes(project, "protected") == {"c0": (8, 10)}
    assert held_passes(project)["c0"] == (3, 10)
    merge(project)

    scripts(project, c0="N", **noisy)
    gate = judged(project, "fail", "--base", "main")
    broken = gate["cases"][0]
    assert (broken["id"], broken["change"]) == ("c0", "regressed")
    assert broken["before"]["passes"] > broken["before"]["trials"] / 2
    project("baseline", "update")
    assert held_passes(project, "protected") == {"c0": (8, 10)}


def test_a_small_baseline_that_the_change_records_does_not_block_it(project):
    noisy = {f"c{n}": "YYN" for n in range(4)}
    baselined(project, 4, {"baseline_trials": 3, "drop_to_catch": 0.2}, **noisy)
    merge(project)
    scripts(project, **dict.fromkeys(noisy, "YNY"))
    project("baseline", "update")
    judged(project, "pass", "--base", "main")

    # The doubt stands if the agent is no longer the one that was recorded.
    scripts(project, **dict.fromkeys(noisy, "NYY"))
    (finding, *_) = judged(project, "inconclusive", "--base", "main")["findings"]
    assert "by this change's own baseline" in finding["message"]


@pytest.mark.exhaustive
def test_an_added_case_is_protected(slightly_worse):
    project = slightly_worse
    define(project, 7, **TEN_TRIALS)
    project("baseline", "update", "--new-cases")
    assert lowered(project) == ""
    merge(project)
    scripts(project, c0=ONE_FAILURE, c5=THREE_PASSES, c6="N")
    assert judged(project, "fail", "--base", "main")["cases"][0]["id"] == "c6"


def test_added_trials_join_the_held_results_of_the_same_agent(project):
    agent = (
        'import os\nanswer = lambda x, context: str(context.trial != int(os.environ["UNLUCKY"]))'
    )
    cases = [{"id": id, "input": id, "expected": "True"} for id in "ab"]
    project.define(cases, agent, gate={"deterministic": False, **TEN_TRIALS})
    project("baseline", "update", env={"UNLUCKY": "-1"})
    merge(project)
    project("baseline", "update", "--add-trials", 2, env={"UNLUCKY": "10"})
    assert "held" not in stored(project)
    assert lowered(project) == ""

    project("baseline", "update", env={"UNLUCKY": "0"})
    project("baseline", "update", "--add-trials", 5, env={"UNLUCKY": "12"})
    assert held_passes(project) == {"a": (14, 15), "b": (14, 15)}
    assert stored(project)["cases"]["a"]["passes"] == 13
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_far_more_trials_of_the_same_agent_replace_too_few(project):
    baselined(project, 4, {"baseline_trials": 3}, c0="YYYN")
    merge(project)
    define(project, 4, baseline_trials=12)
    project("baseline", "update")
    assert "held" not in stored(project)
    assert lowered(project) == ""


def test_a_deterministic_gate_holds_its_bar_and_keeps_its_gains(project):
    graded(project, a=90, b=50)
    first = project.read(FILE)
    refresh_graded(project, a=88, b=51)
    judged(project, "pass", "--base", "main")
    merge(project)
    second = project.read(FILE)
    assert "unchanged" in project("baseline", "update").out.splitlines()[0]
    assert "unchanged" in project("baseline", "diff").out.splitlines()[0]
    assert project.read(FILE) == second

    for settings, regressed in (({"a": 86, "b": 51}, "a"), ({"a": 90, "b": 48}, "b")):
        project.write("settings.json", json.dumps(settings))
        assert judged(project, "fail", "--base", "main")["cases"][0]["id"] == regressed
    refresh_graded(project, a=90, b=51)
    assert "held" not in project.read(FILE) + first


def test_outside_git_the_file_passes_its_bar_on(project):
    graded(project, {"trigger": ["pull_request", "schedule"]}, a=90)
    shutil.rmtree(project.root / ".git")
    refresh_graded(project, a=88)
    project.write("settings.json", json.dumps({"a": 86}))
    judged(project, "fail")
    judged(project, "pass", "--trigger", "schedule")

    refresh_graded(project, a=86)
    judged(project, "fail")
    judged(project, "fail", "--trigger", "schedule")

    # Only a pull request asks for the acceptance of a refresh that is plainly worse.
    refresh_graded(project, a=50)
    assert "unchanged" in project("baseline", "update").out.splitlines()[0]
    assert "a pull request needs" in project("gate").out


@pytest.mark.exhaustive
def test_a_refresh_after_an_unmerged_acceptance_is_taken_at_its_word(project):
    graded(project, a=90)
    project.write("settings.json", json.dumps({"a": 50}))
    project("baseline", "update", "--accept", "Shorter answers")
    refresh_graded(project, a=51)
    assert "a pull request needs" in project("gate").out


@pytest.mark.exhaustive
def test_a_better_mean_moves_the_bar_and_leaves_a_fallen_case_protected(project):
    baselined(project, 6, TEN_TRIALS, c1="N", c2="N", c3="N")
    merge(project)
    scripts(project, c0="YNYYNYYNYY")
    project("baseline", "update")
    assert (held_passes(project), held_passes(project, "protected")) == ({}, {"c0": (10, 10)})
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_a_conflict_is_resolved_against_the_commit_being_merged(project):
    graded(project, a=90, b=50)
    refresh_graded(project, a=89, b=50)
    project.commit()
    project.git("checkout", "-q", "main")
    refresh_graded(project, a=90, b=60)
    project.commit()
    project.git("checkout", "-q", "change")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "-q", "main")
    assert "score 0.833, latest 0.827" in refresh_graded(project, a=89, b=59).out
    project.commit()
    assert lowered(project) == ""


@pytest.mark.exhaustive
def test_a_baseline_of_release_0_1_sets_a_bar(project):
    graded(project, {"max_tokens_growth": 0.2}, a=90)
    rewrite(project, lambda file: file.pop("metering"))
    merge(project)
    report = refresh_graded(project, a=89, tokens=115).out
    assert "score 0.967, latest 0.963; tokens 100, latest 115" in report
    assert lowered(project) == ""
