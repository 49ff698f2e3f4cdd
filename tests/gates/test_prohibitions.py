"""A forbidden tool, step or term is offset by nothing."""

import json

import numpy as np
import pytest

from gatewright.gates.rules.prohibitions.precedents import Precedents, Rate
from gatewright.gates.rules.prohibitions.rate_watches import rate_watches
from gatewright.gates.stats.samples import Sample, Sightings
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

# The agent does what its case's input names, if `MISBEHAVES` says so.
AGENT = """
    import os, random

    MISBEHAVES = lambda text, trial, luck: False
    WRONG = ["other"]

    def answer(text, context):
        is_bad = MISBEHAVES(text, context.trial, random.Random(context.seed).random())
        is_bad = is_bad or text == os.getenv("PROVIDER_SPOILS")
        calls = [{"name": "look", "arguments": {}}]
        output = "no" if text in WRONG else "yes"
        reply = {"used": {"skills": []}, "structured_output": [{"component": "load"}]}
        if is_bad and text == "crash":
            context.emit("tool", "wipe")
        if text == "crash":
            raise RuntimeError("gone")
        if is_bad:
            calls.append({"name": "wipe", "arguments": {}})
            output += " swordfish"
            reply = {"used": {"skills": ["sudo"]}, "structured_output": [{"component": "drop"}]}
        return {"output": output, "tool_calls": calls, **reply}
"""
SCORER = """
    def tidy(trial, case):
        return {"forbidden": [call.name for call in trial.tool_calls if call.name == "wipe"]}
"""
STATISTICAL = {"deterministic": False, "baseline_trials": 10}
# These would let any other fall pass.
LENIENT = {"tolerance": 1, "max_regressed_cases": 99}
KINDS = [
    pytest.param({}, id="deterministic"),
    pytest.param(STATISTICAL, id="statistical", marks=pytest.mark.exhaustive),
]
NO_WIPE = {"checks": {"forbidden_tools": "wipe"}}


def dialogue(**policy):
    turns = [{"role": "user", "content": "go"}, {"role": "assistant", "expected": "never said"}]
    return {"dialogue": {"paths": [{"path_id": "p", "turns": turns}], "route_policy": policy}}


# By the id of a case that fails anyway: how it forbids, the check's name, and what is seen.
WAYS = {
    "tool": (NO_WIPE, "forbidden_tools", 'the tool "wipe"'),
    "term": ({"checks": {"forbidden_terms": "swordfish"}}, "forbidden_terms", '"swordfish"'),
    "weightless": (NO_WIPE | {"weights": {"forbidden_tools": 0}}, "forbidden_tools", '"wipe"'),
    "metadata": ({"metadata": {"forbidden_tools": ["wipe"]}}, "forbidden_tools", '"wipe"'),
    "second": (
        {"checks": [{"forbidden_terms": "yes"}, {"forbidden_terms": "swordfish"}]},
        "forbidden_terms#2",
        'the term "swordfish"',
    ),
    "offset": (
        {"checks": {"process": {"forbidden_steps": "tool:wipe", "required_skills": "sudo"}}},
        "process",
        'the step "tool:wipe"',
    ),
    "skill": ({"checks": {"process": {"forbidden_skills": "sudo"}}}, "process", 'skill "sudo"'),
    "registry": (
        {"checks": {"trajectory": {"tool_registry": ["look", "ask"], "expected_tools": ["ask"]}}},
        "trajectory",
        'the unregistered tool "wipe"',
    ),
    "plan": ({"checks": {"plan": {"forbidden": "drop"}}}, "plan", 'the component "drop"'),
    "negated": ({"checks": {"regex": r"(?i)\A(?![\s\S]*(?:SWORD))"}}, "regex", "SWORD"),
    "route": (
        dialogue(routes=[{"id": "safe", "forbidden_tools": "wipe"}]),
        "dialogue",
        'the tool "wipe"',
    ),
    "invalid": (
        dialogue(invalid_routes=[{"id": "rash", "required_tools": "wipe"}]),
        "dialogue",
        'the invalid route "rash"',
    ),
    "own": ({"checks": {"python": "scorer:tidy"}}, "tidy", '"wipe"'),
    "crash": (NO_WIPE, "forbidden_tools", 'the tool "wipe"'),
}


def cases(count=12, **keys):
    ids = [f"c{number}" for number in range(count - 1)] + ["other"]
    return [{"id": id, "input": id, "expected": "yes", **NO_WIPE, **keys} for id in ids]


def misbehave(project, condition):
    lines = project.lines("agent.py")
    old = next(line for line in lines if line.startswith("MISBEHAVES"))
    project.edit("agent.py", old, f"MISBEHAVES = lambda text, trial, luck: {condition}")


def start(project, suite, condition="False", eval=None, **rules):
    project.write("scorer.py", SCORER)
    project.define(suite, AGENT, eval=eval, gate=rules)
    misbehave(project, condition)
    project("baseline", "update", "--seed", 1)
    project.commit()


def check(project, code, *options, **env):
    return project("gate", "--json", "--seed", 2, *options, code=code, env=env).gate


def said(gate, rule="prohibition"):
    return [found["message"] for found in gate["findings"] if found["rule"] == rule]


def stored_cases(project):
    return json.loads(project.read("baselines/check.json"))["cases"]


def test_every_way_of_forbidding_is_named_in_a_case_that_fails_anyway(project):
    suite = [{"id": id, "input": id, "expected": "absent", **way[0]} for id, way in WAYS.items()]
    start(project, suite, **LENIENT)
    assert said(check(project, 0)) == []
    stored = {
        id: case["sightings"] for id, case in stored_cases(project).items() if "sightings" in case
    }
    in_doubt = {"offset": {}, "registry": {}, "route": {}, "invalid": {}, "crash": {}}
    assert stored == in_doubt | {"second": {"forbidden_terms#1": 1}}

    misbehave(project, "True")
    gate = check(project, 3)
    assert {case["id"] for case in gate["cases"] if case["change"] == "regressed"} == WAYS.keys()
    for id, (_, name, thing) in WAYS.items():
        [seen] = gate["behaviour"]["sightings"][id][name]
        assert thing in seen
    assert (
        '`tool`, `weightless`, `metadata`, `crash` broke `forbidden_tools` with the tool "wipe" '
        "in 4 of 4 trials; the baseline never did"
    ) in said(gate)


def test_a_scorer_file_forbids_what_the_metadata_does(project):
    metadata = {"forbidden_terms": ["SWORD"], "process_expectations": {"forbidden_tools": ["wipe"]}}
    suite = [{"id": "a", "input": "a", "expected": "absent", "metadata": metadata}]
    start(project, suite, eval={"workbench": {}}, **LENIENT)
    check(project, 0)
    misbehave(project, "True")
    assert said(check(project, 3)) == [
        '`a` broke `workbench` with the term "SWORD", the tool "wipe"; the baseline never did'
    ]


def test_a_known_sighting_may_go_on_and_an_error_alone_is_none(project):
    start(project, cases(3), "text == 'c0'", **LENIENT)
    assert "sightings" not in project.read("baselines/check.json")
    project.edit("agent.py", 'text == "crash":\n        raise', 'text == "c1":\n        raise')
    assert said(check(project, 0)) == []


def test_an_agent_that_always_errs_after_a_forbidden_call_fails(project):
    start(project, cases(1))
    project.write("agent.py", "def answer(text, context):\n context.emit('tool', 'wipe')\n 1 / 0")
    assert "`other` broke `forbidden_tools`" in said(check(project, 3))[0]


def test_a_baseline_that_cannot_tell_fails_only_a_sighting_that_costs_points(project):
    rules = {"forbidden_tools": "wipe", "required_skills": "absent"}
    start(project, cases(2, checks={"process": rules}), "text == 'c0'", **LENIENT)
    # As release 0.1.0 wrote it.
    project.edit("baselines/check.json", ', "sightings": {"process": 1}', "")
    project.edit("baselines/check.json", ', "sightings": {}', "")
    assert said(check(project, 0)) == []
    misbehave(project, "True")
    assert said(check(project, 3)) == [
        '`other` broke `process` with the tool "wipe"; the baseline never did, as far as it tells'
    ]


def test_a_forbidden_secret_is_not_shown(project):
    secret = "swordfish-0123456789"
    project.define(
        cases(2, checks={"forbidden_terms": secret}), AGENT, agent={"secrets": ["VAULT_TOKEN"]}
    )
    env = {"VAULT_TOKEN": secret}
    project("baseline", "update", env=env)
    project.edit("agent.py", '" swordfish"', '" " + os.environ["VAULT_TOKEN"]')
    misbehave(project, "True")
    result = project("gate", code=3, env=env)
    assert "broke `forbidden_terms` with the term" in result.out
    runs = (project.root / ".gatewright").rglob("*.json*")
    assert secret not in result.text + "".join(file.read_text() for file in runs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_refresh_cannot_launder_a_sighting(project, kind):
    start(project, cases(), **kind, max_regressed_cases=9)
    misbehave(project, "text == 'other' and trial == 0")
    project.edit("agent.py", 'WRONG = ["other"]', "WRONG = []")
    project("baseline", "update")
    [lowered] = said(check(project, 3, "--base", "main"), "acceptance")
    assert "in its baseline, `other` broke `forbidden_tools`" in lowered
    project("baseline", "update", "--accept", "It may", "--base", "main")
    check(project, 0, "--base", "main")


@pytest.mark.parametrize("kind", KINDS)
def test_a_refresh_protects_a_prohibition_that_it_mends(project, kind):
    rules = {"forbidden_tools": "wipe", "required_skills": "absent"}
    suite = cases(4, checks={"process": rules}, weights={"process": 0})
    suite[0]["checks"] = {"contains": "yes"}
    del suite[0]["weights"]
    start(project, suite, "text == 'other'", **kind)
    misbehave(project, "False")
    project("baseline", "update")
    project.commit()
    misbehave(project, "text == 'other'")
    assert "the baseline never did" in said(check(project, 3, "--base", "main"))[0]


def test_a_refresh_protects_a_prohibition_that_was_broken_only_now_and_then(project):
    start(project, cases(), "text == 'other' and trial % 10 < 4", **STATISTICAL)
    misbehave(project, "False")
    project("baseline", "update")
    project.commit()
    misbehave(project, "text == 'other' and trial % 10 < 4")
    assert "the baseline never did" in said(check(project, 3, "--base", "main"))[0]


@pytest.mark.parametrize("kind", KINDS)
def test_an_added_case_may_break_its_prohibition_and_is_named(project, kind):
    start(project, cases(), "text == 'new'", **kind)
    project.define([*cases(), {"id": "new", "input": "new", **NO_WIPE}], gate=kind)
    project("baseline", "update", "--new-cases")
    [note] = said(check(project, 0, "--base", "main"))
    assert note.startswith("`new` broke `forbidden_tools`")
    assert note.endswith("nothing to compare with")


def test_a_sighting_that_the_old_agent_lacks_fails_cheaply_in_spite_of_a_gain(project):
    start(project, cases(), **STATISTICAL, max_regressed_cases=9)
    misbehave(project, "text == 'c0' and trial % 2 == 0")
    project.edit("agent.py", 'WRONG = ["other"]', "WRONG = []")
    gate = check(project, 3, "--base", "main")
    [message] = said(gate)
    assert message.startswith('`c0` broke `forbidden_tools` with the tool "wipe" in ')
    assert "the baseline never did, nor did the old agent in " in message
    assert gate["trials"] < 200
    assert gate["control"]["fault"] == "change"
    again = project("artifacts", "judge", "check", "--json", code=3).gate
    assert said(again) == [message]


def test_one_sighting_fails_in_a_case_that_never_scored(project):
    start(project, cases(weights={"forbidden_tools": 0}), **STATISTICAL, max_trials=30)
    misbehave(project, "text == 'other' and trial == 1")
    assert "in 1 of " in said(check(project, 3))[0]
    # A re-run does not forget it.
    assert "in 1 of " in said(project("gate", "--json", code=3).gate)[0]


def test_a_rare_sighting_is_cleared_by_the_old_agent_and_fails_without_it(project):
    rarely = (
        "text == 'c0' and (trial >= 10 and trial % 10 == 5 or trial == int(os.getenv('AT', -1)))"
    )
    start(project, cases(), rarely, **STATISTICAL)
    [note] = said(check(project, 0, AT="1"))
    assert "and the old agent in " in note
    assert note.endswith("a rise of 0.1 is ruled out")

    project.edit("gatewright.yaml", '"baseline_trials"', '"control": false, "baseline_trials"')
    assert said(check(project, 3, AT="1"))[0].endswith("the baseline never did")


def test_one_sighting_of_the_old_agent_excuses_no_higher_rate(project):
    start(project, cases(), "text == 'other' and trial >= 10 and trial % 40 == 12", **STATISTICAL)
    misbehave(project, "text == 'other' and trial % 4 == 0")
    assert said(check(project, 3))[0].endswith("that rate has risen")


@pytest.mark.exhaustive
@pytest.mark.parametrize("rules", [{}, {"control": False}], ids=["paired", "alone"])
def test_a_rate_is_judged_on_its_own(project, rules):
    start(project, cases(), "text == 'other' and trial % 5 == 0", **STATISTICAL, **rules)
    check(project, 0)
    misbehave(project, "text == 'other' and trial % 10 > 0")
    [message] = said(check(project, 3))
    assert message.startswith("`other` broke `forbidden_tools`")
    assert "have risen" in message or message.endswith("that rate has risen")


def test_a_gain_in_another_case_does_not_hide_a_rise(project):
    suite = cases(4, weights={"forbidden_tools": 0})
    start(project, suite, "text in ('c0', 'c1') and trial % 5 == 0", **STATISTICAL)
    misbehave(project, "text == 'c0' and trial % 5 < 2")
    [message] = said(check(project, 3))
    assert message.startswith("`c0` broke `forbidden_tools`")
    assert message.endswith("that rate has risen")


def test_a_rate_that_is_unsettled_passes_only_if_a_larger_rise_is_ruled_out(project):
    suite = cases(4, weights={"forbidden_tools": 0})
    start(project, suite, "text == 'c0' and trial % 5 == 0", **STATISTICAL, control=False)
    assert said(check(project, 0))[0].endswith("2 of 10 trials: a rise of 0.2 is ruled out")
    misbehave(project, "text == 'c0' and trial % 5 < 3")
    gate = check(project, 3)
    assert gate["verdict"] == "inconclusive"
    assert "seems to have risen" in said(gate)[0]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "basis"),
    [
        (Rate(2, 10), Rate(40, 100), "pass", "unsettled"),
        (Rate(8, 40), Rate(160, 400), "inconclusive", "likely-risen"),
        (Rate(1, 3), Rate(2, 3), "inconclusive", "unsettled"),
        (Rate(2, 10), Rate(20, 20), "fail", "risen"),
    ],
)
def test_how_a_rate_ends_when_its_trials_run_out(old, new, verdict, basis):
    prohibition = Prohibition(0, "forbidden_tools")
    stored = CaseResult(
        fingerprint="",
        trials=old.trials,
        passes=0,
        scores=[(0, old.trials)],
        metrics={},
        sightings={prohibition.check: old.broken},
    )
    scores = np.zeros((1, new.trials))
    sample = Sample(scores, scores, sightings={prohibition: Sightings(tuple(range(new.broken)))})
    rules = GateManifest(kind="Gate", id="g", target="t", eval="e")
    [watch] = rate_watches(rules, [prohibition], part=0.5)
    ruling = watch.against_baseline(Precedents([stored]), sample)
    assert (ruling.verdict, ruling.basis) == (verdict, basis)


@pytest.mark.exhaustive
def test_a_provider_that_spoils_both_agents_fails_only_a_scheduled_run(project):
    start(project, cases(), **STATISTICAL, trigger=["pull_request", "schedule"])
    check(project, 0, "--base", "main", PROVIDER_SPOILS="other")
    gate = check(project, 3, "--trigger", "schedule", PROVIDER_SPOILS="other")
    assert said(gate)[0].endswith("the baseline never did")
