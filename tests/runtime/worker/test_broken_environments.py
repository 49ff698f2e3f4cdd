"""A missing interpreter or package is unknown and has a remedy. A lost module is a regression."""

import shutil
import sys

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
