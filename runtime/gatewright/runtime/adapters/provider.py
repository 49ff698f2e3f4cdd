"""The provider adapter: the agent is its model, in a loop with its tools."""

import json

from gatewright.runtime.adapters.base import AgentError, Call, Reply
from gatewright.runtime.adapters.prompting import opening_messages, system_prompt
from gatewright.runtime.adapters.toolbox import Toolbox
from gatewright.runtime.attempt import Setup
from gatewright.runtime.seams import Completion, Event, Message, ModelRequest
from gatewright.runtime.trial import Answer, Used


class ProviderAdapter:
    def __init__(self, setup: Setup) -> None:
        self._target = target = setup.target
        assert target.endpoint, "the compiler requires a model for this adapter"
        assert target.manifest.kind == "Agent"
        self._manifest = target.manifest
        self._endpoint, self._toolbox = target.endpoint, Toolbox(setup)
        self._system = system_prompt(target)
        self._template = target.prompts["user"].text if "user" in target.prompts else "{input}"

    async def answer(self, call: Call) -> Reply:
        manifest, tools = self._manifest, await self._toolbox.definitions(call)
        messages = opening_messages(self._system, self._template, call.request)
        settings, steps = {"tools": tools} if tools else {}, list[Event]()
        opened_with = len(messages)
        for _ in range(manifest.max_steps):
            reply = await call.seams.model(
                ModelRequest(self._endpoint.chat([*messages], **settings))
            )
            if not (reply.tool_calls and self._toolbox.can_answer(reply.tool_calls, call.request)):
                answer = _answer(reply, self._used(steps))
                # For the next turn of a dialogue to build on.
                return Reply(answer, reply.tool_calls, said=messages[opened_with:])
            ids = [each.id or f"call_{len(steps) + n}" for n, each in enumerate(reply.tool_calls)]
            messages.append(_asking(reply, ids))
            for id, asked in zip(ids, reply.tool_calls, strict=True):
                steps.append(step := await self._toolbox.run(asked, call))
                await call.seams.hook(step)
                result = _result(step)
                if folder := call.request.folder:
                    # Its name is random, and would be noise to the model.
                    result = result.replace(f"{folder}/", "").replace(folder, ".")
                messages.append({"role": "tool", "tool_call_id": id, "content": result})
            if call.watch.elapsed > manifest.timeout_seconds:
                raise AgentError.timeout(manifest.timeout_seconds)
        message = f"the model still called tools after {manifest.max_steps} steps (`max_steps`)"
        raise AgentError("step-limit", message)

    async def close(self) -> None:
        await self._toolbox.close()

    def _used(self, steps: list[Event]) -> Used | None:
        servers = (self._toolbox.server_of.get(step.name) for step in steps)
        used = Used(
            skills=[s.name for s in self._target.enabled("skill") if s.text or s.description],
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
