"""Scorers of process, evidence and plans, and the bundles that weigh them."""

import pytest

from echoing import ECHO, REPLY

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
