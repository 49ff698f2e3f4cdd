"""The entry point of a worker that hosts a trial's attachments."""

import pkgutil
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from types import SimpleNamespace
from typing import Any

from gatewright.runtime.context import Ask, Context, Model
from gatewright.runtime.seams import Event, Usage

_FIELDS = ("content", "tool_calls", "finish_reason", "model", "usage")


@dataclass
class _Order:
    number: int = -1
    # What the innermost client gave last.
    reply: object = None
    # Each exception, with the attachment that it first came out of; None is the runner.
    raised: list[tuple[BaseException, str | None]] = field(default_factory=list)


_ORDER: ContextVar[_Order] = ContextVar("order")


@dataclass
class _Layer:
    """Times all that is called through it. An attachment's own time is that less the next's."""

    name: str | None
    times: list[float] = field(default_factory=list)
    # The time that it took to be made, which no outer layer includes.
    setup: float = 0
    tool: Any = None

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
        if self.name is None:
            order.reply = result
        return result


def serve(task: Mapping[str, Any], context: Context) -> Mapping[str, object]:
    def ask(message: dict[str, Any]) -> Any:
        return context.model._ask({**message, "number": _ORDER.get(_Order()).number})

    layers = [_Layer(None)]
    complete = partial(layers[0].call, Model(ask, "wrapped-model").complete)
    hook = partial(layers[0].call, lambda event: ask({"type": "wrapped-hook", "event": event}))
    for name, entrypoint, settings in reversed(task["attachments"]):
        make, started = pkgutil.resolve_name(entrypoint), time.perf_counter()
        layers.append(layer := _Layer(name, tool=(tool := make(**settings))))
        if not (hasattr(tool, "wrap_model") or hasattr(tool, "wrap_hook")):
            raise TypeError(f"`{name}` has neither `wrap_model` nor `wrap_hook`")
        model: Any = SimpleNamespace(complete=complete)
        model = tool.wrap_model(model) if hasattr(tool, "wrap_model") else model
        wrapped = tool.wrap_hook(hook) if hasattr(tool, "wrap_hook") else hook
        if not (callable(getattr(model, "complete", None)) and callable(wrapped)):
            raise TypeError(f"`{name}` must return an object with `complete`, and a function")
        complete, hook = partial(layer.call, model.complete), partial(layer.call, wrapped)
        layer.setup = time.perf_counter() - started

    while order := ask({"type": "next"}):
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
            if order.raised:
                # An outer attachment cannot swallow the halt of an inner one.
                raise order.raised[0][0]
        elif not hasattr(reply := complete(asked["messages"], **asked["settings"]), "content"):
            raise TypeError("an attachment's `complete` returned no object with `content`")
        else:
            is_same = reply is order.reply
            result["reply"] = None if is_same else {k: getattr(reply, k, None) for k in _FIELDS}
    except BaseException as error:
        by = next((name for each, name in order.raised if each is error), None)
        result = {"raised": f"{type(error).__name__}: {error}".removesuffix(": "), "by": by}
        if by:
            traceback.print_exc()
    # The trial may be over.
    with suppress(RuntimeError):
        ask({"type": "result", **result})


def _report(layer: _Layer, inner: _Layer) -> list[object]:
    started = time.perf_counter()
    totals = layer.tool.totals() if hasattr(layer.tool, "totals") else None
    own = max(sum(layer.times) - sum(inner.times), 0) + time.perf_counter() - started
    return [layer.name, layer.setup + own, totals]
