"""Answer a worker's requests with a framework's driver."""

import base64
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from gatewright.runtime.interface.context import Context
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.failed_tools import failure_of
from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkStep,
    FrameworkTurn,
)
from gatewright.runtime.worker.child.frameworks.messages import read_messages
from gatewright.runtime.worker.child.json_values import as_json_or_name
from gatewright.runtime.worker.child.loading import load_code
from gatewright.runtime.worker.wire import Wire

_CONTEXT_HINT = "if the agent needs a context, give `framework.context` in its manifest"


def read_settings(framework: Wire) -> DriverSettings:
    """Return the settings in the JSON of a manifest's `framework` key."""
    fields = dict(framework)
    if fields.get("context_factory"):
        fields["context_factory"] = load_code(fields["context_factory"])
    return DriverSettings(**fields)


@dataclass(frozen=True)
class FrameworkAgent:
    """A driver in the form in which a worker calls any agent."""

    driver: Driver

    def __call__(self, request: Wire, make_context: Callable[[], Context]) -> Wire:
        """Return the reply to a request. The agent's steps are reported even if it fails."""
        turn = _read_turn(request)
        try:
            answer = cast(FrameworkAnswer, await_result(self.driver.answer(turn)))
        except (AttributeError, TypeError) as error:
            # This is how an agent fails when it reads a context that it was not given.
            if "'NoneType' object" in str(error):
                raise RuntimeError(f"{error}; {_CONTEXT_HINT}") from error
            raise
        finally:
            _report_steps(turn.steps, make_context())
        return _reply(answer, turn)


def _read_turn(request: Wire) -> FrameworkTurn:
    messages = read_messages(request["messages"])
    turn = FrameworkTurn(request["input"], messages, is_in_dialogue="memory" in request)
    if request.get("memory"):
        # Only a worker of this run can have written it.
        turn.memory = pickle.loads(base64.b64decode(request["memory"]))
    return turn


def _report_steps(steps: list[FrameworkStep], context: Context) -> None:
    for step in steps:
        # A framework may hide why a tool failed, or give the reason as if it were a result.
        failure = failure_of(step.name, step.arguments)
        if failure:
            step.result = None
            step.error = failure
        step.arguments = as_json_or_name(step.arguments)
        step.result = as_json_or_name(step.result)
        context.hook(step)


def _reply(answer: FrameworkAnswer, turn: FrameworkTurn) -> Wire:
    reply: Wire = {"output": answer.output, "output_tools": turn.output_tools}
    if not isinstance(answer.output, str):
        reply["structured_output"] = answer.output
    if turn.thoughts:
        reply["reasoning"] = turn.thoughts
    calls = [step for step in turn.steps if step.kind == "tool"]
    if calls or answer.reports_tools:
        reply["tool_calls"] = calls
    if turn.is_in_dialogue:
        reply["memory"] = _encode_memory(answer.memory)
    return reply


def _encode_memory(memory: object) -> str:
    try:
        return base64.b64encode(pickle.dumps(memory)).decode()
    except Exception as error:
        raise TypeError(f"the agent's state cannot be kept for the next turn: {error}") from None
