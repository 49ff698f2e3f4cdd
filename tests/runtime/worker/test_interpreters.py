"""An agent, its tools and the project's scorers run in the agent's own environment."""

import json
import platform
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from runtime.worker.environments import (
    AGENT,
    CASE,
    COMMAND,
    SCORED,
    SCORER,
    SCRIPT,
    TWO_CASES,
    make_environment,
    output,
    site_of,
    unknown,
)
from support import Project, completion


def test_the_order_of_choice(project, tmp_path):
    project.define(CASE, "import sys\ndef answer(text): return sys.prefix")
    active = make_environment(tmp_path / "active")
    conda = make_environment(tmp_path / "conda")
    both = {"VIRTUAL_ENV": str(active), "CONDA_PREFIX": str(conda)}
    assert output(project) == sys.prefix
    own = make_environment(project.root / ".venv")
    # A conda environment that has no Python is passed over.
    assert output(project, env={"VIRTUAL_ENV": "", "CONDA_PREFIX": str(tmp_path)}) == str(own)
    assert output(project, env=both | {"VIRTUAL_ENV": ""}) == str(conda)
    assert output(project, env=both) == str(active)
    project.define(CASE, agent={"python": ".venv/bin/python"})
    assert output(project, env=both) == str(own)


@pytest.mark.parametrize(
    "written",
    [
        "../env",
        "../env/Scripts/python.exe",
        "python3",
        pytest.param("~/env/bin/python3", marks=pytest.mark.exhaustive),
    ],
)
def test_what_the_key_may_say(project, tmp_path, written):
    environment = make_environment(tmp_path / "env", "chosen")
    project.define(CASE, AGENT, agent={"python": written})
    env = {"HOME": str(tmp_path)} if "~" in written else {}
    if "/" not in written:
        env["PATH"] = f"{environment}/bin:{project.env['PATH']}"
    assert output(project, env=env) == "chosen"


def test_a_project_in_a_workspace_finds_the_environment_above_it(project):
    make_environment(project.root / ".venv", "workspace")
    inner = Project(project.root / "packages" / "bot")
    inner.define(CASE, AGENT)
    assert output(inner) == "workspace"
    inner.write("uv.lock", "version = 1")
    assert "run `uv sync`" in unknown(inner)


def test_only_the_running_gatewright_joins_the_environment(project):
    site = site_of(make_environment(project.root / ".venv"))
    (site / "gatewright/api").mkdir(parents=True)
    (site / "gatewright/api/__init__.py").write_text("raise SystemExit('an older release')")
    project.write(
        "look.py",
        """
        from importlib import metadata, util
        def look():
            from gatewright.api import Grade
            found = [name for name in ("pydantic", "ruamel", "tools") if util.find_spec(name)]
            return str(found + [each.name for each in metadata.distributions()])
        """,
    )
    code = """
        import multiprocessing, subprocess, sys
        from look import look
        def answer(text):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                spawned = pool.apply(look)
            command = [sys.executable, "-c", "import look; print(look.look(), end='')"]
            return look() + spawned + subprocess.check_output(command, text=True)
    """
    project.define(CASE, code)
    assert output(project, env={"PYTHONPATH": sysconfig.get_path("purelib")}) == "[][][]"


def test_a_command_finds_the_environment_first(project, tmp_path):
    environment = make_environment(project.root / "crew/.venv", "crew")
    script = '#!/bin/sh\necho "$VIRTUAL_ENV"; python agent.py'
    project.write("crew/.venv/bin/crew", script).chmod(0o755)
    agent = {"adapter": "command", "command": ["crew"], "python": "crew/.venv"}
    project.define(CASE, SCRIPT, agent=agent)
    other = {"VIRTUAL_ENV": str(make_environment(tmp_path / "other"))}
    assert output(project, env=other) == f"{environment}\ncrew"


def test_a_command_gets_an_interpreter_that_is_in_no_environment(project):
    base = Path(sys.executable).resolve()
    code = "import os, sys\nprint(sys.executable, os.getenv('VIRTUAL_ENV'))"
    project.define(CASE, code, agent=COMMAND | {"python": str(base)})
    assert output(project, env={"VIRTUAL_ENV": sys.prefix}) == f"{base} None"


def test_tools_and_scorers_run_there_also_with_no_target(project, server):
    make_environment(project.root / "env", "there")
    project.write("scorer.py", SCORER)
    tools = [{"name": "taste", "entrypoint": "agent:taste"}]
    code = "import flavour\ndef taste(): return flavour.NAME"
    project.define(SCORED, code, agent=server.agent() | {"tools": tools, "python": "env"})
    call = {"id": "1", "type": "function", "function": {"name": "taste", "arguments": "{}"}}

    def reply(body):
        last = body["messages"][-1]
        is_result = last["role"] == "tool"
        return completion(last["content"]) if is_result else completion(None, tool_calls=[call])

    server.reply = reply
    (trial,) = project.trials()
    assert trial["answer"]["output"] == "there"
    assert "there" in [score["reason"] for score in trial["scores"]]

    messages = [{"role": "user", "content": "x"}, {"role": "assistant", "content": "x"}]
    project.write("traces.jsonl", json.dumps({"case": "a", "messages": messages}))
    assert project("score", "traces.jsonl", "--eval", "suite", "--json").cases["a"]["passes"] == 1
    assert "No module" not in project("scorer", "lint", "suite", code=None).text


def test_members_inherit_the_key_unless_they_have_their_own(project):
    make_environment(project.root / "one", "1")
    make_environment(project.root / "two", "2")
    project.write("agent.py", "import flavour\ndef answer(text): return text + flavour.NAME")
    member = {"kind": "Agent", "adapter": "python", "entrypoint": "agent:answer"}
    steps = ["first", {"id": "second", "handoff": "{prior_output}"}]
    manifests = [
        member | {"id": "first"},
        member | {"id": "second", "python": "two"},
        {"kind": "Workload", "id": "bot", "chain": steps, "python": "one"},
        {"kind": "Eval", "id": "suite", "cases": CASE},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    assert output(project) == "x12"
    assert "does not import" not in project("doctor", "--offline", code=None).text

    (site_of(project.root / "two") / "flavour.py").unlink()
    (trial,) = project.trials(code=2)
    assert trial["fault"]["kind"] == "environment"


def test_each_command_names_the_interpreter_and_no_baseline_does(project):
    python = make_environment(project.root / ".venv", "x") / "bin/python"
    project.define(CASE, AGENT)
    line = f"{python} (Python {platform.python_version()}, the project's .venv)"
    matrix = ["matrix", "bot", "suite", "--vary", "env.SIZE=1,2", "--trials", "1"]
    for command in (["run", "bot", "suite"], ["baseline", "update"], ["gate"], ["doctor"], matrix):
        assert line in project(*command, code=None).out
    (used,) = project("gate", "--json").gate["interpreters"]
    assert used["executable"] == str(python)
    assert used["reason"] == ".venv"

    written = project.read("baselines/check.json")
    project.define(CASE, agent={"python": str(python)})
    project("baseline", "update")
    assert project.read("baselines/check.json") == written


def test_an_evidence_pack_names_no_folder_of_the_users(project, tmp_path):
    make_environment(project.root / ".venv", "x")
    make_environment(tmp_path / "envs/bot", "x")
    project.env["HOME"] = str(tmp_path)
    project.define(CASE, AGENT)
    project("baseline", "update")
    for active, name in [("", "./.venv"), (str(tmp_path / "envs/bot"), "~/envs/bot")]:
        project("gate", env={"VIRTUAL_ENV": active})
        project("assurance", "report", "--output", "pack", code=None)
        with zipfile.ZipFile(project.root / "pack/run.zip") as bundle:
            assert str(tmp_path) not in str([bundle.read(file) for file in bundle.namelist()])
            (used,) = json.loads(bundle.read("run.json"))["interpreters"]
        assert used["executable"] == f"{name}/bin/python"
    project("assurance", "verify", "pack")


def test_trials_resume_only_in_their_environment_and_shards_merge_from_any(project, tmp_path):
    one, two = ({"VIRTUAL_ENV": str(make_environment(tmp_path / name))} for name in ("one", "two"))
    project.define(TWO_CASES, "def answer(text): return text")
    project.run(env=one)
    assert project.run("--resume", env=two).json["reused"] == 0
    assert project.run("--resume", env=one).json["reused"] == 2

    project.run("--shard", "1/2", env=one)
    project.run("--shard", "2/2", env=two)
    merged = project.run("--merge", ".gatewright/runs", env={"VIRTUAL_ENV": "/nowhere"}).json
    folders = [Path(used["executable"]).parent.parent.name for used in merged["interpreters"]]
    assert folders == ["one", "two"]


def test_the_base_commit_runs_in_this_checkouts_environment_with_its_own_code(project):
    environment = make_environment(project.root / "crew/.venv", "x")
    # This is an editable install, of a folder that nothing else marks as one of sources.
    (site_of(environment) / "crew.pth").write_text(str(project.root / "crew/code"))
    project.write("crew/code/words.py", "from flavour import NAME")
    code = "import words\ndef answer(text): return words.NAME"
    project.define(CASE, code, agent={"python": "crew/.venv"}, gate={"control": True})
    project("baseline", "update")
    base = project.commit()
    project.write("crew/code/words.py", "NAME = 'broken'")
    control = project("gate", "--base", base, "--json", code=3).gate["control"]
    assert control["fault"] == "change"


def test_only_a_committed_program_in_python_needs_an_acceptance(project):
    environment = make_environment(project.root / ".venv", "x")
    shutil.copytree(environment, project.root / "crew/.venv", symlinks=True)
    project.write("scorer.py", SCORER)
    project.define(SCORED, AGENT)
    project("baseline", "update")
    base = project.commit()
    project.define(SCORED, agent={"python": "crew/.venv/bin/python"})
    project("gate", "--base", base)

    project.write("lenient.sh", '#!/bin/sh\nexec .venv/bin/python "$@"').chmod(0o755)
    project.define(SCORED, agent={"python": "lenient.sh"})
    project.commit()
    assert "it changes `python`" in project("gate", "--base", base, code=3).out


def test_learn_names_an_agents_own_environment(project):
    make_environment(project.root / "crew/.venv")
    project.write("gatewright.yaml", "kind: Project")
    project.write("crew/agent.py", "def answer(question):\n    return question")
    project("learn")
    assert "python: ../crew/.venv/bin/python" in project.read("agents/agent.yaml")
