"""Which check or run a bare `report` shows."""

import json
import re
import shutil
import signal

import pytest

from support import Project, wait_until

AGENT = """
import os, time
def answer(text):
    while text == "polite" and os.path.exists("../hold"):
        open("../waiting", "w").close()
        time.sleep(0.05)
    return {"refund": "30 days", "polite": "please"}[text]
"""
MANIFEST = """
{kind: Agent, id: bot, adapter: python, entrypoint: "agent:answer"}
---
{kind: Eval, id: refunds, cases: [{id: window, input: refund, expected: 30 days}]}
---
{kind: Eval, id: tone, cases: [{id: manners, input: polite, expected: please}]}
---
{kind: Gate, id: refunds, target: bot, eval: refunds, deterministic: true}
---
{kind: Gate, id: tone, target: bot, eval: tone, deterministic: true}
"""
BOTH = [("refunds", "fail"), ("tone", "pass")]


@pytest.fixture(scope="module")
def regressed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("regressed") / "repo")
    project.git("init", "-qb", "main")
    project.write("agent.py", AGENT)
    project.write("gatewright.yaml", MANIFEST)
    project("baseline", "update")
    project.commit()
    project.git("checkout", "-qb", "change")
    project.edit("agent.py", "30 days", "14 days")
    project.commit()
    return project


@pytest.fixture
def clone(regressed, tmp_path):
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", regressed.root, ".")
    return clone


def data_of(file):
    return json.loads(re.search(r'id="data">(.*?)</script>', file.read_text("utf-8"))[1])


def reported(project, *arguments):
    return data_of(project.root / project("report", *arguments, "--json").json["file"])


def verdicts(data):
    return [(gate["id"], gate["verdict"]) for gate in data["gates"]]


def test_the_check_is_shown_until_a_later_run_and_pruning_keeps_it_whole(clone):
    red = clone("gate", "--base", "origin/main", code=3).out
    assert red.endswith("To see the whole check in a browser, run `gatewright report`.\n")
    clone("artifacts", "prune", "--keep", 1)
    data = reported(clone)
    assert (data["verdict"], verdicts(data)) == ("fail", BOTH)
    assert [gate["cases"][0]["id"] for gate in data["gates"]] == ["window", "manners"]
    assert verdicts(reported(clone, "tone")) == [("tone", "pass")]

    run = clone("run", "bot", "tone", "--json").json["id"]
    assert clone("report", "--json").json["run"] == run
    clone("artifacts", "prune", "--keep", 0)
    assert not list(clone.root.glob(".gatewright/runs/.check-*"))


def test_gates_of_separate_commands_make_one_check_until_a_file_changes(clone, tmp_path):
    elsewhere = ("--runs-dir", tmp_path / "my runs")
    red = clone("gate", "refunds", *elsewhere, code=3).out
    assert f"`gatewright report --runs-dir '{tmp_path}/my runs'`" in red
    clone.write("refunds.log", red)
    assert "gatewright report" not in clone("gate", "tone", *elsewhere).out
    assert verdicts(reported(clone, *elsewhere)) == BOTH

    clone.edit("agent.py", "14 days", "30 days")
    clone("gate", "refunds", *elsewhere)
    data = reported(clone, *elsewhere)
    assert verdicts(data) == [("refunds", "pass")]
    assert "Not part of this check: `tone`" in json.dumps(data["notes"])


def test_a_check_of_other_files_says_so_and_a_copy_of_the_folder_does_not(clone, tmp_path):
    clone("gate", "tone")
    copy = Project(shutil.copytree(clone.root, tmp_path / "copy", copy_function=shutil.copy))
    assert "warning" not in copy("report").out
    copy.write("helper.py", "GREETING = 'go away'")
    warning = "the files have changed since this check"
    assert warning in copy("report").out
    assert warning in json.dumps(data_of(copy.root / ".gatewright/report.html")["notes"])


@pytest.mark.exhaustive
def test_a_damaged_part_of_the_check_is_an_error_until_the_next_check(clone):
    clone("gate", code=3)
    clone.write(".gatewright/runs/.check-refunds.json", '{"format":1,"wri')
    assert ".check-refunds.json" in clone("report", code=1).err
    with clone.start("gate", "refunds") as first, clone.start("gate", "tone") as second:
        assert (first.wait(), second.wait()) == (3, 0)
    assert verdicts(reported(clone)) == BOTH


def test_an_earlier_answer_is_stored_without_a_secret_that_was_declared_since(project):
    cases = [{"id": "a", "input": "a", "expected": "yes"}]
    agent = "import os\ndef answer(text): return 'yes ' + os.environ['SHOP_CODE']"
    env = {"SHOP_CODE": "canary-123456"}
    project.define(cases, agent)
    project("baseline", "update", env=env)
    project.define(cases, agent.replace("yes", "maybe"), agent={"secrets": ["SHOP_CODE"]})
    run = project("gate", "--json", env=env, code=3).json["gates"][0]["run"]
    shown = (project.root / run / "before/shown/trials.jsonl").read_text()
    assert json.loads(shown)["answer"]["output"] == "yes [SHOP_CODE]"
    assert "canary" not in shown


def test_a_check_that_is_killed_is_not_green(clone):
    clone.edit("agent.py", "14 days", "30 days")
    hold = clone.write("../hold", "")
    with clone.start("gate") as process:
        wait_until(hold.with_name("waiting").exists)
        process.send_signal(signal.SIGKILL)
        hold.unlink()
    data = reported(clone)
    assert verdicts(data) == [("tone", "unknown"), ("refunds", "pass")]
    assert "the check ended before this gate was judged" in json.dumps(data["gates"][0])


def test_gates_without_a_run_are_shown(clone):
    (clone.root / "baselines/refunds.json").unlink()
    clone.write("gatewright.yaml", MANIFEST.rpartition("---")[0])
    clone("gate", code=2)
    assert verdicts(reported(clone)) == [("refunds", "unknown")]
    clone("gate", "--base", "origin/main", code=3)
    data = reported(clone)
    assert dict(verdicts(data)) == {"refunds": "fail", "tone": "fail"}
    assert "it deletes or renames the gate" in json.dumps(data["gates"][1]["reasons"])


def test_ci_joins_the_jobs_into_one_page_even_if_a_run_is_lost(clone, tmp_path):
    elsewhere = Project(tmp_path / "elsewhere")
    runs = tmp_path / "runs"
    results = tmp_path / "verdicts.json"
    check = clone("gate", "--runs-dir", runs, "--results", results, "--json", code=3).json
    shutil.rmtree(check["gates"][0]["run"])
    elsewhere("ci", "report", results, runs, "page.html")
    data = data_of(elsewhere.root / "page.html")
    lost, kept = data["gates"]
    assert verdicts(data) == BOTH
    assert "is missing or damaged" in json.dumps(lost["reasons"])
    assert "14 days" in json.dumps(lost["changes"])
    assert kept["cases"][0]["trials"][0]["output"] == "please"
