"""Run the crews, agents and flows of CrewAI, and find their tools.

CrewAI keeps no list of a run's steps, so those are read from the model's traffic.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkTurn,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.contexts import new_context
from gatewright.runtime.worker.child.instances import instances_of
from gatewright.runtime.worker.child.stand_ins import crewai_answer

# `Crew.fetch_inputs` finds whatever stands in braces, but only such names are filled in.
_PLACEHOLDER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
# The input under which `crewai chat` hands a conversation to a crew's tasks.
_HISTORY_KEY = "crew_chat_messages"


def driver_for(candidate: Any, settings: DriverSettings) -> Driver | None:
    """Return a driver for `candidate`, or None if it is no crew, agent or flow."""
    from crewai import Agent, Crew, Flow

    is_class = isinstance(candidate, type)
    if isinstance(candidate, Agent):
        return _AgentDriver(candidate)
    if isinstance(candidate, Crew):
        return _CrewDriver(candidate.copy, settings)
    if is_class and _is_crew_class(candidate):
        return _CrewDriver(lambda: candidate().crew(), settings)
    if _is_crew_class(type(candidate)):
        return _CrewDriver(candidate.crew().copy, settings)
    if is_class and issubclass(candidate, Flow):
        return _FlowDriver(candidate, settings)
    if isinstance(candidate, Flow):
        name = type(candidate).__name__
        raise TypeError(f"a flow would keep its state between trials; name its class, `{name}`")
    return None


def find_tools() -> Iterator[ToolCode]:
    """Yield the code of each tool, under the name that the model is given for it."""
    from crewai.tools import BaseTool
    from crewai.utilities import string_utils

    # Older releases give the model the name as it was written.
    name_for_model = getattr(string_utils, "sanitize_tool_name", str)
    for tool in instances_of(BaseTool):
        yield ToolCode(name_for_model(tool.name), getattr(tool, "func", None) or tool._run)
    # A crew's class makes its tools anew for each trial, so their classes stand for them.
    for run, names in _names_by_code(BaseTool).items():
        if len(names) == 1:
            yield ToolCode(name_for_model(names.pop()), run)


def _names_by_code(base: Any) -> dict[Any, set[str]]:
    """Return, for each `_run` among a class's descendants, the names that its classes declare."""
    names: dict[Any, set[str]] = {}
    kinds = base.__subclasses__()
    while kinds:
        kind = kinds.pop()
        kinds += kind.__subclasses__()
        name = kind.model_fields["name"].default
        if isinstance(name, str):
            names.setdefault(kind._run, set()).add(name)
    return names


def _is_crew_class(kind: type) -> bool:
    """Return whether a class has the decorator `CrewBase`."""
    return getattr(kind, "is_crew_class", False) is True


@dataclass(frozen=True)
class _AgentDriver:
    agent: Any

    def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        return _answer_of(self.agent.copy().kickoff(_conversation(turn)))


@dataclass(frozen=True)
class _CrewDriver:
    new_crew: Callable[[], Any]
    settings: DriverSettings

    def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        crew = _without_streaming(self.new_crew())
        placeholders = [name for name in crew.fetch_inputs() if _PLACEHOLDER_NAME.fullmatch(name)]
        inputs = _kickoff_inputs(turn, placeholders, self.settings)
        history = _conversation(turn)[:-1]
        if history:
            inputs[_HISTORY_KEY] = json.dumps(history)
        return _answer_of(crew.kickoff(inputs=inputs))


@dataclass(frozen=True)
class _FlowDriver:
    flow_class: type
    settings: DriverSettings

    def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        if len(_conversation(turn)) > 1:
            raise ValueError("a flow takes no earlier turns; name a function that hands them to it")
        flow = _without_streaming(self.flow_class())
        fields = [name for name in dict(flow.state) if name != "id"]
        return _answer_of(flow.kickoff(inputs=_kickoff_inputs(turn, fields, self.settings)))


def _without_streaming(runnable: Any) -> Any:
    """Return a new crew or flow, whose `kickoff` then gives its result and not a stream."""
    if getattr(runnable, "stream", False) is True:
        runnable.stream = False
    return runnable


def _conversation(turn: FrameworkTurn) -> list[dict[str, str]]:
    if any(message.has_media for message in turn.messages):
        raise ValueError("CrewAI is given only text; name a function that hands it `context.files`")
    return [{"role": message.role, "content": message.text} for message in turn.messages]


def _kickoff_inputs(
    turn: FrameworkTurn, names: list[str], settings: DriverSettings
) -> dict[str, Any]:
    """Return the manifest's context with the case's input. `names` are the inputs it may fill."""
    inputs = dict(new_context(None, settings) or {})
    if isinstance(turn.input, dict):
        return inputs | turn.input
    key = settings.input_key or _only_input([name for name in names if name not in inputs])
    return inputs | {key: turn.messages[-1].text}


def _only_input(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    listed = ", ".join(f"`{name}`" for name in sorted(names)) or "no input, such as `{topic}`"
    raise ValueError(
        f"the agent takes {listed}; name the one for the input in `framework.input_key` and give "
        "any others in `framework.context`, or give each case a mapping as its `input`"
    )


def _answer_of(result: Any) -> FrameworkAnswer:
    return FrameworkAnswer(crewai_answer(result), reports_tools=False)
