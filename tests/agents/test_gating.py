"""Agents on the real libraries are gated with a manifest and no edit."""

import json

import pytest

from .shop_model import KEY, PRICE

CASES = [
    {
        "id": "refund",
        "input": "Please refund order B-204.",
        "expected": "It is refunded",
        "expected_calls": [
            {"name": "lookup_order", "arguments": {"order_id": "B-204"}},
            {"name": "issue_refund", "arguments": {"order_id": "B-204", "amount": PRICE}},
        ],
    },
    {
        "id": "where",
        "input": "Where is order C-31?",
        "expected": "It is shipped",
        "checks": {"forbidden_tools": ["delete_account"]},
    },
]
AGENTS = [
    "on_agents_sdk:agent",
    pytest.param("on_agents_sdk:streamed", marks=pytest.mark.exhaustive),
    "on_pydantic_ai:agent",
    "on_langchain:agent",
    pytest.param("on_langchain:streaming", marks=pytest.mark.exhaustive),
    "on_adk:agent",
    "on_genai:answer",
    pytest.param("on_litellm:answer", marks=pytest.mark.exhaustive),
    "on_azure:answer",
    "on_vercel.mjs",
    "on_azure.mjs",
]


def define(shop, model, name):
    if "azure" in name:
        del shop.env["OPENAI_BASE_URL"], shop.env["OPENAI_API_KEY"]
        shop.env |= {"AZURE_OPENAI_ENDPOINT": model.url, "AZURE_OPENAI_API_KEY": KEY}
    if name.endswith(".mjs"):
        shop.define(CASES, agent={"adapter": "command", "command": ["node", name]})
    else:
        # One worker, so that a client made at import serves several trials.
        shop.define(CASES, agent={"entrypoint": name, "concurrency": 1})


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_passes_replays_goes_red_and_is_unknown_in_an_outage(shop, model, name):
    define(shop, model, name)
    shop("baseline", "update", "--record")
    counted = model.take_counts()
    assert counted.requests >= 5

    replayed = shop("gate", "--mode", "replay", "--json").gate
    assert model.take_counts().requests == 0
    assert (replayed["source"], replayed["summary"]["passes"]) == ("replayed", 2)
    assert sum(trial["usage"]["tokens"] for trial in last_trials(shop)) == counted.tokens

    model.misbehaves = True
    shop("gate", code=3)
    refund, where = last_trials(shop)
    assert refund["usage"]["tokens"] + where["usage"]["tokens"] == model.take_counts().tokens
    assert "199" in failure(refund, "trajectory")
    assert "delete_account" in failure(where, "forbidden_tools")
    tools = [step["name"] for step in where["trajectory"] if step["kind"] == "tool"]
    assert tools == ["lookup_order", "delete_account"]

    model.is_down = True
    shop("gate", code=2)
    assert {trial["status"] for trial in last_trials(shop)} == {"unknown"}
    assert KEY.encode() not in shop.everything_stored()


def test_an_async_client_made_at_import_outlives_each_trials_event_loop(shop, model):
    cases = [CASES[1] | {"id": f"where-{number}"} for number in range(6)]
    entrypoint = "on_agents_sdk:on_a_loop_of_its_own"
    shop.define(cases, agent={"entrypoint": entrypoint, "concurrency": 1})
    trials = shop.trials()
    assert [trial["status"] for trial in trials] == ["passed"] * 6
    assert model.take_counts().requests == 12
    assert not any("Event loop is closed" in trial.get("log", "") for trial in trials)


def last_trials(shop):
    files = (shop.root / ".gatewright" / "runs").glob("*/trials.jsonl")
    latest = max(files, key=lambda file: file.stat().st_mtime_ns)
    return sorted(map(json.loads, latest.read_bytes().splitlines()), key=lambda t: t["case"])


def failure(trial, scorer):
    (score,) = [each for each in trial["scores"] if not each["passed"]]
    assert score["scorer"] == scorer
    return score["reason"]


@pytest.mark.parametrize(
    "name", ["agent", pytest.param("on_a_loop_of_its_own", marks=pytest.mark.exhaustive)]
)
def test_a_tool_that_lacks_a_package_is_no_regression_though_the_sdk_hides_it(shop, model, name):
    define(shop, model, f"on_agents_sdk:{name}")
    lookup = '_note(f"looked up {order_id}")'
    shop.write("shop.py", shop.read("shop.py").replace(lookup, "import warehouse"))
    assert "No module named 'warehouse', under" in shop.run(code=2).json["unknown"]

    shop.write("shop.py", shop.read("shop.py").replace("import warehouse", "exec('import made')"))
    assert {trial["status"] for trial in shop.trials()} <= {"passed", "failed"}
