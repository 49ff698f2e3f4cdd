"""Answer a worker's requests with a framework's driver."""

import base64
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from gatewright.runtime.interface.context import Context
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.failed_tools import failure_of
from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    FrameworkStep,
    FrameworkTurn,
    Result,
    Settings,
)
from gatewright.runtime.worker.child.frameworks.messages import read_messages
from gatewright.runtime.worker.child.json_values import as_json_value
from gatewright.runtime.worker.child.loading import load_code
from gatewright.runtime.worker.wire import Wire

_CONTEXT_HINT = "if the agent needs a context, give `framework.context` in its manifest"


def read_settings(written: Wire) -> Settings:
    factory = written.get("context_factory")
    return Settings(**{**written, "context_factory": factory and load_code(factory)})


@dataclass(frozen=True)
class FrameworkAgent:
    driver: Driver

    def __call__(self, request: Wire, make_context: Callable[[], Context]) -> Wire:
        turn = FrameworkTurn(
            request["input"], read_messages(request["messages"]), "memory" in request
        )
        if memory := request.get("memory"):
            # Only a worker of this run can have written it.
            turn.memory = pickle.loads(base64.b64decode(memory))
        try:
            result = cast(Result, await_result(self.driver.answer(turn)))
        except (AttributeError, TypeError) as error:
            if "'NoneType' object" in str(error):
                raise RuntimeError(f"{error}; {_CONTEXT_HINT}") from error
            raise
        finally:
            _report(turn.steps, make_context())
        return _reply(result, turn)


def _report(steps: list[FrameworkStep], context: Context) -> None:
    for step in steps:
        # A framework may hide why a tool failed, or give the reason as if it were a result.
        if failure := failure_of(step.name, step.arguments):
            step.result = None
            step.error = failure
        step.arguments = _storable(step.arguments)
        step.result = _storable(step.result)
        context.hook(step)


def _storable(value: object) -> object:
    """A tool may return any object. One that JSON cannot hold must not fail the trial."""
    try:
        return json.loads(json.dumps(value, default=as_json_value))
    except (TypeError, ValueError, RecursionError):
        return str(value)


def _reply(result: Result, turn: FrameworkTurn) -> Wire:
    reply: Wire = {"output": result.output, "output_tools": turn.output_tools}
    if not isinstance(result.output, str):
        reply["structured_output"] = result.output
    calls = [step for step in turn.steps if step.kind == "tool"]
    if calls or result.reports_tools:
        reply["tool_calls"] = calls
    if turn.is_in_dialogue:
        reply["memory"] = _pickled(result.memory)
    return reply


def _pickled(memory: object) -> str:
    try:
        return base64.b64encode(pickle.dumps(memory)).decode()
    except Exception as error:
        raise TypeError(f"the agent's state cannot be kept for the next turn: {error}") from None
