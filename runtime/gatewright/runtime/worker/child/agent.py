"""Load a Python agent, find out how it is called, and call it."""

from __future__ import annotations

import os
from functools import partial
from types import FunctionType, MethodType

from gatewright.runtime.hooks.gatewright_imports import WORKSPACE_VARIABLE
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.loading import load_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from inspect import Parameter
    from typing import Any

    from gatewright.runtime.interface.context import Ask, Context
    from gatewright.runtime.worker.child.cache_hits import CacheHits
    from gatewright.runtime.worker.wire import Wire

    # Calls an agent with a request. Many take no context, so that is built only on demand.
    _Caller = Callable[[Wire, Callable[[], Context]], object]


class LoadedAgent:
    """The agent of this worker. It is made from the JSON of an `AgentCode`."""

    def __init__(self, code: Wire, cache_hits: CacheHits) -> None:
        self._cache_hits = cache_hits
        self._surfaces = code["surfaces"]
        self.declared_tools: dict[str, str] = code["declared_tools"]
        # Whether it is a framework's agent, whose requests must come with chat messages.
        self.takes_messages = False
        self._call = _by_convention(code) if code["convention"] else self._load(code)

    def answer(self, request: Wire, ask: Ask) -> object:
        """Return what the agent gives for a request, and tell the runner if that seems cached."""
        key = request.pop("key")
        if not self._cache_hits.is_watching(key):
            return self._call_and_await(request, ask)
        call = partial(self._call_and_await, request, ask)
        return self._cache_hits.watch(key, request["input"], call, ask)

    def _call_and_await(self, request: Wire, ask: Ask) -> object:
        value = self._call(request, partial(self._context, request, ask))
        return value if isinstance(value, str) else await_result(value)

    def _load(self, code: Wire) -> _Caller:
        entrypoint = code["entrypoint"]
        loaded = load_code(entrypoint)
        if code["pack_arguments"] is not None:
            loaded = loaded(**code["pack_arguments"])
        if not isinstance(loaded, FunctionType | MethodType | partial):
            framework_caller = _by_framework(loaded, code["framework"] or {})
            if framework_caller:
                self.takes_messages = True
                return framework_caller
            if not isinstance(loaded, type):
                loaded = _adapted_by_pack(loaded)
        if not callable(loaded):
            kind = type(loaded).__name__
            raise TypeError(
                f"`{entrypoint}` is not a function or a framework's agent, but a {kind}"
            )
        if code["framework"]:
            raise TypeError(f"`{entrypoint}` is no built-in framework's agent; remove `framework`")
        if code["is_factory"]:
            return partial(_build_and_call, loaded)
        return _caller_of(loaded)

    def _context(self, request: Wire, ask: Ask) -> Context:
        from copy import deepcopy
        from pathlib import Path

        from gatewright.runtime.interface.context import Context, WorkerModelClient

        return Context(
            turns=request["turns"],
            trial=request["trial"],
            seed=request["seed"],
            model=WorkerModelClient(ask),
            files=[Path(file) for file in request.get("files", ())],
            folder=Path(request["folder"]) if "folder" in request else None,
            **deepcopy(self._surfaces),
        )


def _by_convention(code: Wire) -> _Caller:
    """Load an agent that was written for another tool, and is called as that tool does."""
    from gatewright.runtime.contract.convention import convention_class

    convention = convention_class()(code["convention"])
    convention.prepare_worker()
    if WORKSPACE_VARIABLE in os.environ:
        os.chdir(os.environ[WORKSPACE_VARIABLE])
    function = load_code(code["entrypoint"])
    return lambda request, _: convention.call_function(function, request, await_result)


def _by_framework(candidate: object, framework: Wire) -> _Caller | None:
    """Return what calls an agent of a built-in framework, or None for any other object."""
    from gatewright.runtime.worker.child.frameworks.finding import find_driver
    from gatewright.runtime.worker.child.frameworks.serving import FrameworkAgent, read_settings

    driver = find_driver(candidate, read_settings(framework))
    return FrameworkAgent(driver) if driver else None


def _adapted_by_pack(candidate: object) -> object:
    """Return the function that a pack makes of an object, or else the object itself."""
    from gatewright.runtime.worker.child.frameworks.finding import adapt_by_pack

    return adapt_by_pack(candidate) or candidate


def _build_and_call(factory: Any, request: Wire, make_context: Callable[[], Context]) -> object:
    """Build a workload afresh for a request, so that no state passes to the next trial."""
    context = make_context()
    system = await_result(factory(context.model, context.hook))
    if not callable(system):
        kind = type(system).__name__
        raise TypeError(f"the factory must return a function of the input, not a {kind}")
    return _caller_of(system)(request, lambda: context)


def _caller_of(function: Callable[..., object]) -> _Caller:
    """Return what calls a function with the input, and with the context if it takes one."""
    options = _parameters_after_input(function)
    if any(
        option.name == "context" and option.kind != option.POSITIONAL_ONLY for option in options
    ):
        return lambda request, make_context: function(request["input"], context=make_context())
    if options and _takes_context(options[0]):
        return lambda request, make_context: function(request["input"], make_context())
    return lambda request, _: function(request["input"])


def _parameters_after_input(function: Callable[..., object]) -> list[Parameter]:
    # A plain function of one parameter is told apart without `inspect`, which is slow to import.
    if isinstance(function, FunctionType) and not vars(function):
        code = function.__code__
        if code.co_argcount + code.co_kwonlyargcount == 1:
            return []
    from gatewright.spec.backports import signature_of

    try:
        return list(signature_of(function).parameters.values())[1:]
    except ValueError:
        return []


def _takes_context(second: Parameter) -> bool:
    """Return whether a function's second parameter is for the context.

    One with a default is the function's own option, unless it is named as a context.
    """
    is_wanted = second.default is second.empty or second.name in ("context", "ctx")
    return is_wanted and second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
