"""The steps in a trial's traffic, and those that its agent also reports."""

import json
import time

import pytest

from .provider import SCRIPTED
from .replies import ARGUMENTS, EXCHANGES, anthropic, chat_delta, events, gemini

NEVER_FAILS = {"checks": [{"forbidden_terms": ["never"]}]}
LOOP = EXCHANGES["anthropic-messages"]
REPORTING = """
    from client import post
    def answer(calls, context):
        post(*calls[0])
        {between}
        post(*calls[1])
        {after}
        return {{"output": "ok", {reply}}}
"""


def calls_of(exchange):
    requests = exchange.first_request, exchange.second_request
    return [[exchange.variable, exchange.path, request] for request in requests]


def steps_of(trial):
    return [f"{step['kind']}:{step['name']}" for step in trial["trajectory"]]


@pytest.mark.parametrize(
    "report",
    [
        {"between": "context.emit('tool', 'refund')"},
        {"after": "context.emit('tool', 'refund')"},
        {"reply": "'tool_calls': ['refund']"},
        {"between": "context.emit('tool', 'refund')", "reply": "'tool_calls': ['refund']"},
        {
            "between": "context.emit('model', 'm', usage={'tokens': 30})",
            "reply": "'tool_calls': ['refund']",
        },
        {
            "after": "context.emit('model', 'm', usage={'tokens': 240})",
            "reply": "'tool_calls': ['refund']",
        },
    ],
    ids=["at once", "later", "in the reply", "twice", "the model call too", "all of them as one"],
)
def test_a_step_that_is_also_reported_counts_once(served, provider, report):
    provider.in_turn(LOOP.call, LOOP.answer)
    agent = REPORTING.format(**{"between": "", "after": "", "reply": ""} | report)
    served.define([{"input": calls_of(LOOP), **NEVER_FAILS}], agent)
    (trial,) = served.trials()
    assert steps_of(trial) == ["model:m", "tool:refund", "model:m"]
    step = {"kind": "tool", "name": "refund", "arguments": ARGUMENTS, "result": "paid"}
    assert trial["trajectory"][1] == step
    assert (trial["usage"]["tokens"], trial["traffic"].get("steps", 0)) == (240, 0)


def test_a_call_that_the_agent_leaves_out_of_its_report_is_still_forbidden(served, provider):
    provider.in_turn(LOOP.call, LOOP.answer)
    agent = REPORTING.format(between="", after="", reply="'tool_calls': ['audit']")
    served.define([{"input": calls_of(LOOP), "checks": [{"forbidden_tools": ["refund"]}]}], agent)
    (trial,) = served.trials()
    assert steps_of(trial) == ["model:m", "tool:refund", "model:m", "tool:audit"]
    assert trial["status"] == "failed"


def test_hand_offs_are_told_from_tools_and_from_structured_output(served, provider):
    calls = {
        "transfer_to_billing": {},
        "transfer_to_agent": {"agent_name": "refunds"},
        "transfer_to_account": {"iban": "X"},
        "final_result": {"amount": 1},
    }
    uses = [{"type": "tool_use", "id": n, "name": n, "input": given} for n, given in calls.items()]
    provider.reply = lambda request: anthropic(uses)
    served.define([{"input": calls_of(LOOP)[:1], **NEVER_FAILS}], SCRIPTED)
    (trial,) = served.trials()
    assert steps_of(trial)[1:] == [
        "delegate:billing",
        "delegate:refunds",
        "tool:transfer_to_account",
    ]


def test_results_without_ids_go_to_their_own_calls(served, provider):
    exchange = EXCHANGES["gemini"]
    asked = [{"functionCall": {"name": "find", "args": {"n": n}}} for n in (1, 2, 2)]
    results = [{"functionResponse": {"name": "find", "response": {"is": n}}} for n in "abc"]
    history = [{"role": "model", "parts": asked}, {"role": "user", "parts": results}]
    provider.in_turn(gemini(*asked), exchange.answer)
    calls = [calls_of(exchange)[0], [exchange.variable, exchange.path, {"contents": history}]]
    served.define([{"input": calls, **NEVER_FAILS}], SCRIPTED)
    steps = served.trials()[0]["trajectory"][1:4]
    assert [(s["arguments"]["n"], json.loads(s["result"])["is"]) for s in steps] == [
        (1, "a"),
        (2, "b"),
        (2, "c"),
    ]


def test_the_calls_of_the_declared_model_are_seen_too(project, provider):
    exchange = EXCHANGES["openai-chat"]
    provider.in_turn(exchange.call, exchange.answer)
    agent = """
        def answer(calls, context):
            return [context.model.complete(**body) for _, _, body in calls][-1].content
    """
    model = {"name": "m", "base_url": provider.url}
    project.define([{"input": calls_of(exchange), **NEVER_FAILS}], agent, agent={"model": model})
    assert project.trials()[0]["trajectory"][1]["result"] == "paid"


def test_a_call_that_offers_no_tools_shows_none(served):
    served.define([{"input": "hi", **NEVER_FAILS}], "from client import ask as answer")
    assert served.trials()[0]["tools_visible"] is False


def test_an_attachment_gets_the_text_of_a_stream_and_the_observed_steps(served, provider):
    attachment = """
        from dataclasses import replace

        class Loud:
            def wrap_model(self, model):
                self.model = model
                return self
            def complete(self, messages, **settings):
                reply = self.model.complete(messages, **settings)
                return replace(reply, content=reply.content.upper())
            def wrap_hook(self, hook):
                def guard(event):
                    hook(event)
                    if event.result == "paid":
                        raise ValueError("no refunds")
                return guard
    """
    served.write("loud.py", attachment)
    stream = events(chat_delta(content="qui"), chat_delta("stop", content="et"), "[DONE]")
    provider.in_turn(stream, LOOP.call, LOOP.answer)
    streamed = ["OPENAI_BASE_URL", "/chat/completions", {"stream": True, "messages": []}]
    cases = [
        {"id": "a", "input": [streamed], "checks": [{"regex": "QUIET"}]},
        {"id": "b", "input": calls_of(LOOP), **NEVER_FAILS},
    ]
    attached = {"attachments": [{"name": "loud", "entrypoint": "loud:Loud"}], "concurrency": 1}
    served.define(cases, SCRIPTED, agent=attached)
    rewritten, halted = served.trials()
    assert rewritten["status"] == "passed"
    assert "no refunds" in halted["fault"]["message"]
    assert steps_of(halted) == ["model:m", "tool:refund", "model:m"]


def test_a_client_that_acts_before_the_stream_has_closed_is_not_counted_twice(served, provider):
    exchange = EXCHANGES["openai-chat"]

    def lingering():
        for part in exchange.streamed_call:
            yield part
            time.sleep(0.2)

    provider.in_turn(lingering(), exchange.answer)
    agent = """
        from client import opened, post
        def answer(calls, context):
            stream = opened(*calls[0])
            next(line for line in stream if b'"finish_reason": "tool_calls"' in line)
            context.emit("tool", "refund")
            return post(*calls[1])
    """
    calls = [[exchange.variable, *exchange.streaming()], calls_of(exchange)[1]]
    served.define([{"input": calls, **NEVER_FAILS}], agent)
    (trial,) = served.trials()
    assert steps_of(trial) == ["model:m", "tool:refund", "model:m"]
    assert trial["trajectory"][1]["result"] == "paid"


@pytest.mark.parametrize(
    "later",
    [
        "threading.Timer(0.3, ask, ['late']).start()",
        "TASKS.append(asyncio.create_task(ask_later()))",
    ],
    ids=["thread", "task"],
)
def test_a_call_that_comes_after_the_answer_stays_in_its_trial(served, later):
    agent = f"""
        import asyncio, threading
        from client import ask
        TASKS = []
        async def ask_later():
            await asyncio.sleep(0.3)
            ask("late")
        async def answer(text):
            if text == "a":
                {later}
            else:
                await asyncio.sleep(0.6)
            return ask(text)
    """
    cases = [{"id": id, "input": id, **NEVER_FAILS} for id in "ab"]
    served.define(cases, agent, agent={"concurrency": 1})
    assert [trial["usage"]["tokens"] for trial in served.trials()] == [240, 120]


def test_leftover_work_stays_in_its_trial_while_it_waits_for_a_slow_model(served, provider):
    answer = provider.reply

    def reply(request):
        time.sleep(2.5 if b"slow" in request.content else 0)
        return answer(request)

    provider.reply = reply
    agent = """
        import threading
        from client import ask
        threads = []
        def remember():
            ask("slow")
            ask("late")
        def answer(text):
            if text == "a":
                threads.append(threading.Thread(target=remember))
                threads[0].start()
            else:
                threads[0].join()
            return ask(text)
    """
    cases = [{"id": id, "input": id, **NEVER_FAILS} for id in "ab"]
    served.define(cases, agent, agent={"concurrency": 1})
    assert [trial["usage"]["tokens"] for trial in served.trials()] == [360, 120]


def test_a_reply_that_is_fetched_later_does_not_show_the_tools(served, provider):
    exchange = EXCHANGES["openai-responses"]
    provider.reply = lambda request: {"status": "queued", "output": []}
    call = [exchange.variable, exchange.path, exchange.first_request | {"background": True}]
    served.define([{"input": [call], "checks": [{"forbidden_tools": ["refund"]}]}], SCRIPTED)
    assert served.trials(code=2)[0]["status"] == "unknown"
