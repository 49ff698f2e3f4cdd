"""Every report of a failed check says what was expected and what was got."""

import json
import sys
from xml.etree import ElementTree

import pytest

from red_checks import CASES, KEY, break_checks
from support import Project

# The terminal shows ten cases of a gate in full.
SHOWN = list(CASES)[:9]
ARGUMENT = "BAD_ARGS at step 3: `refund` amount: expected 19.9, got 199"
IN_EVERY_REPORT = [
    ARGUMENT,
    "BAD_ARGS at step 3: `refund` note",
    'on time. Approved."',
    'on time. Denied."',
    '$.status: expected "refunded", got nothing',
    '$.lines[0].sku: expected "a", got "a "',
    '$.lines[0].count: expected 1, got "1"',
    "exit status 0",
    "exit status 4",
    "collected 300",
    "sum is 5, not 6",
    "-    return a - b",
    "+    return a * b",
    "the last number is 14",
    'called the forbidden "wipe" at step 2',
    'agent.py:10  raise LookupError(reply["raise"])',
]


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("broken") / "repo")
    project.git("init", "-qb", "main")
    break_checks(project, SHOWN)
    return project


@pytest.fixture(scope="module")
def reports(broken):
    options = ["--summary", "summary.md", "--junit", "junit.xml"]
    lines = broken("gate", *options, "--format", "github", code=3).text.splitlines()
    return {
        "terminal": "\n".join(line for line in lines if not line.startswith("::")),
        "annotations": "\n".join(line for line in lines if line.startswith("::")),
        "summary": broken.read("summary.md"),
        "junit": "".join(ElementTree.fromstring(broken.read("junit.xml")).itertext()),
        "run": broken("run", "bot", "suite", "--trials", 1).out,
    }


@pytest.mark.parametrize("name", ["terminal", "annotations", "summary", "junit", "run"])
def test_each_report_has_the_expected_and_the_actual_value(reports, name):
    report = reports[name]
    assert [text for text in IN_EVERY_REPORT if text not in report] == []
    assert "collected 200" not in report
    assert KEY[:5] not in report


def test_a_stored_trial_numbers_its_steps_as_its_reason_does(broken, reports):
    shown = broken("artifacts", "show", "latest", "--case", "argument").out
    assert ARGUMENT in shown
    assert 'step 3    refund {"amount": 199}' in shown
    assert "step 3: `refund`" in broken("diagnose", "check", code=None).out


def test_no_piece_of_a_secret_is_stored_where_a_value_is_cut(broken, reports):
    assert KEY[:5].encode() not in broken.everything_stored()


def test_other_checks_say_what_they_got(project):
    reasons = {
        "blank": r'expected "a b", got "a\u00a0b"',
        "schema": "$.id: expected a value (required), got nothing; $.x: expected nothing, got 2; "
        '$.count: expected type "integer", got "1"',
        "contains": 'expected "30 days" in the output; got "14 days"',
        "negated": 'expected no match for /sorry/ in the output; got "sorry"',
        "choices": 'expected "yes" or "sure", got "no"',
        "loop": "LOOP at step 3: `read` repeats step 2",
        "missing": 'MISSING_TOOL: `refund` was not called; got "find", "read"',
        "order": 'did not take "tool:read" after "tool:find"; got "tool:read", "tool:find"',
        "turn": 'turn 0 did not use "read"; got "find"',
        "plan": 'the plan lacks "pay"; got "ship"',
        "retrieval": 'and not "a.md"; got "b.md"',
        "grounding": 'the evidence lacks "tea"; got "rum"',
        "own": 'the total: expected 7, got "7"',
    }
    break_checks(project, reasons, has_baseline=False)
    report = project("run", "bot", "suite", "--trials", 1).out
    assert [reason for reason in reasons.values() if reason not in report] == []


def test_a_crash_shows_its_error_above_a_long_stack(project):
    stack = "print('panic: no order', *['  main.go:7'] * 30, sep='\\n', file=sys.stderr)"
    command = [sys.executable, "-c", f"import sys; {stack}; sys.exit(2)"]
    agent = {"adapter": "command", "command": command}
    project.define([{"input": "a", "expected": "a"}], agent=agent)
    report = project("run", "bot", "suite", "--trials", 1, code=2).out
    assert "exited with status 2" in report
    assert "log       panic: no order" in report


def test_a_run_of_release_0_1_is_shown_with_todays_step_numbers(project):
    break_checks(project, ["loop"], has_baseline=False)
    file = project.root / project.run("--trials", 1).json["folder"] / "trials.jsonl"
    trial = json.loads(file.read_text())
    del trial["scores"][0]["mismatches"]
    as_stored_then = json.dumps(trial, separators=(",", ":"))
    file.write_text(as_stored_then.replace("at step 3", "at step 4") + "\n")
    shown = project("artifacts", "show", "latest", "--case", "loop").out
    assert "LOOP at step 3: `read` repeats step 2" in shown


@pytest.mark.exhaustive
def test_steps_are_counted_on_through_nodes_and_turns(project):
    code = """
        def answer(text, context):
            context.emit("model", "m")
            context.emit("tool", "pay", arguments={"turn": len(context.turns)})
            return "paid"
        """
    lines = [{"role": "user", "content": "Pay."}, {"role": "assistant", "expected": "paid"}]
    dialogue = {"goal": "paid", "paths": [{"path_id": "twice", "turns": lines * 2}]}
    expected_calls = ["pay", "pay", "pay", {"name": "pay", "arguments": {"turn": "last"}}]
    trajectory = {"expected_calls": expected_calls, "match": "in_order"}
    checks = [{"trajectory": trajectory}, {"process": {"max_steps": 2}}]
    project.define([{"id": "a", "dialogue": dialogue, "checks": checks}], code)
    workload = "---\n{kind: Workload, id: pair, chain: [bot, {id: again, target: bot}]}\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + workload)
    report = project("run", "pair", "suite", "--trials", 1).out
    assert 'BAD_ARGS at step 4: `pay` turn: expected "last", got' in report
    assert "of 2 allowed, counting 4 model calls and 4 hand-offs" in report
    shown = project("artifacts", "show", "latest", "--case", "a").out
    assert "← BAD_ARGS" in shown.partition("step 4    pay")[2]
