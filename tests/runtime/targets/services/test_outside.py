"""A service that Gatewright does not start may change at any time, and cannot be seen into."""

import pytest

from .services import STARTED, cases_of, faults, said


def test_it_cannot_be_replayed_stubbed_or_recorded(project, service):
    project.define(cases_of("a"), agent=service.agent())
    for options in (["--mode", "replay"], ["--mode", "stub"], ["--record"]):
        refusal = project("run", "bot", "suite", *options, code=1).text
        assert f"does not start, so it cannot {options[-1].strip('-')}" in " ".join(refusal.split())
    project.define(cases_of("a"), agent=service.agent(), gate={"mode": "replay"})
    assert "cannot replay" in project("validate", code=1).text
    assert service.asked == []


def test_it_is_never_taken_for_unchanged(project, service):
    project.define(cases_of("a"), agent=service.agent())
    project("baseline", "update")
    project.run()
    service.reply = lambda _: said({"answer": "rude"})
    assert project.run("--resume").cases["a"]["passes"] == 0
    assert "service not compared" in project("gate", code=3).out
    assert "may have changed" in project("baseline", "update", "--new-cases", code=1).text


@pytest.mark.exhaustive
def test_a_statistical_gate_runs_no_old_agent_and_carries_nothing_over(project, service):
    gate = {"deterministic": False, "baseline_trials": 5, "control": True}
    project.define(cases_of(*"abcdef"), agent=service.agent(), gate=gate)
    project("baseline", "update")
    project.commit()
    honest = service.reply
    service.reply = lambda _: said({"answer": "rude"})
    assert "Gatewright did not start" in project("gate", "--base", "HEAD", "--json", code=3).out
    service.reply = honest
    assert project("gate", "--base", "HEAD", "--json").gate["verdict"] == "pass"


def test_checks_on_a_workspace_are_unknown(project, service):
    absent = {"id": "a", "input": "a", "checks": [{"file": {"path": "junk", "exists": False}}]}
    project.define([absent, *cases_of("b")], agent=service.agent())
    trials = project.trials(code=2)
    assert [trial["status"] for trial in trials] == ["unknown", "passed"]
    assert "does not work in the workspace" in faults(trials)["a"]


def test_another_members_calls_do_not_speak_for_it(project, service):
    cases = [{"id": "a", "input": "a", "checks": {"forbidden_tools": ["wipe"]}}]
    project.define(cases, "answer = lambda text: {'output': text, 'tool_calls': ['look']}")
    members = (
        f"kind: Workload\nid: both\nchain: [bot, web]\n---\n{service.agent(kind='Agent', id='web')}"
    )
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{members}\n")
    assert "`web` is a service" in project("run", "both", "suite", "--json", code=2).out


EDITS = {
    "`output`": {"output": "id"},
    "`body`, `start`, `url`": {"start": None, "url": "http://127.0.0.1:8000/chat"},
    None: {"start": ["serve", "8000"], "url": "http://127.0.0.1:8000/v2", "body": {"q": "{input}"}},
}


@pytest.mark.parametrize(("keys", "edit"), EDITS.items())
def test_editing_how_a_service_is_measured_needs_an_acceptance(project, keys, edit):
    agent = STARTED | {"start": ["serve"]}
    project.define(cases_of("a"), agent=agent, gate={"trigger": "schedule"})
    project.commit()
    edited = {key: value for key, value in (agent | edit).items() if value}
    project.define(cases_of("a"), agent=edited, gate={"trigger": "schedule"})
    options = "--base", "HEAD", "--trigger", "pull_request", "--json"
    gates = project("gate", *options, code=3 if keys else 0).json["gates"]
    phrase = f"it edits the {keys} by which the service `bot` is measured"
    assert [gate["lowered"] for gate in gates] == ([[phrase]] if keys else [])
