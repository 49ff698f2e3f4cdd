"""Pydantic AI."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    FrameworkStep,
    FrameworkTurn,
    Result,
    Settings,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage, Media, decoded
from gatewright.runtime.worker.child.frameworks.objects import instances_of, keepable, make_context
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted

# The tools through which a model gives a structured output start with this, unless renamed.
_OUTPUT_TOOL = "final_result"
_OUTPUT_ACCEPTED = "Final result processed."


@dataclass(frozen=True)
class _PydanticMemory:
    messages_json: bytes
    deps: Any


def driver_for(candidate: object, settings: Settings) -> Driver | None:
    from pydantic_ai.agent import AbstractAgent

    return _PydanticDriver(candidate, settings) if isinstance(candidate, AbstractAgent) else None


@dataclass(frozen=True)
class _PydanticDriver:
    agent: Any
    settings: Settings

    async def answer(self, turn: FrameworkTurn) -> Result:
        from pydantic_ai import capture_run_messages
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        deps = turn.memory.deps if turn.memory else None
        if deps is None:
            deps = make_context(self.agent.deps_type, self.settings)
        has_prompt = turn.messages[-1].role == "user"
        prompt = _user_content(turn.messages[-1]) if has_prompt else None
        if turn.memory:
            history = ModelMessagesTypeAdapter.validate_json(turn.memory.messages_json)
        else:
            history = await self._history(turn.messages[:-1] if has_prompt else turn.messages, deps)
        earlier = {step.id for step in _steps(history)}
        with capture_run_messages() as messages, _finished_runs() as finished:
            try:
                # Else it would take its name from a variable of this function.
                result = await self.agent.run(
                    prompt, message_history=history, deps=deps, infer_name=False
                )
            except Exception:
                _add([step for step in _steps(messages) if step.id not in earlier], turn)
                _add(_steps(m for each in finished for m in each.new_messages()), turn)
                raise
        runs = [result, *(each for each in finished if each is not result)]
        _add(_steps(message for each in runs for message in each.new_messages()), turn)
        if not turn.is_in_dialogue:
            return Result(result.output)
        return Result(result.output, _PydanticMemory(result.all_messages_json(), keepable(deps)))

    async def _history(self, messages: list[ChatMessage], deps: Any) -> list[Any]:
        """The agent adds its system prompts only where there is no history, so they go in here."""
        from pydantic_ai.messages import ModelRequest

        history = [_translated(message) for message in messages]
        if history and (prompts := await self.agent.system_prompt_parts(deps=deps)):
            return [ModelRequest(parts=prompts), *history]
        return history


@contextmanager
def _finished_runs() -> Iterator[list[Any]]:
    """Collect each run's result. A tool may start a run, whose messages its caller's lack."""
    from pydantic_ai.agent import AbstractAgent

    results: list[Any] = []

    async def run(invocation: Invocation) -> Any:
        result = await invocation.proceed()
        results.append(result)
        return result

    with intercepted(AbstractAgent.run, run):
        yield results


def _translated(message: ChatMessage) -> Any:
    from pydantic_ai import messages as theirs

    if message.role == "assistant":
        text = [theirs.TextPart(message.text)] if message.text else []
        calls = [theirs.ToolCallPart(c.name, c.arguments, c.id) for c in message.tool_calls]
        return theirs.ModelResponse(parts=[*text, *calls])
    if message.answers:
        part = theirs.ToolReturnPart(message.answers.name, message.text, message.answers.id)
    elif message.is_instruction:
        part = theirs.SystemPromptPart(message.text)
    else:
        part = theirs.UserPromptPart(_user_content(message))
    return theirs.ModelRequest(parts=[part])


def _user_content(message: ChatMessage) -> Any:
    if not message.has_media:
        return message.text
    return [part if isinstance(part, str) else _media(part) for part in message.parts]


def _media(media: Media) -> Any:
    from pydantic_ai import BinaryContent, DocumentUrl, ImageUrl

    if inline := media.inline:
        media_type, content = inline
        return BinaryContent(content, media_type=media_type)
    return ImageUrl(media.url) if media.is_image else DocumentUrl(media.url)


def _steps(messages: Iterable[Any]) -> list[FrameworkStep]:
    steps: list[FrameworkStep] = []
    for part in (part for message in messages for part in message.parts):
        if part.part_kind.endswith("tool-call"):
            arguments = decoded(part.args) or {}
            steps.append(FrameworkStep("tool", part.tool_name, arguments, part.tool_call_id))
        elif part.part_kind.endswith(("tool-return", "retry-prompt")):
            asked = (step for step in reversed(steps) if step.id == part.tool_call_id)
            if step := next(asked, None):
                _note_outcome(step, part)
    return steps


def _add(steps: list[FrameworkStep], turn: FrameworkTurn) -> None:
    turn.output_tools += [step.name for step in steps if _gives_the_output(step)]
    turn.steps += [step for step in steps if step.name not in turn.output_tools]


def _note_outcome(step: FrameworkStep, part: Any) -> None:
    if part.part_kind == "retry-prompt" or getattr(part, "outcome", "success") != "success":
        step.error = str(part.content)
    else:
        step.result = part.content


def _gives_the_output(step: FrameworkStep) -> bool:
    is_accepted = isinstance(step.result, str) and step.result == _OUTPUT_ACCEPTED
    return is_accepted or step.name.startswith(_OUTPUT_TOOL)


def find_tools() -> Iterator[ToolCode]:
    """Decorators, `tools=` and function toolsets all keep each function in a `Tool`."""
    from pydantic_ai import Tool

    for tool in instances_of(Tool):
        yield ToolCode(tool.name, tool.function, _complain)


def _complain(complaint: str) -> NoReturn:
    from pydantic_ai import exceptions

    # Older releases can tell a model of a failure only by asking it to try again.
    raise getattr(exceptions, "ToolFailed", exceptions.ModelRetry)(complaint)
