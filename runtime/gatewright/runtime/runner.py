"""The one way from a request to a trial: through the adapter, the seams and the attachments."""

import asyncio
import math
import os
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gatewright.runtime.adapters.base import AgentError, Call, Reply, Request
from gatewright.runtime.attempt import Attempt, Setup
from gatewright.runtime.models.live import LiveClient
from gatewright.runtime.models.meter import total
from gatewright.runtime.models.prices import priced
from gatewright.runtime.models.retries import LONGEST_WAIT
from gatewright.runtime.registry import REGISTRY
from gatewright.runtime.seams import (
    Completion,
    Event,
    ModelClient,
    ModelRequest,
    Seams,
    ToolCall,
    Unavailable,
    Usage,
)
from gatewright.runtime.trial import NO_USAGE, Fault, Trial
from gatewright.spec.diagnostics import listed

# Innermost first.
_ATTACHMENTS = ("retries", "recorder", "meter", "budget")
# Seconds before each further attempt after an outage that the agent reports itself.
_WAITS = (0.1, 0.4, 1.6)


class Tried(NamedTuple):
    """A trial that is not scored yet."""

    trial: Trial
    # Whether no other trial could succeed either.
    is_hopeless: bool = False
    # Whether more trials should be kept in flight than `lanes` said.
    wants_more: bool = False


class Runner:
    """Runs trials in this process."""

    def __init__(self, setup: Setup) -> None:
        self._target = setup.target
        self._lanes, self._may_grow = setup.lanes, not setup.has_fixed_lanes
        self._unready = _why_unready(setup)
        self._live = LiveClient(self._target) if setup.can_call_live and not self._unready else None
        self._adapter = REGISTRY.adapters[self._target.manifest.adapter](setup)
        built = (REGISTRY.attachments[name](setup) for name in _ATTACHMENTS)
        self._attachments = [attachment for attachment in built if attachment]

    async def lanes(self) -> int:
        return self._lanes

    async def trial(self, case: str, request: Request) -> Tried:
        if self._unready:
            return Tried(not_run(case, request, self._unready), is_hopeless=True)
        retries = 0
        while True:
            attempt = Attempt(case, request.trial)
            events: list[Event] = []
            call = Call(request, attempt.watch, partial(self._seams, attempt, events))
            trial, outage = await self._attempt(attempt, call, events, retries)
            if outage is None:
                for callback in attempt.on_measured:
                    callback()
                return Tried(trial, False, call.is_instant and self._may_grow)
            asked = outage.retry_after or 0
            # A model call that failed has had its retries.
            if outage.permanent or attempt.outage or retries == len(_WAITS) or asked > LONGEST_WAIT:
                return Tried(trial, outage.permanent)
            await asyncio.sleep(asked or _WAITS[retries])
            retries += 1

    async def close(self) -> None:
        await self._adapter.close()
        if self._live:
            await self._live.close()

    async def _attempt(
        self, attempt: Attempt, call: Call, events: list[Event], retries: int
    ) -> tuple[Trial, Unavailable | None]:
        reply, fault, outage = None, None, None
        try:
            reply = await self._adapter.answer(call)
            if reply.tool_calls:
                _pass_on_tool_calls(reply.tool_calls, events, call.seams)
        except AgentError as error:
            fault = Fault(kind=error.kind, message=str(error))
            waited = time.monotonic() - min(attempt.unanswered, default=math.inf)
            if error.kind == "timeout" and waited > self._target.manifest.timeout_seconds / 2:
                outage = Unavailable(f"the provider had not answered after {waited:.0f} s")
        except Unavailable as error:
            outage = error
        if outage := attempt.outage or outage:
            reply, fault = None, Fault(kind="unavailable", message=str(outage))

        is_error = fault is not None and outage is None
        trial = Trial(
            case=attempt.case,
            number=attempt.number,
            seed=call.request.seed,
            source=attempt.source,
            # An answer is unknown until it is scored.
            status="error" if is_error else "unknown",
            score=0 if is_error else None,
            answer=reply.answer if reply else None,
            fault=fault,
            trajectory=events if events or (reply and reply.tool_calls is not None) else None,
            usage=self._usage(reply, events),
            latency=round(max(min(attempt.watch.elapsed, call.latency), 0), 6),
            retries=retries,
            log=call.log,
        )
        return trial, outage

    def _seams(self, attempt: Attempt, events: list[Event]) -> Seams:
        seams = Seams(partial(self._send, attempt), events.append)
        for attach in self._attachments:
            seams = attach(seams, attempt)
        return Seams(partial(_noting_outages, seams.model, attempt), seams.hook)

    async def _send(self, attempt: Attempt, request: ModelRequest) -> Completion:
        if self._live:
            attempt.unanswered.append(started := time.monotonic())
            try:
                completion = await self._live.send(request)
            except Exception:
                attempt.unanswered.remove(started)
                raise
            attempt.unanswered.remove(started)
            return completion
        from gatewright.runtime.models.stub import stub_reply

        attempt.source = "stub"
        return await stub_reply(self._target.manifest.stub, attempt.number, request)

    def _usage(self, reply: Reply | None, events: list[Event]) -> Usage:
        """What the agent reports wins, since it may know of calls that were not metered."""
        own, model = reply.usage if reply else NO_USAGE, self._target.model
        if events:
            metered = total(event.usage for event in events if event.usage)
            if own.tokens in (None, metered.tokens):
                cost = metered.cost if own.cost is None else own.cost
                own = metered if cost == metered.cost else replace(metered, cost=cost)
        return priced(own, model.name, self._target) if model else own


def not_run(case: str, request: Request, reason: str) -> Trial:
    return Trial(
        case=case,
        number=request.trial,
        seed=request.seed,
        source="live",
        status="unknown",
        fault=Fault(kind="not-run", message=reason),
    )


def _why_unready(setup: Setup) -> str | None:
    target, secrets = setup.target, setup.target.secrets if setup.can_call_live else ()
    env = {name: value.strip() for name, value in {**os.environ, **target.manifest.env}.items()}
    if unset := [name for name in secrets if not env.get(name)]:
        return f"{listed(unset)} must be set: in the environment, `env_files` or CI's secrets"
    if unset := [name for name in target.manifest.required_env if not env.get(name)]:
        return f"{listed(unset)} must be set"
    key = target.endpoint.api_key_env if target.endpoint else None
    if key in secrets and key and not (env[key].isascii() and env[key].isprintable()):
        return f"`{key}` holds a line break or a character that no key has; copy the key again"
    return None


async def _noting_outages(
    model: ModelClient, attempt: Attempt, request: ModelRequest
) -> Completion:
    try:
        return await model(request)
    except Unavailable as outage:
        attempt.outage = outage
        raise


def _pass_on_tool_calls(calls: list[ToolCall], events: list[Event], seams: Seams) -> None:
    """Calls in the reply become steps, except those that the agent has emitted already."""
    emitted = [event.name for event in events if event.kind == "tool"]
    for call in calls:
        if call.name in emitted:
            emitted.remove(call.name)
        else:
            seams.hook(Event("tool", call.name, call.arguments))
