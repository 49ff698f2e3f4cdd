"""Command agents that are written for the project's root, and work in a workspace."""

import json
import shutil

import pytest

from support import completion

PYTHON = "import helper; print(helper.WHO, open('note').read())"
NODE = "console.log('project', require('fs').readFileSync('note', 'utf8'), process.argv[2])"
CASE = {"id": "a", "input": "go", "expected": "project fixture", "workspace": "fixture"}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
slow = pytest.mark.exhaustive


def define(project, command, cases=(CASE,), **keys):
    project.write("fixture/note", "fixture")
    project.write("helper.py", "WHO = 'project'")
    for script in ("agent.py", "pkg/__main__.py"):
        project.write(script, PYTHON)
    project.write("pkg/__init__.py", "")
    project.write("run.sh", '#!/bin/sh\necho project "$(cat note)"').chmod(0o755)
    project.write("wrap.sh", "python agent.py")
    project.write("wrap-module.sh", "python -m pkg")
    project.write("agent.js", NODE)
    scripts = {"agent": "node agent.js", "both": "tsc && node agent.js"}
    project.write("package.json", json.dumps({"scripts": scripts}))
    project.write("pyproject.toml", "[tool.uv]\nmanaged = false\n")
    project.define(list(cases), agent={"adapter": "command", "command": command, **keys})


@pytest.mark.parametrize(
    "command",
    [
        ["python", "{project}/agent.py"],
        ["python", "-u", "agent.py", "note"],
        ["python", "-m", "pkg"],
        ["./run.sh"],
        pytest.param(["{project}/run.sh"], marks=slow),
        pytest.param(["sh", "-c", 'python "{project}/agent.py"'], marks=slow),
        ["uv", "run", "--offline", "python", "agent.py"],
        pytest.param(["npm", "run", "-s", "agent", "--", "x"], marks=needs_npm),
    ],
    ids=" ".join,
)
def test_the_projects_program_works_in_the_workspace(project, command):
    # The fixture's files of the same names are not the agent.
    for name in ("agent.py", "agent.js", "run.sh", "pkg/__init__.py", "pyproject.toml"):
        project.write(f"fixture/{name}", "exit(1)")
    define(project, command)
    (trial,) = project.trials("--trials", 1, env={"PYTHONDONTWRITEBYTECODE": ""})
    assert trial["status"] == "passed", trial
    assert not list(project.root.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["sh", "wrap.sh"], "has no `agent.py`; name it by its whole path"),
        pytest.param(["sh", "wrap-module.sh"], "has no `pkg`", marks=slow),
        pytest.param(["cat", "helper.txt"], "`{project}/helper.txt`", marks=slow),
        (["npm", "run", "both"], "`npm run both` depends on the project's folder"),
        pytest.param(["make", "agent"], "`make agent` depends on the project's", marks=slow),
    ],
)
def test_a_command_that_needs_the_projects_folder_has_not_failed(project, command, advice):
    project.write("helper.txt", "")
    define(project, command)
    (trial,) = project.trials("--trials", 1, code=2)
    assert trial["status"] == "unknown"
    assert advice in trial["fault"]["message"]


@pytest.mark.parametrize(
    "sandbox",
    ["none", pytest.param("bubblewrap", marks=[slow, needs_bubblewrap])],
)
def test_a_python_command_reads_its_own_prompt_by_a_relative_path(project, sandbox):
    define(project, ["python", "{project}/agent.py"], sandbox=sandbox)
    project.write("prompts/system.md", "project")
    project.write("agent.py", "print(open('prompts/system.md').read(), open('note').read())")
    assert project.run("--trials", 1).cases["a"]["passes"] == 1


@slow
def test_all_turns_of_a_dialogue_and_all_members_of_a_workload_share_the_workspace(project):
    turns = [
        {"role": "user", "content": "one"},
        {"role": "assistant", "expected": "one"},
        {"role": "user", "content": "two"},
        {"role": "assistant", "expected": "one two"},
    ]
    dialogue = {"goal": "two", "paths": [{"path_id": "p", "turns": turns}]}
    case = {"id": "a", "dialogue": dialogue, "workspace": True}
    define(project, ["sh", "-c", "cat >> said; printf ' ' >> said; cat said"], [case])
    answers = [trial["answer"]["output"] for trial in project.trials("--trials", 2)]
    assert answers == ["one two "] * 2

    define(project, ["sh", "-c", "printf + >> note; cat note"])
    team = "kind: Workload\nid: team\nchain: [bot, {target: bot, id: again}]\n"
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{team}")
    result = project("run", "team", "suite", "--trials", 1, "--json")
    assert result.cases["a"]["output"] == "fixture++"


@slow
@pytest.mark.parametrize(("folder", "code"), [("{workspace}", 0), ("{project}", 2)])
def test_only_a_file_outside_the_workspace_is_a_cache(project, folder, code):
    define(project, ["python", "agent.py", folder])
    agent = """
        import os, sys
        file = sys.argv[1] + "/cache.json"
        question = input()
        if not os.path.exists(file):
            open(file, "w").write(question + ": project fixture, and a long answer it is")
        print(open(file).read().partition(": ")[2])
    """
    project.write("agent.py", agent)
    result = project.run("--trials", 4, "--concurrency", 1, code=code)
    assert ("answers from its cache" in result.out) == bool(code)


@pytest.mark.parametrize(("redirection", "code"), [(">", 2), pytest.param(">>", 0, marks=slow)])
def test_state_that_another_program_keeps_in_the_project_is_unknown(project, redirection, code):
    define(project, ["sh", "{project}/count.sh"])
    project.write("count.sh", f'cd "$(dirname "$0")"; echo $$ {redirection} state.txt; echo ok')
    project.write("state.txt", "0\n")
    result = project.run("--trials", 1, code=code)
    assert ("went to change state.txt in the project" in result.out) == bool(code)


def test_an_agent_that_crashes_on_a_path_of_its_input_has_failed(project):
    define(project, ["python", "agent.py"], [CASE | {"input": "run.sh"}])
    project.write("agent.py", "'Run agent.py.'; open(input())")
    (trial,) = project.trials("--trials", 1, code=2)
    assert trial["status"] == "error"


def test_what_the_agent_runs_there_imports_the_workspaces_code(project):
    project.write("fixture/calc/__init__.py", "WHO = 'stale'")
    line = "echo 'WHO = 42' > calc/__init__.py; python -c 'import calc; print(calc.WHO)'"
    define(project, ["sh"], [CASE | {"input": line, "expected": "42"}])
    assert project.run("--trials", 1).cases["a"]["output"] == "42"


def test_folders_are_put_into_words_and_variables_and_other_braces_stay(project):
    line = 'project=own; echo "$0 $1 $DB ${project} {input} {{project}}" >&2; echo ok'
    cases = [CASE, CASE | {"id": "b", "workspace": False}]
    command = ["sh", "-c", line, "{project}", "{workspace}"]
    define(project, command, cases, env={"DB": "{workspace}/shop.db"})
    inside, outside = (trial["log"].split() for trial in project.trials("--trials", 1))
    rest = ["own", "{input}", "{{project}}"]
    root = str(project.root)
    assert inside[1].endswith("/workspace")
    assert inside == [root, inside[1], f"{inside[1]}/shop.db", *rest]
    assert outside == [root, root, f"{root}/shop.db", *rest]


def test_files_that_are_named_through_the_project_are_surfaces(project):
    for name in ("tone.txt", "rules.txt", "calls.log"):
        project.write(name, "")
    command = ["python", "{project}/agent.py", "--tone={project}/tone.txt", "{project}/calls.log"]
    define(project, command, env={"RULES": "{project}/rules.txt"})
    surfaces = project.run("--trials", 1).json["surfaces"]
    names = {name.partition(":")[2] for name in surfaces} - {""}
    assert names == {"agent.py", "helper.py", "tone.txt", "rules.txt"}

    define(project, ["{project}/run.sh"])
    assert "`{project}/run.sh` is found" in project("doctor", code=None).out
    define(project, ["python", "{project}/agnet.py"])
    assert "did you mean `agent.py`?" in project("validate", code=1).text


def test_a_request_that_holds_the_workspaces_path_is_replayed(project, server):
    agent = """
        import json, os, urllib.request
        body = {"model": "m", "messages": [{"role": "user", "content": os.getcwd() + "/note"}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        sent = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        path = json.load(urllib.request.urlopen(sent))["choices"][0]["message"]["content"]
        print("project", open(path).read())
    """  # noqa: E501
    server.reply = lambda body: completion(body["messages"][0]["content"])
    define(project, ["python", "{project}/agent.py"], model={"name": "m", "base_url": server.url})
    project.write("agent.py", agent)
    project.run("--trials", 1, "--record")
    (trial,) = project.trials("--trials", 1, "--mode", "replay")
    assert (trial["status"], trial["source"], len(server.requests)) == ("passed", "replayed", 1)
