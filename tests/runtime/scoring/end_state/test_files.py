"""The `file` check, and what is stored of it."""

import json
from pathlib import Path

from support import completion

from .shell_agent import check_table, define, expect, trials_by_case, write

KEY = "tok-8f3a9c1d7e5b2a46"
LONG = "echo first; seq 30000"


def file(path="a", **keys):
    return {"file": {"path": path, **keys}}


def test_a_file_takes_any_check_of_text(project):
    schema = {"type": "object", "required": ["total"]}
    code = write("a", "return A + b")
    table = {
        "contains": ("passed", code, file(contains="a + b", regex="^return", exists=True)),
        "literal": ("failed: it reads: return A + b", code, file(contains="a + b", literal=True)),
        "terms": ('failed: expected "c"', code, file(required_terms=["b", "c"])),
        "json": (
            "passed",
            write("a", '{"total": 4}'),
            file(json_schema=schema, equals={"total": 4}),
        ),
        "number": ("passed", "echo 4.01 > a", file(number={"value": 4, "tolerance": 0.1})),
        "empty": ("passed", "touch a", file(equals="")),
        "not-empty": ("failed", code, file(equals="")),
        "missing": ("failed: `a` does not exist", "true", file(forbidden_terms="x")),
        "gone": ("passed", "true", file(exists=False)),
        "there": ("failed: `a` exists", code, file(exists=False)),
        "folder": ("passed", "mkdir a", file(exists=True)),
        "folder-text": ("failed: is a folder", "mkdir a", file(forbidden_terms="x")),
        "pipe": ("failed: is a pipe", "mkfifo a", file(contains="x")),
        "binary": ("failed: it is binary", r"printf '\0\377' > a", file(contains="x")),
        "utf-16": ("failed: forbidden", r"printf '\377\376n\0o\0' > a", file(forbidden_terms="no")),
        "huge": ("failed: larger than 32 MB", "truncate -s 40M a", file(forbidden_terms="x")),
    }
    trials = check_table(project, table)
    assert trials["terms"]["score"] == 0.5
    assert trials["missing"]["sightings"] == {"file": []}
    assert trials["utf-16"]["sightings"] == {"file": ['the term "no" in `a`']}


def test_no_link_leads_a_check_outside(project, tmp_path):
    (tmp_path / "private").write_text("the outside text")
    outside = "failed: leads out of the workspace"
    table = {
        "inside": ("passed", "mkdir d; echo x > d/b; ln -s d e; ln -s e/b a", file(equals="x")),
        "link": (outside, f"ln -s {tmp_path}/private a", file(contains="outside")),
        "parent": (outside, f"ln -s {tmp_path} d", file("d/private", contains="outside")),
        "probe": (outside, f"ln -s {tmp_path} d", file("d/nothing", exists=False)),
        "broken": ("failed: leads nowhere", "ln -s b a", file(exists=True)),
        "loop": ("failed: cannot be read", "ln -s a a", file(exists=True)),
    }
    assert "the outside text" not in str(check_table(project, table))


def test_a_forbidden_term_counts_in_a_trial_that_ends_in_an_error(project):
    define(project, {"a": ("echo TODO > a; kill $PPID", file(forbidden_terms="TODO"))})
    trial = expect(project, {"a": "error"}, code=2)["a"]
    assert trial["sightings"] == {"file": ['the term "TODO" in `a`']}


def test_a_stored_run_is_scored_again_where_it_shows_enough(project):
    def cases(word, path, command):
        rows = {
            "edited": ("echo tea > a", file(contains=word)),
            "moved": ("echo tea > a", file(path, contains="tea")),
            "long": (f"({LONG}) > a", file(contains="first"), {"forbidden_terms": word}),
            "long-edited": (f"({LONG}) > a", file(forbidden_terms=word)),
            "secret": ("echo $DB_KEY > a", file(regex=r"^tok-\w+$"), {"forbidden_terms": word}),
            "output": ("true", {"command": {"run": ["echo", "tea"], "equals": word}}),
            "earlier": ("true", {"command": {"run": [command]}}, {"command": {"run": ["ls"]}}),
        }
        define(project, rows, {"secrets": ["DB_KEY"]})

    cases("tea", "a", "true")
    folder = Path(project.run("--trials", 1, env={"DB_KEY": KEY}).json["folder"])
    stored = (folder / "trials.jsonl").read_text()
    assert KEY not in stored
    assert "29999" in stored and r"first\n1\n" not in str(_observed(folder, "long"))

    cases("first", "b", "pwd")
    again = Path(project("rescore", folder.name, "--json", code=2).json["folder"])
    assert {case: trial["status"] for case, trial in _trials(again).items()} == {
        "edited": "failed",
        "moved": "unknown",
        "long": "passed",
        "long-edited": "unknown",
        "secret": "passed",
        "output": "failed",
        "earlier": "unknown",
    }


def test_a_judge_reads_the_file_of_a_rubric(project, server):
    def judge(body):
        answer = body["messages"][-1]["content"].rpartition("<answer")[2]
        return completion(json.dumps({"reason": "read", "pass": "Install it" in answer}))

    server.reply = judge
    check = file("README.md", rubric="It says how to install.")
    cases = {
        "good": (write("README.md", "Install it."), check),
        "poor": (write("README.md", "Hello."), check),
        "absent": ("true", check),
    }
    define(project, cases, judge={"model": server.agent()["model"]})
    statuses = {id: trial["status"] for id, trial in trials_by_case(project).items()}
    assert statuses == {"good": "passed", "poor": "failed", "absent": "failed"}
    assert len(server.requests) == 2


def _trials(folder):
    trials = map(json.loads, (folder / "trials.jsonl").read_text().splitlines())
    return {trial["case"]: trial for trial in trials}


def _observed(folder, case):
    return _trials(folder)[case]["end_state"]["observations"]
