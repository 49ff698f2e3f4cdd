"""Run LangChain's runnables, and find their tools.

Among them are the agents of `create_agent` and all of LangGraph's graphs.
"""

import sys
import uuid
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkTurn,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.langchain_inputs import (
    RunnableInputs,
    translate_message,
)
from gatewright.runtime.worker.child.frameworks.langchain_outputs import pick_answer, thoughts_in
from gatewright.runtime.worker.child.frameworks.langchain_steps import (
    add_unexecuted_calls,
    tool_listener,
)
from gatewright.runtime.worker.child.frameworks.langgraph import GraphThread, graph_within
from gatewright.runtime.worker.child.instances import instances_of

# The hooks of a middleware that have no default for the other way of running.
_MIDDLEWARE_HOOKS = ("wrap_model_call", "wrap_tool_call")


def driver_for(candidate: object, settings: DriverSettings) -> Driver | None:
    """Return a driver for `candidate`, or None if it is no runnable."""
    from langchain_core.runnables import Runnable

    if isinstance(candidate, Runnable):
        return _RunnableDriver(candidate, settings)
    return None


def find_tools() -> Iterator[ToolCode]:
    """Yield the code of each tool. One tool may have both a plain and an `async` function."""
    from langchain_core.tools import BaseTool

    for tool in instances_of(BaseTool):
        for function in _functions_of(tool):
            if tool.response_format == "content_and_artifact":
                yield ToolCode(
                    tool.name, function, _report_error_with_artifact, wrap_result=_with_artifact
                )
            else:
                yield ToolCode(tool.name, function, _report_error)


def _functions_of(tool: Any) -> list[Any]:
    """Return the functions that a tool was made from, or else the methods of its own class."""
    from langchain_core.tools import BaseTool

    wrapped = [getattr(tool, "func", None), getattr(tool, "coroutine", None)]
    if any(wrapped):
        return [function for function in wrapped if function]
    if _overrides(tool, BaseTool, "_arun"):
        return [tool._run, tool._arun]
    return [tool._run]


def _report_error(message: str) -> str:
    return f"Error: {message}"


def _report_error_with_artifact(message: str) -> tuple[Any, None]:
    return _with_artifact(_report_error(message))


def _with_artifact(content: Any) -> tuple[Any, None]:
    return content, None


@dataclass(frozen=True)
class _RunnableCall:
    """What is invoked for one turn, and with what."""

    runnable: Any
    input: Any
    config: dict[str, Any]
    # Further keyword arguments of `invoke`.
    options: dict[str, Any] = field(default_factory=dict)
    # Only a graph has a thread.
    thread: GraphThread | None = None


class _RunnableDriver:
    def __init__(self, runnable: Any, settings: DriverSettings) -> None:
        self._runnable = runnable
        self._settings = settings
        self._graph = graph_within(runnable)
        self._is_async = _needs_async()
        self._inputs = RunnableInputs(runnable, self._graph, settings.input_key)

    def answer(self, turn: FrameworkTurn) -> FrameworkAnswer | Awaitable[FrameworkAnswer]:
        call = self._prepare_graph(turn) if self._graph else self._prepare_chain(turn)
        if self._is_async:
            return self._answer_async(turn, call)
        output = call.runnable.invoke(call.input, call.config, **call.options)
        return self._read_output(turn, call, output)

    async def _answer_async(self, turn: FrameworkTurn, call: _RunnableCall) -> FrameworkAnswer:
        output = await call.runnable.ainvoke(call.input, call.config, **call.options)
        return self._read_output(turn, call, output)

    def _prepare_graph(self, turn: FrameworkTurn) -> _RunnableCall:
        messages = [translate_message(message) for message in turn.messages]
        thread = GraphThread(self._graph, turn, self._settings)
        if thread.is_interrupted:
            graph_input = thread.resume_command()
        else:
            graph_input = self._inputs.build(turn.input, thread.new_messages(messages))
        runnable = thread.substitute_graph(self._runnable)
        config = self._config(turn, thread.id)
        return _RunnableCall(runnable, graph_input, config, thread.invoke_options, thread)

    def _prepare_chain(self, turn: FrameworkTurn) -> _RunnableCall:
        messages = [translate_message(message) for message in turn.messages]
        runnable = self._runnable
        if hasattr(runnable, "get_session_history"):
            runnable = _with_history_store(runnable, messages[:-1])
            messages = messages[-1:]
        chain_input = self._inputs.build(turn.input, messages)
        return _RunnableCall(runnable, chain_input, self._config(turn, str(uuid.uuid4())))

    def _config(self, turn: FrameworkTurn, conversation_id: str) -> dict[str, Any]:
        return {
            "callbacks": [tool_listener(turn.steps)],
            "configurable": {
                "thread_id": conversation_id,
                "session_id": conversation_id,
                **self._settings.configurable,
            },
        }

    def _read_output(
        self, turn: FrameworkTurn, call: _RunnableCall, output: Any
    ) -> FrameworkAnswer:
        add_unexecuted_calls(turn, output)
        turn.thoughts += thoughts_in(output)
        thread = call.thread
        answer = pick_answer(
            output, call.input, self._settings.output_key, is_graph=thread is not None
        )
        if thread is None:
            return FrameworkAnswer(answer, reports_tools=False)
        return FrameworkAnswer(answer, thread.memory(output), reports_tools=thread.has_tool_node)


def _with_history_store(runnable: Any, history: Sequence[Any]) -> Any:
    """Make a `RunnableWithMessageHistory` read the case's history, and not the user's store."""
    from langchain_core.chat_history import InMemoryChatMessageHistory

    store = InMemoryChatMessageHistory(messages=list(history))
    changes = {"get_session_history": lambda: store, "history_factory_config": []}
    return runnable.model_copy(update=changes)


def _needs_async() -> bool:
    """Return whether to use `ainvoke`.

    `invoke` fails on a node or a tool that is `async` alone. `ainvoke` fails on a middleware that
    is not, and moves plain nodes to other threads, which objects such as SQLite's refuse.
    """
    from langchain_core.runnables import Runnable

    needed_by_middleware = _middleware_needs_async()
    if needed_by_middleware is not None:
        return needed_by_middleware
    return any(_has_async_code(runnable) for runnable in instances_of(Runnable))


def _middleware_needs_async() -> bool | None:
    """Return whether a middleware that runs only one way is `async`, or None if there is none."""
    module = sys.modules.get("langchain.agents.middleware.types")
    if module is None:
        return None
    for middleware in instances_of(module.AgentMiddleware):
        for hook in _MIDDLEWARE_HOOKS:
            has_plain = _overrides(middleware, module.AgentMiddleware, hook)
            has_async = _overrides(middleware, module.AgentMiddleware, f"a{hook}")
            if has_plain != has_async:
                return has_async
    return None


def _has_async_code(runnable: Any) -> bool:
    """Return whether a runnable wraps an `async` function alone, or has an `_arun` of its own."""
    attributes = getattr(runnable, "__dict__", {})
    if attributes.get("afunc") or attributes.get("coroutine"):
        return attributes.get("func") is None
    method = getattr(type(runnable), "_arun", None)
    return method is not None and not method.__module__.startswith("langchain_core.")


def _overrides(instance: object, base: type, method: str) -> bool:
    return getattr(type(instance), method) is not getattr(base, method)
