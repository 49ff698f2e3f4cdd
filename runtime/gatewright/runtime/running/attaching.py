"""The runner's end of the attachments that a manifest names.

They live in a worker of their own, one for each trial in flight, where no agent can reach them.
Each model call and step goes there, and comes back through the client or hook that they wrap.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

from pydantic import JsonValue

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.completions import as_sent
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.openai_chat import OpenAiChat
from gatewright.runtime.gateway.usage import read_usage
from gatewright.runtime.interface.seams import (
    Completion,
    Event,
    Listener,
    ModelRequest,
    Sender,
    Unavailable,
)
from gatewright.runtime.records.trial import Attached
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.base import AgentError, Call, Reply, Request
from gatewright.runtime.targets.replies import read_event, read_tool_call
from gatewright.runtime.worker.child.main import Wire
from gatewright.runtime.worker.host import Host
from gatewright.spec.registry import TOKEN_CAP

# A session lasts as long as its trial, and keeps the time of each call itself.
_SESSION_SECONDS = 86_400
_IMPORT_SECONDS = 30


class Attaching:
    def __init__(self, setup: RunSetup) -> None:
        self._setup, self._host = setup, Host(setup, _SESSION_SECONDS, "attached")

    def session(self, attempt: Attempt) -> "Session":
        return Session(self._setup, self._host, attempt)

    async def close(self) -> None:
        await self._host.close()


@dataclass
class _Open:
    """A model call or a step that is with the attachments."""

    done: "asyncio.Future[Wire]"
    timer: asyncio.Timeout
    request: ModelRequest | None
    # What the wrapped client last gave or raised, and whether the wrapped hook was called.
    outcome: Completion | Exception | None = None
    is_passed_on: bool = False


class Session:
    """The attachments of one attempt."""

    _send: Sender
    _keep: Listener

    def __init__(self, setup: RunSetup, host: Host, attempt: Attempt) -> None:
        self._target, self._host, self._attempt = setup.target, host, attempt
        self._seconds = setup.target.settings.timeout_seconds
        self._orders = asyncio.Queue[Wire | None]()
        self._open: dict[int, _Open] = {}
        self._numbers = count()
        self._ready = asyncio.get_running_loop().create_future()
        self._halt: AgentError | None = None
        self._wraps_model = True
        self.reports: dict[str, Attached] | None = None

    async def around(
        self, answer: Callable[[Attempt, Call], Awaitable[Reply]], call: Call
    ) -> Reply:
        """A halt ends the trial, whatever the agent makes of the exception that it gets."""
        seams = call.seams._replace(model=self._send, hook=self._keep)
        within = Call(Request(None, [], 0, 0), Stopwatch(), lambda: seams, serve=self._serve)
        named: JsonValue = [[a.name, a.entrypoint, a.settings] for a in self._target.attachments]
        self._work = asyncio.create_task(self._host.run({"attachments": named}, within))
        try:
            await self._start()
            call.watch.restart()
            try:
                reply = await answer(self._attempt, call)
            except AgentError as error:
                await self._finish(call)
                raise self._halt or error from None
            await self._finish(call)
            self._hold_to_caps(reply)
            if self._halt:
                raise self._halt
            return reply
        finally:
            self._work.cancel()
            await asyncio.gather(self._work, return_exceptions=True)
            call.log += within.log

    def model(self, send: Sender) -> Sender:
        self._send = send
        return self._call_model

    def hook(self, keep: Listener) -> Listener:
        self._keep = keep
        return self._pass_event

    async def _start(self) -> None:
        limit = self._seconds + _IMPORT_SECONDS
        await asyncio.wait([self._work, self._ready], timeout=limit, return_when="FIRST_COMPLETED")
        if not self._ready.done():
            why = self._work.exception() if self._work.done() else f"no sign after {limit:g} s"
            is_lasting = not isinstance(why, Unavailable) or why.permanent
            raise Unavailable(f"cannot set up the attachments: {why}", permanent=is_lasting)

    async def _finish(self, call: Call) -> None:
        if self._work.cancelling():
            return
        self._orders.put_nowait(None)
        with call.watch.paused():
            await asyncio.wait([self._work], timeout=self._seconds)
        if not self._work.done() or self._work.exception():
            self._halted(self._why_gone(), None)
            return
        self.reports = {}
        for report in self._work.result():
            name, totals = report.pop("name"), report.pop("totals")
            counted = None if totals is None else read_usage(totals)
            self.reports[name] = Attached(**report, totals=counted)

    def _hold_to_caps(self, reply: Reply) -> None:
        """Tokens that an agent reports only with its answer have passed no hook."""
        for each in self._target.attachments:
            most = each.settings.get("max_tokens") if each.entrypoint == TOKEN_CAP else None
            if isinstance(most, int) and (tokens := reply.usage.tokens or 0) > most:
                self._halted(f"{tokens:,} tokens are over the cap of {most:,}", None)

    async def _call_model(self, request: ModelRequest) -> Completion:
        if not (self._wraps_model and isinstance(protocol_of(request.path), OpenAiChat)):
            return await self._send(request)
        if request.client:
            # An attachment may change the reply, so none of it can go back before it returns.
            request = replace(request, client=replace(request.client, relays_parts=False))
        settings = {**request.body, **({"node": request.node} if request.node else {})}
        order = {"messages": settings.pop("messages", []), "settings": settings}
        opened, result = await self._order(order, request, request.node)
        if "raised" in result:
            if result["by"] is None and isinstance(opened.outcome, Exception):
                raise opened.outcome
            raise self._halted(_raised(result), request.node)
        if isinstance(opened.outcome, Completion) and result["reply"] is None:
            return opened.outcome
        try:
            return _rewritten(request, result["reply"])
        except (AgentError, Unavailable, TypeError):
            raise self._halted("an attachment gave no completion", request.node) from None

    async def _pass_event(self, event: Event) -> None:
        opened = None
        try:
            opened, result = await self._order({"event": asdict(event)}, None, event.node)
            if "raised" in result:
                raise self._halted(_raised(result), event.node)
            if not opened.is_passed_on:
                raise self._halted("an attachment did not pass a step on to its hook", event.node)
        except AgentError:
            # It has happened, and may have been paid for.
            if event.kind != "delegate" and not (opened and opened.is_passed_on):
                await self._keep(event)
            raise

    async def _order(
        self, order: Wire, request: ModelRequest | None, node: str | None
    ) -> tuple[_Open, Wire]:
        if self._halt:
            raise self._halt
        number, done = next(self._numbers), asyncio.get_running_loop().create_future()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds) as timer:
                    self._open[number] = opened = _Open(done, timer, request)
                    self._orders.put_nowait({"number": number, **order})
                    await asyncio.wait([done, self._work], return_when="FIRST_COMPLETED")
        finally:
            del self._open[number]
        if done.done():
            return opened, done.result()
        halt = self._halted(self._why_gone(), None)
        self._work.cancel()
        raise halt

    async def _serve(self, message: Wire) -> Wire:
        opened = self._open.get(message.get("number", -1))
        if message["type"] == "next":
            if not self._ready.done():
                self._wraps_model = message["wraps_model"]
                self._ready.set_result(None)
            return {"result": await self._orders.get()}
        if message["type"] == "wrapped-model":
            return {"result": asdict(await self._send_on(message, opened))}
        if message["type"] == "wrapped-hook":
            await self._keep(read_event(message["event"]))
            for each in [opened] if opened else self._open.values():
                each.is_passed_on = True
        elif opened:
            opened.done.set_result(message)
        return {}

    async def _send_on(self, message: Wire, opened: _Open | None) -> Completion:
        node = message["settings"].pop("node", None)
        # A call from a thread of the attachment's own does not say which one it belongs to.
        alike = (each for each in self._open.values() if each.request and each.request.node == node)
        if not ((opened := opened or next(alike, None)) and (request := opened.request)):
            raise LookupError("the client can be called only while a model call is open")
        kept = {key: request.body[key] for key in ("model", "stream") if key in request.body}
        body = {**kept, **message["settings"], "messages": message["messages"]}
        # The model's time is not the attachment's.
        opened.timer.reschedule(None)
        try:
            if self._halt:
                raise self._halt
            opened.outcome = completion = await self._send(replace(request, body=body))
            return completion
        except Exception as error:
            opened.outcome = error
            raise
        finally:
            with suppress(RuntimeError):
                opened.timer.reschedule(asyncio.get_running_loop().time() + self._seconds)

    def _why_gone(self) -> str:
        if self._work.done() and not self._work.cancelled():
            return f"the attachments failed: {self._work.exception()}"
        return f"an attachment did not return within {self._seconds:g} s"

    def _halted(self, reason: str, node: str | None) -> AgentError:
        self._halt = self._halt or AgentError("halt", f"halted: {reason}", node)
        return self._halt


def _raised(result: Wire) -> str:
    return f"`{result['by']}` raised {result['raised']}" if result["by"] else str(result["raised"])


def _rewritten(request: ModelRequest, reply: Any) -> Completion:
    calls = [read_tool_call(call) for call in reply["tool_calls"] or ()]
    made = Completion(reply["content"], calls, None, reply["finish_reason"], reply["model"])
    return as_sent(request, replace(made, usage=read_usage(reply["usage"])))
