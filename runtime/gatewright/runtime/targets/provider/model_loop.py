"""Call a model, run the tools that it asks for, and call it again, until it answers."""

import json
from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.contract.tool_faults import appended, fault_of
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.interface.seams import Completion, Event, Message, ToolCall
from gatewright.runtime.setup.timing import time_limit
from gatewright.runtime.targets.provider.skills import (
    Skills,
    forked_messages,
    read_skill_file,
    skill_text,
)
from gatewright.runtime.targets.provider.toolbox import Toolbox, result_as_text
from gatewright.runtime.traces.model_replies import reasoning_in_body
from gatewright.runtime.traces.reasoning_tags import split_reasoning


class ModelLoop:
    """The loop of one attempt, within the target's `max_steps` and `timeout_seconds`."""

    def __init__(self, target: Target, toolbox: Toolbox, skills: Skills, attempt: Attempt) -> None:
        assert target.endpoint, "the compiler requires a model for this adapter"
        assert target.settings.max_steps
        self._endpoint = target.endpoint
        self._max_steps = target.settings.max_steps
        self._timeout = target.settings.timeout_seconds
        self._toolbox = toolbox
        self._skills = skills
        self._attempt = attempt
        self._tool_definitions: list[JsonValue] = []
        # Those of forked skills count too.
        self._model_calls = 0
        # The calls of tools and skills that have been carried out.
        self.tool_steps: list[Event] = []
        # What the model thought, apart from any thoughts in the text of its last reply.
        self.thoughts: list[str | None] = []

    async def run(self, messages: list[Message]) -> Completion:
        """Return the model's last reply. All that is said before it is added to `messages`."""
        # Starting servers and importing tools is not the agent's time.
        tools = await self._toolbox.definitions(self._attempt)
        self._tool_definitions = tools + self._skills.definitions
        return await self._converse(messages)

    async def _converse(self, messages: list[Message]) -> Completion:
        settings = {"tools": self._tool_definitions} if self._tool_definitions else {}
        while self._model_calls < self._max_steps:
            request = ModelRequest(self._endpoint.chat(list(messages), **settings))
            completion = await self._call_model(request)
            self.thoughts.append(reasoning_in_body(completion.raw))
            if self._is_the_answer(completion):
                return completion
            self.thoughts.append(split_reasoning(completion.content or "").reasoning)
            await self._carry_out_calls(completion, messages)
        message = f"the model still called tools after {self._max_steps} steps (`max_steps`)"
        raise AgentError("step-limit", message)

    async def _call_model(self, request: ModelRequest) -> Completion:
        """Return the model's reply, or raise a timeout if it came after the time was up.

        The call is not cut off at the limit, since only its end shows whose fault a delay is. One
        that the provider never answers is retried by the gateway, and its time does not count.
        """
        self._model_calls += 1
        completion = await self._attempt.seams.model(request)
        if self._attempt.watch.elapsed > self._timeout:
            raise AgentError.timeout(self._timeout)
        return completion

    def _is_the_answer(self, completion: Completion) -> bool:
        """Return whether a reply ends the turn, as one with a call that nothing can run does."""
        if not completion.tool_calls:
            return True
        tools = [call.name for call in completion.tool_calls if not self._skills.takes(call.name)]
        return bool(tools) and not self._toolbox.can_run(tools, self._attempt.request)

    async def _carry_out_calls(self, completion: Completion, messages: list[Message]) -> None:
        ids = [
            call.id or f"call_{number}"
            for number, call in enumerate(completion.tool_calls, start=len(self.tool_steps))
        ]
        messages.append(_assistant_message(completion, ids))
        for call_id, call in zip(ids, completion.tool_calls, strict=True):
            if self._skills.takes(call.name):
                step = await self._use_skill(call)
            else:
                step = await self._use_tool(call)
            self.tool_steps.append(step)
            await self._attempt.seams.hook(step)
            content = _without_folder(_result_text(step), self._attempt.request.folder)
            messages.append({"role": "tool", "tool_call_id": call_id, "content": content})

    async def _use_tool(self, call: ToolCall) -> Event:
        fault = fault_of(self._attempt.request.tool_faults, call.name)
        if fault and fault["error"]:
            return Event("tool", call.name, call.arguments, error=fault["error"])
        step = await self._run_tool_in_time(call)
        if fault and not step.error:
            return replace(step, result=appended(_result_text(step), fault["append"]))
        return step

    async def _use_skill(self, call: ToolCall) -> Event:
        skill = self._skills.named_in(call.arguments)
        if skill is None:
            return Event("tool", call.name, call.arguments, error=self._skills.no_such_skill)
        file_step = read_skill_file(skill, call)
        if file_step:
            return file_step
        if not skill.is_forked:
            return Event("tool", call.name, call.arguments, skill_text(skill, call))
        completion = await self._converse(forked_messages(skill, call))
        result = completion.content or completion.refusal or ""
        return Event("tool", call.name, call.arguments, result)

    async def _run_tool_in_time(self, call: ToolCall) -> Event:
        """Run a tool until the time is up. A timeout names it, if it took most of the time."""
        watch = self._attempt.watch
        started = watch.elapsed
        try:
            async with time_limit(watch, self._timeout):
                return await self._toolbox.run(call, self._attempt)
        except TimeoutError:
            timeout = AgentError.timeout(self._timeout)
            if watch.elapsed - started > self._timeout / 2:
                raise self._toolbox.failure_of_slow_tool(call.name, timeout) from None
            raise timeout from None


def _assistant_message(completion: Completion, ids: list[str]) -> Message:
    """Return a reply with its calls as the provider wrote them, since some sign their calls."""
    written = json.loads(completion.raw)["choices"][0]["message"].get("tool_calls") or []
    calls = []
    for index, (call_id, call) in enumerate(zip(ids, completion.tool_calls, strict=True)):
        fields = _providers_fields(written[index]) if index < len(written) else {}
        # A server may refuse to read back arguments that its model has garbled.
        arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
        function = {"name": call.name, "arguments": arguments}
        calls.append(fields | {"id": call_id, "type": "function", "function": function})
    return {"role": "assistant", "content": completion.content, "tool_calls": calls}


def _providers_fields(call: object) -> dict[str, Any]:
    if not isinstance(call, dict):
        return {}
    return {key: value for key, value in call.items() if key != "index"}


def _result_text(step: Event) -> str:
    if step.error:
        return f"Error: {step.error}"
    return result_as_text(step.result)


def _without_folder(text: str, folder: str | None) -> str:
    """Take out the name of the workspace's folder, which is random and so noise to the model."""
    if not folder:
        return text
    return text.replace(f"{folder}/", "").replace(folder, ".")
