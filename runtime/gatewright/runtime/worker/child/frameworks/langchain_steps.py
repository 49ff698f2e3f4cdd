"""Note the tool calls of a LangChain run, in subgraphs and nested agents too."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import FrameworkStep, FrameworkTurn

# How `create_agent` answers the call that gave a structured response.
_OUTPUT_ACCEPTED = "Returning structured response"


def listener(steps: list[FrameworkStep]) -> Any:
    """Return a callback handler that adds each call of a tool to `steps`."""
    return _listener_class()(steps)


@cache
def _listener_class() -> Any:
    """The base class can be named only once the agent has imported LangChain."""
    from langchain_core.callbacks import BaseCallbackHandler

    return type("ToolListener", (_ToolListener, BaseCallbackHandler), {})


class _ToolListener:
    # Keeps the order of the calls, which a thread pool would not.
    run_inline = True

    def __init__(self, steps: list[FrameworkStep]) -> None:
        self._steps = steps
        self._running: dict[object, FrameworkStep] = {}

    def on_tool_start(
        self, tool: Mapping[str, Any], text: str, *, run_id: object, **details: Any
    ) -> None:
        arguments = text if details.get("inputs") is None else details["inputs"]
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
        self._running.pop(run_id).error = str(error) or type(error).__name__


def _note_result(step: FrameworkStep, output: Any) -> None:
    content = output.content if hasattr(output, "tool_call_id") else output
    if getattr(output, "status", None) == "error":
        step.error = str(content)
    else:
        step.result = content


def _note_command(step: FrameworkStep, command: Any) -> None:
    """A tool that returns a `Command` for the parent graph hands over to another of its nodes."""
    if command.graph == command.PARENT and isinstance(command.goto, str):
        step.kind = "delegate"
        step.name = command.goto
    elif isinstance(command.update, Mapping):
        for message in command.update.get("messages") or []:
            if getattr(message, "tool_call_id", None) == step.id:
                _note_result(step, message)


def add_unexecuted_calls(turn: FrameworkTurn, output: Any) -> None:
    """Add the calls that a model asked for in this turn and that no LangChain tool carried out.

    The agent's own code may have carried them out, or they may be its answer.
    """
    is_state = isinstance(output, Mapping)
    structured = output.get("structured_response") if is_state else output
    if hasattr(structured, "model_dump") or dataclasses.is_dataclass(structured):
        # The tool for a structured output is named after its class.
        turn.output_tools.append(type(structured).__name__)
    messages = output.get("messages") if is_state else [output]
    if not isinstance(messages, list):
        return
    spoken = [n for n, each in enumerate(messages) if getattr(each, "type", None) == "human"]
    messages = messages[max(spoken, default=-1) + 1 :]
    results = {each.tool_call_id: each for each in messages if hasattr(each, "tool_call_id")}
    known = {step.id for step in turn.steps}
    asked = [call for each in messages for call in getattr(each, "tool_calls", None) or []]
    for call in (call for call in asked if call["id"] not in known):
        step = FrameworkStep("tool", call["name"], call["args"], call["id"])
        _note_result(step, results.get(call["id"]))
        if str(step.result).startswith(_OUTPUT_ACCEPTED):
            turn.output_tools.append(step.name)
        turn.steps.append(step)
    turn.steps[:] = [step for step in turn.steps if step.name not in turn.output_tools]
