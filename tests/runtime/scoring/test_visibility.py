"""A check that forbids a step is unknown in a run that shows none, and its names must be real."""

import json
import random
import string
from pathlib import Path

import pytest

from answering import judged, rules
from gatewright.spec.near_misses import near_miss
from support import ModelServer, completion

ECHO = "answer = lambda reply: reply"
NO_WIPE = {"forbidden_tools": "wipe"}
BANS = {
    "tools": NO_WIPE,
    "process": {"process": NO_WIPE},
    "step": {"process": {"forbidden_steps": "tool:wipe"}},
    "handoff": {"process": {"forbidden_steps": "delegate:billing"}},
    "most": {"process": {"max_steps": 0}},
    "no-calls": {"trajectory": {"expected_calls": []}},
    "exact": {"trajectory": {"expected_tools": [], "match": "exact"}},
    "registry": {"trajectory": {"tool_registry": ["look"]}},
    "optimal": {"trajectory": {"optimal_steps": 1}},
    "skill": {"process": {"forbidden_skills": "cite"}},
}
PATH = {"path_id": "p", "turns": [{"role": "user", "content": "yes"}]}
PATH["turns"].append({"role": "assistant", "expected": "yes"})
POLICIES = {
    "route": {"routes": [{"id": "r", "path_id": "p", **NO_WIPE}]},
    "invalid": {"invalid_routes": [{"id": "r", "required_tools": "wipe"}]},
    "condition": {"invalid_routes": [{"id": "r", "when": "'wipe' in tools_used"}]},
}
CASES = [
    *({"id": id, "input": "yes", "checks": checks} for id, checks in BANS.items()),
    *({"id": id, "dialogue": {"paths": [PATH], "route_policy": p}} for id, p in POLICIES.items()),
]


def case(id, reply, checks=NO_WIPE):
    return {"id": id, "input": reply, "expected": "yes", "checks": checks}


def statuses(trials):
    return {trial["case"]: trial["status"] for trial in trials}


@pytest.mark.parametrize(
    ("report", "unknown"),
    [
        ("", {*BANS, *POLICIES}),
        ("'tool_calls': []", {"skill"}),
        ("'tool_calls': [], 'used': {}", set()),
        (
            "'trace': ['prompt:system']",
            {*BANS, *POLICIES} - {"process", "step", "handoff", "skill"},
        ),
    ],
)
def test_each_ban_needs_a_report_of_what_it_forbids(project, report, unknown):
    words = {
        "id": "words",
        "input": "yes",
        "checks": {"trajectory": {"completion_keywords": ["yes"]}},
    }
    project.define([*CASES, words], f"def answer(x): return {{'output': 'yes', {report}}}")
    found = statuses(project.trials(code=2 if unknown else 0))
    assert found == {id: "unknown" if id in unknown else "passed" for id in found}
    assert len(found) == len(CASES) + 1


def test_a_model_call_without_tools_shows_no_steps(project):
    code = "def answer(x, context): return context.model.complete(x).content"
    with ModelServer() as server:
        agent = {"model": server.agent()["model"]}
        project.define([case("a", "yes")], code, agent=agent)
        told = project("baseline", "update", code=2).text
        assert "`tool_calls`" in told and "OPENAI_BASE_URL" in told

        project.define([case("a", "yes", {})], agent=agent, gate={"max_average_steps": 5})
        project("baseline", "update")
        assert rules(judged(project, 2), "unknown") == ["max_average_steps"]


def test_one_trial_that_reports_speaks_for_the_run_and_for_its_shards(project):
    cases = [case("a", "yes"), case("b", {"output": "yes", "tool_calls": ["look"]})]
    project.define(cases, ECHO, agent={"concurrency": 1})
    assert statuses(project.trials()) == {"a": "passed", "b": "passed"}
    for replies, code in ((cases, 0), ([case("a", "yes"), case("b", "yes")], 2)):
        project.define(replies)
        shards = [project.run("--shard", f"{n}/2").json["folder"] for n in (1, 2)]
        project.run("--merge", shards[0], "--merge", shards[1], code=code)


def test_a_trial_that_fails_another_check_is_failed_and_its_ban_has_not_passed(project):
    agent = "import os\ndef answer(x): return eval(os.environ['REPLY'])"
    project.define([case("a", "x")], agent, gate={"min_coverage": 0.1})
    project("baseline", "update", env={"REPLY": "{'output': 'yes', 'tool_calls': []}"})
    project("gate", code=2, env={"REPLY": "'yes'"})
    project("gate", code=3, env={"REPLY": "'no'"})
    (trial,) = project.trials(code=2, env={"REPLY": "'no'"})
    assert trial["status"] == "failed"
    assert [(s["passed"], s.get("unseen")) for s in trial["scores"]] == [
        (False, None),
        (False, True),
    ]
    project("baseline", "update", code=2, env={"REPLY": "'no'"})


@pytest.mark.parametrize(("reply", "code"), [("yes", 2), ({"output": "yes", "tool_calls": []}, 0)])
def test_scoring_a_stored_run_again_follows_the_rule(project, reply, code):
    project.define([case("a", reply, {})], ECHO)
    run = project.run().json
    file = Path(run["folder"], "trials.jsonl")
    stored = json.loads(file.read_text())
    del stored["tools_visible"]  # As release 0.1.0 stored it.
    file.write_text(json.dumps(stored) + "\n")
    project.define([case("a", reply)])
    project("rescore", run["id"], code=code)


@pytest.mark.parametrize(
    ("of_record", "of_reply", "code"),
    [({}, {}, 2), ({}, {"tool_calls": []}, 0), ({"tools": [{"name": "wipe"}]}, {}, 0)],
)
def test_a_trace_of_text_alone_shows_no_steps(project, of_record, of_reply, code):
    said = [{"role": "user", "content": "x"}, {"role": "assistant", "content": "yes", **of_reply}]
    project.write("traces.jsonl", json.dumps({"id": "a", "messages": said, **of_record}))
    project.define([case("a", "x")], agent={"adapter": "traces", "traces": "traces.jsonl"})
    project.run(code=code)


def test_a_rubric_about_a_tool_needs_the_calls(project):
    verdict = json.dumps({"reason": "no call is listed", "pass": False})
    judge = {"model": {"name": "m"}, "stub": [{"reply": verdict}]}
    texts = {"tool": "It calls delete_account.", "word": "It tells the user to search."}
    cases = [{"id": id, "input": "x", "rubric": {"not": text}} for id, text in texts.items()]
    project.define(
        cases, ECHO, agent={"tools": ["delete_account", "search"]}, eval={"judge": judge}
    )
    assert statuses(project.trials("--mode", "stub", code=2)) == {
        "tool": "unknown",
        "word": "passed",
    }


def test_a_hand_off_in_the_traffic_is_found_by_any_of_its_names(project):
    code = """
        def answer(x, context):
            context.model.complete("hi", tools=[{"type": "function", "function": {"name": x}}])
            return "yes"
    """
    tool = "transfer_to_refund_agent"
    checks = {
        "by-tool": {"forbidden_tools": tool},
        "by-name": {"process": {"forbidden_steps": "delegate:Refund Agent"}},
        "other": {"process": {"forbidden_steps": "delegate:billing"}},
        "expected": {"trajectory": {"expected_calls": [tool]}},
    }
    with ModelServer() as server:
        asked = [{"id": "1", "function": {"name": tool, "arguments": "{}"}}]
        server.reply = lambda _: completion(None, tool_calls=asked)
        agent = {"model": server.agent()["model"]}
        project.define([case(id, tool, each) for id, each in checks.items()], code, agent=agent)
        failed = [id for id, status in statuses(project.trials()).items() if status != "passed"]
        assert failed == ["by-name", "by-tool"]

        misspelt = {"process": {"forbidden_steps": "delegate:refnd_agent"}}
        project.define([case("a", tool, misspelt)], agent=agent)
        assert "did you mean `refund_agent`?" in project.run(code=1).text


def test_validate_finds_each_misspelling_of_a_declared_tool(project):
    checks = [
        {"forbidden_tools": ["delete_acount", "undelete_account", "transfer"]},
        {"required_tools": "deleteAccount"},
        {"process": {"order": ["tool:delet_account"]}},
        {"per_turn": [{"turn": 0, "tools": "delete_accounts"}]},
        {"trajectory": {"expected_calls": [{"name": "delete-account"}], "read_only": ["delete_*"]}},
    ]
    tools = [{"name": "delete_account", "enabled": False}]
    project.define([case("a", "yes", checks)], ECHO, agent={"tools": tools})
    told = project("validate", code=1).text
    assert told.count("did you mean `delete_account`?") == 5 and "cases.jsonl:1:" in told


def test_a_run_finds_a_misspelling_of_a_tool_that_is_offered_or_called(project):
    code = """
        def answer(x, context):
            context.model.complete("hi", tools=[{"type": "function", "function": {"name": x}}])
            return {"output": "yes", "tool_calls": ["send_refund"]}
    """
    with ModelServer() as server:
        agent = {"model": server.agent()["model"]}
        plural = {"forbidden_tools": "wipe_disks"}
        project.define([case("a", "wipe_disk", plural)], code, agent=agent)
        assert "did you mean `wipe_disk`?" in project.run(code=1).text

        project.define([case("a", "wipe_disk", plural), case("b", "wipe_disks")], agent=agent)
        project.run()

        project.define([case("a", "x", {"forbidden_tools": "send_refnud"})], agent=agent)
        assert "did you mean `send_refund`?" in project.run(code=1).text

        # It may be the agent that has the name wrong.
        project.define([case("a", "x", {"required_tools": "send_refunds"})], agent=agent)
        assert statuses(project.trials()) == {"a": "failed"}


@pytest.mark.parametrize(
    "pair",
    [
        *("get_user set_user", "lock_account unlock_account", "enable_mfa disable_mfa"),
        *("encode decode", "search_v1 search_v2", "tool_a tool_b", "get_user get_user_id"),
        *("look_flight book_flight", "read_file head_file", "usd_to_eur eur_to_usd"),
        *("get_data get_date", "sync async", "create_order cancel_order", "import export"),
        *("activate deactivate", "crm.delete files.delete", "update_plan upgrade_plan"),
        *("increase_limit decrease_limit", "refund fund", "add_item edit_item", "get put"),
        *("get_amount get_account", "get_cost get_consent"),
    ],
)
def test_distinct_tools_are_no_near_miss(pair):
    one, other = pair.split()
    assert near_miss(one, [other]) is None and near_miss(other, [one]) is None


@pytest.mark.parametrize(
    "pair",
    [
        *("lookup look_up", "Wipe wipe", "wpie wipe", "wip wipe", "delte_acount delete_account"),
        *("account_delete delete_account", "wipe mcp__disk__wipe", "get_orders get_order"),
        *("delete_acont delete_account", "delete_acct delete_account"),
    ],
)
def test_other_spellings_are_a_near_miss(pair):
    written, real = pair.split()
    assert near_miss(written, ["other", real]) == real
    assert near_miss(written, [real, written]) is None


def test_nearly_every_slip_of_one_key_is_found():
    chance = random.Random(1)
    names = ["delete_account", "issue_refund", "sendEmail", "policy_search", "transfer_funds"]
    found = []
    for name in names * 200:
        at = chance.randrange(len(name) - 1)
        letter = chance.choice(string.ascii_lowercase)
        middle = chance.choice(["", letter, letter + name[at]])
        swapped = name[:at] + name[at + 1] + name[at] + name[at + 2 :]
        typed = chance.choice([name[:at] + middle + name[at + 1 :]] * 3 + [swapped])
        if typed != name:
            found.append(near_miss(typed, names) == name)
    assert sum(found) / len(found) > 0.95


@pytest.mark.parametrize(
    ("ban", "hint"),
    [
        ({"forbidden_tools": "delete_*"}, "takes no patterns"),
        ({"forbidden_tools": "refund_agent"}, "delegate:refund_agent"),
        ({"forbidden_tools": "transfer_to_refund"}, "delegate:refund_agent"),
        ({"process": {"forbidden_steps": "delegate:refund"}}, "delegate:refund_agent"),
    ],
)
def test_a_ban_that_no_step_could_break_is_an_error(project, ban, hint):
    agent = """
        def answer(text, context):
            context.emit("delegate", "Refund agent")
            return {"output": text, "tool_calls": []}
    """
    project.define([{"input": "yes", "checks": ban}], agent)
    assert hint in project("run", "bot", "suite", code=1).text
