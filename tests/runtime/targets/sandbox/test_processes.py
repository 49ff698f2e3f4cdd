import os
import shutil
import subprocess

import pytest

from confining import define_probe, needs_bubblewrap
from support import wait_until

pytestmark = needs_bubblewrap


def define_shell(project, inputs, **agent):
    cases = [{"id": id, "input": text, "expected": "done"} for id, text in inputs.items()]
    project.define(cases, agent={"adapter": "command", "command": ["sh"], "sandbox": True, **agent})


def is_sleeping(seconds):
    return f"sleep {seconds}" in subprocess.check_output(["ps", "-eo", "args"], text=True)


def test_exit_statuses_and_signals_come_through_and_nothing_is_left_running(project):
    seconds = f"600.{os.getpid()}"
    inputs = {
        "a": f"setsid sleep {seconds} & echo done",
        "b": "exit 139",
        "c": "kill -SEGV $$",
        "d": f"setsid sleep {seconds} & wait",
    }
    define_shell(project, inputs, timeout_seconds=2, concurrency=4)
    trials = project.trials()
    assert [trial["status"] for trial in trials] == ["passed", "error", "error", "error"]
    assert "exited with status 139" in trials[1]["fault"]["message"]
    assert "was killed by signal 11" in trials[2]["fault"]["message"]
    assert "2 s" in trials[3]["fault"]["message"]
    assert not is_sleeping(seconds)


@pytest.mark.exhaustive
def test_the_sandbox_ends_with_a_run_that_is_killed(project):
    seconds = f"601.{os.getpid()}"
    define_shell(project, {"a": f"setsid sleep {seconds} & wait"})
    with project.start("run", "bot", "suite") as run:
        wait_until(lambda: is_sleeping(seconds))
        run.kill()
    wait_until(lambda: not is_sleeping(seconds))


def test_a_missing_program_cannot_start(project):
    define_probe(project, {}, agent={"command": ["no-such-program"]})
    (trial,) = project.trials(code=2)
    assert "cannot start `no-such-program`: No such file" in trial["fault"]["message"]


def stand_in_for_bubblewrap(tmp_path, script):
    program = tmp_path / "bin/bwrap"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{os.environ['PATH']}"}


def test_a_failure_of_bubblewrap_is_not_the_agents(project, tmp_path):
    script = 'case "$*" in *launcher*) echo "bwrap: out of mounts" >&2; exit 1;; esac'
    define_probe(project, {})
    (trial,) = project.trials(code=2, env=stand_in_for_bubblewrap(tmp_path, script))
    assert trial["status"] == "unknown"
    assert "the sandbox exited with status 1: bwrap: out of mounts" in trial["fault"]["message"]


@pytest.mark.parametrize("is_installed", [pytest.param(False, marks=pytest.mark.exhaustive), True])
def test_without_bubblewrap_nothing_runs_unless_the_manifest_says_so(
    project, tmp_path, is_installed
):
    env = stand_in_for_bubblewrap(tmp_path, "echo 'bwrap: No permissions' >&2; exit 1")
    reason = "bubblewrap fails here (bwrap: No permissions)"
    if not is_installed:
        (tmp_path / "bin/bwrap").unlink()
        (tmp_path / "bin/git").symlink_to(shutil.which("git"))
        env = {"PATH": str(tmp_path / "bin")}
        reason = "is not installed"
    define_probe(project, {"mark": ["write", "ran.txt"]})
    for command, code in (["run", "bot", "suite"], 2), (["baseline", "update"], 2), (["doctor"], 3):
        text = " ".join(project(*command, code=code, env=env).text.split())
        assert reason in text
        assert "`sandbox: none`" in text
    assert not (project.root / "ran.txt").exists()

    define_probe(project, {"mark": ["write", "ran.txt"]}, sandbox="none")
    project.run(env=env)
    assert project.read("ran.txt") == "written"
