"""Run the agents of Pydantic AI, and find their tools."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkStep,
    FrameworkTurn,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.contexts import context_to_keep, continued_context
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage, Media, decode_if_json
from gatewright.runtime.worker.child.instances import instances_of
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted

# The tools through which a model gives a structured output start with this, unless renamed.
_OUTPUT_TOOL_PREFIX = "final_result"
# How the framework answers a call of such a tool, whatever its name.
_OUTPUT_ACCEPTED = "Final result processed."


def driver_for(candidate: object, settings: DriverSettings) -> Driver | None:
    """Return a driver for `candidate`, or None if it is no agent of Pydantic AI."""
    from pydantic_ai.agent import AbstractAgent

    if isinstance(candidate, AbstractAgent):
        return _PydanticDriver(candidate, settings)
    return None


def find_tools() -> Iterator[ToolCode]:
    """Yield the code of each `Tool`, which decorators, `tools=` and function toolsets all make."""
    from pydantic_ai import Tool

    for tool in instances_of(Tool):
        yield ToolCode(tool.name, tool.function, _report_error)


def _report_error(message: str) -> NoReturn:
    from pydantic_ai import exceptions

    # Older releases can tell a model of a failure only by asking it to try again.
    error_class = getattr(exceptions, "ToolFailed", exceptions.ModelRetry)
    raise error_class(message)


@dataclass(frozen=True)
class _PydanticMemory:
    """A conversation between two turns of a dialogue."""

    messages_json: bytes
    deps: Any


@dataclass(frozen=True)
class _PydanticDriver:
    agent: Any
    settings: DriverSettings

    async def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        kept = turn.memory.deps if turn.memory else None
        deps = continued_context(kept, self.agent.deps_type, self.settings)

        prompt = None
        earlier_messages = turn.messages
        if turn.messages[-1].role == "user":
            prompt = _user_content(turn.messages[-1])
            earlier_messages = turn.messages[:-1]
        if turn.memory:
            history = _restore_history(turn.memory)
        else:
            history = await self._translate_history(earlier_messages, deps)

        result = await self._run(turn, prompt, history, deps)
        for message in result.new_messages():
            turn.thoughts += [
                part.content for part in message.parts if part.part_kind == "thinking"
            ]
        if not turn.is_in_dialogue:
            return FrameworkAnswer(result.output)
        memory = _PydanticMemory(result.all_messages_json(), context_to_keep(deps))
        return FrameworkAnswer(result.output, memory)

    async def _translate_history(self, messages: list[ChatMessage], deps: Any) -> list[Any]:
        from pydantic_ai.messages import ModelRequest

        if not messages:
            return []
        history = [_translate_message(message) for message in messages]
        # The agent adds its system prompts itself only where there is no history.
        system_prompts = await self._system_prompts(deps)
        if system_prompts:
            history.insert(0, ModelRequest(parts=system_prompts))
        return history

    async def _system_prompts(self, deps: Any) -> Any:
        if hasattr(self.agent, "system_prompt_parts"):
            return await self.agent.system_prompt_parts(deps=deps)
        # An older release shows them only in a run's first request, which is built and not sent.
        async with self.agent.iter("", deps=deps, infer_name=False) as run:
            first = await run.next(run.next_node)
        return [part for part in first.request.parts if part.part_kind == "system-prompt"]

    async def _run(self, turn: FrameworkTurn, prompt: Any, history: list[Any], deps: Any) -> Any:
        """Run the agent, and add its steps and those of nested runs to the turn."""
        from pydantic_ai import capture_run_messages

        earlier_ids = {step.id for step in _read_steps(history)}
        with capture_run_messages() as messages, _collecting_results() as results:
            try:
                # With `infer_name`, the agent would take its name from a variable of this method.
                result = await self.agent.run(
                    prompt, message_history=history, deps=deps, infer_name=False
                )
            except Exception:
                new_steps = [step for step in _read_steps(messages) if step.id not in earlier_ids]
                _add_steps(turn, new_steps)
                _add_steps(turn, _steps_of_runs(results))
                raise
        nested_results = [nested for nested in results if nested is not result]
        _add_steps(turn, _steps_of_runs([result, *nested_results]))
        return result


@contextmanager
def _collecting_results() -> Iterator[list[Any]]:
    """Collect each run's result. A tool may start a run, whose messages its caller's lack."""
    from pydantic_ai.agent import AbstractAgent

    results: list[Any] = []

    async def run(invocation: Invocation) -> Any:
        result = await invocation.proceed()
        results.append(result)
        return result

    with intercepted(AbstractAgent.run, run):
        yield results


def _restore_history(memory: _PydanticMemory) -> Any:
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    return ModelMessagesTypeAdapter.validate_json(memory.messages_json)


def _translate_message(message: ChatMessage) -> Any:
    from pydantic_ai.messages import ModelRequest, ModelResponse

    if message.role == "assistant":
        return ModelResponse(parts=_response_parts(message))
    return ModelRequest(parts=[_request_part(message)])


def _response_parts(message: ChatMessage) -> list[Any]:
    from pydantic_ai.messages import TextPart, ToolCallPart

    parts = []
    if message.text:
        parts.append(TextPart(message.text))
    for call in message.tool_calls:
        parts.append(ToolCallPart(call.name, call.arguments, call.id))
    return parts


def _request_part(message: ChatMessage) -> Any:
    from pydantic_ai.messages import SystemPromptPart, ToolReturnPart, UserPromptPart

    call = message.answered_call
    if call:
        return ToolReturnPart(call.name, message.text, call.id)
    if message.is_instruction:
        return SystemPromptPart(message.text)
    return UserPromptPart(_user_content(message))


def _user_content(message: ChatMessage) -> Any:
    if not message.has_media:
        return message.text
    return [_translate_part(part) for part in message.parts]


def _translate_part(part: str | Media) -> Any:
    from pydantic_ai import BinaryContent, DocumentUrl, ImageUrl

    if isinstance(part, str):
        return part
    inline = part.inline_data()
    if inline:
        return BinaryContent(inline.content, media_type=inline.media_type)
    return ImageUrl(part.url) if part.is_image else DocumentUrl(part.url)


def _steps_of_runs(results: list[Any]) -> list[FrameworkStep]:
    return _read_steps(chain.from_iterable(result.new_messages() for result in results))


def _read_steps(messages: Iterable[Any]) -> list[FrameworkStep]:
    """Return the tool calls in the framework's messages, each with its result or its error."""
    steps = []
    latest_by_id: dict[str, FrameworkStep] = {}
    for part in chain.from_iterable(message.parts for message in messages):
        if part.part_kind.endswith("tool-call"):
            arguments = decode_if_json(part.args) or {}
            step = FrameworkStep("tool", part.tool_name, arguments, part.tool_call_id)
            steps.append(step)
            latest_by_id[part.tool_call_id] = step
        elif _is_outcome(part) and part.tool_call_id in latest_by_id:
            _note_outcome(latest_by_id[part.tool_call_id], part)
    return steps


def _is_outcome(part: Any) -> bool:
    return bool(part.part_kind.endswith(("tool-return", "retry-prompt")))


def _note_outcome(step: FrameworkStep, part: Any) -> None:
    if part.part_kind == "retry-prompt" or getattr(part, "outcome", "success") != "success":
        step.error = str(part.content)
    else:
        step.result = part.content


def _add_steps(turn: FrameworkTurn, steps: list[FrameworkStep]) -> None:
    """Add steps to the turn, apart from the calls of a tool that gave the structured output."""
    turn.output_tools += [step.name for step in steps if _gives_the_output(step)]
    turn.steps += [step for step in steps if step.name not in turn.output_tools]


def _gives_the_output(step: FrameworkStep) -> bool:
    is_accepted = isinstance(step.result, str) and step.result == _OUTPUT_ACCEPTED
    return is_accepted or step.name.startswith(_OUTPUT_TOOL_PREFIX)
