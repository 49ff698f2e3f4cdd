"""The entry point of a worker that hosts a trial's attachments."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from itertools import count
from types import SimpleNamespace
from typing import Any

from gatewright.runtime.interface.context import Ask, Context, WorkerModelClient
from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.worker.child.main import load_code

_FIELDS = ("content", "tool_calls", "finish_reason", "model", "usage")


@dataclass
class _Order:
    number: int = -1
    # What the innermost client gave last, as it was then.
    reply: str | None = None
    # Each exception, with the attachment that it first came out of; None is the runner.
    raised: list[tuple[BaseException, str | None]] = field(default_factory=list)


_ORDER: ContextVar[_Order] = ContextVar("order")


@dataclass
class _Layer:
    """Times all that is called through it. An attachment's own time is that less the next's."""

    name: str | None
    times: list[float] = field(default_factory=list)
    # The time that it took to be made, which no outer layer includes, less this layer's notes.
    extra: list[float] = field(default_factory=list)
    tool: Any = None
    requests: list[int] = field(default_factory=list)
    events: Iterator[int] = field(default_factory=count)

    def complete(self, function: Callable[..., object], /, messages: Any, **settings: Any) -> Any:
        started = time.perf_counter()
        asked = json.dumps([messages, settings], sort_keys=True, default=repr)
        self.requests.append(hash(asked))
        self.times.append(noting := time.perf_counter() - started)
        self.extra.append(-noting)
        reply = self.call(function, messages, **settings)
        if self.name is None:
            _ORDER.get(_Order()).reply = repr(_fields(reply))
        return reply

    def hook(self, function: Callable[..., object], event: object, /) -> None:
        next(self.events)
        self.call(function, event)

    def call(self, function: Callable[..., object], /, *given: object, **named: object) -> Any:
        started, order = time.perf_counter(), _ORDER.get(_Order())
        try:
            if isawaitable(result := function(*given, **named)):
                raise TypeError("its wrappers must be plain functions, not `async`")
        except BaseException as error:
            if all(error is not earlier for earlier, _ in order.raised):
                order.raised.append((error, self.name))
            raise
        finally:
            self.times.append(time.perf_counter() - started)
        return result


def _fields(reply: object) -> dict[str, object]:
    return {key: getattr(reply, key, None) for key in _FIELDS}


def serve(task: Mapping[str, Any], context: Context) -> Mapping[str, object]:
    def ask(message: dict[str, Any]) -> Any:
        return context.model._ask({**message, "number": _ORDER.get(_Order()).number})

    layers = [_Layer(None)]
    complete = partial(layers[0].complete, WorkerModelClient(ask, "wrapped-model").complete)
    hook = partial(layers[0].hook, lambda event: ask({"type": "wrapped-hook", "event": event}))
    for name, entrypoint, settings in reversed(task["attachments"]):
        make, started = load_code(entrypoint), time.perf_counter()
        layers.append(layer := _Layer(name, tool=(tool := make(**settings))))
        if not (hasattr(tool, "wrap_model") or hasattr(tool, "wrap_hook")):
            raise TypeError(f"`{name}` has neither `wrap_model` nor `wrap_hook`")
        model: Any = SimpleNamespace(complete=complete)
        model = tool.wrap_model(model) if hasattr(tool, "wrap_model") else model
        wrapped = tool.wrap_hook(hook) if hasattr(tool, "wrap_hook") else hook
        if not (callable(getattr(model, "complete", None)) and callable(wrapped)):
            raise TypeError(f"`{name}` must return an object with `complete`, and a function")
        complete, hook = partial(layer.complete, model.complete), partial(layer.hook, wrapped)
        layer.extra.append(time.perf_counter() - started)

    wraps_model = any(hasattr(layer.tool, "wrap_model") for layer in layers)
    while order := ask({"type": "next", "wraps_model": wraps_model}):
        threading.Thread(target=_carry_out, args=(order, complete, hook, ask), daemon=True).start()
    reports = [_report(layer, inner) for inner, layer in zip(layers, layers[1:], strict=False)]
    return {"output": "", "structured_output": [reports]}


def _carry_out(
    asked: dict[str, Any], complete: Callable[..., Any], hook: Callable[..., Any], ask: Ask
) -> None:
    _ORDER.set(order := _Order(asked["number"]))
    result: dict[str, object] = {}
    try:
        if event := asked.get("event"):
            hook(Event(**event | {"usage": event["usage"] and Usage(**event["usage"])}))
        elif not hasattr(reply := complete(asked["messages"], **asked["settings"]), "content"):
            raise TypeError("an attachment's `complete` returned no object with `content`")
        else:
            result["reply"] = None if repr(_fields(reply)) == order.reply else _fields(reply)
        # An outer attachment may recover from the model's error, but not from an inner one's halt.
        for raised, by in order.raised:
            if by or event:
                raise raised
    except BaseException as error:
        by = next((name for each, name in order.raised if each is error), None)
        result = {"raised": f"{type(error).__name__}: {error}".removesuffix(": "), "by": by}
        if by:
            traceback.print_exc()
    # The trial may be over.
    with suppress(RuntimeError):
        ask({"type": "result", **result})


def _report(layer: _Layer, inner: _Layer) -> dict[str, object]:
    started = time.perf_counter()
    totals = (layer.tool.totals() or {}) if hasattr(layer.tool, "totals") else None
    own = sum(layer.times) - sum(inner.times) + sum(layer.extra) + time.perf_counter() - started
    return {
        "name": layer.name,
        "seconds": round(max(own, 0), 6),
        "totals": totals,
        "calls": len(layer.requests) if hasattr(layer.tool, "wrap_model") else None,
        "events": next(layer.events),
        "rewrites": sorted(layer.requests) != sorted(inner.requests),
    }
