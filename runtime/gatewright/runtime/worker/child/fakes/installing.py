"""Put one trial's fakes in place of the agent's tools."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from gatewright.runtime.contract.tool_faults import Fault, appended, fault_of
from gatewright.runtime.worker.child.failed_tools import forget_failures, note_failure
from gatewright.runtime.worker.child.fakes.arguments import read_tool_arguments
from gatewright.runtime.worker.child.fakes.tool_functions import ToolFunction
from gatewright.runtime.worker.child.intercepting import (
    Interceptor,
    Invocation,
    intercepted,
    intercepted_with_siblings,
)

# Gives the `reply` or the `error` that the case has for a tool and the arguments in question.
AskForReply = Callable[[str, dict[str, Any]], Mapping[str, Any]]

# The tools whose own code is running. A tool may call a helper of the same name.
_running_tools: ContextVar[frozenset[str]] = ContextVar("running_tools", default=frozenset())


@dataclass
class TrialFakes:
    """What a case does to the tools, and what has come of that in one trial."""

    # For each tool with canned replies, the names of the arguments that choose among them.
    deciding_arguments: Mapping[str, Sequence[str]]
    faults: Sequence[Fault]
    ask_for_reply: AskForReply
    # Whether a tool with a fault was called.
    met_a_fault: bool = field(default=False, init=False)
    # The tools whose calls have reached a fake.
    entered_tools: set[str] = field(default_factory=set, init=False)

    @contextmanager
    def installed(self, functions: Sequence[ToolFunction]) -> Iterator[None]:
        """Lead the calls of these functions to fakes, for the length of the block."""
        with ExitStack() as stack:
            stack.callback(forget_failures)
            for tool_function in functions:
                for clear_cache in tool_function.cache_clearers:
                    clear_cache()
                    stack.callback(clear_cache)
                fake = _FakeFunction(self, tool_function)
                intercept = intercepted_with_siblings if tool_function.has_siblings else intercepted
                stack.enter_context(intercept(tool_function.function, fake.interceptor))
            yield


class _FakeFunction:
    """What stands in for one function.

    A canned reply, or a fault with an `error`, replaces the function, whose own code never runs.
    Otherwise the function runs, and a fault's `append` is added to its result.
    """

    def __init__(self, fakes: TrialFakes, tool_function: ToolFunction) -> None:
        self._fakes = fakes
        self._tool_function = tool_function
        self._tool = tool_function.tool
        self._fault = fault_of(fakes.faults, self._tool.name)
        self._fault_error = self._fault["error"] if self._fault else None
        self._is_replaced = bool(self._fault_error) or self._tool.name in fakes.deciding_arguments

    @property
    def interceptor(self) -> Interceptor:
        """Return the method that is of the same kind as the function."""
        function = self._tool_function.function
        if inspect.iscoroutinefunction(function):
            return self._call_async
        if inspect.isasyncgenfunction(function):
            return self._stream_async
        if inspect.isgeneratorfunction(function):
            return self._stream
        return self._call

    def _call(self, invocation: Invocation) -> Any:
        if not self._claim(invocation):
            return invocation.proceed()
        if self._is_replaced:
            result = self._canned_result(invocation)
            return _as_coroutine(result) if self._wraps_async_code else result
        with self._marked_as_running():
            result = invocation.proceed()
        if inspect.iscoroutine(result):
            return self._await_and_append(result)
        return self._append_fault(result)

    async def _call_async(self, invocation: Invocation) -> Any:
        if not self._claim(invocation):
            return await invocation.proceed()
        if self._is_replaced:
            return self._canned_result(invocation)
        return await self._await_and_append(invocation.proceed())

    def _stream(self, invocation: Invocation) -> Any:
        if not self._claim(invocation):
            return invocation.proceed()
        if self._is_replaced:
            return [self._canned_result(invocation)]
        return map(self._append_fault, invocation.proceed())

    async def _stream_async(self, invocation: Invocation) -> AsyncIterator[Any]:
        is_claimed = self._claim(invocation)
        if is_claimed and self._is_replaced:
            yield self._canned_result(invocation)
            return
        async for item in invocation.proceed():
            yield self._append_fault(item) if is_claimed else item

    @property
    def _wraps_async_code(self) -> bool:
        """Return whether the function is a plain decorator that hands on a coroutine."""
        return inspect.iscoroutinefunction(inspect.unwrap(self._tool_function.function))

    def _claim(self, invocation: Invocation) -> bool:
        """Return whether this is a call of the tool, and note it if so."""
        if self._tool.name in _running_tools.get():
            return False
        if not self._tool_function.is_called_by(invocation):
            return False
        self._fakes.entered_tools.add(self._tool.name)
        return True

    @contextmanager
    def _marked_as_running(self) -> Iterator[None]:
        token = _running_tools.set(_running_tools.get() | {self._tool.name})
        try:
            yield
        finally:
            _running_tools.reset(token)

    def _canned_result(self, invocation: Invocation) -> Any:
        """Return or raise what the case has in place of the function's result."""
        tool = self._tool
        if self._fault_error:
            self._fakes.met_a_fault = True
            note_failure(tool.name, {}, self._fault_error)
            raise ConnectionError(self._fault_error)
        canned = self._fakes.ask_for_reply(tool.name, self._deciding_arguments(invocation))
        if canned["error"]:
            note_failure(tool.name, canned["arguments"], canned["error"])
            return tool.report_error(canned["error"])
        return tool.wrap_result(self._append_fault(canned["reply"]))

    def _deciding_arguments(self, invocation: Invocation) -> dict[str, Any]:
        """Return the arguments that a `when` names. Others may be such things as a connection."""
        arguments = read_tool_arguments(self._tool_function, invocation)
        names = self._fakes.deciding_arguments[self._tool.name]
        return {name: arguments[name] for name in names if name in arguments}

    async def _await_and_append(self, pending: Awaitable[Any]) -> Any:
        with self._marked_as_running():
            return self._append_fault(await pending)

    def _append_fault(self, result: Any) -> Any:
        """Return a result with the fault's text added, if the tool has a fault."""
        if self._fault is None:
            return result
        changed = appended(result, self._fault["append"])
        if changed is not result and changed != result:
            self._fakes.met_a_fault = True
        return changed


async def _as_coroutine(result: Any) -> Any:
    return result
