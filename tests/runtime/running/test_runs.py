"""Which cases a run selects, and what it stores."""

import json
from pathlib import Path

import jsonschema
import pytest

from echoing import CASES, ECHO
from support import CHECKOUT

SPLITS = {"splits": {"smoke": ["a", "c"], "slow": {"tags": ["slow"]}}}


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("", "abc"),
        ("--split slow", "bc"),
        ("--split smoke --tag money", "a"),
        ("--case c --case a", "ac"),
        ("--match REFUND --limit 1", "a"),
    ],
)
def test_selection(project, arguments, ids):
    project.define(CASES, ECHO, eval=SPLITS)
    result = project.run(*arguments.split())
    assert "".join(result.cases) == ids
    assert result.json["smoke"] == (ids != "abc")


@pytest.mark.parametrize(
    "arguments", ["--tag none", "--split smok", "--case a --tag slow", "--trials 0", "--limit 0"]
)
def test_a_run_of_nothing_is_an_error(project, arguments):
    project.define(CASES, ECHO, eval=SPLITS)
    assert project.run(*arguments.split(), code=1).json["diagnostics"]


def test_a_run_records_its_commit_surfaces_and_behaviour(project):
    project.write("lib/__init__.py", "")
    project.write("lib/search.py", "from . import deep\n")
    project.write("lib/deep.py", "")
    project.write("lib/unused.py", "")
    project.write("system.md", "Be kind.")
    agent = "def answer(x):\n import lib.search\n return {'output': x, 'tool_calls': ['t']}"
    turns = [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]
    cases = [CASES[0], CASES[1] | {"turns": turns}]
    project.define(cases, agent, agent={"prompts": {"system": "system.md"}})
    settings = "kind: Project\nruns_dir: out/runs\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    commit = project.commit()

    folder = Path(project.run().json["folder"])
    run = json.loads((folder / "run.json").read_text())
    assert folder.parent == project.root / "out" / "runs"
    assert "out/" not in project.git("status", "--porcelain")
    assert (run["commit"], run["uncommitted_changes"], run["finished"]) == (commit, False, True)
    assert run["behaviour"] == {
        "turns": 1.5,
        "model_calls": 0,
        "tools": {"t": 2},
        "faults": {},
        "replies": {},
        "novel_routes": {},
        "nodes": {},
        "weakest_step": None,
    }
    assert run["summary"]["metrics"] == {"expected": 0.5}
    code = ["agent.py", "lib/__init__.py", "lib/deep.py", "lib/search.py"]
    assert list(run["surfaces"]) == ["agent", *(f"code:{name}" for name in code), "prompt:system"]
    for name in (*code, "gatewright.yaml", "system.md"):
        assert (folder / "snapshot" / name).read_text() == project.read(name)

    project("baseline", "update")
    stored = {
        "run": run,
        "trial": json.loads((folder / "trials.jsonl").read_text().splitlines()[0]),
        "baseline": json.loads(project.read("baselines/check.json")),
    }
    for name, value in stored.items():
        jsonschema.validate(value, json.loads((CHECKOUT / "schemas" / f"{name}.json").read_text()))


def test_a_secret_that_the_agent_prints_or_returns_is_stored_nowhere(project):
    agent = """
        import os
        def answer(input, context):
            secret = os.environ["DB_LOGIN"] + " " + os.environ["OTHER_API_KEY"]
            print(secret)
            context.emit("tool", "t", arguments={secret: [secret]})
            if input == "raise": raise ValueError(secret)
            return "x" * 390 + secret
    """
    cases = [{"input": input, "expected": "no"} for input in ("raise", "return")]
    project.define(cases, agent, agent={"secrets": ["DB_LOGIN"]})
    env = {"DB_LOGIN": 'canary"1\\23456', "OTHER_API_KEY": "canary-654321"}
    shown = project.run(env=env).text + project("baseline", "update", env=env).text
    stored = [file.read_bytes() for file in project.root.rglob("*") if file.is_file()]
    assert "[DB_LOGIN]" in shown
    assert b"canary" not in shown.encode() + b"".join(stored)


@pytest.mark.parametrize("error", ["ValueError(text)", "Unavailable(text, retry_after=999)"])
def test_the_reason_that_is_quoted_does_not_depend_on_which_trial_ends_first(project, error):
    code = f"""
        import pathlib, time
        from gatewright.api import Unavailable
        def answer(text):
            while text == "first" and not any(
                file.stat().st_size for file in pathlib.Path().glob(".gatewright/**/trials.jsonl")
            ):
                time.sleep(0.01)
            raise {error}
    """
    project.define([{"input": text, "expected": "x"} for text in ("first", "second")], code)
    assert project.run(code=2).json["unknown"].endswith("first")
