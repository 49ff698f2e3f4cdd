"""The process in which a Python agent lives. Imports as little as it can, to start fast.

It exchanges lines of JSON with the runner: first the settings, then bursts of requests, most often
of one. It answers them in turn, and leaves the rest of a burst after any that was not instant.
While a request is open the agent may ask for a model call or pass on an event.
"""

from __future__ import annotations

import importlib
import io
import itertools
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cache, partial
from operator import attrgetter
from types import AsyncGeneratorType, FunctionType, GeneratorType, MethodType

from gatewright.runtime.gateway.hooks import gatewright_sockets, gatewright_variables
from gatewright.runtime.worker.child.stragglers import Stragglers
from gatewright.spec import registry

# Even `typing` and `inspect` would double the time to start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from typing import Any

    from gatewright.runtime.interface.context import Context
    from gatewright.runtime.interface.seams import Unavailable
    from gatewright.runtime.worker.fakes.serving import Faking

Wire = dict[str, "Any"]
_Agent = Callable[[object, Callable[[], "Context"]], object]
# The same, of a whole request.
_Served = Callable[[Wire, Callable[[], "Context"]], object]

# Too short to have called a model or any other service.
_INSTANT_SECONDS = 0.001
_INSTANT_SIZE = 4096


class _Log(io.FileIO):
    is_written = False

    def write(self, data: Any, /) -> int:
        _Log.is_written = True
        return super().write(data)


def _log_stream() -> io.TextIOWrapper:
    buffered = io.BufferedWriter(_Log(2, "w", closefd=False))
    return io.TextIOWrapper(buffered, "utf-8", "backslashreplace", line_buffering=True)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (`suppress` costs more than the rest of an instant trial)
            stream.flush()
        except Exception:
            pass


class _Channel:
    """The standard streams, moved to where the agent's own reads and prints cannot reach."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        # Apart, and kept alive here, since agents wrap and detach them to choose an encoding.
        self._streams = [_log_stream(), _log_stream()]
        sys.stdout, sys.stderr = self._streams
        self._news, self._writing, self._is_reading = threading.Condition(), threading.Lock(), False
        self._arrived: dict[int | None, Wire] = {}
        self._ids = itertools.count()
        self._encode = json.JSONEncoder(default=as_json_value, ensure_ascii=False).encode

    def send(self, message: Wire) -> None:
        self._write(self._encode(message))

    def answer(self, value: object, latency: float) -> bool:
        """Returns whether it was instant: quick, short and silent."""
        # Text is encoded far faster alone than inside a mapping.
        text, has_printed = self._encode(value), _Log.is_written
        is_instant = latency < _INSTANT_SECONDS and len(text) < _INSTANT_SIZE and not has_printed
        # The runner refuses deep nesting, and must not do so in the middle of a burst.
        is_instant &= isinstance(value, str) or text.count("[") + text.count("{") < 50
        _Log.is_written, mark = False, ',"instant":true' if is_instant else ""
        self._write(f'{{"type":"done","value":{text},"latency":{latency:.6f}{mark}}}')
        return is_instant

    def _write(self, line: str) -> None:
        content = line.encode(errors="replace") + b"\n"
        with self._writing:
            self._output.write(content)
            self._output.flush()

    def receive(self, id: int | None = None) -> Wire:
        """The reply with this id, or the next request. Any thread may read for the others."""
        while True:
            with self._news:
                self._news.wait_for(lambda: id in self._arrived or not self._is_reading)
                if id in self._arrived:
                    return self._arrived.pop(id)
                self._is_reading = True
            try:
                message = json.loads((self._input.readline() or _quit()).decode())
                self._arrived[message.get("id")] = message
            finally:
                with self._news:
                    self._is_reading = False
                    self._news.notify_all()

    def ask(self, serial: int, message: Wire) -> Any:
        id = next(self._ids)
        self.send(message | {"id": id, "serial": serial})
        reply = self.receive(id)
        raise_outage(reply)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply.get("result")


def outage_message(outage: Unavailable) -> Wire:
    reason = str(outage) or "the agent raised Unavailable"
    details = {"retry_after": outage.retry_after, "permanent": outage.permanent}
    return {"outage": {"reason": reason, **details}}


def raise_outage(message: Wire) -> None:
    """The other end of `outage_message`."""
    if outage := message.get("outage"):
        from gatewright.runtime.interface.seams import Unavailable

        raise Unavailable(outage.pop("reason"), **outage)


def as_json_value(value: object) -> object:
    """JSON for what agents tend to return: SDK objects, dataclasses, numpy and decimal numbers."""
    import dataclasses
    from enum import Enum
    from pathlib import PurePath
    from uuid import UUID

    for method in ("model_dump", "tolist", "isoformat", "__float__"):
        if callable(convert := getattr(value, method, None)):
            return convert()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"} or str(value)


def _failure(error: BaseException) -> Wire:
    import traceback

    from gatewright.runtime.interface.outages import find_outage

    trace = error.__traceback__
    _flush()
    lines = traceback.format_exception(type(error), error, trace and trace.tb_next)
    os.write(2, "".join(lines).encode(errors="backslashreplace"))
    _Log.is_written = False
    if outage := find_outage(error):
        return outage_message(outage)
    return {"error": f"{type(error).__name__}: {error}".removesuffix(": ")}


def load_code(entrypoint: str) -> Any:
    """What `module:name` stands for, or a pack's `kind:pack/name`."""
    if entrypoint in registry.HOSTED:
        return registry.load(registry.HOSTED[entrypoint])
    if "/" in entrypoint:
        from gatewright.runtime.worker.packs import find_part

        if not isinstance(part := find_part(entrypoint), str):
            return part
        entrypoint = part
    module, _, name = entrypoint.partition(":")
    return attrgetter(name)(importlib.import_module(module))


def _served(settings: Wire) -> tuple[_Served, bool]:
    """Load the agent. Also returns whether it is a framework's, which takes whole messages."""
    entrypoint = settings["entrypoint"]
    if about := settings["convention"]:
        convention = registry.load(registry.CONVENTION)
        convention.enter(about)
        function = load_code(entrypoint)
        return lambda request, context: convention.call(function, about, request, settled), False
    loaded = load_code(entrypoint)
    if settings["for_pack"] is not None:
        loaded = loaded(**settings["for_pack"])
    if not isinstance(loaded, FunctionType | MethodType | partial | type):
        from gatewright.runtime.worker.frameworks.finding import adapt_by_pack, find_driver
        from gatewright.runtime.worker.frameworks.serving import FrameworkAgent, read_settings

        if driver := find_driver(loaded, read_settings(settings["framework"] or {})):
            return FrameworkAgent(driver), True
        loaded = adapt_by_pack(loaded) or loaded
    if not callable(loaded):
        kind = type(loaded).__name__
        raise TypeError(f"`{entrypoint}` is not a function or a framework's agent, but a {kind}")
    if settings["framework"]:
        raise TypeError(f"`{entrypoint}` is no built-in framework's agent; remove `framework`")
    agent = partial(_built_afresh, loaded) if settings["is_factory"] else _as_agent(loaded)
    return lambda request, context: agent(request["input"], context), False


def _built_afresh(factory: Any, input: object, make_context: Callable[[], Context]) -> object:
    """For each request, so that no state passes from one trial to the next."""
    context = make_context()
    system = settled(factory(context.model, context.hook))
    if not callable(system):
        made = type(system).__name__
        raise TypeError(f"the factory must return a function of the input, not a {made}")
    return _as_agent(system)(input, lambda: context)


def _as_agent(function: Callable[..., object]) -> _Agent:
    if isinstance(function, FunctionType) and not vars(function):
        code = function.__code__
        if code.co_argcount + code.co_kwonlyargcount == 1:
            return lambda input, context: function(input)
    import inspect

    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    named = next((p for p in parameters[1:] if p.name == "context"), None)
    if named and named.kind != named.POSITIONAL_ONLY:
        return lambda input, context: function(input, context=context())
    # A second parameter with a default is the function's own option, unless it is named as ours.
    for second in parameters[1:2]:
        is_wanted = second.default is second.empty or second.name in ("context", "ctx")
        if is_wanted and second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD):
            return lambda input, context: function(input, context())
    return lambda input, context: function(input)


@cache
def event_loop() -> AbstractEventLoop:
    """One event loop for all trials, since clients made at import keep connections on it."""
    import asyncio
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            loop = asyncio.get_event_loop()
    except RuntimeError:
        loop = None
    if loop is None or loop.is_closed():
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def _loop_in_use() -> AbstractEventLoop | None:
    """Return the worker's event loop, unless no trial has needed one or it has been closed."""
    if not event_loop.cache_info().currsize or event_loop().is_closed():
        return None
    return event_loop()


def settled(value: object) -> object:
    if isinstance(value, Awaitable):
        value = event_loop().run_until_complete(value)
    if isinstance(value, GeneratorType | AsyncGeneratorType):
        raise TypeError("the agent returned a generator; join its parts into one text")
    return value


def _context(request: Wire, offered: Wire, channel: _Channel) -> Context:
    from copy import deepcopy
    from pathlib import Path

    from gatewright.runtime.interface.context import Context, WorkerModelClient

    model = WorkerModelClient(partial(channel.ask, request["serial"]))
    details = {key: request[key] for key in ("turns", "trial", "seed")}
    if folder := request.get("folder"):
        details |= {"folder": Path(folder), "files": [Path(file) for file in request["files"]]}
    return Context(**details, **deepcopy(offered), model=model)


def _quit() -> bytes:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


class _Server:
    """Answers the requests of a worker whose agent has been loaded."""

    def __init__(self, agent: _Served, settings: Wire, channel: _Channel) -> None:
        self._agent = agent
        self._settings = settings
        self._channel = channel
        self._faking: Faking | None = None
        self._stragglers = Stragglers(_loop_in_use())

    def serve(self, request: Wire) -> bool:
        """Answer one request. Returns whether that was instant."""
        if self._faking:
            self._faking.remove()
        if "fakes" in request or "survey" in request:
            self._serve_with_fakes(request)
            return False
        try:
            started = time.perf_counter()
            context = partial(_context, request, self._settings["offered"], self._channel)
            value = self._agent(request, context)
            if not isinstance(value, str):
                value = settled(value)
            latency = time.perf_counter() - started
            self._wait_for_stragglers(request)
            _flush()
            return self._channel.answer(value, latency)
        except BaseException as error:
            self._channel.send({"type": "done", **_failure(error)})
            return False

    def _wait_for_stragglers(self, request: Wire) -> None:
        if self._stragglers.find(_loop_in_use()):
            self._channel.ask(request["serial"], {"type": "answered"})
            self._stragglers.wait()

    def _serve_with_fakes(self, request: Wire) -> None:
        from gatewright.runtime.worker.fakes.serving import Faking

        faking = self._faking = self._faking or Faking(self._settings["tools"])
        context = partial(_context, request, self._settings["offered"], self._channel)
        ask = partial(self._channel.ask, request["serial"])
        try:
            # The first search for a tool is slow, and is not the agent's time.
            value = faking.survey(request.get("survey") or request["fakes"]["names"])
            started = time.perf_counter()
            if fakes := request.pop("fakes", None):
                value = faking.answer(fakes, ask, partial(self._agent, request, context))
            _flush()
            outcome = {"value": value, "latency": time.perf_counter() - started}
            self._channel.send({"type": "done", **outcome, **faking.aftermath()})
        except BaseException as error:
            self._channel.send({"type": "done", **_failure(error), **faking.aftermath()})


def main() -> None:
    channel = _Channel()
    gatewright_variables.install()
    gatewright_sockets.install()
    (settings,) = channel.receive()["requests"]
    first, *later = settings["import_roots"]
    sys.path[:] = [first, *sys.path, *later]
    try:
        agent, takes_messages = _served(settings)
    except BaseException as error:
        channel.send({"type": "done", **_failure(error)})
        channel.receive()
    if "asyncio" in sys.modules:
        from gatewright.runtime.worker.child.lasting_loop import keep_one_loop

        keep_one_loop()
    _flush()
    channel.send({"type": "done", "value": {"takes_messages": takes_messages}})

    server = _Server(agent, settings, channel)
    while burst := channel.receive()["requests"]:
        for request in burst:
            if not server.serve(request):
                break


if __name__ == "__main__":
    main()
