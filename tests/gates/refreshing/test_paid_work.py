"""Trials that were paid for outlast other updates, stub runs and pruning."""

import json
import os
import time

import pytest

from support import wait_until

CASES = [{"id": name, "input": f"say {name}", "expected": name} for name in ("one", "two")]
STATISTICAL = {"deterministic": False, "baseline_trials": 2}
HELD_AGENT = """
import os, time

def answer(text):
    if os.getenv("HOLD"):
        open(os.environ["HOLD"] + ".started", "w").close()
        while not os.path.exists(os.environ["HOLD"]):
            time.sleep(0.02)
    return text
"""
BASELINE = "baselines/check.json"


def stored_ids(project):
    """Return the ids of the stored runs, the oldest first."""
    return [run["id"] for run in reversed(project("artifacts", "list", "--json").json["runs"])]


def survivors(project, keep=0):
    """Prune, and return the positions of the runs that are left."""
    before = stored_ids(project)
    project("artifacts", "prune", "--keep", keep)
    return [before.index(run_id) for run_id in stored_ids(project)]


def test_two_updates_at_once_both_add_their_trials(project, tmp_path):
    project.define(CASES, HELD_AGENT, gate=STATISTICAL)
    project("baseline", "update")
    release = tmp_path / "release"

    first = project.start("baseline", "update", "--add-trials", 3, env={"HOLD": str(release)})
    wait_until(release.with_suffix(".started").exists)
    second = project.start("baseline", "update", "--add-trials", 5)
    assert "waiting for another update of baseline check" in second.stderr.readline()
    release.touch()
    for process in (first, second):
        process.communicate()
        assert process.returncode == 0

    assert json.loads(project.read(BASELINE))["summary"]["trials"] == 2 * (2 + 3 + 5)
    # Each of the three runs holds a part of the baseline.
    assert survivors(project) == [0, 1, 2]


def test_a_killed_update_leaves_no_lock(project, tmp_path):
    project.define(CASES, HELD_AGENT)
    release = tmp_path / "release"
    update = project.start("baseline", "update", env={"HOLD": str(release)})
    wait_until(release.with_suffix(".started").exists)
    update.kill()
    update.communicate()
    assert "waiting" not in project("baseline", "update").text


@pytest.mark.parametrize("git_holds", ["nothing", "an older baseline"])
def test_the_stub_does_not_replace_live_results_that_git_lacks(project, server, git_holds):
    project.define(CASES, agent=server.agent(), gate=STATISTICAL)
    project("baseline", "update")
    if git_holds == "an older baseline":
        project.commit()
        project("baseline", "update", "--add-trials", 1)
    live = project.read(BASELINE)

    refusal = project("baseline", "update", "--mode", "stub", code=1).text
    assert "live ones that are not committed" in " ".join(refusal.split())
    assert project.read(BASELINE) == live

    project.commit()
    warning = project("baseline", "update", "--mode", "stub").text
    assert f"git restore {BASELINE}" in " ".join(warning.split())
    project.git("restore", BASELINE)
    assert project.read(BASELINE) == live


def test_the_stub_does_not_replace_a_damaged_file_of_live_results(project, server):
    project.define(CASES, agent=server.agent())
    project("baseline", "update")
    damaged = project.read(BASELINE)[:-3]
    project.write(BASELINE, damaged)
    project("baseline", "update", "--mode", "stub", code=1)
    assert project.read(BASELINE) == damaged


def test_a_replay_replaces_live_results_only_with_the_same_trials(project, server):
    project.define(CASES, agent=server.agent(), gate=STATISTICAL)
    project("baseline", "update", "--record")
    recorded = project.read(BASELINE)
    project("baseline", "update", "--add-trials", 1)
    pooled = project.read(BASELINE)
    refusal = project("baseline", "update", "--mode", "replay", code=1).text
    assert "replayed results would replace live ones" in " ".join(refusal.split())
    assert project.read(BASELINE) == pooled

    project.write(BASELINE, recorded)
    assert "warning" not in project("baseline", "update", "--mode", "replay").text


def test_an_agent_that_hides_its_lack_of_a_key_replaces_no_live_results(project):
    code = """
        import os
        def answer(text):
            if not os.getenv("HAS_ACCESS"):
                return "Sorry."
            return {"output": text, "usage": {"input_tokens": 5, "output_tokens": 5}}
    """
    project.define(CASES, code)
    project("baseline", "update", env={"HAS_ACCESS": "1"})
    live = project.read(BASELINE)
    project("baseline", "update", code=1)
    assert project.read(BASELINE) == live


def test_pruning_tells_the_run_behind_a_baseline_from_later_attempts(project, server):
    project.define(CASES, agent=server.agent())
    project("baseline", "update")
    server.reply = lambda body: {"choices": [{"message": {"content": "no"}}]}
    project("baseline", "diff")
    server.reply = lambda body: (401, {"error": {"message": "bad key"}}, {})
    project("baseline", "update", code=2)
    assert survivors(project) == [0]


@pytest.mark.parametrize("mishap", ["merge conflict", "renamed gate"])
def test_pruning_keeps_the_run_of_a_baseline_that_no_gate_can_read(project, mishap):
    project.define(CASES, "answer = lambda text: text")
    project("baseline", "update")
    if mishap == "merge conflict":
        project.write(BASELINE, "<<<<<<< HEAD\n" + project.read(BASELINE))
    else:
        project.edit("gatewright.yaml", '"check"', '"renamed"')
    assert survivors(project) == [0]


def test_pruning_keeps_what_resume_needs_until_the_command_is_done(project, server):
    project.define(CASES, agent=server.agent() | {"concurrency": 1}, gate=STATISTICAL)
    project("baseline", "update", "--budget-tokens", 30, code=2)
    (trials_file,) = project.root.glob(".gatewright/runs/*/trials.jsonl")
    last_week = time.time() - 7 * 24 * 60 * 60
    os.utime(trials_file, (last_week, last_week))
    project.run()
    assert survivors(project) == [0]

    server.requests.clear()
    project("baseline", "update", "--resume")
    assert len(server.requests) == 2
    assert survivors(project) == [1]


def test_a_smaller_run_does_not_give_up_a_larger_one_to_pruning(project, server):
    project.define(CASES, agent=server.agent() | {"concurrency": 1})
    project.run("--trials", 3, "--budget-tokens", 60, code=2)
    project.run("--trials", 1)
    assert survivors(project) == [0]


def test_pruning_keeps_shards_until_they_are_merged(project):
    project.define(CASES, "answer = lambda text: text")
    for shard in ("1/2", "2/2"):
        project("baseline", "update", "--shard", shard)
    assert survivors(project) == [0, 1]
    project("baseline", "update", "--merge", ".gatewright/runs")
    assert survivors(project) == [2]


def test_attempts_that_measured_nothing_push_no_run_out(project, server):
    project.define(CASES, agent=server.agent())
    project.run()
    server.reply = lambda body: (401, {"error": {"message": "bad key"}}, {})
    for _ in range(2):
        project.run(code=2)
    assert survivors(project, keep=1) == [0, 2]


def test_resuming_adds_no_more_trials_to_a_gate_that_has_had_them(project, server):
    project.define(CASES, agent=server.agent(), gate=STATISTICAL)
    second_gate = [
        {"kind": "Eval", "id": "more", "cases": [{"input": "say six", "expected": "six"}]},
        {"kind": "Gate", "id": "later", "target": "bot", "eval": "more", **STATISTICAL},
    ]
    manifests = [project.read("gatewright.yaml"), *map(json.dumps, second_gate)]
    project.write("gatewright.yaml", "\n---\n".join(manifests).encode())
    project("baseline", "update")
    echo = server.reply
    server.reply = lambda body: (401, {}, {}) if "six" in str(body) else echo(body)
    project("baseline", "update", "--add-trials", 3, code=2)

    server.reply = echo
    server.requests.clear()
    project("baseline", "update", "--add-trials", 3, "--resume")
    assert len(server.requests) == 3
    assert json.loads(project.read(BASELINE))["summary"]["trials"] == 2 * 5

    project("baseline", "update", "--add-trials", 3, "--resume")
    assert json.loads(project.read(BASELINE))["summary"]["trials"] == 2 * 8


def test_trials_are_added_where_the_projects_own_folder_cannot_be_written(project, tmp_path):
    project.define(CASES, HELD_AGENT, gate=STATISTICAL)
    # Permissions do not stop root, but a file in the folder's place stops everyone.
    project.write(".gatewright", b"")
    elsewhere = ("--runs-dir", tmp_path / "runs")
    project("baseline", "update", *elsewhere)
    project("baseline", "update", "--add-trials", 3, *elsewhere)
    assert json.loads(project.read(BASELINE))["summary"]["trials"] == 2 * 5
