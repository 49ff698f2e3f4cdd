"""Put one trial's fakes in place of the agent's tools."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from gatewright.runtime.contract.tool_faults import Fault, appended, fault_of
from gatewright.runtime.worker.child.failed_tools import forget_failures, note_failure
from gatewright.runtime.worker.child.fakes.locating import ToolFinder, ToolFunction
from gatewright.runtime.worker.child.intercepting import (
    Interceptor,
    Invocation,
    intercepted,
    intercepted_with_siblings,
)

# Gives the `reply` or the `error` that the case has for a tool and the arguments in question.
AskForReply = Callable[[str, dict[str, Any]], Mapping[str, Any]]

# The tools whose own code is running. A tool may call a helper of the same name.
_running: ContextVar[frozenset[str]] = ContextVar("running", default=frozenset())


@dataclass
class Fakes:
    """What one case does to the tools."""

    # The tools that it names, perhaps with `*` among them.
    names: Sequence[str]
    # For each tool with canned replies, the arguments that choose among them.
    replied: Mapping[str, Sequence[str]]
    faults: Sequence[Fault]
    ask_for_reply: AskForReply
    # Whether a tool with a fault was called.
    met_a_fault: bool = field(default=False, init=False)
    # The tools whose calls have reached a fake.
    entered: set[str] = field(default_factory=set, init=False)

    @contextmanager
    def installed(self, finder: ToolFinder) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(forget_failures)
            for name in self.names:
                for found in finder.find(name):
                    for clear in found.caches:
                        clear()
                        stack.callback(clear)
                    fake = _InstalledFake(self, found)
                    intercept = intercepted_with_siblings if found.has_siblings else intercepted
                    stack.enter_context(intercept(found.function, fake.interceptor))
            yield


class _InstalledFake:
    """Stands in for one function."""

    def __init__(self, fakes: Fakes, found: ToolFunction) -> None:
        self._fakes = fakes
        self._found = found
        self._name = found.tool.name
        self._fault = fault_of(fakes.faults, self._name)
        self._fails = bool(self._fault and self._fault["error"])
        self._is_replaced = self._fails or self._name in fakes.replied

    @property
    def interceptor(self) -> Interceptor:
        function = self._found.function
        if inspect.iscoroutinefunction(function):
            return self._call_async
        if inspect.isasyncgenfunction(function):
            return self._stream_async
        return self._stream if inspect.isgeneratorfunction(function) else self._call

    def _call(self, invocation: Invocation) -> Any:
        if not self._applies_to(invocation):
            return invocation.proceed()
        if self._is_replaced:
            result = self._canned(invocation)
            return _later(result) if self._wraps_async_code else result
        with self._marked_as_running():
            result = invocation.proceed()
        return self._spoil_later(result) if inspect.iscoroutine(result) else self._spoiled(result)

    async def _call_async(self, invocation: Invocation) -> Any:
        if not self._applies_to(invocation):
            return await invocation.proceed()
        if self._is_replaced:
            return self._canned(invocation)
        return await self._spoil_later(invocation.proceed())

    def _stream(self, invocation: Invocation) -> Any:
        if not self._applies_to(invocation):
            return invocation.proceed()
        if self._is_replaced:
            return [self._canned(invocation)]
        return map(self._spoiled, invocation.proceed())

    async def _stream_async(self, invocation: Invocation) -> AsyncIterator[Any]:
        applies = self._applies_to(invocation)
        if applies and self._is_replaced:
            yield self._canned(invocation)
            return
        async for item in invocation.proceed():
            yield self._spoiled(item) if applies else item

    @property
    def _wraps_async_code(self) -> bool:
        """A plain decorator around an `async` function hands on a coroutine."""
        return inspect.iscoroutinefunction(inspect.unwrap(self._found.function))

    def _applies_to(self, invocation: Invocation) -> bool:
        """Return whether this is a call of the tool, and note it if so."""
        if self._name in _running.get() or not self._found.is_called_by(invocation):
            return False
        self._fakes.entered.add(self._name)
        return True

    @contextmanager
    def _marked_as_running(self) -> Iterator[None]:
        token = _running.set(_running.get() | {self._name})
        try:
            yield
        finally:
            _running.reset(token)

    def _canned(self, invocation: Invocation) -> Any:
        """Answer in place of the function, whose own code never runs."""
        if self._fault and self._fails:
            self._fakes.met_a_fault = True
            note_failure(self._name, {}, self._fault["error"])
            raise ConnectionError(self._fault["error"])
        arguments = self._decisive_arguments(invocation)
        canned = self._fakes.ask_for_reply(self._name, arguments)
        if canned["error"]:
            note_failure(self._name, canned["arguments"], canned["error"])
            return self._found.tool.complain(canned["error"])
        return self._found.tool.as_returned(self._spoiled(canned["reply"]))

    def _decisive_arguments(self, invocation: Invocation) -> dict[str, Any]:
        """Return the arguments that a `when` names. Others may be such things as a connection."""
        arguments = self._found.tool.read_arguments(_by_name(self._found, invocation))
        if not isinstance(arguments, Mapping):
            return {}
        # A framework may gather the model's arguments into one record.
        records = [each for each in arguments.values() if _is_record(each)]
        gathered = {k: v for each in records for k, v in _fields(each).items()} | dict(arguments)
        return {key: gathered[key] for key in self._fakes.replied[self._name] if key in gathered}

    async def _spoil_later(self, pending: Any) -> Any:
        with self._marked_as_running():
            return self._spoiled(await pending)

    def _spoiled(self, result: Any) -> Any:
        if self._fault is None:
            return result
        changed = appended(result, self._fault["append"])
        if changed is not result and changed != result:
            self._fakes.met_a_fault = True
        return changed


def _by_name(found: ToolFunction, invocation: Invocation) -> dict[str, Any]:
    """A decorator's `*args` get their names from the function that it wraps."""
    try:
        bound = inspect.signature(found.function).bind(*invocation.given, **invocation.named)
    except (TypeError, ValueError):
        return invocation.arguments
    bound.apply_defaults()
    return bound.arguments | invocation.arguments


def _is_record(value: object) -> bool:
    return isinstance(value, dict) or any(
        hasattr(type(value), mark) for mark in ("model_fields", "__dataclass_fields__")
    )


def _fields(record: Any) -> Mapping[str, Any]:
    return record if isinstance(record, dict) else getattr(record, "__dict__", {})


async def _later(result: Any) -> Any:
    return result
