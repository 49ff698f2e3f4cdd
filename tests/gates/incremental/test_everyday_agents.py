"""Habits of ordinary agents that must neither cost live calls nor hide a change."""

import json
import sqlite3
from contextlib import closing

from support import completion

from .test_checks import AGENT as ROUTING_AGENT
from .test_checks import NO_KEY, asked, check

# It checks its key, writes to its database, and sends the results of two tools in either order.
AGENT = """
    import json, os, sqlite3, urllib.request

    os.environ["OPENAI_API_KEY"] = os.environ["OPENAI_API_KEY"].strip()
    KEY = os.environ["OPENAI_API_KEY"]
    assert KEY.startswith("sk-")
    CALLS = ["a", "b"]

    def ask(*messages):
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": "m", "messages": messages}).encode(),
            {"content-type": "application/json", "authorization": KEY, "x-team": f"shop {KEY}"},
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def answer(input):
        question = {"role": "user", "content": input}
        ask(question)
        with sqlite3.connect("shop.db") as database:
            database.execute("update parcels set views = views + 1")
            [(code,)] = database.execute("select code from parcels where id = ?", [input])
        results = [{"role": "tool", "tool_call_id": id, "content": f"{id} {code}"} for id in CALLS]
        return ask(question, *results)
"""


def run_sql(project, script):
    with closing(sqlite3.connect(project.root / "shop.db")) as database:
        database.executescript(script)


def test_only_an_edited_row_touches_an_everyday_agent(project, server):
    server.reply = lambda body: completion("yes")
    project.env |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-for-the-test-server"}
    cases = [{"id": id, "input": id, "expected": "yes"} for id in ("c0", "c1")]
    project.define(cases, AGENT, gate={"incremental": True, "deterministic": True})
    rows = "('c0', 'a1b2c3d4e5f6', 0), ('c1', '9c8b7a6f5e4d', 0)"
    run_sql(project, f"create table parcels(id, code, views); insert into parcels values {rows}")
    project("baseline", "update")
    project.commit()
    asked(server)

    project.edit("agent.py", '["a", "b"]', '["b", "a"]')
    assert check(project, env=NO_KEY)["incremental"]["touched_cases"] == 0

    run_sql(project, "update parcels set code = 'f6e5d4c3b2a1' where id = 'c1'")
    differences = check(project)["incremental"]["differences"]
    assert list(differences) == ["c1"] and "f6e5d4c3b2a1" in differences["c1"]["message"]
    assert asked(server) == ["a f6e5d4c3b2a1"]


def test_the_judge_of_a_second_replay_counts_as_live(project, server):
    verdict = json.dumps({"reason": "Fine.", "pass": True})
    server.reply = lambda body: completion(verdict if body["model"] == "j" else "yes")
    project.env |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-for-the-test-server"}
    project.define(
        [{"id": "c0", "input": "c0", "expected": "yes", "rubric": "It is polite."}],
        ROUTING_AGENT,
        eval={"judge": {"model": {"name": "j", "base_url": server.url}}},
        gate={"incremental": True, "deterministic": False, "baseline_trials": 4},
    )
    project("baseline", "update")
    project.commit()
    asked(server)

    project.edit("agent.py", "return reply", "return 'no'")
    gate = check(project, code=3)
    assert gate["incremental"]["live_calls"] == len(server.requests) == 8
