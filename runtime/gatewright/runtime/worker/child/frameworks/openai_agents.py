"""The OpenAI Agents SDK."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    FrameworkStep,
    FrameworkTurn,
    Result,
    Settings,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage, Media, as_text, decoded
from gatewright.runtime.worker.child.frameworks.objects import instances_of, keepable, make_context
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted


@dataclass(frozen=True)
class _AgentsMemory:
    items: list[Any]
    # The agent that spoke last also gets the next message, as the SDK's guide has it.
    last_agent: str
    context: Any


def driver_for(candidate: object, settings: Settings) -> Driver | None:
    from agents import Agent

    return _AgentsDriver(candidate, settings) if isinstance(candidate, Agent) else None


class _AgentsDriver:
    def __init__(self, agent: Any, settings: Settings) -> None:
        self._agent = agent
        self._settings = settings
        self._by_name = {each.name: each for each in reversed(_reachable(agent))}

    async def answer(self, turn: FrameworkTurn) -> Result:
        from agents import Runner

        memory = turn.memory or _AgentsMemory([], self._agent.name, None)
        unheard = turn.messages[-1:] if turn.memory else turn.messages
        items = [*memory.items, *(item for message in unheard for item in _items(message))]
        context = self._new_context() if memory.context is None else memory.context
        runs = _Runs()
        try:
            with runs.watched():
                result = await Runner.run(self._named(memory.last_agent), items, context=context)
        finally:
            turn.steps += runs.steps()
        output = result.final_output
        if getattr(result, "interruptions", None):
            # It waits for a person to approve a call, which is then its answer.
            output = ""
        if not turn.is_in_dialogue:
            return Result(output)
        kept = _AgentsMemory(result.to_input_list(), result.last_agent.name, keepable(context))
        return Result(output, kept)

    def _new_context(self) -> Any:
        """`Agent[Shop](...)` declares the type."""
        declared = get_args(getattr(self._agent, "__orig_class__", None))
        return make_context(declared[0] if declared else None, self._settings)

    def _named(self, name: str) -> Any:
        from agents import Agent

        if name not in self._by_name:
            # `handoff(agent)` keeps its target in a closure.
            found = (each for each in instances_of(Agent) if each.name == name)
            self._by_name[name] = next(found, self._agent)
        return self._by_name[name]


@dataclass
class _AgentsRun:
    # The id of the tool call that started it, if the SDK says.
    started_by: str | None
    # Its result, or the details of its failure. Both have `new_items`.
    outcome: Any = None


class _Runs:
    """The runs of one turn. A tool may start one, whose calls are not among its caller's items."""

    def __init__(self) -> None:
        self._runs: list[_AgentsRun] = []

    @contextmanager
    def watched(self) -> Iterator[None]:
        from agents import Runner

        with ExitStack() as stack:
            stack.enter_context(intercepted(Runner.run.__func__, self._run_async))
            for method in (Runner.run_sync, Runner.run_streamed):
                stack.enter_context(intercepted(method.__func__, self._run))
            yield

    def steps(self) -> list[FrameworkStep]:
        """Return the steps of all, with those of a sub-agent after the call that started it."""
        steps: list[FrameworkStep] = []
        for run in self._runs:
            after = (n + 1 for n, step in enumerate(steps) if step.id and step.id == run.started_by)
            place = next(after, len(steps))
            steps[place:place] = _steps(getattr(run.outcome, "new_items", []))
        return steps

    def _run(self, invocation: Invocation) -> Any:
        with self._noted(invocation) as run:
            run.outcome = invocation.proceed()
        return run.outcome

    async def _run_async(self, invocation: Invocation) -> Any:
        with self._noted(invocation) as run:
            run.outcome = await invocation.proceed()
        return run.outcome

    @contextmanager
    def _noted(self, invocation: Invocation) -> Iterator[_AgentsRun]:
        run = _AgentsRun(getattr(invocation.arguments.get("context"), "tool_call_id", None))
        self._runs.append(run)
        try:
            yield run
        except Exception as error:
            run.outcome = getattr(error, "run_data", None)
            raise


def _reachable(first: Any) -> list[Any]:
    agents = [first]
    for agent in agents:
        targets = [each for each in agent.handoffs if hasattr(each, "handoffs")]
        agents += [each for each in targets if all(each is not known for known in agents)]
    return agents


def _items(message: ChatMessage) -> Iterator[dict[str, Any]]:
    """Translate a message into the input items of the Responses API."""
    if message.answers:
        call_id = message.answers.id
        yield {"type": "function_call_output", "call_id": call_id, "output": message.text}
    elif message.has_media:
        yield {"role": message.role, "content": [_content(part) for part in message.parts]}
    elif message.parts:
        yield {"role": message.role, "content": message.text}
    for call in message.tool_calls:
        details = {"call_id": call.id, "name": call.name, "arguments": as_text(call.arguments)}
        yield {"type": "function_call", **details}


def _content(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_file", "filename": part.filename or "file", "file_data": part.url}


def _steps(items: Iterable[Any]) -> list[FrameworkStep]:
    steps = []
    for item in items:
        raw = item.raw_item if isinstance(item.raw_item, dict) else dict(item.raw_item)
        id = raw.get("call_id") or raw.get("id")
        if item.type == "tool_call_item":
            # A hosted tool, such as web search, has a type and no name.
            name = raw.get("name") or str(raw.get("type")).removesuffix("_call")
            arguments = decoded(raw.get("arguments", raw.get("input")))
            steps.append(FrameworkStep("tool", name, arguments, id, raw.get("output")))
        elif item.type == "handoff_output_item":
            steps.append(FrameworkStep("delegate", item.target_agent.name, id=id))
        elif item.type == "tool_call_output_item":
            for step in steps:
                if step.id == id and step.result is None:
                    step.result = item.output
    return steps


def find_tools() -> Iterator[ToolCode]:
    from agents import FunctionTool

    for tool in instances_of(FunctionTool):
        if function := getattr(tool, "__wrapped__", None):
            yield ToolCode(tool.name, function, _complain)
        else:
            invoker = tool.on_invoke_tool
            # The SDK puts the handling of errors around the tool's own code.
            invoker = getattr(invoker, "_invoke_tool_impl", invoker)
            yield ToolCode(tool.name, invoker, _complain, _from_json_text)


def _complain(complaint: str) -> str:
    return f"Error: {complaint}"


def _from_json_text(given: dict[str, Any]) -> Any:
    """`on_invoke_tool(context, arguments)` gets the arguments as the model wrote them."""
    return decoded(next((each for each in given.values() if isinstance(each, str)), {}))
