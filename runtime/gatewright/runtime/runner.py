"""The one way from a request to a trial: through the adapter, the seams and the attachments."""

import asyncio
import math
import os
import time
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

from pydantic import JsonValue

from gatewright.compiler.plan import Target
from gatewright.runtime.adapters.base import AgentError, Call, Reply, Request
from gatewright.runtime.attempt import Attempt, Setup
from gatewright.runtime.models.live import LiveClient
from gatewright.runtime.models.meter import total
from gatewright.runtime.models.prices import priced
from gatewright.runtime.models.retries import LONGEST_WAIT
from gatewright.runtime.redaction import Redactor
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
from gatewright.runtime.trial import NO_USAGE, Fault, Source, Trial
from gatewright.spec.diagnostics import listed
from gatewright.spec.fingerprint import fingerprint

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
        self._setup, self._target = setup, setup.target
        self._user = Runner(helper_setup(setup, setup.user)) if setup.user else None
        self._lanes, self._may_grow = setup.lanes, not setup.has_fixed_lanes
        self._unready: str | None = why_unready(setup)
        self._unready = self._unready or (self._user._unready if self._user else None)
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

    async def consult(self, case: str, number: int, messages: list[JsonValue]) -> Tried:
        """Ask a judge or a user's model, which is shown no secret."""
        messages = cast(list[JsonValue], self._redactor.value(messages))
        # Each question has a recording of its own.
        key = f"{case}-{fingerprint(messages)[:8]}"
        return await self.trial(key, Request(messages, [], number, 0))

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self._setup)

    async def close(self) -> None:
        await self._adapter.close()
        for each in (self._live, self._user):
            if each:
                await each.close()

    async def _attempt(
        self, attempt: Attempt, call: Call, events: list[Event], retries: int
    ) -> tuple[Trial, Unavailable | None]:
        reply, fault, outage = None, None, None
        try:
            if call.request.setting:
                reply = await self._staged(attempt, call, events)
            else:
                reply = await self._adapter.answer(call)
                if reply.tool_calls:
                    self._pass_on_tool_calls(reply.tool_calls, events, call.seams)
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
            exchanges=attempt.exchanges,
            usage=self._usage(reply, events),
            user_usage=attempt.user_usage,
            latency=round(max(min(attempt.watch.elapsed, call.latency), 0), 6),
            retries=retries,
            log=call.log,
        )
        return trial, outage

    async def _staged(self, attempt: Attempt, call: Call, events: list[Event]) -> Reply:
        from gatewright.runtime.staging import Stage

        async def answer(call: Call) -> tuple[Reply, int]:
            before, reply = len(events), await self._adapter.answer(call)
            self._pass_on_tool_calls(reply.tool_calls or [], events[before:], call.seams)
            return reply, len(events) - before

        told = self._user._target.prompts.get("instructions") if self._user else None
        stage = Stage(attempt, call, answer)
        return await stage.run(partial(self._ask_user, attempt), told.text if told else None)

    async def _ask_user(self, attempt: Attempt, messages: list[JsonValue]) -> str:
        assert self._user, "the compiler requires a model where a dialogue has no paths"
        asked, is_hopeless, _ = await self._user.consult(attempt.case, attempt.number, messages)
        if asked.trajectory:
            attempt.user_usage = total(filter(None, [attempt.user_usage, asked.usage]))
        if asked.answer is None:
            reason = f"the model that plays the user failed: {'; '.join(asked.reasons)}"
            attempt.outage = Unavailable(reason, permanent=is_hopeless)
            raise attempt.outage
        if asked.source != "live":
            attempt.source = asked.source
        return asked.answer.output

    def _pass_on_tool_calls(self, calls: list[ToolCall], events: list[Event], seams: Seams) -> None:
        """Calls in the reply become steps, except those that the agent has emitted already."""
        # What a provider's last reply asks for is new, whatever it called before.
        is_whole = self._target.manifest.adapter != "provider"
        emitted = [event.name for event in events if event.kind == "tool" and is_whole]
        for call in calls:
            if call.name in emitted:
                emitted.remove(call.name)
            else:
                seams.hook(Event("tool", call.name, call.arguments, call.result, call.error))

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


def helper_setup(setup: Setup, helper: Target) -> Setup:
    """For a judge or a user. Its recordings lie in a folder among the agent's."""
    return replace(setup, target=helper, recordings=setup.recordings / helper.id, user=None)


def not_run(case: str, request: Request, reason: str, source: Source = "live") -> Trial:
    return Trial(
        case=case,
        number=request.trial,
        seed=request.seed,
        source=source,
        status="unknown",
        fault=Fault(kind="not-run", message=reason),
    )


def why_unready(setup: Setup) -> str | None:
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
