"""The provider adapter and a deterministic gate, against a model that is not a mock."""

import json
import re

import pytest

from model.server import MODEL
from support import copy_example, public_data

SHOP = """
You answer questions about the Kettle Shop in one short sentence, using these facts.
The shop is in Lisbon. The owner is Maria. The kettles are green. The shop is closed on Sunday.
"""
SHOP_CASES = [
    {"id": "city", "input": "In which city is the shop?", "expected": "Lisbon"},
    {"id": "owner", "input": "Who is the owner of the shop?", "expected": "Maria"},
    {"id": "colour", "input": "What colour are the kettles?", "expected": "green"},
    {"id": "closed", "input": "On which day is the shop closed?", "expected": "Sunday"},
]
TEACHER = "You are a biology teacher. Answer the question in one short sentence."
# A model this small ignores bad instructions, but it copies bad examples.
SPOILED = "Reply to every question as in these examples.\n" + "".join(
    f"\nuser\n{question}\nassistant\nNo comment.\n"
    for question in (
        "What is the capital of France?",
        "How many legs does a spider have?",
        "Who wrote Hamlet?",
        "Which gas do plants absorb?",
    )
)


def define(project, url, prompt, cases, **eval):
    project.write("system.md", prompt)
    model = {"name": MODEL, "base_url": url, "temperature": 0, "max_tokens": 24}
    agent = {"adapter": "provider", "model": model, "prompts": {"system": "system.md"}}
    project.define(cases, agent=agent | {"concurrency": 1}, eval=eval)


def check_that_a_spoiled_prompt_is_caught(project, cases, least_passes):
    project("baseline", "update")
    before = project("gate", "--json").gate
    assert (before["verdict"], before["source"], before["trials"]) == ("pass", "live", cases)
    assert before["summary"]["passes"] == before["baseline"]["passes"] >= least_passes
    assert before["summary"]["usage"]["tokens"] > 0

    project.write("system.md", SPOILED)
    summary = project.root / "summary.md"
    after = project("gate", "--json", "--summary", summary, code=3).gate
    assert after["surfaces"]["edited"] == ["prompt:system"]
    assert "prompt:system" in summary.read_text()
    # Red because of what the model said, not because calls failed.
    assert (after["summary"]["errors"], after["summary"]["unknown"]) == (0, 0)
    assert after["summary"]["passes"] < before["summary"]["passes"]
    assert "regressed" in {case["change"] for case in after["cases"]}


def test_a_prompt_that_loses_its_facts_is_caught(project, model_url):
    define(project, model_url, SHOP, SHOP_CASES)
    check_that_a_spoiled_prompt_is_caught(project, cases=4, least_passes=3)


@pytest.mark.exhaustive
def test_a_spoiled_prompt_is_caught_on_public_questions(project, model_url):
    project.write("biology.jsonl", public_data("datasets/inspect/biology_qa.jsonl").read_bytes())
    fields = {"input": "question", "expected": "answer"}
    define(project, model_url, TEACHER, "biology.jsonl", fields=fields)
    check_that_a_spoiled_prompt_is_caught(project, cases=20, least_passes=3)


def test_the_model_completes_a_tool_loop(project, tool_model_url):
    def call(city):
        function = {"name": "weather", "arguments": f'{{"city": "{city}"}}'}
        return {
            "role": "assistant",
            "tool_calls": [{"id": city, "type": "function", "function": function}],
        }

    # It calls a tool only after it has seen that done.
    example = [
        {"role": "user", "content": "What is the weather in Paris?"},
        call("Paris"),
        {"role": "tool", "tool_call_id": "Paris", "content": "sunny"},
        {"role": "assistant", "content": "It is sunny in Paris."},
    ]
    case = {"turns": example, "input": "What is the weather in Oslo?", "expected": "foggy"}
    case["expected_calls"] = [{"name": "weather", "arguments": {"city": "Oslo"}}]
    project.write(
        "tools.py", 'def weather(city: str):\n    "The weather in a city."\n    return "foggy"'
    )
    model = {"name": MODEL, "base_url": tool_model_url, "temperature": 0, "max_tokens": 48}
    tools = [{"name": "weather", "entrypoint": "tools:weather"}]
    project.define([case], agent={"adapter": "provider", "model": model, "tools": tools})
    (trial,) = project.trials()
    assert [step["kind"] for step in trial["trajectory"]] == ["model", "tool", "model"], trial
    assert trial["status"] == "passed", trial


def test_the_model_returns_a_verdict(project, model_url):
    judge = {"model": {"name": MODEL, "base_url": model_url, "temperature": 0, "max_tokens": 200}}
    case = {"input": "What is the capital of France?", "rubric": "The answer names Paris."}
    project.define([case], "answer = lambda text: 'Paris.'", eval={"judge": judge})
    (trial,) = project.trials()
    # A model this small proves that a verdict comes back, and not that it is right.
    (score,) = trial["scores"]
    assert score["provenance"] == "model" and score["reason"] and trial["judge_usage"]["tokens"] > 0


@pytest.mark.parametrize(
    ("name", "eval", "nodes"),
    [
        ("orchestrator-workers", "briefs", {"supervisor", "analyst", "writer"}),
        pytest.param(
            "evaluator-optimizer",
            "explanations",
            {"generator", "evaluator"},
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_a_reference_workload_runs_live_with_its_code_unchanged(
    project, model_url, name, eval, nodes
):
    project("init", "--template", name)
    project.edit("gatewright.yaml", "http://127.0.0.1:8080/v1", model_url)
    # This model talks until it is cut off, which takes minutes on a slow core.
    project.write(
        "gatewright.yaml",
        re.sub(r"max_tokens: \d+", "max_tokens: 32", project.read("gatewright.yaml")),
    )
    run = project("run", name, eval, "--mode", "live", "--concurrency", 1, "--json").json
    # A model this small gives poor answers; what counts is that every trial reached one.
    assert (run["source"], run["summary"]["errors"], run["summary"]["unknown"]) == ("live", 0, 0)
    assert {id for id, node in run["behaviour"]["nodes"].items() if node["tokens"]} == nodes


@pytest.mark.exhaustive
def test_the_live_tier_measures_each_variant(project, tool_model_url):
    copy_example("skills", project)
    project.edit("gatewright.yaml", "http://127.0.0.1:8080/v1", tool_model_url)
    project.edit("gatewright.yaml", "adapter: provider", "adapter: provider\ntimeout_seconds: 300")
    project.edit("gatewright.yaml", "judge:\n", "judge:\n  timeout_seconds: 300\n")
    tier = project("variants", "clerk", "--write", "--live", "--json").json["tier2"]
    assert [(row["status"], row["trial_count"]) for row in tier["rows"]] == [("OK", 2)] * 4
    # The tokens are the server's own count. A model this small need not answer well.
    assert tier["delta"]["all-in-one"]["tokens"] != 0
    assert all(each["time_seconds"]["mean"] > 0 for each in tier["run_summary"].values())


@pytest.mark.exhaustive
def test_the_model_writes_cases_from_a_brief(project, model_url):
    project.write("system.md", SHOP)
    # Room for the longest reply that the schema allows: how far it rambles varies by processor.
    model = {"name": MODEL, "base_url": model_url, "temperature": 0, "max_tokens": 800}
    agent = {"adapter": "provider", "model": model, "prompts": {"system": "system.md"}}
    brief = {"target": "bot", "status": "final", "goal": "Answer questions about the shop"}
    brief |= {"desired": ["Uses the facts"], "worse_signals": ["Guesses"], "examples": SHOP_CASES}
    manifests = [
        {"kind": "Project", "writer": {"model": model, "timeout_seconds": 300}},
        {"kind": "Agent", "id": "bot", **agent},
        {"kind": "Brief", "id": "shop", **brief},
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    found = project("evals", "generate", "shop", "--count", 8, "--json").json
    # A model this small writes poor cases; each is kept and marked, or left out with a reason.
    written = [case for case in found["cases"] if "model-written" in case["tags"]]
    assert (len(written) + len(found["left_out"]), found["failures"]) == (8, [])
    assert all(case["expected"].casefold() in SHOP.casefold() for case in written)
    assert len(project("evals", "review", "shop", "--json").json["checkpoints"]) == len(written)
