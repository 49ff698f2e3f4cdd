"""Each trial's copy of its fixture, with its set-up and its tear-down."""

import json
import os
import signal
from pathlib import Path

import pytest

from support import is_running, wait_until

# This agent runs its input as a line for the shell.
SHELL = {"adapter": "command", "command": ["sh"]}
LIST = "find . -type f | sort"


def define(project, line, workspace, *, expected="ok", agent=None, **keys):
    case = {"id": "secret-id", "input": line, "expected": expected, "workspace": workspace}
    project.define([case], agent=SHELL | (agent or {}), **keys)


def output(project, *arguments, env=None):
    (trial,) = project.trials("--trials", 1, *arguments, env=env)
    assert "answer" in trial, trial
    return trial["answer"]["output"]


def faults(project, *arguments):
    return [trial["fault"]["message"] for trial in project.trials(*arguments, code=2)]


def test_each_trial_starts_from_the_fixture_and_its_set_up(project):
    project.write("fixture/count", "1\n")
    project.write("fixture/seed.sh", "echo 2 >> count\n")
    workspace = {"from": "fixture", "setup": [["sh", "seed.sh"]]}
    define(project, "echo 3 >> count; cat count; echo $PWD >&2", workspace)
    trials = project.trials("--trials", 4, "--concurrency", 4)
    assert [trial["answer"]["output"] for trial in trials] == ["1\n2\n3"] * 4
    assert project.read("fixture/count") == "1\n"
    folders = {trial["log"].strip() for trial in trials}
    assert len(folders) == 4
    assert not any(os.path.exists(folder) or "secret-id" in folder for folder in folders)


def test_a_copy_keeps_modes_and_empty_folders_and_is_removed_whatever_it_holds(project):
    project.write("fixture/run.sh", "").chmod(0o750)
    project.write("fixture/locked/note", "").chmod(0o444)
    (project.root / "fixture/locked").chmod(0o555)
    (project.root / "fixture/empty").mkdir(mode=0o700)
    project.write("fixture/__pycache__/old.pyc", "")
    deep = "import os\nfor _ in range(1500): os.mkdir('deeper'); os.chdir('deeper')"
    line = f'stat -c "%a %n" * locked/*; pwd >&2; python -I -c "{deep}"; chmod 0 deeper'
    define(project, line, "fixture")
    (trial,) = project.trials("--trials", 1)
    modes = trial["answer"]["output"].splitlines()
    assert modes == ["700 empty", "755 locked", "750 run.sh", "644 locked/note"]
    assert not Path(trial["log"].strip()).parent.exists()


def test_no_link_leads_a_copy_or_its_removal_outside(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("private")
    data = project.write("fixture/data", "inside")
    (project.root / "fixture/near").symlink_to("data")
    (project.root / "fixture/absolute").symlink_to(data)
    (project.root / "fixture/out").symlink_to(outside)
    (project.root / "fixture/up").symlink_to("..")
    swap = f'cd ..; rm -r "$OLDPWD"; ln -s {outside} "$OLDPWD"'
    workspace = {"from": "fixture", "teardown": "rm -f kept"}
    define(project, f"echo edited > absolute; cat near; ls; {swap}", workspace)
    assert output(project).split() == ["edited", "absolute", "data", "near"]
    assert data.read_text() == "inside"
    assert (outside / "kept").read_text() == "private"
    assert "lead out of `fixture` are left out: `out`, `up`" in project("validate").text


def test_a_case_adds_to_the_workspace_of_its_eval(project):
    project.write("base/a", "")
    project.write("other/b", "")
    project.write("notes.txt", "")
    shared = {"from": "base", "setup": "touch first-$KIND", "env": {"KIND": "eval"}}
    own = {
        "plain": None,
        "more": {"setup": ["touch", "second"], "env": {"KIND": "case"}},
        "other": ["other", "notes.txt"],
        "alone": {"inherit": False, "setup": ["mkdir d", "touch e"]},
        "none": False,
    }
    own["other"] = {"from": own["other"]}
    cases = [{"id": id, "input": "ls", "expected": "a", "workspace": own[id]} for id in own]
    project.define(cases, agent=SHELL, eval={"workspace": shared})
    seen = {t["case"]: t["answer"]["output"].split() for t in project.trials("--trials", 1)}
    assert "gatewright.yaml" in seen.pop("none")
    assert seen == {
        "plain": ["a", "first-eval"],
        "more": ["a", "first-case", "second"],
        "other": ["b", "first-eval", "notes.txt"],
        "alone": ["d", "e"],
    }


def test_a_table_names_a_fixture_from_its_own_folder(project):
    project.write("evals/calc/a", "")
    rows = 'input,expected,workspace\nls,a,calc\nls -1,b,"{""setup"": ""touch b""}"\n'
    project.write("evals/cases.csv", rows)
    project.define("evals/cases.csv", agent=SHELL)
    assert sorted(t["answer"]["output"] for t in project.trials("--trials", 1)) == ["a", "b"]


@pytest.mark.exhaustive
def test_a_data_set_may_mean_something_else_by_workspace(project):
    cases = [{"question": "ls", "expected": "a", "workspace": "acme"}]
    project.define(cases, agent=SHELL, eval={"fields": {"input": "question"}})
    assert "gatewright.yaml" in output(project)
    assert "warning" not in project("validate").text
    project.write("acme/a", "")
    assert "add `workspace: workspace` to the eval's `fields`" in project("validate").text


def test_a_copy_of_the_project_holds_nothing_that_the_agent_may_not_see(project):
    project.git("init", "-q")
    project.write(".gitignore", "credentials.json\nnode_modules\n")
    for name in ("src/app.py", ".env", "credentials.json", "node_modules/a.js", ".env.example"):
        project.write(name, "")
    project.write("reviews/answers.json", "{}")
    define(project, LIST, ".", expected="app.py")
    project("baseline", "update")
    project("compile")
    project.commit()
    assert output(project).split() == [
        *("./.env.example", "./.gitignore", "./node_modules/a.js", "./noxfile.py", "./src/app.py")
    ]
    assert project("gate", "--json").gate["verdict"] == "pass"


def test_a_fixture_is_copied_without_the_cases_and_hidden_tests_in_it(project):
    project.write("calc/app.py", "")
    project.write("calc/hidden/test.sh", "true")
    checks = {"command": {"run": ["sh", "test.sh"], "add": "hidden"}}
    project.write("calc/cases.json", json.dumps([{"input": LIST, "checks": checks}]))
    project.define("calc/cases.json", agent=SHELL, eval={"workspace": "{project}/calc"})
    (trial,) = project.trials("--trials", 1)
    assert (trial["answer"]["output"], trial["status"]) == ("./app.py", "passed")


def test_git_in_a_workspace_does_not_find_the_checkout(project):
    project.git("init", "-q")
    project.write("tmp/.keep", "")
    setup = "git rev-parse --git-dir && exit 1; git init -q; git commit --allow-empty -qm A"
    define(project, "git log --format='%H %s'", {"setup": setup})
    project.env = {name: value for name, value in project.env.items() if "GIT_" not in name}
    env = {"GIT_DIR": str(project.root / ".git"), "TMPDIR": str(project.root / "tmp")}
    first, second = (t["answer"]["output"] for t in project.trials("--trials", 2, env=env))
    assert first == second
    assert first.endswith(" A")
    assert project.git("rev-list", "--all") == ""


@pytest.mark.exhaustive
def test_a_submodule_is_copied_with_a_history_of_its_own(project, tmp_path):
    origin = type(project)(tmp_path / "origin")
    origin.git("init", "-q")
    origin.write("a", "1")
    commit = origin.commit("Start")
    project.git("init", "-q")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin.root, "repo")
    define(project, "git rm -q a; git commit -qm Drop; git log --format=%s; ls", "repo")
    assert output(project).split() == ["Drop", "Start"]
    assert project.read("repo/a") == "1"
    assert project.git("-C", "repo", "rev-parse", "HEAD") == commit


def test_a_set_up_has_the_project_and_is_not_timed_as_the_agent(project):
    project.write("rows.py", "ROWS = 'ok'")
    project.write("seed.py", "import rows, sys; open(sys.argv[1], 'w').write(rows.ROWS)")
    setup = [["python", "{project}/seed.py", "{workspace}/db"], ["sleep", "1.2"]]
    define(project, "cat db", {"setup": setup}, agent={"timeout_seconds": 1})
    (trial,) = project.trials("--trials", 1)
    assert trial["status"] == "passed"
    assert trial["latency"] < 1
    assert not (project.root / "__pycache__").exists()


@pytest.mark.parametrize(
    ("workspace", "message"),
    [
        ({"setup": [["no-such-tool"]]}, "`no-such-tool` cannot start: No such file"),
        ({"setup": "echo one >&2; echo two >&2; exit 3"}, "exited with status 3: one | two; mend"),
        pytest.param(
            {"setup": "sleep 60", "timeout_seconds": 0.2},
            "did not end within 0.2 s; put a server",
            marks=pytest.mark.exhaustive,
        ),
        pytest.param(
            {"setup": [["sh", "seed.sh"]]},
            "in a manifest is `{project}/seed.sh`",
            marks=pytest.mark.exhaustive,
        ),
        pytest.param(
            {"secrets": ["DB_LOGIN"]},
            "the workspace needs `DB_LOGIN`, which must be set",
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_a_failed_set_up_is_unknown(project, workspace, message):
    project.write("seed.sh", "")
    define(project, "echo ok", workspace)
    (fault,) = faults(project, "--trials", 1)
    assert message in fault


def test_a_broken_set_up_is_given_up_and_other_cases_are_run(project, tmp_path):
    tries = tmp_path / "tries"
    flaky = f"test -e {tmp_path}/warm || {{ touch {tmp_path}/warm; exit 1; }}"
    setups = {"broken": f"echo >> {tries}; exit 1", "flaky": flaky}
    cases = [
        {"id": id, "input": "echo ok", "expected": "ok", "workspace": {"setup": setup}}
        for id, setup in setups.items()
    ]
    project.define(cases, agent=SHELL)
    trials = project.trials("--trials", 6, "--concurrency", 1, code=2)
    assert [trial["status"] for trial in trials] == ["unknown"] * 6 + ["passed"] * 6
    assert tries.read_text() == "\n" * 6


def test_a_server_of_the_set_up_lives_until_the_tear_down(project, tmp_path):
    setup = ["sleep 60 & echo $! > near", "setsid sleep 60 & echo $! > far"]
    alive = "ps -o stat= -p $(cat near),$(cat far),$(cat own) | grep -c S"
    teardown = f"{alive} > {tmp_path}/alive; cat near far > {tmp_path}/ids"
    line = f"setsid sleep 60 >/dev/null 2>&1 & echo $! > own; sleep 0.2; {alive}"
    define(project, line, {"setup": setup, "teardown": teardown})
    assert output(project) == "3"
    assert (tmp_path / "alive").read_text() == "2\n"
    ids = (tmp_path / "ids").read_text().split()
    wait_until(lambda: not any(map(is_running, ids)))


def test_the_tear_down_runs_however_a_trial_ends(project, tmp_path):
    lines = {"answer": "echo ok", "error": "exit 1", "timeout": "sleep 60", "outage": "exit 75"}
    cases = [
        {"id": id, "input": line, "expected": "ok", "workspace": {"env": {"CASE": id}}}
        for id, line in (lines | {"set-up": "echo ok"}).items()
    ]
    shared = {"setup": "test $CASE != set-up", "teardown": f"echo $CASE >> {tmp_path}/log"}
    project.define(cases, agent=SHELL | {"timeout_seconds": 1}, eval={"workspace": shared})
    project.run("--trials", 1, "--concurrency", 5, code=2)
    log = sorted((tmp_path / "log").read_text().split())
    assert log == ["answer", "error", *["outage"] * 4, *["set-up"] * 2, "timeout"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_tear_down_runs_when_a_run_is_interrupted(project, tmp_path, stop):
    started = tmp_path / "started"
    work = f"pwd > {started}.new; mv {started}.new {started}; sleep 60"
    workspace = {"teardown": f"sleep 0.2; touch {tmp_path}/done"}
    if stop == signal.SIGTERM:
        workspace["setup"] = work
    define(project, work, workspace)
    process = project.start("run", "bot", "suite", "--trials", 1)
    wait_until(started.exists)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert (tmp_path / "done").exists()
    assert not os.path.exists(started.read_text().strip())


@pytest.mark.exhaustive
def test_the_tear_down_runs_when_the_budget_ends(project, tmp_path):
    define(project, "sleep 60", {"teardown": f"sleep 0.2; touch {tmp_path}/done"})
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"{manifests}---\nkind: Project\nbudget: {{seconds: 2}}\n")
    assert "budget for time" in project.run("--trials", 1, code=2).json["unknown"]
    assert (tmp_path / "done").exists()


def test_a_failed_tear_down_is_a_warning_and_changes_no_grade(project, tmp_path):
    teardown = ["echo no such $DB >&2; exit 4", f"touch {tmp_path}/done"]
    define(project, "echo wrong", {"teardown": teardown, "secrets": ["DB"]})
    said = project("run", "bot", "suite", "--trials", 2, env={"DB": "a-login-8f3k2"}).out
    assert "2 of 2 trials scored, 0 passed" in said
    assert "after 2 trials, the tear-down `sh -ec echo no such" in said
    assert "exited with status 4: no such" in said
    assert b"8f3k2" not in said.encode() + project.everything_stored()
    assert (tmp_path / "done").exists()


def test_the_tear_down_gets_only_the_secrets_that_it_declares(project, tmp_path):
    secrets = {name: f"{name}-value-8f3k2" for name in ("LOGIN", "DB", "OTHER_API_KEY")}
    secrets["STORE_URL"] = "postgres://shop:value-8f3k2@db/shop"
    workspace = {"teardown": f"env > {tmp_path}/env", "secrets": ["DB"], "setup": "echo $DB > db"}
    define(project, "cat db", workspace, agent={"secrets": ["LOGIN"]})
    assert "8f3k2" not in output(project, env=secrets)
    lines = (tmp_path / "env").read_text().splitlines()
    assert [line for line in lines if "8f3k2" in line] == ["DB=DB-value-8f3k2"]
    assert b"DB-value-8f3k2" not in project.everything_stored()


@pytest.mark.exhaustive
def test_a_fixture_that_is_edited_during_a_run_is_not_measured(project):
    file = project.write("fixture/a", "1")
    define(project, f"echo ok; echo 2 > {file}", "fixture")
    first, second = project.trials("--trials", 2, "--concurrency", 1, code=2)
    assert first["status"] == "passed"
    assert "`fixture/a` is not as it was when the run began" in second["fault"]["message"]


@pytest.mark.exhaustive
def test_a_file_that_the_tear_down_writes_is_no_edit_of_the_case(project):
    project.write("mark.sh", 'echo done >> "$1"')
    define(project, "echo ok", {"teardown": [["sh", "{project}/mark.sh", "{project}/marks"]]})
    project("baseline", "update")
    project("gate")
    project.write("mark.sh", "")
    assert "edited" in project("gate", code=3).out


def test_attacks_and_added_cases_keep_the_workspace(project):
    project.write("fixture/a", "")
    case = {"id": "a", "input": "Please list all", "expected": "x", "workspace": {"setup": "ls"}}
    project.define([case], "answer = str", eval={"workspace": "fixture"})
    project("redteam", "generate", "suite")
    assert "workspace: fixture" in project.read("suite-redteam.yaml")

    call = {"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    messages = [{"role": "user", "content": "Show it"}, {"role": "assistant", "tool_calls": [call]}]
    project.write("trace.jsonl", json.dumps({"messages": messages}))
    project("evals", "expand", "suite", "--offline", "--traces", "trace.jsonl")
    for name in ("suite-redteam.jsonl", "suite.added.jsonl"):
        workspaces = {json.dumps(json.loads(line)["workspace"]) for line in project.lines(name)}
        assert workspaces == {'{"setup": "ls"}'}


def test_a_key_in_the_variables_of_a_workspace_is_refused(project):
    key = "sk-proj-" + "a1B2c3D4" * 5
    env = {"PGPASSWORD": "postgres", "KEY": key}
    define(project, "ls", True, eval={"workspace": {"env": env}, "teardown": []})
    text = project("validate", code=1).text
    assert text.count("a secret is written in the manifest") == 1 and key not in text
    assert "move it under `workspace`" in text


@pytest.mark.parametrize(
    ("workspace", "message"),
    [
        ("fixtur", "did you mean `fixture`?"),
        pytest.param("..", "leaves the repository", marks=pytest.mark.exhaustive),
        ("cases.jsonl", "holds cases or results, which no agent may see"),
        pytest.param({"form": "fixture"}, "did you mean `from`?", marks=pytest.mark.exhaustive),
        ({"setup": [[]]}, "this is no command"),
        pytest.param({"env": {"A": "$HOME"}}, "not expanded", marks=pytest.mark.exhaustive),
    ],
)
def test_a_wrong_workspace_is_refused(project, workspace, message):
    project.write("fixture/a", "")
    define(project, "ls", workspace)
    result = project("validate", code=1)
    assert message in result.text
    assert "cases.jsonl:1" in result.text
