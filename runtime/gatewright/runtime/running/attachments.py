"""The runner's end of the attachments that a manifest names.

They live in a worker of their own, one for each trial in flight, where no agent can reach them.
Each model call and each step goes there as an order, and comes back through the client or hook that
they wrap. `worker.child.attachments` is the other end.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.reading import read_event, read_tool_call
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.completions import with_raw_body
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Listener, Seams, Sender
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.openai_chat import OpenAiChat
from gatewright.runtime.gateway.stack import GatewayStack
from gatewright.runtime.interface.seams import Completion, Event, Unavailable
from gatewright.runtime.records.trial import Attached
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.placing import setup_for_attachments
from gatewright.runtime.worker.parent.pool import IMPORT_SECONDS, PoolSettings, WorkerPool
from gatewright.runtime.worker.parent.tasks import HostAttachments
from gatewright.runtime.worker.wire import Wire
from gatewright.spec.registry import TOKEN_CAP

# The worker's task lasts as long as its trial, so each order is timed here and not by the pool.
_TASK_SECONDS = 86_400

_Answerer = Callable[[Attempt], Awaitable[Reply]]


class Attachments:
    """The workers that host a target's attachments for a whole run."""

    def __init__(self, setup: RunSetup) -> None:
        self._target = setup.target
        self._pool = WorkerPool(setup_for_attachments(setup), PoolSettings(_TASK_SECONDS))

    async def around(self, answer: _Answerer, attempt: Attempt, gateway: GatewayStack) -> Reply:
        """Return what `answer` gives, with the attachments around the attempt's seams.

        A halt ends the trial, whatever the agent makes of the exception that it gets.
        """
        hosted = _HostedAttachments(self._target, attempt)
        attempt.connect = partial(gateway.connect, attachments=hosted)
        attempt.open_seams()
        return await hosted.run(answer, self._pool)

    async def close(self) -> None:
        """End the workers."""
        await self._pool.close()


@dataclass
class _Order:
    """A model call or a step that is with the attachments."""

    # None for a step.
    request: ModelRequest | None
    result: asyncio.Future[Wire]
    timer: asyncio.Timeout
    # What the wrapped client last gave or raised.
    outcome: Completion | Exception | None = None
    # Whether the wrapped hook was called.
    is_passed_on: bool = False


class _HostedAttachments:
    """The attachments of one attempt."""

    # The client and the hook that they wrap, and the worker's task.
    _send: Sender
    _keep: Listener
    _hosting: asyncio.Task[dict[str, Attached]]

    def __init__(self, target: Target, attempt: Attempt) -> None:
        self._target = target
        self._attempt = attempt
        self._seconds = target.settings.timeout_seconds
        self._ready = asyncio.get_running_loop().create_future()
        self._wraps_model = True
        # What the worker has yet to fetch. None tells it that the trial is over.
        self._queue = asyncio.Queue[Wire | None]()
        self._open_orders: dict[int, _Order] = {}
        self._order_numbers = count()
        self._halt: AgentError | None = None

    def wrap_model(self, send: Sender) -> Sender:
        self._send = send
        return self._call_model

    def wrap_hook(self, keep: Listener) -> Listener:
        self._keep = keep
        return self._pass_event

    async def run(self, answer: _Answerer, pool: WorkerPool) -> Reply:
        """Keep the attachments in a worker for as long as the agent takes to answer."""
        task = HostAttachments(self._target.attachments, self._serve)
        # An attachment's own model calls go past the attachments.
        with self._attempt.side_task(lambda _: Seams(self._send, self._keep)) as part:
            self._hosting = asyncio.create_task(pool.call(task, part))
            try:
                await self._wait_until_ready()
                self._attempt.watch.restart()
                return await self._answer_or_halt(answer)
            finally:
                self._hosting.cancel()
                await asyncio.gather(self._hosting, return_exceptions=True)

    async def _wait_until_ready(self) -> None:
        limit = self._seconds + IMPORT_SECONDS
        await asyncio.wait(
            [self._hosting, self._ready], timeout=limit, return_when="FIRST_COMPLETED"
        )
        if self._ready.done():
            return
        cause = self._hosting.exception() if self._hosting.done() else f"no sign after {limit:g} s"
        is_lasting = not isinstance(cause, Unavailable) or cause.permanent
        raise Unavailable(f"cannot set up the attachments: {cause}", permanent=is_lasting)

    async def _answer_or_halt(self, answer: _Answerer) -> Reply:
        attempt = self._attempt
        try:
            reply = await answer(attempt)
            if attempt.gateway.watcher:
                await attempt.gateway.watcher.show_observed_steps(attempt.seams.hook)
        except AgentError as error:
            await self._collect_reports()
            raise self._halt or error from None
        await self._collect_reports()
        self._hold_to_token_caps(reply)
        if self._halt:
            raise self._halt
        return reply

    async def _collect_reports(self) -> None:
        hosting = self._hosting
        if hosting.cancelling():
            return
        self._queue.put_nowait(None)
        with self._attempt.watch.paused():
            await asyncio.wait([hosting], timeout=self._seconds)
        if hosting.done() and not hosting.exception():
            self._attempt.attachment_reports = hosting.result()
        else:
            self._note_halt(self._why_no_answer())

    def _hold_to_token_caps(self, reply: Reply) -> None:
        """Check the tokens that an agent reports only with its answer, which passed no hook."""
        tokens = reply.usage.tokens or 0
        for attachment in self._target.attachments:
            cap = attachment.settings.get("max_tokens")
            if attachment.entrypoint == TOKEN_CAP and isinstance(cap, int) and tokens > cap:
                self._note_halt(f"{tokens:,} tokens are over the cap of {cap:,}")

    async def _call_model(self, request: ModelRequest) -> Completion:
        if not (self._wraps_model and isinstance(protocol_of(request.path), OpenAiChat)):
            return await self._send(request)
        if request.client:
            # An attachment may change the reply, so none of it can go back before it returns.
            request = replace(request, client=replace(request.client, relays_parts=False))
        settings = dict(request.body)
        messages = settings.pop("messages", [])
        if request.node:
            settings["node"] = request.node
        order = await self._place_order({"messages": messages, "settings": settings}, request)
        return self._completion_of(order, request)

    def _completion_of(self, order: _Order, request: ModelRequest) -> Completion:
        """Return the reply that came out of the attachments, or raise what did."""
        result = order.result.result()
        if "raised" in result:
            if result["by"] is None and isinstance(order.outcome, Exception):
                raise order.outcome
            raise self._note_halt(_describe_raise(result), request.node)
        if isinstance(order.outcome, Completion) and result["reply"] is None:
            return order.outcome
        try:
            return _rewritten_completion(request, result["reply"])
        except (AgentError, Unavailable, TypeError):
            raise self._note_halt("an attachment gave no completion", request.node) from None

    async def _pass_event(self, event: Event) -> None:
        order = None
        try:
            order = await self._place_order({"event": asdict(event)}, None)
            result = order.result.result()
            if "raised" in result:
                raise self._note_halt(_describe_raise(result), event.node)
            if not order.is_passed_on:
                reason = "an attachment did not pass a step on to its hook"
                raise self._note_halt(reason, event.node)
        except AgentError:
            # The step has happened, and may have been paid for.
            if event.kind != "delegate" and not (order and order.is_passed_on):
                await self._keep(event)
            raise

    async def _place_order(self, content: Wire, request: ModelRequest | None) -> _Order:
        """Hand the worker a model call or a step, and return the order once it has a result."""
        if self._halt:
            raise self._halt
        number = next(self._order_numbers)
        timer = asyncio.timeout(self._seconds)
        order = _Order(request, asyncio.get_running_loop().create_future(), timer)
        self._open_orders[number] = order
        try:
            with suppress(TimeoutError):
                async with timer:
                    self._queue.put_nowait({"number": number, **content})
                    await asyncio.wait([order.result, self._hosting], return_when="FIRST_COMPLETED")
        finally:
            del self._open_orders[number]
        if order.result.done():
            return order
        halt = self._note_halt(self._why_no_answer())
        self._hosting.cancel()
        raise halt

    async def _serve(self, question: Wire) -> object:
        """Answer the worker, which fetches orders, passes them on, and gives their results."""
        order = self._open_orders.get(question["number"])
        if question["type"] == "next":
            if not self._ready.done():
                self._wraps_model = question["wraps_model"]
                self._ready.set_result(None)
            return await self._queue.get()
        if question["type"] == "wrapped-model":
            return asdict(await self._send_on(question, order))
        if question["type"] == "wrapped-hook":
            await self._keep(read_event(question["event"]))
            # A call from a thread of the attachment's own does not say which order it is for.
            for candidate in [order] if order else self._open_orders.values():
                candidate.is_passed_on = True
        elif order:
            order.result.set_result(question)
        return None

    async def _send_on(self, question: Wire, order: _Order | None) -> Completion:
        """Make the model call that has come through the attachments."""
        node = question["settings"].pop("node", None)
        order = order or self._open_model_call(node)
        if order is None or order.request is None:
            raise LookupError("the client can be called only while a model call is open")
        original = order.request.body
        kept = {key: original[key] for key in ("model", "stream") if key in original}
        body = {**kept, **question["settings"], "messages": question["messages"]}
        # The model's time is not the attachment's.
        order.timer.reschedule(None)
        try:
            if self._halt:
                raise self._halt
            order.outcome = await self._send(replace(order.request, body=body))
            return order.outcome
        except Exception as error:
            order.outcome = error
            raise
        finally:
            # The order may be over.
            with suppress(RuntimeError):
                order.timer.reschedule(asyncio.get_running_loop().time() + self._seconds)

    def _open_model_call(self, node: str | None) -> _Order | None:
        """Return the order that a call from a thread of an attachment's own is likely to be for."""
        for order in self._open_orders.values():
            if order.request and order.request.node == node:
                return order
        return None

    def _why_no_answer(self) -> str:
        if self._hosting.done() and not self._hosting.cancelled():
            return f"the attachments failed: {self._hosting.exception()}"
        return f"an attachment did not return within {self._seconds:g} s"

    def _note_halt(self, reason: str, node: str | None = None) -> AgentError:
        """Halt the trial, and return the error of its first halt."""
        self._halt = self._halt or AgentError("halt", f"halted: {reason}", node)
        return self._halt


def _describe_raise(result: Wire) -> str:
    return f"`{result['by']}` raised {result['raised']}" if result["by"] else str(result["raised"])


def _rewritten_completion(request: ModelRequest, reply: Any) -> Completion:
    completion = Completion(
        content=reply["content"],
        tool_calls=[read_tool_call(call) for call in reply["tool_calls"] or ()],
        finish_reason=reply["finish_reason"],
        model=reply["model"],
        usage=read_usage(reply["usage"]),
    )
    return with_raw_body(request, completion)
