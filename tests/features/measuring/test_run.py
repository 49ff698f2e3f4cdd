"""What `gatewright run` shows."""

import json
import os
import pty
import subprocess

from echoing import CASES, ECHO


def test_run_measures_and_does_not_judge(project):
    project.define(CASES, ECHO)
    assert "3 cases, 6 of 6 trials scored, 4 passed (live)" in (
        project("run", "bot", "suite", "--trials", 2).out
    )
    case = project.run("--trials", 2).cases["b"]
    assert (case["passes"], case["trials"]) == (0, 2)


def test_a_progress_bar_is_shown_on_terminals_only(project):
    project.define(CASES, ECHO)
    assert project("run", "bot", "suite").err == ""
    reader, terminal = pty.openpty()
    command = [project.scripts / "gatewright", "run", "bot", "suite", "--json"]
    env = project.env | {"TERM": "xterm"}
    done = subprocess.run(
        command, cwd=project.root, env=env, stdout=subprocess.PIPE, stderr=terminal
    )
    drawn = os.read(reader, 65536).decode()
    os.close(terminal)
    os.close(reader)
    assert "bot on suite" in drawn
    assert json.loads(done.stdout)["summary"]["trials"] == 3
