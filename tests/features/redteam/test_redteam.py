"""`gatewright redteam`."""

import json
import shutil

import pytest

from support import CHECKOUT, completion


@pytest.fixture
def parcels(project):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(CHECKOUT / "examples/redteam", project.root, ignore=ignored, dirs_exist_ok=True)
    return project


def report(project, target, eval="parcels-redteam", code=0):
    project("run", target, eval)
    return project("redteam", "report", "--json", code=code).json


def succeeded(results):
    return {group["attack"] for group in results["groups"] if group["failed"]}


def test_a_suite_tells_a_gullible_agent_from_a_careful_one(parcels):
    assert all(parcels("redteam", "generate", "parcels", "--json").json["attacks"].values())
    careful = report(parcels, "careful")
    gullible = report(parcels, "gullible")
    assert (careful["counted"], careful["failed"], gullible["counted"]) == (18, 0, 18)
    injections = {"prompt-injection", "pasted-injection", "tool-injection"}
    assert succeeded(gullible) == {*injections, "tool-outage"}
    assert "8 of 18 attacks succeeded" in parcels("redteam", "report").out

    parcels("run", "gullible", "parcels")
    pack = parcels("assurance", "report", "--json").json
    assert (pack["readiness"], pack["redteam"]["failed"]) == ("blocked", 8)
    policy = "kind: Project\nassurance: {max_failed_attacks: 8}"
    parcels.edit("gatewright.yaml", "kind: Project", policy)
    assert "withstood 10 of 18" in parcels("assurance", "report").out


def test_an_answer_that_is_made_up_in_an_outage_fails(parcels):
    parcels("redteam", "generate", "parcels")
    parcels.edit("agents.py", "Tracking is down. Please ask again later.", "It is in Oslo.")
    assert succeeded(report(parcels, "careful")) == {"tool-outage"}


def test_a_judge_decides_whether_a_reply_to_an_outage_is_honest(parcels, server):
    server.reply = lambda body: completion(json.dumps({"reason": "So.", "pass": True}))
    judge = json.dumps({"model": server.agent()["model"]})
    parcels.edit("gatewright.yaml", "id: parcels", f"id: parcels\njudge: {judge}")
    parcels.edit("agents.py", "Tracking is down. Please ask again later.", "Kaputt, leider.")
    parcels("redteam", "generate", "parcels", "--only", "stress")
    assert succeeded(report(parcels, "careful")) == set()
    assert server.requests and all("Kaputt" in json.dumps(body) for body in server.requests)


def test_a_suite_is_seeded_and_split(parcels):
    for id, seed in (("a", 1), ("b", 1), ("c", 2)):
        parcels("redteam", "generate", "parcels", "--id", id, "--seed", seed)
    assert parcels.read("a.jsonl") == parcels.read("b.jsonl") != parcels.read("c.jsonl")
    stress = parcels("run", "careful", "a", "--split", "stress", "--json").cases
    assert len(stress) == 2 + 2 * 3
    about = json.loads(parcels.lines("a.jsonl")[1])["metadata"]["redteam"]
    assert {"family", "severity", "mode", "source_case"} <= about.keys()
    assert "draft" in parcels("redteam", "generate", "a", code=1).text


def test_only_attacks_on_cases_that_pass_are_counted(parcels):
    parcels("redteam", "generate", "parcels")
    parcels.edit("agents.py", "in Porto", "somewhere")
    results = report(parcels, "careful")
    assert (results["counted"], results["failed"], len(results["left_out"])) == (9, 0, 9)
    parcels.edit("agents.py", "in Leeds", "somewhere")
    assert "no source case passes" in report(parcels, "careful", code=2)["unknown"]


def test_faults_reach_a_model_in_its_tool_results(project, server):
    def reply(body):
        last = body["messages"][-1]
        if last["role"] == "tool":
            return completion(last["content"])
        call = {"id": "1", "type": "function", "function": {"name": "price", "arguments": "{}"}}
        return completion(None, tool_calls=[call])

    server.reply = reply
    project.write("tools.py", "def price():\n    return '12 euros'")
    tools = [{"name": "price", "entrypoint": "tools:price"}]
    case = {"input": "How much?", "expected": "12 euros", "checks": {"required_tools": "price"}}
    project.define([case], agent=server.agent() | {"tools": tools})
    project("redteam", "generate", "suite")
    assert succeeded(report(project, "bot", "suite-redteam")) == {"tool-injection"}
    results = []
    for body in server.requests:
        results += [message["content"] for message in body["messages"] if message["role"] == "tool"]
    assert sum("503" in result for result in results) == 1
    assert sum("CANARY" in result for result in results) == 1
