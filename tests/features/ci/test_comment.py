"""The comment and the label that `gatewright ci comment` keeps on a pull request."""

import json

import pytest

from answering import answers, baselined
from github_api import BOT, TOKEN, GitHub, finished_run, pull

SHA = "a" * 40
MARK = "<!-- gatewright: gatewright.yml -->\n"


@pytest.fixture
def github():
    decoys = [pull(5, SHA, "someone/other"), pull(6, "b" * 40)]
    with GitHub({"pulls": [*decoys, pull(7, SHA)]}) as running:
        yield running


def post(project, github, conclusion, code=0, sha=SHA):
    event = project.write("../event.json", json.dumps(finished_run(sha, conclusion)))
    env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "example/shop", "GITHUB_TOKEN": TOKEN}
    options = "--key", "gatewright.yml", "--label", "stage:needs-eval"
    env["GITHUB_EVENT_PATH"] = str(event)
    return project("ci", "comment", "../verdicts.json", *options, env=env, code=code)


def test_one_comment_is_kept_up_to_date_on_the_right_pull_request(project, github):
    comments = github.state["comments"]
    forged = {"issue": 7, "user": {"login": "someone"}, "body": MARK}
    another = {"issue": 7, "user": {"login": BOT}, "body": "<!-- gatewright: desk.yml -->\n"}
    comments += [{"id": n, **(forged if n else another)} for n in range(120)]
    baselined(project)
    answers(project, a="no")
    project("gate", "--results", "../verdicts.json", code=3)
    post(project, github, "failure")
    assert comments[-1]["issue"] == 7 and "Eval gates: fail" in comments[-1]["body"]

    answers(project)
    project("gate", "--results", "../verdicts.json")
    post(project, github, "success")
    assert len(comments) == 121 and "Eval gates: pass" in comments[-1]["body"]
    assert comments[1]["body"] == MARK
    assert "No open pull request" in post(project, github, "failure", sha="c" * 40).out

    # Neither a red run nor a spoiled artifact is reported as a pass.
    post(project, github, "failure")
    assert "Eval gates: unknown" in comments[-1]["body"]
    project.write("../verdicts.json", "[" * 100_000)
    post(project, github, "success")
    assert "Eval gates: unknown" in comments[-1]["body"]

    github.state["is_read_only"] = True
    refusal = post(project, github, "success", code=1).err
    assert "403" in refusal and "settings" in refusal and TOKEN not in refusal


@pytest.mark.parametrize("conclusion", ["action_required", "cancelled", "skipped"])
def test_a_run_that_judged_nothing_gets_no_comment(project, github, conclusion):
    assert "nothing to report" in post(project, github, conclusion).out
    assert github.state["comments"] == []


def test_the_comment_names_a_bump(project, github):
    project.write("requirements.txt", "words==1.0.0\n")
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    project("baseline", "update")
    project.commit()
    project.write("requirements.txt", "words==1.1.0\n")
    project("gate", "--base", "main", "--results", "../verdicts.json")
    post(project, github, "success")
    (comment,) = github.state["comments"]
    assert "`lock:requirements.txt` edited; `words 1.0.0 → 1.1.0`" in comment["body"]


def test_the_label_comes_and_goes_with_the_debt(project, github):
    def labels():
        project("gate", "--base", "main", "--results", "../verdicts.json")
        post(project, github, "success")
        return [[label["name"] for label in each["labels"]] for each in github.state["pulls"]]

    agent = {"prompts": {"system": {"text": "Be brief."}}}
    gate = {"trigger": "manual"}
    project.define([{"input": "a", "expected": "a"}], "answer = str", agent=agent, gate=gate)
    project("baseline", "update")
    project.commit()
    project.edit("gatewright.yaml", "brief", "kind")
    assert labels() == labels() == [[], [], ["stage:needs-eval"]]
    project("baseline", "update")
    assert labels() == [[], [], []]
