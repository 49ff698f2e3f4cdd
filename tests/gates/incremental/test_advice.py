"""What `validate`, `doctor`, `power` and a dry run say of `incremental`, and its guard."""

import json
import shutil

import pytest

from gates.test_replayed_gates import AGENT

CASES = [{"id": f"c{n}", "input": f"c{n}", "expected": f"c{n}"} for n in range(6)]
STATISTICAL = {"deterministic": False, "baseline_trials": 3}
# It reports all that the gateway would have seen of a call.
SELF_REPORTING = """
    def answer(input):
        steps = [{"kind": "model", "name": "m"}]
        return {"output": input, "usage": {"tokens": 20}, "trajectory": steps}
"""


def baselined(project, server, **gate):
    project.define(CASES, agent=server.agent(price={"input": 1000, "output": 1000}), gate=gate)
    project("baseline", "update")
    return project.commit()


def remarks(project):
    checks = project("doctor", "--offline", "--json", code=None).json["checks"]
    return [(c["state"], c["message"]) for c in checks if c["subject"] == "check: incremental"]


def outlooks(project, *options):
    (plan,) = project("gate", "--dry-run", "--json", *options).json["plans"]
    return {each["name"]: (each["trials"], each["tokens"]) for each in plan["outlooks"]}


def test_turning_it_on_needs_an_acceptance_and_turning_it_off_does_not(project, server):
    base = baselined(project, server)
    project.edit("gatewright.yaml", '"deterministic"', '"incremental": false, "deterministic"')
    assert project("plan", "--base", base, "--json").gate["lowered"] == []

    project.edit("gatewright.yaml", '"incremental": false', '"incremental": true')
    gate = project("gate", "--base", base, "--json", code=3).gate
    assert gate["lowered"] == ["it loosens `incremental` from false to true"]
    # That option would leave the baseline without recordings.
    assert "--new-cases" not in str(gate["findings"])
    project("baseline", "update", "--accept", "It is cheaper", "--base", base)
    assert project("gate", "--base", base, "--json").gate["accepted"] == "It is cheaper"

    base = project.commit()
    project.edit("gatewright.yaml", '"incremental": true', '"incremental": false')
    assert project("gate", "--base", base, "--json").gate["lowered"] == []


@pytest.mark.parametrize(
    ("agent", "rules", "said"),
    [
        ({}, {"mode": "stub"}, "does nothing without `mode: live`"),
        ({}, {"max_latency_growth": 1}, "the gate limits latency"),
        ({"adapter": "http", "url": "http://127.0.0.1:1/chat"}, {}, "does not start"),
    ],
)
def test_validate_warns_where_nothing_can_be_replayed(project, agent, rules, said):
    project.define(CASES, AGENT, agent=agent, gate={"incremental": True, **rules})
    text = project("validate").text
    assert said in text and "remove it" in text


def test_it_is_suggested_with_its_saving(project, server):
    baselined(project, server, **STATISTICAL)
    ((state, message),) = remarks(project)
    assert state == "pass"
    assert "`incremental: true` would save at least 6 live trials, 120 tokens, cost 0.12" in message

    power = project("power", "--pull-requests", 2, "--json").gate
    assert "`incremental: true`" in power["suggestion"]
    assert [check["cases"] for check in power["touched"]] == [0, 1, 2, 6]
    trials = [check["trials"] for check in power["touched"]]
    assert trials[0] == 0 < trials[1] < trials[-1] == power["options"][0]["trials"]


@pytest.mark.exhaustive
def test_it_is_suggested_only_for_calls_through_the_gateway(project, server):
    project.env["OPENAI_BASE_URL"] = server.url
    project.define(CASES[:1], AGENT)
    project("baseline", "update")
    assert len(remarks(project)) == 1
    # A fresh clone has only the baseline to go by.
    shutil.rmtree(project.root / ".gatewright")
    assert len(remarks(project)) == 1

    project.define(CASES[:1], gate={"trigger": "schedule"})
    assert remarks(project) == []
    project.define(CASES[:1], SELF_REPORTING)
    (project.root / "baselines/check.json").unlink()
    project("baseline", "update")
    assert json.loads(project.read("baselines/check.json"))["summary"]["usage"]["tokens"] == 20
    assert remarks(project) == []


def test_doctor_examines_the_recordings(project, server):
    def only_warning():
        ((state, message),) = remarks(project)
        assert state == "warning"
        return message

    baselined(project, server, incremental=True)
    assert remarks(project) == [("pass", "6 recorded trials can be replayed")]
    project.git("rm", "-rq", "--cached", "recordings")
    assert "are not committed" in only_warning()
    project.write(".gitignore", "recordings/\n")
    assert "git ignores recordings" in only_warning()
    project.write("recordings/bot/suite/c1.0.json", "{")
    assert only_warning() == (
        "`c1` cannot be replayed: one of its recordings cannot be read: it is not JSON; "
        "run `gatewright baseline update check`"
    )


def test_a_dry_run_gives_the_range_from_no_case_touched_to_all(project, server):
    baselined(project, server, incremental=True)
    server.requests.clear()
    assert outlooks(project) == {
        "if no case is touched": (0, 0),
        "if one is": (1, 20),
        "if 2 are": (2, 40),
        "if all are": (6, 120),
    }
    assert outlooks(project, "--mode", "live") == {}
    (project.root / "recordings/bot/suite/c1.0.json").unlink()
    assert outlooks(project)["if no case is touched"] == (1, 20)
    project.edit("gatewright.yaml", '"deterministic"', '"max_average_latency": 9, "deterministic"')
    assert outlooks(project) == {}
    assert server.requests == []
