"""What a `command` check runs, what it is given, and whose fault it is when it cannot start."""

import shutil

import pytest

from support import is_running, wait_until

from .shell_agent import check_table, define, expect, install_pytest, write

KEY = "tok-8f3a9c1d7e5b2a46"


def run(*words, **keys):
    return {"command": {"run": list(words), **keys}}


def shell(line, **keys):
    return run("sh", "-c", line, **keys)


def test_the_status_and_the_output_are_graded(project):
    project.write("start/data/a.txt", "old")
    project.write("grade.sh", 'test "$1" = "$PWD"')
    edits = "echo new > data/a.txt; touch data/b.txt x.db data/y.db"
    table = {
        "status": ("failed: status 3: no good", "true", shell("echo no good >&2; exit 3")),
        "expected-status": ("passed", "true", shell("exit 3", exit_status=[1, 3])),
        "other-status": ("failed: status 0, not 1", "true", run("true", exit_status=1)),
        "output": (
            "passed",
            "true",
            shell("echo 19.9; echo warning >&2", equals=19.9, number=19.9),
        ),
        "wrong": ('failed: expected "19.9", got "0.0"', "true", run("echo", "0.0", equals=19.9)),
        "no-shell": ("passed", "true", run("echo", "$HOME;*", equals="$HOME;*")),
        "env": ("passed", "true", shell("echo $A $B", env={"A": 1}, equals="1 2")),
        "project": ("passed", "true", run("sh", "{project}/grade.sh", "{workspace}")),
        "restores": (
            "passed",
            edits,
            shell("cat data/*", restore="data", equals="old"),
        ),
        "removes": (
            "passed",
            edits,
            shell("find . -name '*.db' | wc -l", remove="**/*.db", number=0),
        ),
        "in-turn": ("passed", "true", run("touch", "built", name="build"), run("ls", "built")),
        "colour": (
            "failed: status 1: FAIL a",
            "true",
            shell(r"printf '\033[31mFAIL\033[0m a'; false"),
        ),
        "crash": ("failed: killed by signal 11", "true", shell("kill -SEGV $$")),
    }
    trials = check_table(project, table, agent={"env": {"B": "2"}}, workspace={"from": "start"})
    assert [score["metric"] for score in trials["in-turn"]["scores"]] == ["build", "command"]


@pytest.mark.exhaustive
def test_a_hang_fails_and_leaves_nothing_running(project, tmp_path):
    line = f"setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 300' > /dev/null 2>&1 & sleep 300"
    table = {"hangs": ("failed: did not end within", "true", shell(line, timeout_seconds=1))}
    check_table(project, table)
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())))


def test_only_a_tool_of_the_checks_own_leaves_it_unknown(project):
    project.write("start/build.sh", "#!/bin/sh\n").chmod(0o755)
    project.write("start/plain.sh", "#!/bin/sh\n")
    project.write("start/tool.py", "")
    project.write("grade.sh", "")
    table = {
        "program": ("unknown: `no-such-tool` is not on PATH; install", "true", run("no-such-tool")),
        "in-shell": ("unknown: `no-such-tool` is not on PATH", "true", shell("no-such-tool")),
        "in-pipe": ("unknown: is not on PATH", "true", shell("no-such-tool | wc -l")),
        "misplaced": ("unknown: write `{project}/grade.sh`", "true", run("sh", "grade.sh")),
        "no-script": ("unknown: does not exist", "true", run("sh", "{project}/lost.sh")),
        "module": ("unknown: No module named nose2", "true", run("python", "-m", "nose2")),
        "import": ("unknown: No module named nose2", "true", run("python", "-c", "import nose2")),
        "secret": ("unknown: `DB_KEY` must be set", "true", run("true", secrets=["DB_KEY"])),
        "mode": ("unknown: it is not executable", "true", run("./plain.sh")),
        "installed": ("unknown: no such file", "true", run("node_modules/.bin/jest")),
        "deleted": ("failed: could not start", "rm build.sh", run("./build.sh")),
        "unwritten": ("failed: could not start", "true", run("./solve.sh")),
        "no-shebang": ("failed: could not start", "echo x > s; chmod +x s", run("./s")),
        "lost-module": ("failed: No module named tool", "rm t*.py", run("python", "-m", "tool")),
        "asked-for": ("failed: No module named", "# Write wc2.", run("python", "-m", "wc2")),
        "own-slip": ("failed: not found", write("s.sh", "no-such-tool"), run("sh", "s.sh")),
        "own-import": ("failed: No module", write("s.py", "import nope"), run("python", "s.py")),
    }
    check_table(project, table, code=2, workspace={"from": "start"})


def test_a_package_that_only_the_agent_wants_is_its_own_failure(project):
    install_pytest(project)
    project.write("start/requirements.txt", "Left_Pad>=1\n")
    project.write("start/pyproject.toml", '[project]\nname = "slug"\ndependencies = ["shop-sdk"]')
    project.write("start/plain.sh", "#!/bin/sh\n")
    project.write("start/padded.py", "import left_pad\n")
    project.write("hidden/check.py", "import yaml\n")
    project.write("hidden/broken.py", "def f(:\n")
    project.write("hidden/uses.py", "import s\n")

    def hidden(script):
        return run("python", script, add="hidden")

    table = {
        "hidden": ("unknown: No module named yaml", "true", hidden("check.py")),
        "listed": ("unknown: No module named left_pad", "true", run("python", "padded.py")),
        "required": ("unknown: named shop_sdk", "true", run("python", "-c", "import shop_sdk")),
        "broken": ("unknown: line 1 of the hidden `broken.py`", "true", hidden("broken.py")),
        "mode": ("unknown: `./plain.sh`: permission denied", "true", shell("./plain.sh")),
        "unwritten": ("failed: No module named", "true", run("python", "-c", "import slug")),
        "own-mode": ("failed: status 126", "touch s.sh", shell("./s.sh")),
        "own-syntax": ("failed: SyntaxError", write("s.py", "def f(:"), hidden("uses.py")),
        "own-package": ("failed: No module", write("s.py", "import tox"), hidden("uses.py")),
        "own-tool": ("failed: not found", write("s.sh", "nose2"), run("sh", "s.sh")),
    }
    check_table(project, table, code=2, workspace={"from": "start"})


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_node_package_of_the_fixtures_must_be_installed(project):
    project.write("start/package.json", '{"devDependencies": {"@shop/sdk": "1"}}')
    table = {
        "listed": ("unknown: `@shop/sdk` is not", "true", run("node", "-r", "@shop/sdk/a")),
        "own": ("failed: Cannot find", write("s.js", "require('nope')"), run("node", "s.js")),
    }
    check_table(project, table, code=2, workspace={"from": "start"})


def test_the_agent_does_not_get_a_secret_that_only_a_check_declares(project):
    check = shell('test -n "$DB_KEY" && ! grep ^DB_KEY= seen', secrets=["DB_KEY"])
    check_table(project, {"a": ("passed", "env > seen", check)}, env={"DB_KEY": KEY})


def test_resuming_runs_a_check_that_could_not_start_again(project):
    define(project, {"a": ("true", run("true", secrets=["DB_KEY"]))})
    expect(project, {"a": "unknown"}, code=2)
    expect(project, {"a": "passed"}, "--resume", env={"DB_KEY": KEY})


def test_a_check_gets_only_the_secrets_that_it_declares(project):
    project.write(".env", "SHOP_REGION=from-the-file\n")
    unwanted = [KEY, "from-the-file", "agents-own", "sk-live-key", "undeclared-1", "_BASE_URL"]
    table = {
        "none": (
            "passed",
            "true",
            run("env", forbidden_terms=unwanted, contains="TZ=X", literal=True),
        ),
        "declared": ("passed", "true", run("env", secrets=["DB_KEY"], regex=r"DB_KEY=tok-\w{16}")),
        "quoted": ("failed: [DB_KEY]", "true", shell("echo $DB_KEY; false", secrets=["DB_KEY"])),
    }
    env = {
        "DB_KEY": KEY,
        "DB_URL": f"db://host/?x={KEY}",
        "MINE": "agents-own",
        "OPENAI_API_KEY": "sk-live-key",
        "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
        "DEPLOY_TOKEN": "undeclared-1",
        "TZ": "X",
    }
    define(project, {id: row[1:] for id, row in table.items()}, {"secrets": ["MINE"]})
    manifest = project.read("gatewright.yaml")
    project.write("gatewright.yaml", "kind: Project\nenv_files: [.env]\n---\n" + manifest)
    project.edit("cases.jsonl", KEY, "tok-")
    trials = expect(project, {id: row[0] for id, row in table.items()}, env=env)
    assert KEY not in str(trials)
