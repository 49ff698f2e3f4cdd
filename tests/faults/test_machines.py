"""One run on several machines: shards, and a Dask cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import venv
from pathlib import Path

import pytest

from support import SCRIPTS, wait_until

AGENT = """
    import os, time
    def answer(input, context):
        open("calls", "a").write(f"{input} {context.trial} {os.getppid()}\\n")
        time.sleep(float(os.getenv("PAUSE", 0)))
        return "no" if input == os.getenv("BROKEN") else "ok"
"""
CASES = [{"id": f"c{n}", "input": f"c{n}", "expected": "ok"} for n in range(60)]


def shards(project, *command, numbers=(1, 2, 3), env=None):
    shutil.rmtree(project.root / "parts", ignore_errors=True)
    for number in numbers:
        project(*command, "--shard", f"{number}/3", "--runs-dir", f"parts/{number}", env=env)


@pytest.mark.parametrize("deterministic", [True, False])
def test_merged_shards_give_the_verdict_of_one_run(project, deterministic):
    project.define(CASES, AGENT, gate={"deterministic": deterministic})
    project("baseline", "update")
    whole = project.read("baselines/check.json")
    (project.root / "baselines/check.json").unlink()
    shards(project, "baseline", "update")
    assert not (project.root / "baselines/check.json").exists()
    project("baseline", "update", "--merge", "parts")
    assert project.read("baselines/check.json") == whole

    for env, code in (({}, 0), ({"BROKEN": "c7"}, 3)):
        # A stored run would give only one of the two an earlier answer.
        shutil.rmtree(project.root / ".gatewright")
        alone = project("gate", "--json", code=code, env=env).gate
        (project.root / "calls").unlink()
        # A red check would be continued.
        shutil.rmtree(project.root / ".gatewright")
        shards(project, "gate", env=env)
        merged = project("gate", "--merge", "parts", "--json", code=code, env=env).gate
        for key in ("verdict", "trials", "cases", "findings"):
            assert merged[key] == alone[key]
        assert len(project.lines("calls")) == alone["trials"]


def test_a_missing_shard_is_unknown_and_a_foreign_one_is_refused(project):
    project.define(CASES, AGENT, gate={"min_coverage": 0.1})
    project("baseline", "update")
    project("gate", "--merge", "nowhere", code=2)
    shards(project, "gate", numbers=(1, 3))
    (project.root / "calls").unlink()
    assert "shard `2/3` is missing" in project("gate", "--merge", "parts", code=2).out
    assert not project.lines("calls")

    shards(project, "run", "bot", "suite")
    assert project.run("--merge", "parts").json["summary"]["passes"] == 60
    next(project.root.glob("parts/3/*/trials.jsonl")).write_text("")
    assert "`3/3` is missing or incomplete" in project.run("--merge", "parts", code=2).out
    project.edit("cases.jsonl", '"input": "c5"', '"input": "other"')
    assert "`cases`" in project("run", "bot", "suite", "--merge", "parts", code=1).err
    project.edit("agent.py", '"no"', '"nay"')
    assert "`surfaces`" in project("run", "bot", "suite", "--merge", "parts", code=1).err
    for shard in ("0/3", "4/3", "1/61", "one"):
        project.run("--shard", shard, code=1)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and two workers, all on loopback."""
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "run `nox -s faults`"
    file, processes = tmp_path / "scheduler.json", []
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", file]
    env = os.environ | {"PAUSE": "0.1", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    try:
        worker = ["worker", "--no-nanny", "--nthreads", "2"]
        for role in (["scheduler", "--port", "0"], worker, worker):
            processes.append(subprocess.Popen([SCRIPTS / "dask", *role, *shared], env=env))
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_run_survives_the_death_of_a_dask_worker(project, cluster):
    address, workers = cluster
    project.define(CASES, AGENT)
    options = "--executor", "dask", "--scheduler", address, "--trials", 3, "--concurrency", 8

    def hosts():
        return {int(call.split()[2]) for call in project.lines("calls") if call.count(" ") == 2}

    with project.start("run", "bot", "suite", "--json", *options) as process:
        wait_until(lambda: len(hosts()) == 2 or process.poll() is not None)
        assert hosts() == {worker.pid for worker in workers}, process.communicate()
        workers[0].send_signal(signal.SIGKILL)
        out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert json.loads(out)["summary"]["passes"] == 180
    made = [call.rpartition(" ")[0] for call in project.lines("calls")]
    assert len(set(made)) == 180 and len(made) <= 180 + 8


def test_dask_workers_record_an_incremental_baseline_and_replay_it(project, server, cluster):
    project.define(CASES[:4], agent=server.agent(), gate={"incremental": True})
    options = "--executor", "dask", "--scheduler", cluster[0]
    (diff,) = project("baseline", "update", "--json", *options).json["baselines"]
    assert (diff["recordings"]["cases"], diff["recordings"]["warning"]) == (4, None)
    assert len(list(project.root.glob("recordings/bot/suite/c*.0.json"))) == 4

    project.commit()
    shutil.rmtree(project.root / "recordings")
    project.edit("cases.jsonl", '"input": "c3"', '"input": "c3 ok"')
    server.requests.clear()
    gate = project("gate", "--base", "HEAD", "--json", *options, code=3).gate
    assert [body["messages"][-1]["content"] for body in server.requests] == ["c3 ok"]
    assert (gate["incremental"]["replayed_calls"], gate["incremental"]["live_calls"]) == (3, 1)


def test_a_dask_worker_chooses_the_interpreter_by_itself(project, cluster):
    venv.create(project.root / ".venv", symlinks=True)
    case = {"input": "x", "expected": str(project.root / ".venv")}
    project.define([case], "import sys\nanswer = lambda text: sys.prefix")
    options = "--executor", "dask", "--scheduler", cluster[0]
    run = project.run(*options, env={"VIRTUAL_ENV": "only-on-this-machine"}).json
    assert run["summary"]["passes"] == 1
    (used,) = run["interpreters"]
    assert (used["reason"], used["machine"]) == (".venv", socket.gethostname())


@pytest.mark.exhaustive
def test_an_agent_on_a_dask_worker_lacks_the_judges_key(project, cluster):
    code = "import os\nanswer = lambda text: f\"{os.getenv('SHOP')} {os.getenv('JUDGE_KEY')}\""
    model = {"name": "j", "base_url": "http://127.0.0.1:9/v1", "api_key_env": "JUDGE_KEY"}
    project.define(CASES[:1], code, eval={"judge": {"model": model}})
    project.write("keys.env", "SHOP=tea\nJUDGE_KEY=Judge-key-123456\n")
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"{manifests}---\nkind: Project\nenv_files: [keys.env]\n")

    (trial,) = project.trials("--executor", "dask", "--scheduler", cluster[0])
    assert trial["answer"]["output"] == "tea None"


def test_dask_needs_a_scheduler(project):
    project.define(CASES[:1], AGENT)
    assert "--scheduler" in project("run", "bot", "suite", "--executor", "dask", code=1).err


@pytest.mark.exhaustive
def test_a_dask_worker_makes_the_workspace_and_tears_it_down(project, cluster, tmp_path):
    project.write("fixture/note", "tea")
    workspace = {"from": "fixture", "setup": "cp note copy", "teardown": f"cp copy {tmp_path}"}
    case = {"input": "cat copy", "expected": "tea", "workspace": workspace}
    project.define([case], agent={"adapter": "command", "command": ["sh"]})
    (trial,) = project.trials("--executor", "dask", "--scheduler", cluster[0], "--trials", 1)
    assert (trial["status"], (tmp_path / "copy").read_text()) == ("passed", "tea")
