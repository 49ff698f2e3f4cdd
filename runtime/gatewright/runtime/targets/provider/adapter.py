"""The provider adapter: the agent is its model, in a loop with its tools."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from gatewright.runtime.interface.seams import Completion, Event, Message, ModelRequest, ToolCall
from gatewright.runtime.records.trial import Answer, Used
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import AgentError, Call, Reply
from gatewright.runtime.targets.provider.prompting import opening_messages, system_prompt
from gatewright.runtime.targets.provider.skills import (
    Skills,
    forked_messages,
    skill_file,
    skill_text,
)
from gatewright.runtime.targets.provider.toolbox import Toolbox
from gatewright.runtime.worker.fakes.faults import MET, appended, fault_of


class ProviderAdapter:
    def __init__(self, setup: RunSetup) -> None:
        self._target = target = setup.target
        assert target.endpoint, "the compiler requires a model for this adapter"
        assert target.settings.max_steps
        self._max_steps = target.settings.max_steps
        self._timeout = target.settings.timeout_seconds
        self._endpoint, self._toolbox = target.endpoint, Toolbox(setup)
        self._system, self._skills = system_prompt(target), Skills(target)
        self._template = target.prompts["user"].text if "user" in target.prompts else "{input}"

    async def answer(self, call: Call) -> Reply:
        messages = opening_messages(self._system, self._template, call.request)
        opened_with, steps = len(messages), list[Event]()
        reply = await self._converse(messages, steps, call, count(1))
        answer = _answer(reply, self._used(steps))
        if faults := call.request.tool_faults:
            met = (f["error"] or not s.error for s in steps if (f := fault_of(faults, s.name)))
            answer.metadata = {MET: any(met)}
        # `said` is for the next turn of a dialogue to build on.
        return Reply(answer, reply.tool_calls, said=messages[opened_with:])

    async def close(self) -> None:
        await self._toolbox.close()

    async def _converse(
        self, messages: list[Message], steps: list[Event], call: Call, turns: Iterator[int]
    ) -> Completion:
        """Adds to `messages` and `steps`. Forked skills draw on the same `turns`."""
        tools = [*await self._toolbox.definitions(call), *self._skills.definitions]
        settings = {"tools": tools} if tools else {}
        while next(turns) <= self._max_steps:
            reply = await call.seams.model(
                ModelRequest(self._endpoint.chat([*messages], **settings))
            )
            others = [each for each in reply.tool_calls if not self._skills.takes(each)]
            if not reply.tool_calls or (
                others and not self._toolbox.can_answer(others, call.request)
            ):
                return reply
            ids = [each.id or f"call_{len(steps) + n}" for n, each in enumerate(reply.tool_calls)]
            messages.append(_asking(reply, ids))
            for id, asked in zip(ids, reply.tool_calls, strict=True):
                if self._skills.takes(asked):
                    step = await self._use_skill(asked, steps, call, turns)
                else:
                    step = await self._use_tool(asked, call)
                steps.append(step)
                await call.seams.hook(step)
                result = _result(step)
                if folder := call.request.folder:
                    # Its name is random, and would be noise to the model.
                    result = result.replace(f"{folder}/", "").replace(folder, ".")
                messages.append({"role": "tool", "tool_call_id": id, "content": result})
            if call.watch.elapsed > self._timeout:
                raise AgentError.timeout(self._timeout)
        message = f"the model still called tools after {self._max_steps} steps (`max_steps`)"
        raise AgentError("step-limit", message)

    async def _use_tool(self, asked: ToolCall, call: Call) -> Event:
        fault = fault_of(call.request.tool_faults, asked.name)
        if fault and fault["error"]:
            return Event("tool", asked.name, asked.arguments, error=fault["error"])
        step = await self._toolbox.run(asked, call)
        if fault and not step.error:
            return replace(step, result=appended(_result(step), fault["append"]))
        return step

    async def _use_skill(
        self, asked: ToolCall, steps: list[Event], call: Call, turns: Iterator[int]
    ) -> Event:
        if (skill := self._skills.called(asked)) is None:
            return Event("tool", asked.name, asked.arguments, None, self._skills.complaint)
        if step := skill_file(skill, asked):
            return step
        result: str | None = skill_text(skill, asked)
        if skill.is_forked:
            reply = await self._converse(forked_messages(skill, asked), steps, call, turns)
            result = reply.content or reply.refusal
        return Event("tool", asked.name, asked.arguments, result or "")

    def _used(self, steps: list[Event]) -> Used | None:
        servers = (self._toolbox.server_of.get(step.name) for step in steps)
        asked = (ToolCall(step.name, step.arguments) for step in steps)
        called = [self._skills.called(each) for each in asked if self._skills.takes(each)]
        skills = [s for s in self._target.enabled("skill") if s.is_preloaded or s in called]
        used = Used(
            skills=[skill.name for skill in skills if skill.text or skill.description],
            mcps=sorted({server.name for server in servers if server}),
            prompts=[name for name in ("system", "user") if name in self._target.prompts],
        )
        return used if used.skills or used.mcps or used.prompts else None


def _answer(reply: Completion, used: Used | None) -> Answer:
    is_empty = not (reply.content or reply.refusal or reply.tool_calls)
    if is_empty and reply.finish_reason == "length":
        raise AgentError("truncated", "the reply was truncated before any text: see `max_tokens`")
    if is_empty and (reply.content is None or reply.finish_reason == "content_filter"):
        message = f"the model returned no content (finish reason: {reply.finish_reason})"
        raise AgentError("no-content", message)
    ending = "refusal" if reply.refusal else reply.finish_reason
    return Answer(reply.content or reply.refusal or "", used=used, finish_reason=ending)


def _asking(reply: Completion, ids: list[str]) -> Message:
    """With the calls as the provider wrote them, since some sign them and want that back."""
    written = json.loads(reply.raw)["choices"][0]["message"].get("tool_calls") or []
    calls = []
    for index, (id, each) in enumerate(zip(ids, reply.tool_calls, strict=True)):
        # A server may refuse to read back arguments that its model has garbled.
        arguments = json.dumps(each.arguments if isinstance(each.arguments, dict) else {})
        own = written[index] if index < len(written) and isinstance(written[index], dict) else {}
        function = {"name": each.name, "arguments": arguments}
        kept = {key: value for key, value in own.items() if key != "index"}
        calls.append(kept | {"id": id, "type": "function", "function": function})
    return {"role": "assistant", "content": reply.content, "tool_calls": calls}


def _result(step: Event) -> str:
    if step.error:
        return f"Error: {step.error}"
    return (
        step.result if isinstance(step.result, str) else json.dumps(step.result, ensure_ascii=False)
    )
