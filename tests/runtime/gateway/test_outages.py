"""An outage leaves a trial unknown, unless a retry or a fallback made up for it."""

import json
import threading

import pytest

from gatewright.runtime.contract.outages import outage_in

from .provider import SCRIPTED, Failure
from .replies import EXCHANGES, anthropic, chat, chat_delta, events

NEVER_FAILS = {"checks": [{"forbidden_terms": ["never"]}]}
CASES = [{"id": "a", "input": "hi", **NEVER_FAILS}]
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
STREAM = {"model": "m", "stream": True, "messages": []}


def test_an_outage_of_any_provider_is_unknown_although_the_agent_answers(served, provider):
    provider.reply = lambda request: Failure(529, OVERLOADED)
    cases = [
        {"id": name, "input": [[each.variable, each.path, each.first_request]], **NEVER_FAILS}
        for name, each in EXCHANGES.items()
    ]
    served.define(cases, SCRIPTED)
    for trial in served.trials(code=2):
        assert trial["status"] == "unknown"
        assert "529" in trial["fault"]["message"]


@pytest.mark.parametrize(
    ("after_the_failure", "status"),
    [
        ("ask(text, 'ANTHROPIC_BASE_URL', 'claude')", "passed"),
        ("ask(text, model='small')", "passed"),
        ("ask('Apologise for: ' + text, 'ANTHROPIC_BASE_URL', 'claude')", "unknown"),
        ("ask(text, model='small', system='Name the topic.')", "unknown"),
    ],
    ids=["another provider", "another model", "an apology", "other work"],
)
def test_only_a_fallback_makes_up_for_an_outage(served, provider, after_the_failure, status):
    def reply(request):
        if request.body["model"] == "large" and "Answer." in str(request.body):
            return Failure(429, {"error": {"message": "Slow down."}})
        return anthropic("ok") if "messages" in request.path else chat("ok")

    provider.reply = reply
    agent = f"""
        from client import ask
        def answer(text):
            first = ask(text, model="large", system="Answer.")
            assert first == '429 {{"error": {{"message": "Slow down."}}}}', first
            return {after_the_failure}
    """
    served.define(CASES, agent)
    assert served.trials("--record", code=None)[0]["status"] == status
    provider.received.clear()
    assert served.trials("--mode", "replay", code=None)[0]["status"] == status
    assert not provider.received


def test_a_fallback_for_a_bad_key_does_not_stop_the_run(served, provider):
    provider.reply = lambda request: anthropic("ok") if "messages" in request.path else Failure(401)
    agent = (
        "from client import ask\ndef answer(x): return ask(x) + ask(x, 'ANTHROPIC_BASE_URL', 'c')"
    )
    served.define(CASES, agent)
    assert [trial["status"] for trial in served.trials("--trials", 3)] == ["passed"] * 3


@pytest.mark.parametrize("retries", [False, True])
def test_a_client_that_gives_up_waiting_has_met_an_outage(served, provider, retries):
    released = threading.Event()
    provider.reply = lambda r: (len(provider.received) > 1 or released.wait(60)) and chat("ok")
    agent = f"""
        import time
        from client import ask
        def answer(text):
            try:
                return ask(text, timeout=2)
            except TimeoutError:
                return ask(text) if {retries} else "Sorry."
    """
    served.define(CASES, agent)
    (trial,) = served.trials("--record", code=0 if retries else 2)
    released.set()
    if retries:
        assert served.trials("--mode", "replay")[0]["answer"] == trial["answer"]
    else:
        assert "gave up on a model call" in trial["fault"]["message"]


def test_a_stream_is_retried_only_before_its_first_byte(served, provider):
    whole = events(chat_delta("stop", content="ok"), "[DONE]")
    agent = f"""
        from client import post
        def answer(text):
            try:
                return post("OPENAI_BASE_URL", "/chat/completions", {STREAM})
            except Exception:
                return "Sorry."
    """
    served.define(CASES, agent)
    provider.in_turn(Failure(503), events(OVERLOADED), whole)
    assert served.trials()[0]["answer"]["output"] == "".join(whole)

    def breaking_off(request):
        yield from events(chat_delta(content="o"))
        raise ConnectionError

    provider.received.clear()
    provider.reply = breaking_off
    assert served.trials(code=2)[0]["status"] == "unknown"
    assert len(provider.received) == 1


def test_a_trial_whose_calls_were_all_refused_does_not_pass(served, provider):
    refusal = Failure(400, {"error": {"message": "Too long."}})
    provider.reply = lambda r: (
        chat("ok") if r.body["messages"][0]["content"] == "short" else refusal
    )
    agent = "from client import ask\ndef answer(texts): return ' '.join(map(ask, texts))"
    inputs = {"all": ["long", "long"], "one": ["long", "short"]}
    served.define(
        [{"id": id, "input": texts, **NEVER_FAILS} for id, texts in inputs.items()], agent
    )
    refused, recovered = served.trials()
    assert (refused["status"], recovered["status"]) == ("error", "passed")
    assert "Too long." in refused["fault"]["message"]


def test_one_flagged_input_does_not_stop_the_run(served, provider):
    flagged = {"error": {"code": 403, "message": "No.", "metadata": {"flagged_input": "rude"}}}
    provider.reply = lambda r: Failure(403, flagged) if "rude" in str(r.body) else chat("ok")
    agent = """
        import openai
        client = openai.OpenAI(api_key="key")
        def answer(text):
            return str(client.chat.completions.create(model="m", messages=[{"content": text}]))
    """
    cases = [{"id": id, "input": text, **NEVER_FAILS} for id, text in [("a", "rude"), ("b", "hi")]]
    served.define(cases, agent, agent={"concurrency": 1})
    assert [trial["status"] for trial in served.trials()] == ["error", "passed"]


def error(message, **rest):
    return {"error": {"message": message, **rest}}


@pytest.mark.parametrize(
    ("status", "body", "meaning"),
    [
        (400, error("Your credit balance is too low to access the Anthropic API."), "stops"),
        (400, [error("API key not valid. Please pass a valid API key.")], "stops"),
        (400, {"error": "Incorrect API key provided: xa***yz."}, "stops"),
        (429, error("No quota.", code="insufficient_quota"), "stops"),
        (403, error("Key limit exceeded."), "stops"),
        (409, {}, "passes"),
        (498, error("Flex tier capacity exceeded."), "passes"),
        (529, OVERLOADED, "passes"),
        (400, error("The prompt is too long."), "refuses"),
        (413, {}, "refuses"),
    ],
)
def test_what_a_status_means(status, body, meaning):
    outage = outage_in(status, json.dumps(body), {})
    assert {None: "refuses", True: "stops", False: "passes"}[outage and outage.permanent] == meaning


def test_geminis_wait_is_read_from_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "30.5s"}]
    assert outage_in(429, json.dumps([error("Quota.", details=details)]), {}).retry_after == 30.5


def test_a_key_in_the_query_is_in_no_message(project, provider):
    with type(provider)() as gone:
        pass
    agent = """
        import os
        from client import post
        def answer(text):
            path = "/v1beta/models/m:generateContent?key=" + open("key").read()[::-1]
            return post("GOOGLE_GEMINI_BASE_URL", path, {"contents": []})
    """
    project.write("key", "yranac")
    project.define(CASES, agent)
    result = project.run(code=2, env={"GOOGLE_GEMINI_BASE_URL": gone.url})
    assert gone.url in result.json["unknown"]
    assert b"canary" not in result.text.encode() + project.everything_stored()


def test_a_stream_that_stalls_is_an_outage(served, provider):
    released = threading.Event()

    def stalling(request):
        yield from events(chat_delta(content="o"))
        released.wait(60)

    provider.reply = stalling
    agent = f"""
        from client import opened
        def answer(text):
            with opened("OPENAI_BASE_URL", "/chat/completions", {STREAM}, timeout=3) as reply:
                try:
                    return reply.read().decode()
                except TimeoutError:
                    return "Sorry."
    """
    served.define(CASES, agent)
    reason = served.run(code=2).json["unknown"]
    released.set()
    assert "of silence" in reason


@pytest.mark.parametrize(
    ("replies", "status"),
    [([503, 503], "unknown"), ([503, 200], "passed"), ([404, 404], "passed")],
)
def test_an_outage_of_a_call_that_is_only_passed_on_counts(served, provider, replies, status):
    provider.in_turn(*map(Failure, replies))
    call = ["OPENAI_BASE_URL", "/audio/transcriptions", {}]
    served.define([{"input": [call, call], **NEVER_FAILS}], SCRIPTED)
    assert served.trials(code=None)[0]["status"] == status


def test_an_agent_that_hides_its_missing_key_does_not_pass_the_gate(served):
    agent = """
        import os
        from client import ask
        def answer(text):
            return ask(text) if "OPENAI_API_KEY" in os.environ else "Sorry."
    """
    served.define(CASES, agent)
    served("baseline", "update", env={"OPENAI_API_KEY": "key-123456"})
    assert "none of this run's did" in served("gate", code=2).out
    assert "now calls none" in served("baseline", "update", code=2).out
    (served.root / "baselines/check.json").unlink()
    served("baseline", "update")
    served("gate")
