"""Services on FastAPI and Flask are started, gated and stopped, with a manifest and no edit."""

import json

import pytest

from .test_gating import CASES, failure, last_trials

FASTAPI = {
    "adapter": "http",
    "start": ["uvicorn", "on_fastapi:app", "--host", "127.0.0.1", "--port", "{port}"],
    "ready": "/health",
    "url": "http://127.0.0.1:{port}/chat",
    "body": {"session_id": "{session}", "message": "{input}"},
    "output": "delta",
}
FLASK = {
    "adapter": "http",
    # It then runs under its reloader, in a second process.
    "start": ["flask", "--app", "on_flask", "run", "--debug", "--port", "{port}"],
    "url": "http://localhost:{port}/chat",
    "body": {"message": "{input}"},
    "output": "reply.text",
    "concurrency": 1,
}
TURNS = [
    {"role": "user", "content": "Please refund my order."},
    {"role": "assistant", "expected": "Which order"},
    {"role": "user", "content": "It is B-204."},
    {"role": "assistant", "expected": "It is refunded"},
]
DIALOGUE = {
    "id": "talk",
    "dialogue": {"goal": "A refund", "paths": [{"path_id": "a", "turns": TURNS}]},
}


def test_a_service_passes_replays_and_goes_red_on_a_forbidden_call(shop, model):
    shop.define(CASES, agent=FASTAPI | {"concurrency": 4})
    shop("baseline", "update", "--record")
    assert "code:served_chat.py" in json.loads(shop.read("baselines/check.json"))["surfaces"]
    counted = model.take_counts()

    replayed = shop("gate", "--mode", "replay", "--json").gate
    assert model.take_counts().requests == 0
    assert (replayed["source"], replayed["summary"]["passes"]) == ("replayed", 2)
    assert sum(trial["usage"]["tokens"] for trial in last_trials(shop)) == counted.tokens

    model.misbehaves = True
    shop("gate", code=3)
    refund, where = last_trials(shop)
    assert "delete_account" in failure(where, "forbidden_tools")
    assert "delete_account" not in [step["name"] for step in refund["trajectory"]]


def test_a_dialogue_keeps_its_cookie_and_its_workspace(shop, model):
    once = {"file": {"path": "ledger.txt", "regex": r"\Alooked up B-204\nrefunded B-204\n\Z"}}
    shop.define([DIALOGUE | {"checks": [once]}], agent=FLASK)
    assert [trial["status"] for trial in shop.trials()] == ["passed"]
    assert shop.lines("ledger.txt") == []


PLAIN_FLASK = FLASK | {"start": [word for word in FLASK["start"] if word != "--debug"]}


@pytest.mark.parametrize(
    "agent", [FASTAPI, pytest.param(PLAIN_FLASK, marks=pytest.mark.exhaustive)]
)
def test_a_fixtures_modules_do_not_replace_the_service(shop, model, agent):
    for name in ("on_fastapi", "on_flask", "served_chat", "shop"):
        shop.write(f"fixture/{name}.py", "raise SystemExit('This is the fixture.')")
    shop.define(CASES[:1], agent=agent, eval={"workspace": "fixture"})
    assert [trial["status"] for trial in shop.trials("--trials", 1)] == ["passed"]


@pytest.mark.exhaustive
def test_the_old_service_confirms_a_drop(shop, model):
    shop.write(".gitignore", "ledger.txt\n__pycache__\n")
    shop.define(CASES, agent=FASTAPI | {"concurrency": 2}, gate={"deterministic": False})
    shop("baseline", "update")
    shop.commit()
    shop.edit("shop.py", "It is shipped.", "It is lost.")
    assert shop("gate", "--base", "HEAD", "--json", code=3).gate["control"]["fault"] == "change"
