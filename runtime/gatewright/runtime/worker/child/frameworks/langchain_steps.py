"""Note the tool calls of a LangChain run, in subgraphs and nested agents too."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import FrameworkStep, FrameworkTurn
from gatewright.runtime.worker.child.frameworks.langchain_keys import (
    MESSAGES_KEY,
    STRUCTURED_RESPONSE_KEY,
)

# How `create_agent` answers the call that gave a structured response.
_OUTPUT_ACCEPTED = "Returning structured response"


def tool_listener(steps: list[FrameworkStep]) -> Any:
    """Return a callback handler that adds each call of a tool to `steps`."""
    listener_class = _listener_class()
    return listener_class(steps)


def add_unexecuted_calls(turn: FrameworkTurn, output: Any) -> None:
    """Add the calls that a model asked for in this turn and that no LangChain tool carried out.

    The agent's own code may have carried them out, or they may be its answer.
    """
    if isinstance(output, Mapping):
        structured = output.get(STRUCTURED_RESPONSE_KEY)
        messages = output.get(MESSAGES_KEY)
    else:
        structured = output
        messages = [output]
    if hasattr(structured, "model_dump") or dataclasses.is_dataclass(structured):
        # The tool for a structured output is named after its class.
        turn.output_tools.append(type(structured).__name__)
    if not isinstance(messages, list):
        return

    executed_ids = {step.id for step in turn.steps}
    for step in _read_calls(_since_last_user_message(messages), executed_ids):
        if str(step.result).startswith(_OUTPUT_ACCEPTED):
            turn.output_tools.append(step.name)
        turn.steps.append(step)
    turn.steps[:] = [step for step in turn.steps if step.name not in turn.output_tools]


def _since_last_user_message(messages: list[Any]) -> list[Any]:
    start = 0
    for index, message in enumerate(messages):
        if getattr(message, "type", None) == "human":
            start = index + 1
    return messages[start:]


def _read_calls(messages: list[Any], skipped_ids: set[str | None]) -> Iterator[FrameworkStep]:
    """Yield the calls in these messages, each with its result if that is among them."""
    results = {
        message.tool_call_id: message for message in messages if hasattr(message, "tool_call_id")
    }
    for message in messages:
        for call in getattr(message, "tool_calls", None) or []:
            if call["id"] in skipped_ids:
                continue
            step = FrameworkStep("tool", call["name"], call["args"], call["id"])
            _note_result(step, results.get(call["id"]))
            yield step


@cache
def _listener_class() -> Any:
    """Return the listener with its base class, which exists only once LangChain is imported."""
    from langchain_core.callbacks import BaseCallbackHandler

    return type("ToolListener", (_ToolListener, BaseCallbackHandler), {})


class _ToolListener:
    """The methods of LangChain's `BaseCallbackHandler` that hear of tools."""

    # Keeps the order of the calls, which a thread pool would not.
    run_inline = True

    def __init__(self, steps: list[FrameworkStep]) -> None:
        self._steps = steps
        self._running: dict[object, FrameworkStep] = {}

    def on_tool_start(
        self, tool: Mapping[str, Any], text: str, *, run_id: object, **details: Any
    ) -> None:
        arguments = details.get("inputs")
        if arguments is None:
            arguments = text
        step = FrameworkStep("tool", tool["name"], arguments, details.get("tool_call_id"))
        self._running[run_id] = step
        self._steps.append(step)

    def on_tool_end(self, output: Any, *, run_id: object, **details: Any) -> None:
        step = self._running.pop(run_id)
        if hasattr(output, "goto"):
            _note_command(step, output)
        else:
            _note_result(step, output)

    def on_tool_error(self, error: BaseException, *, run_id: object, **details: Any) -> None:
        step = self._running.pop(run_id)
        step.error = str(error) or type(error).__name__


def _note_result(step: FrameworkStep, output: Any) -> None:
    """Give a step its result or its error, from a `ToolMessage` or a tool's bare value."""
    content = output.content if hasattr(output, "tool_call_id") else output
    if getattr(output, "status", None) == "error":
        step.error = str(content)
    else:
        step.result = content


def _note_command(step: FrameworkStep, command: Any) -> None:
    """Complete the step of a tool that returned a `Command`.

    One for the parent graph hands over to another of its nodes. Any other may hold the result.
    """
    if command.graph == command.PARENT and isinstance(command.goto, str):
        step.kind = "delegate"
        step.name = command.goto
    elif isinstance(command.update, Mapping):
        for message in command.update.get(MESSAGES_KEY) or []:
            if getattr(message, "tool_call_id", None) == step.id:
                _note_result(step, message)
