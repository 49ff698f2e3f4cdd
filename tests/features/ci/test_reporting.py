"""What reaches the reviewer: the summary, annotations, JUnit, the comment and the label."""

import json
import shlex
from xml.etree import ElementTree

import pytest

from answering import answers, baselined
from github_api import BOT, TOKEN, GitHub, finished_run, pull
from support import CHECKOUT, SCRIPTS, Project

SHA = "a" * 40
MARK = "<!-- gatewright: gatewright.yml -->\n"


def test_every_form_of_report_leads_to_the_broken_case(project, tmp_path):
    app = Project(project.root / "my app")
    baselined(app, gate={"deterministic": False})
    app.commit()
    answers(app, c="Sorry, @all")
    files = "--summary", tmp_path / "summary.md", "--junit", tmp_path / "out/junit.xml"
    out = app("gate", "--base", "main", "--format", "github", *files, code=3).out

    assert "::error file=my app/cases.jsonl,line=3,title=Gate check%3A c regressed::" in out
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "| `check` | ❌ fail | 1.000 → 0.750 | -0.250 (-0." in summary
    assert "| `ask c` | `Sorry, @all` |" in summary and "`file:answers.json` edited" in summary
    (suite,) = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    failed = {test.get("name"): test.find("failure") is not None for test in suite}
    assert failed == {"(verdict)": True, "a": False, "b": False, "c": True, "d": False}

    _, folder, _, _, *arguments = shlex.split(summary.split("```sh\n")[1].splitlines()[0])
    assert "--seed" in arguments
    assert "regressed c" in Project(project.root / folder)(*arguments, code=3).out


@pytest.mark.parametrize("option", ["--summary", "--junit", "--results"])
def test_the_verdict_is_printed_though_a_file_cannot_be_written(project, option):
    baselined(project)
    answers(project, a="no")
    project.write("taken", "a file, where a folder is needed")
    arguments = "gate", option, "taken/report"

    printed = project(*arguments, "--format", "github", code=1)
    assert "Gate check: FAIL" in printed.out and "title=Gate check%3A fail::" in printed.out
    assert "taken" in printed.err
    # Standard output still holds exactly one document.
    assert json.loads(project(*arguments, "--json", code=1).out)["valid"] is False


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


def test_the_pre_commit_hooks(project, tmp_path):
    hooks = Project(tmp_path / "hooks")
    hooks.git("init", "-q")
    hooks.write(".pre-commit-hooks.yaml", (CHECKOUT / ".pre-commit-hooks.yaml").read_bytes())
    ids = "gatewright-validate", "gatewright-compile-check"
    chosen = [{"id": id, "args": ["--project", "app"]} for id in ids]
    config = {"repos": [{"repo": str(hooks.root), "rev": hooks.commit(), "hooks": chosen}]}
    project.write(".pre-commit-config.yaml", json.dumps(config))
    project.env |= {
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "PATH": f"{SCRIPTS}:{project.env['PATH']}",
    }
    app = Project(project.root / "app")
    app("init")

    def failures():
        project.commit()
        out = project.execute("pre-commit", "run", "--all-files").out
        assert out.count("Passed") + out.count("Failed") == 2
        return [id for id in ids if f"hook id: {id}" in out]

    assert failures() == ["gatewright-compile-check"]
    app("compile")
    assert failures() == []
    app.edit("gatewright.yaml", "target: support", "target: nobody")
    assert failures() == list(ids)
