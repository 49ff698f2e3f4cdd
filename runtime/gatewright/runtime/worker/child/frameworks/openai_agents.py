"""Run the agents of the OpenAI Agents SDK, and find their tools."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkStep,
    FrameworkTurn,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.contexts import context_to_keep, continued_context
from gatewright.runtime.worker.child.frameworks.messages import (
    ChatMessage,
    Media,
    as_text,
    decode_if_json,
)
from gatewright.runtime.worker.child.instances import instances_of
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted


def driver_for(candidate: object, settings: DriverSettings) -> Driver | None:
    """Return a driver for `candidate`, or None if it is no agent of the SDK."""
    from agents import Agent

    if isinstance(candidate, Agent):
        return _AgentsDriver(candidate, settings)
    return None


def find_tools() -> Iterator[ToolCode]:
    """Yield the code of each `FunctionTool`, whether a decorator made it or it was made by hand."""
    from agents import FunctionTool

    for tool in instances_of(FunctionTool):
        decorated = getattr(tool, "__wrapped__", None)
        if decorated:
            yield ToolCode(tool.name, decorated, _report_error)
        else:
            invoke = _without_error_handling(tool.on_invoke_tool)
            yield ToolCode(tool.name, invoke, _report_error, _read_json_arguments)


def _without_error_handling(invoke: Any) -> Any:
    """Return the code around which the SDK has put its handling of errors, if it has."""
    if getattr(invoke, "__name__", None) == "_on_invoke_tool":
        # Older releases keep it in a closure.
        return inspect.getclosurevars(invoke).nonlocals.get("_on_invoke_tool_impl", invoke)
    return getattr(invoke, "_invoke_tool_impl", invoke)


def _report_error(message: str) -> str:
    return f"Error: {message}"


def _read_json_arguments(arguments: dict[str, Any]) -> Any:
    """Return the model's arguments, which `on_invoke_tool(context, arguments)` gets as text."""
    for value in arguments.values():
        if isinstance(value, str):
            return decode_if_json(value)
    return {}


@dataclass(frozen=True)
class _AgentsMemory:
    """A conversation between two turns of a dialogue."""

    items: list[Any]
    # The agent that spoke last also gets the next message, as the SDK's guide has it.
    last_agent: str
    context: Any


class _AgentsDriver:
    def __init__(self, agent: Any, settings: DriverSettings) -> None:
        self._agent = agent
        self._settings = settings
        self._agents_by_name: dict[str, Any] = {}
        for reachable in _reachable_agents(agent):
            self._agents_by_name.setdefault(reachable.name, reachable)

    async def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        from agents import Runner

        memory = turn.memory or _AgentsMemory([], self._agent.name, context=None)
        new_messages = turn.messages[-1:] if turn.memory else turn.messages
        items = list(memory.items)
        for message in new_messages:
            items.extend(_translate_message(message))
        context_type = _declared_context_type(self._agent)
        context = continued_context(memory.context, context_type, self._settings)

        recorder = _RunRecorder()
        try:
            with recorder.recording():
                agent = self._agent_named(memory.last_agent)
                result = await Runner.run(agent, items, context=context)
        finally:
            turn.steps += recorder.steps()

        turn.thoughts += [
            item.raw_item for item in result.new_items if item.type == "reasoning_item"
        ]
        output = result.final_output
        if getattr(result, "interruptions", None):
            # It waits for a person to approve a call, which is then its answer.
            output = ""
        if not turn.is_in_dialogue:
            return FrameworkAnswer(output)
        next_memory = _AgentsMemory(
            result.to_input_list(), result.last_agent.name, context_to_keep(context)
        )
        return FrameworkAnswer(output, next_memory)

    def _agent_named(self, name: str) -> Any:
        from agents import Agent

        if name not in self._agents_by_name:
            # `handoff(agent)` keeps its target in a closure, so all of the process is searched.
            namesakes = (agent for agent in instances_of(Agent) if agent.name == name)
            self._agents_by_name[name] = next(namesakes, self._agent)
        return self._agents_by_name[name]


def _reachable_agents(first: Any) -> list[Any]:
    """Return an agent and all that its `handoffs` lead to, the nearest first."""
    agents = [first]
    seen_ids = {id(first)}
    for agent in agents:
        for target in agent.handoffs:
            if hasattr(target, "handoffs") and id(target) not in seen_ids:
                seen_ids.add(id(target))
                agents.append(target)
    return agents


def _declared_context_type(agent: Any) -> Any:
    """Return `Shop` for an agent that was made by `Agent[Shop](...)`, or else None."""
    type_arguments = get_args(getattr(agent, "__orig_class__", None))
    return type_arguments[0] if type_arguments else None


def _translate_message(message: ChatMessage) -> Iterator[dict[str, Any]]:
    """Yield a message as input items of the Responses API."""
    if message.answered_call:
        call_id = message.answered_call.id
        yield {"type": "function_call_output", "call_id": call_id, "output": message.text}
    elif message.has_media:
        yield {"role": message.role, "content": [_translate_part(part) for part in message.parts]}
    elif message.parts:
        yield {"role": message.role, "content": message.text}
    for call in message.tool_calls:
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": as_text(call.arguments),
        }


def _translate_part(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_file", "filename": part.filename or "file", "file_data": part.url}


@dataclass
class _AgentsRun:
    """One call of the SDK's `Runner`."""

    # The id of the tool call that started it, if the SDK says.
    started_by: str | None
    # Its result, or the details of its failure. Both have `new_items`.
    outcome: Any = None


class _RunRecorder:
    """The runs of one turn. A tool may start one, whose calls are not among its caller's items."""

    def __init__(self) -> None:
        self._runs: list[_AgentsRun] = []

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Note every run that starts within the block."""
        from agents import Runner

        with (
            intercepted(Runner.run.__func__, self._run_async),
            intercepted(Runner.run_sync.__func__, self._run),
            intercepted(Runner.run_streamed.__func__, self._run),
        ):
            yield

    def steps(self) -> list[FrameworkStep]:
        """Return the steps of all runs, with a sub-agent's after the call that started it."""
        steps: list[FrameworkStep] = []
        for run in self._runs:
            position = _position_after(steps, run.started_by)
            steps[position:position] = _read_steps(getattr(run.outcome, "new_items", []))
        return steps

    def _run(self, invocation: Invocation) -> Any:
        with self._new_run(invocation) as run:
            run.outcome = invocation.proceed()
        return run.outcome

    async def _run_async(self, invocation: Invocation) -> Any:
        with self._new_run(invocation) as run:
            run.outcome = await invocation.proceed()
        return run.outcome

    @contextmanager
    def _new_run(self, invocation: Invocation) -> Iterator[_AgentsRun]:
        context = invocation.arguments.get("context")
        run = _AgentsRun(started_by=getattr(context, "tool_call_id", None))
        self._runs.append(run)
        try:
            yield run
        except Exception as error:
            run.outcome = getattr(error, "run_data", None)
            raise


def _position_after(steps: list[FrameworkStep], call_id: str | None) -> int:
    """Return the index after the step with this id, or the end if there is no such step."""
    for index, step in enumerate(steps):
        if call_id and step.id == call_id:
            return index + 1
    return len(steps)


def _read_steps(items: Iterable[Any]) -> list[FrameworkStep]:
    """Return the tool calls and the hand-offs among the items of one run."""
    steps = []
    for item in items:
        fields = dict(item.raw_item)
        call_id = fields.get("call_id") or fields.get("id")
        if item.type == "tool_call_item":
            steps.append(_read_tool_call(fields, call_id))
        elif item.type == "handoff_output_item":
            steps.append(FrameworkStep("delegate", item.target_agent.name, id=call_id))
        elif item.type == "tool_call_output_item":
            _note_result(steps, call_id, item.output)
    return steps


def _read_tool_call(fields: dict[str, Any], call_id: str | None) -> FrameworkStep:
    # A hosted tool, such as web search, has a type and no name.
    name = fields.get("name") or str(fields.get("type")).removesuffix("_call")
    arguments = decode_if_json(fields.get("arguments", fields.get("input")))
    return FrameworkStep("tool", name, arguments, call_id, result=fields.get("output"))


def _note_result(steps: list[FrameworkStep], call_id: str | None, result: Any) -> None:
    for step in steps:
        if step.id == call_id and step.result is None:
            step.result = result
