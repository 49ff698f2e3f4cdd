"""An agent, its tools and the project's scorers run in the agent's own environment."""

import json
import platform
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support import Project, completion

CASE = [{"id": "a", "input": "x", "expected": "x"}]
TWO_CASES = [*CASE, {"id": "b", "input": "rare", "expected": "rare"}]
AGENT = "import flavour\ndef answer(text): return flavour.NAME"
SCRIPT = "import flavour\nprint(flavour.NAME)"
COMMAND = {"adapter": "command", "command": ["python", "agent.py"]}
SCORER = "import flavour\ndef grade(trial, case): return {'passed': True, 'reason': flavour.NAME}"
SCORED = [CASE[0] | {"checks": [{"python": "scorer:grade"}]}]


def make_environment(folder, name=None):
    """Make a virtual environment, whose one package `flavour` has this name in it."""
    venv.create(folder, symlinks=True)
    (folder / ".gitignore").write_text("*\n")
    if name:
        (site_of(folder) / "flavour.py").write_text(f"NAME = {name!r}\n")
    return folder


def site_of(environment):
    (site,) = environment.glob("lib/*/site-packages")
    return site


def output(project, **options):
    (trial,) = project.trials(**options)
    return trial["answer"]["output"]


def unknown(project, **options):
    return project.run(code=2, **options).json["unknown"]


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


def test_the_remedy_names_the_file_that_lists_the_packages(project):
    project.define(CASE, AGENT)
    project.write("pyproject.toml", "[tool.ruff]")
    project.write("requirements/prod.txt", "flavour==1")
    assert "`pip install -r requirements/prod.txt`" in unknown(project)
    project.write(".gitignore", "uv.lock")
    project.write("uv.lock", "version = 1")
    assert "`uv sync`" in unknown(project)


@pytest.mark.parametrize("adapter", [{}, pytest.param(COMMAND, marks=pytest.mark.exhaustive)])
def test_a_missing_interpreter_is_unknown_and_has_a_remedy(project, adapter):
    project.define(CASE, AGENT, agent=adapter | {"python": ".venv/bin/python"})
    project.write("uv.lock", "version = 1")
    project("validate")
    said = project("baseline", "update", code=2).out
    assert "does not exist; create the environment with `uv sync`" in said
    assert not (project.root / "baselines/check.json").exists()
    assert project("doctor", "--offline", code=3).out.count("`uv sync`") == 1

    project.define(CASE, agent=adapter)
    assert "unset VIRTUAL_ENV" in unknown(project, env={"VIRTUAL_ENV": "/nowhere"})
    python = make_environment(project.root / ".venv") / "bin/python"
    python.unlink()
    python.symlink_to("/nowhere/python")
    assert "a Python that is gone" in unknown(project)


def test_a_stale_variable_does_not_hold_up_another_language(project):
    project.define(CASE, agent={"adapter": "command", "command": ["cat"]})
    assert output(project, env={"VIRTUAL_ENV": "/nowhere"}) == "x"


def test_an_old_python_is_refused(project):
    project.write("bin/python3.9", "#!/bin/sh\necho 3.9.18; echo $0").chmod(0o755)
    project.define(CASE, AGENT, agent={"python": "bin/python3.9"})
    assert "is Python 3.9.18, and Gatewright needs 3.10 or later" in unknown(project)


def lazy_agent(project, statement, adapter, **gate):
    """Define an agent that runs the statement in its last case alone."""
    code = f"def answer(text):\n    if text == 'rare': {statement}\n    return text\n"
    code += "if __name__ == '__main__': print(answer(input()))"
    project.define(TWO_CASES, code, agent=adapter | {"concurrency": 1}, gate=gate)


@pytest.mark.parametrize("adapter", [{}, COMMAND])
def test_a_package_that_is_absent_or_changed_is_no_regression_and_never_green(project, adapter):
    environment = make_environment(project.root / ".venv", "x")
    project.write("poetry.lock", "")
    lazy_agent(project, "from flavour import NAME", adapter, min_coverage=0.5)
    project("baseline", "update")

    (site_of(environment) / "flavour.py").write_text("")
    assert "cannot import name 'NAME'" in project("gate", code=2).out
    (site_of(environment) / "flavour.py").unlink()
    (finding,) = project("gate", "--json", code=2).gate["findings"]
    assert f"No module named 'flavour', under {environment}/bin/python" in finding["message"]
    assert "`poetry install`" in finding["message"]
    assert "the environment is broken" in project("diagnose", "--blame").out
    assert not project.trials(code=2)[1].get("retries")


@pytest.mark.parametrize("adapter", [{}, pytest.param(COMMAND, marks=pytest.mark.exhaustive)])
def test_a_module_or_name_that_the_project_lost_is_a_regression(project, adapter):
    project.write("helpers.py", "NAME = 1")
    lazy_agent(project, "from helpers import NAME", adapter)
    project("baseline", "update")
    project.commit()
    project.write("helpers.py", "")
    assert "regressed" in project("gate", code=3).out
    (project.root / "helpers.py").unlink()
    project.commit()
    assert "regressed" in project("gate", code=3).out


def test_an_import_in_code_that_the_agent_made_up_is_its_own_error(project):
    lazy_agent(project, "exec('import made_up')", {})
    assert [trial["status"] for trial in project.trials()] == ["passed", "error"]


def test_the_remedy_names_an_environment_that_has_the_package(project, tmp_path):
    project.define(CASE, AGENT)
    project.write("uv.lock", "version = 1")
    conda = {"CONDA_PREFIX": str(make_environment(tmp_path / "base"))}
    # `uv sync` alone would not fill the active environment.
    assert "run `uv sync` and then `uv run gatewright`" in unknown(project, env=conda)
    own = make_environment(project.root / "venv", "x")
    assert f"{own} has it, so activate that environment" in unknown(project, env=conda)

    project.define(CASE, "import jinja2\ndef answer(text): ...")
    assert f"{sys.prefix} has it" in unknown(project, env=conda)
    project.define(CASE, "import winreg\ndef answer(text): ...")
    assert "has it, so" not in unknown(project, env=conda)


GUARDED = """
import sys, traceback
def need():
    {need}
text = input()
if text == "rare":
    {call}
print(text)
"""
OPTIONAL = "try: import flavour\n    except ImportError: "


@pytest.mark.parametrize(
    ("need", "call", "status"),
    [
        ("import flavour", "import atexit; atexit.register(print, 1, file=sys.stderr); need()", 2),
        (OPTIONAL + "raise RuntimeError('Install flavour')", "need()", 2),
        (OPTIONAL + "raise ValueError('the fallback is broken')", "need()", 0),
        (OPTIONAL + "traceback.print_exc()", "need(); sys.exit('no answer')", 0),
    ],
)
def test_a_commands_failed_import_counts_only_if_it_ended_the_command(project, need, call, status):
    project.define(TWO_CASES, GUARDED.format(need=need, call=call), agent=COMMAND)
    rare = next(trial for trial in project.trials(code=status) if trial["case"] == "b")
    assert rare["fault"]["kind"] == ("environment" if status else "exit")


def test_an_error_that_explains_a_failed_import_is_no_regression(project):
    code = f"def answer(text):\n    {OPTIONAL}raise SystemExit('pip install flavour') from None"
    project.define(CASE, code)
    (trial,) = project.trials(code=2)
    assert trial["fault"]["kind"] == "environment"


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("require('flavour')", "Cannot find module 'flavour'; run `npm ci`"),
        ("import('@a/b')", "Cannot find package '@a/b'; run `npm ci`"),
        (
            "import('flavour').catch(error => { console.error(error); process.exit(1) })",
            "Cannot find package 'flavour'; run `npm ci`",
        ),
        ("require('./lost')", "exited with status 1: Error: Cannot find module './lost'"),
    ],
)
def test_a_node_package_that_is_not_installed_is_no_regression(project, statement, said):
    project.write("package.json", "{}")
    project.write("package-lock.json", '{"lockfileVersion": 3, "packages": {}}')
    project.write("agent.cjs", statement)
    project.define(CASE, agent={"adapter": "command", "command": ["node", "agent.cjs"]})
    (trial,) = project.trials(code=2)
    assert said in trial["fault"]["message"]
    assert trial["fault"]["kind"] == ("environment" if "npm ci" in said else "exit")


def test_a_tools_failed_import_counts_where_the_agent_catches_it(project):
    code = """
        def taste(text):
            if text == "rare":
                import flavour
            exec("import made_up")
        def answer(text):
            try:
                taste(text)
            except Exception as error:
                call = {"name": "taste", "arguments": {}, "result": f"Error: {error}"}
            return {"output": "sorry", "tool_calls": [call]}
    """
    project.define(TWO_CASES, code, agent={"concurrency": 1})
    made_up, absent = project.trials(code=2)
    assert made_up["status"] == "failed"
    assert absent["fault"]["kind"] == "environment"
    assert "`taste` failed: ModuleNotFoundError" in absent["fault"]["message"]


def test_a_scorer_that_cannot_import_stops_the_run(project):
    make_environment(project.root / ".venv")
    project.write("scorer.py", SCORER)
    project.define(SCORED, "def answer(text): return text", agent={"concurrency": 1})
    run = project.run("--trials", "3", code=2).json
    assert "No module named 'flavour', under" in run["unknown"]
    assert run["behaviour"]["faults"] == {"environment": 1, "not-run": 2}
    assert "`scorer:grade` does not import" in project("doctor", "--offline", code=3).out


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


def test_a_shard_with_an_outdated_package_is_no_regression(project, tmp_path):
    make_environment(project.root / ".venv", "x")
    outdated = make_environment(tmp_path / "outdated")
    (site_of(outdated) / "flavour.py").write_text("")
    code = "from flavour import NAME\ndef answer(text): return text"
    project.define(TWO_CASES, code, gate={"min_coverage": 0.5})
    project("baseline", "update")
    project("gate", "--shard", "1/2")
    project("gate", "--shard", "2/2", code=2, env={"VIRTUAL_ENV": str(outdated)})
    assert "cannot import name" in project("gate", "--merge", ".gatewright/runs", code=2).out


def test_an_mcp_server_that_cannot_import_names_its_interpreter(project, server):
    environment = make_environment(project.root / ".venv")
    servers = [{"name": "shop", "command": ["python", "agent.py"]}]
    project.define(CASE, SCRIPT, agent=server.agent() | {"mcps": servers})
    assert f"No module named 'flavour', under {environment}/bin/python" in unknown(project)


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
