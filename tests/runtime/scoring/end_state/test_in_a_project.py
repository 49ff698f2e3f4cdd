"""The checks of an end state in manifests, gates, replays and the workflow."""

import json

import pytest

from confining import needs_bubblewrap

from .shell_agent import check_table, define, expect

GRADE = {"run": ["python", "{project}/grade.py"], "add": "hidden", "remove": "cache"}


def write_graded(project, command=GRADE, *, on_eval=False):
    check = {"command": command}
    if on_eval:
        define(project, {"a": "echo 4 > answer"}, checks=[check])
    else:
        define(project, {"a": ("echo 4 > answer", check)})


@pytest.fixture
def graded(project):
    project.write("hidden/wanted", "4\n")
    project.write("compare.py", "def same(a, b):\n    return open(a).read() == open(b).read()\n")
    project.write("grade.py", "from compare import same\nassert same('answer', 'wanted')\n")
    return project


@pytest.mark.parametrize(
    ("path", "on_eval"),
    [
        ("hidden/wanted", False),
        pytest.param("compare.py", True, marks=pytest.mark.exhaustive),
        pytest.param("grade.py", False, marks=pytest.mark.exhaustive),
        pytest.param("hidden/conftest.py", True, marks=pytest.mark.exhaustive),
    ],
)
def test_an_edit_of_what_a_check_uses_needs_an_acceptance(graded, path, on_eval):
    write_graded(graded, on_eval=on_eval)
    graded("baseline", "update")
    graded.commit()
    graded.write(path, "same = max\n" if path == "compare.py" else "5\n")
    graded("baseline", "update", code=None)
    assert "lowers the base commit's bar" in graded("gate", "--base", "HEAD", code=3).text


@pytest.mark.parametrize("on_eval", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_the_gate_suggests_new_cases_only_where_that_works(graded, on_eval):
    write_graded(graded, on_eval=on_eval)
    graded("baseline", "update")
    graded.commit()
    graded.write("hidden/more", "")
    is_suggested = "--new-cases" in graded("gate", "--base", "HEAD", code=3).text
    graded("baseline", "update", "--new-cases", code=1 if on_eval else 0)
    assert is_suggested is not on_eval


def test_the_fingerprint_covers_the_command_and_no_line_end(graded):
    def fingerprint(**keys):
        write_graded(graded, GRADE | keys)
        return graded.trials("--trials", 1)[0]["fingerprint"]

    first = fingerprint()
    graded.write("hidden/wanted", b"4\r\n")
    graded.write("hidden/__pycache__/x.pyc", "")
    assert fingerprint(timeout_seconds=60, remove=["./cache"]) == first
    assert fingerprint(add="{project}/hidden") == first
    assert len({first, fingerprint(remove=[]), fingerprint(keep="tests")}) == 3
    assert not (graded.root / "__pycache__").exists()


def test_validate_places_each_mistake(project):
    manifest = """
        kind: Eval
        id: suite
        cases:
          - input: x
            checks:
              - file: {path: ../a, exists: true}
              - file: {path: /etc/passwd, contains: root}
              - file: {path: a}
              - file: {path: a, exists: false, contains: x}
              - file: {path: a, regex: "("}
              - file: {path: a, exists: true, name: contains}
              - command: {run: [python -m pytest]}
              - command: {run: [ls], add: hiden}
              - command: {run: [ls], add: .}
              - command: {run: [ls], remove: [a, a/../..]}
              - command: {run: ls}
              - command: pytest -q
              - file: a.txt
              - file: {path: "*.bak", exists: false}
    """
    project.write("gatewright.yaml", manifest)
    project.write("hidden/a", "")
    text = project("validate", code=1).text
    for line, said in enumerate(
        [
            "`../a` leaves the workspace",
            "`/etc/passwd` leaves the workspace",
            "`file` checks nothing",
            "a file that must not exist has no text",
            "invalid regular expression",
            "another scorer has the name `contains`",
            "`run` is not read by a shell",
            "`hiden` does not exist",
            "this holds the whole project",
            "`a/../..` leaves the workspace",
            "`run` must be a list",
            "`command` must be a mapping",
            "`file` must be a mapping",
            "`path` names one file, and is not a pattern",
        ],
        start=6,
    ):
        assert any(f"yaml:{line}:" in each and said in each for each in text.splitlines()), text
    assert "write `command: {run: [python, -m, pytest]}`" in text
    assert "write `file: {path: src/calc.py, exists: true}`" in text


def test_a_path_that_is_written_from_the_projects_root_gets_a_hint(graded):
    graded.write("evals/cases.jsonl", json.dumps({"input": "x", "checks": [{"command": GRADE}]}))
    graded.write("gatewright.yaml", "kind: Eval\nid: suite\ncases: evals/cases.jsonl\n")
    assert "did you mean `../hidden`?" in graded("validate", code=1).text


def test_a_review_shows_what_is_run_and_read(project):
    command = {"command": {"run": ["cat", "answer"], "contains": "four"}}
    define(project, {"a": ("true", command, {"file": {"path": "junk", "exists": False}})})
    text = project("evals", "review", "suite").text
    assert "command: `cat answer`; contains: four" in text
    assert "file: `junk` does not exist" in text


def test_a_reason_gives_only_the_start_of_a_long_command(project):
    script = "echo 'no' && " + "true && " * 30 + "false"
    said = "failed: `sh -c \"echo 'no' && " + "true && " * 7 + "…` exited with status 1: no"
    check_table(project, {"a": (said, "true", {"command": {"run": ["sh", "-c", script]}})})


def test_a_scorer_of_the_users_own_may_still_be_called_file(project):
    project.write("graders.py", "def file(trial, case):\n    return True\n")
    check_table(project, {"a": ("passed", "true", {"python": "graders:file"})})


@pytest.mark.exhaustive
def test_a_replay_runs_the_agent_and_the_checks_again(project, server):
    project.write(
        "agent.py",
        """
        import sys, openai
        messages = [{"role": "user", "content": sys.stdin.read()}]
        reply = openai.OpenAI().chat.completions.create(model="m", messages=messages)
        open("answer", "w").write(reply.choices[0].message.content)
        print("Done.")
        """,
    )
    agent = {"command": ["python", "{project}/agent.py"]}
    env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-test"}
    define(project, {"a": ("tea", {"command": {"run": ["grep", "tea", "answer"]}})}, agent)
    expect(project, {"a": "passed"}, "--record", env=env)
    define(project, {"a": ("tea", {"command": {"run": ["grep", "milk", "answer"]}})}, agent)
    expect(project, {"a": "failed: status 1"}, "--mode", "replay")
    assert len(server.requests) == 1


def test_a_trace_shows_no_end_state(project):
    messages = [{"role": role, "content": "x"} for role in ("user", "assistant")]
    project.write("t.jsonl", json.dumps({"case": "a", "messages": messages}))
    case = {"id": "a", "input": "x", "checks": {"file": {"path": "a", "exists": False}}}
    project.define([case], agent={"adapter": "traces", "traces": "t.jsonl"})
    expect(project, {"a": "unknown: the trial had no workspace"}, code=2)


def test_the_workflow_passes_a_checks_secret_to_a_replayed_gate(graded):
    write_graded(graded, GRADE | {"secrets": ["DB_KEY"]})
    graded.edit("gatewright.yaml", '"deterministic": true', '"deterministic": true, "mode": "stub"')
    graded("baseline", "update", env={"DB_KEY": "tok-8f3a9c1d7e5b"})
    graded("ci", "plan", "--outputs", "outputs", "--results", "plan.json")
    assert "DB_KEY" in graded.read("outputs")


@needs_bubblewrap
def test_a_check_is_as_confined_as_its_agent(graded):
    table = {
        "graded": ("passed", "echo 4 > answer", {"command": GRADE}),
        "reads": (
            "failed",
            "true",
            {"command": {"run": ["cat", str(graded.root / "cases.jsonl")]}},
        ),
        "writes": ("failed", "true", {"command": {"run": ["touch", str(graded.root / "new")]}}),
    }
    check_table(graded, table, agent={"sandbox": "bubblewrap"})
    assert not (graded.root / "new").exists()


def test_the_prior_score_of_a_workload_leaves_them_out(project):
    manifest = """
        {kind: Agent, id: first, adapter: command, command: [sh, -c, "touch a; echo good"]}
        ---
        {kind: Agent, id: rescue, adapter: command, command: [echo, rescued]}
        ---
        {kind: Workload, id: bot, chain: [first, {target: rescue, when: prior_score < 1}]}
        ---
        kind: Eval
        id: suite
        cases: [{id: a, input: x, expected: good, checks: {file: {path: a, exists: true}}}]
    """
    project.write("gatewright.yaml", manifest)
    expect(project, {"a": "passed"})
