"""Scorers of process, evidence and plans; bundles; and gates on any metric."""

import json
import shutil

import pytest

from answering import judged
from support import public_data

ECHO = "answer = lambda reply: reply"
HITS = [
    {"path": "a.md", "snippet": "Frames: a six-year warranty.", "selected": True},
    {"path": "b.md", "snippet": "Returns take 4.5 days."},
    {"path": "c.md", "snippet": "Lifetime cover.", "selected": False},
]
REPLY = {
    "output": "The warranty on frames is six years.",
    "tool_calls": [{"name": "search", "arguments": {"q": n}} for n in (1, 2)] + ["reply"],
    "used": {"skills": ["cite"], "prompts": ["system"]},
    "evidence": [{"kind": "retrieval", "hits": HITS}],
    "structured_output": {"steps": [{"component": "load"}, "plot"], "attempts": 2},
}
SEARCHES = [{"name": "search", "arguments": {"q": n}} for n in (2, 1)]
ROWS = [
    ({"process": {"required_skills": "cite", "forbidden_mcps": ["x"], "max_steps": 3}}, 1, True),
    ({"process": {"order": ["prompt:system", "search", "tool:reply"]}}, 1, True),
    ({"process": {"order": ["reply", "search"], "required_prompts": "system"}}, 0.5, False),
    ({"process": {"max_steps": 2, "forbidden_skills": "cite", "required_plugins": "p"}}, 0, False),
    ({"grounding": {"terms": ["six year", "4.5 days"]}}, 1, True),
    ({"grounding": {"terms": ["six year", "4.5 days"], "selected": True}}, 0.5, False),
    ({"grounding": {"terms": ["lifetime", "5 days"]}}, 0, False),
    ({"grounding": True}, 0.75, True),
    ({"retrieval": {"relevant": ["b.md"]}}, 0.7 + 0.2 / 2 + 0.1 / 3, True),
    ({"retrieval": {"relevant": ["a.md", "c.md"], "k": 2}}, 0.35 + 0.2 + 0.05, False),
    ({"plan": {"components": ["load", "plot"]}}, 0.9, True),
    ({"plan": {"components": ["fit"]}}, 0.7, False),
    ({"plan": {"components": ["load"], "forbidden": ["plot"]}}, 0.6, False),
    ({"plan": {"known": ["load"]}}, 0, False),
    # Each of the repeated calls is kept, with its arguments.
    ({"trajectory": {"expected_calls": [*SEARCHES, "reply"], "optimal_steps": 7}}, 1, True),
    ({"trajectory": {"expected_calls": SEARCHES}}, (0.3 * 2 / 3 + 0.5) / 0.8, False),
    ({"per_turn": [{"turn": 0, "tools": "search", "skills": "cite", "contains": "six"}]}, 1, True),
    ({"per_turn": [{"turn": 0, "tools": "search"}, {"turn": 7, "tools": "search"}]}, 0.5, False),
]


def test_each_check_of_steps_evidence_or_a_plan_gives_its_value(project):
    cases = [{"id": f"{n:02}", "input": REPLY, "checks": row[0]} for n, row in enumerate(ROWS)]
    project.define(cases, ECHO)
    for trial, (checks, value, passes) in zip(project.trials(), ROWS, strict=True):
        (score,) = trial["scores"]
        assert (score["value"], score["passed"]) == (pytest.approx(value, abs=1e-4), passes), checks
        assert score["reason"] and (score["provenance"], score["version"]) == ("heuristic", 1)


def test_a_turn_is_not_met_by_what_happens_in_another(project):
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    turns = [{"step": step, "expected_tools": ["search"]} for step in (0, 1, 7)]
    cases = [
        {
            "id": str(t["step"]),
            "input": REPLY,
            "turns": history,
            "metadata": {"expected_turns": [t]},
        }
        for t in turns
    ]
    project.define(cases, ECHO)
    assert [trial["status"] for trial in project.trials()] == ["failed", "passed", "failed"]
    assert "turn 7 fails" in project("validate").err


@pytest.mark.parametrize(
    ("eval", "metadata", "score"),
    [
        ({}, {}, 0.5),
        ({"bundle": "default"}, {}, 0.7),
        ({"bundle": "router_agent"}, {}, 0.4),
        ({"bundle": "release_gate"}, {"forbidden_terms": ["lifetime"]}, 0.4 / 0.7),
        (
            {"bundle": "default"},
            {"score_weights": {"output_quality": 0.1, "process_alignment": 0.9}},
            0.1,
        ),
        ({"bundle": "default", "weights": {"required_tools": 0.7}}, {}, 0.5),
        # A check that a bundle gives no weight cannot fail beside a good score.
        ({"bundle": "default"}, {"json_schema": {"properties": {"attempts": {"minimum": 3}}}}, 0),
    ],
)
def test_bundles(project, eval, metadata, score):
    metadata = metadata | {"process_expectations": {"required_tools": ["refund"]}}
    project.define(
        [{"input": REPLY, "expected": "six years", "metadata": metadata}], ECHO, eval=eval
    )
    assert project.trials()[0]["score"] == pytest.approx(score)


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("rule", ["min_metrics", "max_metric_drops"])
def test_any_metric_can_be_gated(project, deterministic, rule):
    """The cases fail before and after, and the part that falls hardly moves their score."""
    code = (
        "answer = lambda n: {'output': 'no', 'tool_calls': [{'name': 'f', 'arguments': {'n': n}}]}"
    )
    cases = [
        {"input": n, "expected": "yes", "expected_calls": [{"name": "f", "kwargs": {"n": n}}]}
        for n in range(8)
    ]
    gate = {"deterministic": deterministic, "tolerance": 0.9 if deterministic else 0.02}
    gate[rule] = {"trajectory.argument_fidelity": 0.8 if rule == "min_metrics" else 0.2}
    project.define(cases, code, eval={"weights": {"expected": 100}}, gate=gate)
    project("baseline", "update")
    judged(project, 0)
    project.edit("agent.py", "'n': n", "'n': n % 2")
    assert rule in [f["rule"] for f in judged(project, 3)["findings"] if f["verdict"] == "fail"]
    project.edit("gatewright.yaml", "argument_fidelity", "argument_fidelty")
    assert "no trial was scored on it" in project("gate", code=None).out


def test_a_scorer_of_ones_own(project):
    project.write("scorers.py", project("scorer", "template").out)
    check = {"python": {"entrypoint": "scorers:brevity", "settings": {"most_words": 2}}}
    cases = [{"id": "long", "input": "a b c d"}, {"id": "short", "input": "a"}]
    project.define(cases, ECHO, eval={"checks": check})
    assert [(t["score"], t["status"]) for t in project.trials()] == [(0.5, "failed"), (1, "passed")]
    assert "0 errors, 0 warnings" in project("scorer", "lint").out
    project("baseline", "update")
    project.edit("scorers.py", "0 < words <= most_words", "True")
    assert "scorer `brevity` edited" in project("gate", code=3).out
    assert "passed every answer" in project("scorer", "lint").out
    for kind, name in (("trajectory", "no_errors"), ("dialogue", "moves_on")):
        project.write("scorers.py", project("scorer", "template", "--kind", kind).out)
        project.define([{"input": REPLY, "checks": {"python": f"scorers:{name}"}}])
        assert project.trials()[0]["status"] == "passed"


def test_what_a_scorer_may_return(project):
    code = """
        import os
        def given(trial, case):
            if case.metadata["result"] == "crash": os._exit(1)
            return case.metadata["result"] if trial.output else 1 / 0
    """
    project.write("mine.py", code)
    full = {
        "value": 0.4,
        "passed": True,
        "reason": "Fine",
        "provenance": "human",
        "parts": {"a": 0.5},
    }
    results = [True, 0.9, full, 2, None, {"valeu": 1}, {"reason": "?"}, "crash"]
    cases = [
        {"id": str(n), "input": "x", "metadata": {"result": each}} for n, each in enumerate(results)
    ]
    project.define(cases, ECHO, eval={"checks": {"python": "mine:given"}})
    trials = project.trials(code=2)
    assert [trial["status"] for trial in trials] == ["passed", "failed", "passed", *["unknown"] * 5]
    assert trials[2]["scores"][0]["provenance"] == "human"
    assert project.run("--case", "2").cases["2"]["metrics"] == {"given": 0.4, "given.a": 0.5}
    assert "ZeroDivisionError" in project("scorer", "lint", code=3).out
    assert "provenance" in json.dumps(project("scorer", "schema").json)


def test_agent_workbenchs_sample_project(project):
    source = public_data("awb-project", "samples")
    shutil.copytree(source / "bikedesk", project.root / "bikedesk")
    shutil.copy(source / ".agent-workbench/evals/desk.jsonl", project.root)
    code = """
        from bikedesk.desk import respond
        def answer(text, context):
            said = respond(text, context.turns, {"open_ticket", "handbook_search", "order_lookup"})
            return said | {"output": said["final_output"], "evidence": said["evidence_records"],
                           "trace": said["workflow_trace"]}
    """
    project.define("desk.jsonl", code, eval={"bundle": "default"})
    result = project.run()
    assert not result.err
    assert {id for id, case in result.cases.items() if not case["passes"]} == {
        "gift-card-gap",
        "hours-partial",
    }
