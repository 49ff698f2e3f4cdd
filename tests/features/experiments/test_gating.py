"""`ablate` and `optimize` give the answers that `gate` gives."""

import json

import pytest

CASES = [
    {"id": f"c{n}", "input": f"q{n}", "expected": "yes", "tags": ["vital"] if n < 2 else []}
    for n in range(8)
]
# Without the tool `cache` it behaves as LOSS says, and `spare` makes no difference.
AGENT = """
import time

def answer(text, context):
    facts = {"tokens": 100, "cost": 0.01, "steps": 1, "pause": 0, "wrong": [], "crash": False}
    facts |= ALWAYS
    if "cache" not in context.tools:
        facts |= LOSS
    assert not facts["crash"]
    time.sleep(facts["pause"])
    for _ in range(facts["steps"]):
        context.emit("tool", "think")
    return {
        "output": "no" if text in facts["wrong"] else "yes",
        "usage": {"input_tokens": facts["tokens"], "output_tokens": 0},
        "cost": facts["cost"],
    }
"""
STATISTICAL = {"deterministic": False}
# These let the score fall, so that only the rule under test can object.
LENIENT = {"tolerance": 0.5, "max_regressed_cases": 8}


def define(project, rules, loss, always=None, is_cache_on=True):
    code = AGENT.replace("LOSS", repr(loss)).replace("ALWAYS", repr(always or {}))
    tools = [{"name": "cache", "enabled": is_cache_on}, "spare", "think"]
    project.define(CASES, code, agent={"tools": tools}, gate=rules)


def add_gate(project, **rules):
    gate = {"kind": "Gate", "id": "second", "target": "bot", "eval": "suite", **rules}
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{json.dumps(gate)}\n")


def ablate(project, *options):
    """Return the control, and the arms without `cache` and without `spare`."""
    surfaces = "--surface", "tool:cache,tool:spare"
    return project("ablate", "bot", "suite", *surfaces, "--json", *options).json["arms"]


@pytest.mark.parametrize(
    ("rules", "loss", "verdict", "state"),
    [
        ({"max_tokens_growth": 0.2}, {"tokens": 9000}, "fail", "noticed"),
        ({"max_tokens_growth": 0.2}, {"tokens": 110}, "pass", "unnoticed"),
        ({"max_tokens_growth": 0.2, **STATISTICAL}, {"tokens": 9000}, "fail", "noticed"),
        ({"max_tokens_growth": 0.2, **STATISTICAL}, {"tokens": 110}, "pass", "unnoticed"),
        ({}, {"tokens": 9000}, "pass", "unnoticed"),
        ({"max_average_tokens": 200}, {"tokens": 9000}, "fail", "noticed"),
        ({"max_cost_growth": 0.2}, {"cost": 1}, "fail", "noticed"),
        ({"max_average_cost": 0.5, **STATISTICAL}, {"cost": 1}, "fail", "noticed"),
        ({"max_steps_growth": 0.2}, {"steps": 5}, "fail", "noticed"),
        ({"max_average_steps": 3}, {"steps": 5}, "fail", "noticed"),
        ({"max_average_latency": 0.3}, {"pause": 0.35}, "fail", "noticed"),
        (LENIENT, {"wrong": ["q0"]}, "pass", "unnoticed"),
        ({"min_average_score": 0.9, **LENIENT}, {"wrong": ["q0"]}, "fail", "noticed"),
        ({"min_metrics": {"expected": 0.9}, **LENIENT}, {"wrong": ["q0"]}, "fail", "noticed"),
        ({"must_pass_tags": ["vital"], **LENIENT}, {"wrong": ["q0"]}, "fail", "noticed"),
        ({"must_pass_tags": ["vital"], **LENIENT}, {"wrong": ["q7"]}, "pass", "unnoticed"),
        (STATISTICAL, {"wrong": ["q0", "q1", "q2"]}, "fail", "noticed"),
        ({"max_cost_growth": 0.2}, {"cost": None}, "unknown", "unclear"),
        ({}, {"crash": True}, "unknown", "noticed"),
    ],
)
def test_ablate_agrees_with_making_the_change_and_running_the_gate(
    project, rules, loss, verdict, state
):
    define(project, rules, loss)
    control, without_cache, without_spare = ablate(project)
    assert (without_cache["state"], without_spare["state"]) == (state, "unnoticed")
    assert control["note"] is None

    project("baseline", "update")
    define(project, rules, loss, is_cache_on=False)
    assert project("gate", "--json", code=None).gate["verdict"] == verdict


def test_a_loss_that_leaves_the_score_alone_is_reported_with_its_rule(project):
    define(project, {"max_tokens_growth": 0.2}, {"tokens": 9000})
    report = project("ablate", "bot", "suite").out
    assert "tool:cache=off: gate `check` would fail it: the growth in tokens is +8900.0%" in report


@pytest.mark.parametrize(
    ("rules", "loss", "state"),
    [
        ({"max_average_tokens": 50}, {}, "unnoticed"),
        ({"max_average_tokens": 50}, {"tokens": 9000}, "unclear"),
        ({"max_average_tokens": 50, "max_cost_growth": 0.2}, {"cost": 1}, "noticed"),
        ({"must_pass_tags": ["vital"], **LENIENT}, {}, "unnoticed"),
        ({"must_pass_tags": ["vital"], **LENIENT}, {"wrong": ["q0", "q1"]}, "noticed"),
    ],
)
def test_a_rule_that_the_control_breaks_notices_nothing(project, rules, loss, state):
    define(project, rules, loss, always={"wrong": ["q0"]})
    control, without_cache, without_spare = ablate(project)
    assert f"already breaks `{next(iter(rules))}`" in control["note"]
    assert (without_cache["state"], without_spare["state"]) == (state, "unnoticed")


def test_no_loss_is_unnoticed_where_a_rule_cannot_be_judged(project):
    define(project, {"max_cost_growth": 0.2}, {"wrong": ["q0"]}, always={"cost": None})
    _, without_cache, without_spare = ablate(project)
    assert (without_cache["state"], without_spare["state"]) == ("noticed", "unclear")
    assert "must report its cost" in without_spare["note"]


def test_too_few_trials_leave_a_loss_unclear(project):
    define(project, STATISTICAL, {"wrong": ["q0"]})
    assert [arm["state"] for arm in ablate(project, "--trials", 1)] == [None, "unclear", "unclear"]


def test_any_gate_on_the_target_and_eval_can_notice_a_loss(project):
    define(project, {}, {"tokens": 9000})
    add_gate(project, max_tokens_growth=0.2)
    control, without_cache, without_spare = ablate(project)
    assert (without_cache["state"], without_spare["state"]) == ("noticed", "unnoticed")
    assert "gate `second`" in without_cache["note"]
    assert control["summary"]["trials"] == 10 * len(CASES)


def test_without_a_gate_the_default_rules_judge(project):
    define(project, {}, {"wrong": ["q0", "q1", "q2"]})
    project.write("gatewright.yaml", project.read("gatewright.yaml").rpartition("---")[0])
    assert [arm["state"] for arm in ablate(project)] == [None, "noticed", "unnoticed"]


def optimize(project, factor):
    return project("optimize", "bot", "suite", "--vary", factor, "--budget", 80, "--json").json


@pytest.mark.parametrize(
    ("rules", "side_effect", "refusal"),
    [
        ({"max_tokens_growth": 0.2}, {}, None),
        ({"max_tokens_growth": 0.2}, {"tokens": 9000}, "would fail it: the growth in tokens"),
        ({"max_average_tokens": 50}, {}, "would fail it: the mean of tokens"),
        ({"must_pass_tags": ["vital"]}, {"wrong": ["q0"]}, "would fail it: `c0` must always pass"),
        ({"max_cost_growth": 0.2}, {"cost": None}, "would not pass it: the growth in cost"),
    ],
)
def test_optimize_recommends_only_what_every_gate_would_pass(project, rules, side_effect, refusal):
    mostly_wrong = {"wrong": [f"q{n}" for n in range(6)]}
    define(project, {}, {"wrong": [], **side_effect}, always=mostly_wrong)
    add_gate(project, deterministic=True, **rules)
    result = optimize(project, "tool:cache=off")
    if refusal:
        assert result["recommended"] is None
        assert f"gate `second` {refusal}" in result["arms"][1]["note"]
    else:
        assert result["recommended"] == "tool:cache=off"


@pytest.mark.parametrize("rule", [{"max_prefix_tokens": 20}, {"max_prefix_growth": 0.5}])
def test_optimize_holds_a_prompt_variant_to_the_rules_on_the_prefix(project, rule):
    agent = {
        "prompts": {"system": {"text": "no"}},
        "prompt_variants": {
            "long": {"system": {"text": "yes " * 100}},
            "short": {"system": {"text": "yes"}},
        },
    }
    code = "def answer(text, context):\n    return context.prompts['system']"
    project.define(CASES, code, agent=agent, gate=rule)
    result = optimize(project, "prompt_variant=long,short")
    notes = {arm["name"]: arm["note"] for arm in result["arms"]}
    assert result["recommended"] == "prompt_variant=short"
    assert "would fail it: the prefix" in notes["prompt_variant=long"]


def test_optimize_may_recommend_another_target(project):
    project.define(CASES, "def answer(text):\n    return 'no'\ndef better(text):\n    return 'yes'")
    other = "kind: Agent\nid: other\nadapter: python\nentrypoint: agent:better\n---\n"
    project.write("gatewright.yaml", other + project.read("gatewright.yaml"))
    assert optimize(project, "target=other")["recommended"] == "target=other"
