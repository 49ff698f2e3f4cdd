"""Host the attachments of one trial. `running.attachments` is the runner's end.

The runner hands over each model call and each step as an order. A thread passes it through the
attachments, outermost first, and the innermost client and hook lead back to the runner.
"""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from itertools import count, pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from gatewright.runtime.interface.context import Ask, WorkerModelClient
from gatewright.runtime.worker.child.events import event_from_json
from gatewright.runtime.worker.child.loading import load_code
from gatewright.runtime.worker.child.log import describe_error
from gatewright.runtime.worker.wire import Wire

_REPLY_FIELDS = ("content", "tool_calls", "finish_reason", "model", "usage")
# The number of the order for a call from a thread that an attachment started itself.
_NO_ORDER = -1


class _Raised(NamedTuple):
    error: BaseException
    # The attachment that it first came out of. None is the runner.
    source: str | None


@dataclass
class _OrderState:
    """What has happened to the order that a thread is carrying out."""

    number: int = _NO_ORDER
    # What the innermost client gave last, as it was then.
    reply: str | None = None
    raised: list[_Raised] = field(default_factory=list)


_ORDER: ContextVar[_OrderState] = ContextVar("order")


@dataclass
class _AttachmentLayer:
    """One attachment's client and hook, with a record of all that is called through them.

    Its own time is what passes in it, less what passes in the next layer. Times and counts are
    kept in lists and a counter, since several threads add to them.
    """

    # Both are None for the innermost layer, which leads to the runner.
    name: str | None
    attachment: Any
    wrapped_complete: Callable[..., object]
    wrapped_hook: Callable[..., object]
    seconds: list[float] = field(default_factory=list)
    # Corrections to its own time: making it, which no outer layer includes, less taking notes.
    corrections: list[float] = field(default_factory=list)
    request_hashes: list[int] = field(default_factory=list)
    events: Iterator[int] = field(default_factory=count)

    @property
    def wraps_model(self) -> bool:
        return hasattr(self.attachment, "wrap_model")

    def complete(self, /, messages: Any, **settings: Any) -> Any:
        started = time.perf_counter()
        request = json.dumps([messages, settings], sort_keys=True, default=repr)
        self.request_hashes.append(hash(request))
        noting_seconds = time.perf_counter() - started
        self.seconds.append(noting_seconds)
        self.corrections.append(-noting_seconds)

        reply = self._timed(self.wrapped_complete, messages, **settings)
        if self.name is None:
            _current_order().reply = repr(_fields_of(reply))
        return reply

    def hook(self, event: object, /) -> None:
        next(self.events)
        self._timed(self.wrapped_hook, event)

    def _timed(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        started = time.perf_counter()
        try:
            result = function(*args, **kwargs)
            if isawaitable(result):
                raise TypeError("its wrappers must be plain functions, not `async`")
        except BaseException as error:
            order = _current_order()
            if all(error is not earlier.error for earlier in order.raised):
                order.raised.append(_Raised(error, self.name))
            raise
        finally:
            self.seconds.append(time.perf_counter() - started)
        return result


def host_attachments(task: Wire, ask: Ask) -> list[Wire]:
    """Carry out orders until the runner has no more, and return a report of each attachment."""
    ask_in_order = partial(_ask_in_order, ask)
    layers = [_innermost_layer(ask_in_order)]
    for declared in reversed(task["attachments"]):
        layers.append(_layer_around(layers[-1], declared))

    wraps_model = any(layer.wraps_model for layer in layers)
    while order := ask_in_order({"type": "next", "wraps_model": wraps_model}):
        arguments = (order, layers[-1], ask_in_order)
        threading.Thread(target=_carry_out, args=arguments, daemon=True).start()
    return [_report(layer, inner) for inner, layer in pairwise(layers)]


def _ask_in_order(ask: Ask, question: Wire) -> Any:
    return ask({**question, "number": _current_order().number})


def _current_order() -> _OrderState:
    return _ORDER.get(_OrderState())


def _innermost_layer(ask: Ask) -> _AttachmentLayer:
    def hook(event: object) -> None:
        ask({"type": "wrapped-hook", "event": event})

    return _AttachmentLayer(None, None, WorkerModelClient(ask, "wrapped-model").complete, hook)


def _layer_around(inner: _AttachmentLayer, declared: Wire) -> _AttachmentLayer:
    """Make an attachment, and let it wrap the client and the hook of the layer inside it."""
    name = declared["name"]
    make = load_code(declared["entrypoint"])
    started = time.perf_counter()
    attachment = make(**declared["settings"])
    if not (hasattr(attachment, "wrap_model") or hasattr(attachment, "wrap_hook")):
        raise TypeError(f"`{name}` has neither `wrap_model` nor `wrap_hook`")
    model: Any = SimpleNamespace(complete=inner.complete)
    if hasattr(attachment, "wrap_model"):
        model = attachment.wrap_model(model)
    hook = attachment.wrap_hook(inner.hook) if hasattr(attachment, "wrap_hook") else inner.hook
    if not (callable(getattr(model, "complete", None)) and callable(hook)):
        raise TypeError(f"`{name}` must return an object with `complete`, and a function")
    layer = _AttachmentLayer(name, attachment, model.complete, hook)
    layer.corrections.append(time.perf_counter() - started)
    return layer


def _carry_out(order: Wire, outermost: _AttachmentLayer, ask: Ask) -> None:
    """Pass a model call or a step through the attachments, and tell the runner how that went."""
    state = _OrderState(order["number"])
    _ORDER.set(state)
    try:
        if "event" in order:
            result = _pass_event(order, outermost, state)
        else:
            result = _pass_model_call(order, outermost, state)
    except BaseException as error:
        source = next((raised.source for raised in state.raised if raised.error is error), None)
        result = {"raised": describe_error(error), "by": source}
        if source:
            traceback.print_exc()
    # The trial may be over.
    with suppress(RuntimeError):
        ask({"type": "result", **result})


def _pass_event(order: Wire, outermost: _AttachmentLayer, state: _OrderState) -> Wire:
    outermost.hook(event_from_json(order["event"]))
    if state.raised:
        raise state.raised[0].error
    return {}


def _pass_model_call(order: Wire, outermost: _AttachmentLayer, state: _OrderState) -> Wire:
    """Return the reply that the attachments gave, or None for it if they left it unchanged."""
    reply = outermost.complete(order["messages"], **order["settings"])
    if not hasattr(reply, "content"):
        raise TypeError("an attachment's `complete` returned no object with `content`")
    # An outer attachment may recover from the model's error, but not from an inner one's halt.
    for raised in state.raised:
        if raised.source:
            raise raised.error
    fields = _fields_of(reply)
    return {"reply": None if repr(fields) == state.reply else fields}


def _fields_of(reply: object) -> dict[str, object]:
    return {name: getattr(reply, name, None) for name in _REPLY_FIELDS}


def _report(layer: _AttachmentLayer, inner: _AttachmentLayer) -> Wire:
    started = time.perf_counter()
    totals = None
    if hasattr(layer.attachment, "totals"):
        totals = layer.attachment.totals() or {}
    own_seconds = sum(layer.seconds) - sum(inner.seconds) + sum(layer.corrections)
    own_seconds += time.perf_counter() - started
    return {
        "name": layer.name,
        "seconds": round(max(own_seconds, 0), 6),
        "totals": totals,
        "calls": len(layer.request_hashes) if layer.wraps_model else None,
        "events": next(layer.events),
        "rewrites": sorted(layer.request_hashes) != sorted(inner.request_hashes),
    }
