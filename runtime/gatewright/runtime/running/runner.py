"""The one way from a request to a trial: through the adapter, the seams and the attachments."""

import asyncio
import os
import time
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, cast

from pydantic import JsonValue

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.failures import FailedCalls
from gatewright.runtime.gateway.live import LiveClient
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.gateway.retries import LONGEST_WAIT
from gatewright.runtime.gateway.traffic import TrafficWatcher
from gatewright.runtime.interface.seams import Completion, Event, ModelRequest, Seams, Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Fault, Source, Trial
from gatewright.runtime.running.endings import Ending, true_ending
from gatewright.runtime.running.itemising import itemise
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.accounts import pass_on_tool_calls, usage_of, visits_usage
from gatewright.runtime.targets.base import AgentError, Call, Reply, Request, make_adapter
from gatewright.spec import registry
from gatewright.spec.diagnostics import listed
from gatewright.spec.fingerprint import fingerprint

if TYPE_CHECKING:
    from gatewright.runtime.running.attaching import Session

# Seconds before each further attempt after an outage that the agent reports itself.
_WAITS = (0.1, 0.4, 1.6)


class UnscoredTrial(NamedTuple):
    """A trial that is not scored yet."""

    trial: Trial
    # Whether no other trial could succeed either.
    is_hopeless: bool = False
    # Whether more trials should be kept in flight than `lanes` said.
    wants_more: bool = False


class Runner:
    """Runs trials in this process."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup, self._target = setup, setup.target
        self._user = Runner(helper_setup(setup, setup.user)) if setup.user else None
        self._lanes, self._may_grow = setup.lanes, not setup.has_fixed_lanes
        self._unready: str | None = why_unready(setup)
        self._unready = self._unready or (self._user._unready if self._user else None)
        is_live = setup.can_call_live and not self._unready
        self._live = _live_clients(setup) if is_live else {}
        self._attaching = None
        if self._target.attachments:
            from gatewright.runtime.running.attaching import Attaching

            self._attaching = Attaching(setup)
        self._adapter = make_adapter(setup)
        built = (registry.load(code)(setup) for code in registry.GATEWAY_LAYERS.values())
        self._attachments = [attachment for attachment in built if attachment]

    async def lanes(self) -> int:
        return self._lanes

    async def trial(self, case: str, request: Request) -> UnscoredTrial:
        if self._unready:
            return UnscoredTrial(not_run(case, request, self._unready), is_hopeless=True)
        retries = 0
        while True:
            attempt = Attempt(case, request.trial, request)
            trial, outage, is_instant = await self._attempt(attempt, request, retries)
            if outage is None:
                for callback in attempt.on_measured:
                    callback()
                return UnscoredTrial(trial, False, is_instant and self._may_grow)
            asked = outage.retry_after or 0
            # A model call that failed has had its retries.
            if outage.permanent or attempt.outage or retries == len(_WAITS) or asked > LONGEST_WAIT:
                return UnscoredTrial(trial, outage.permanent)
            await asyncio.sleep(asked or _WAITS[retries])
            retries += 1

    async def consult(self, case: str, number: int, messages: list[JsonValue]) -> UnscoredTrial:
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
        for each in (*self._live.values(), self._attaching, self._user):
            if each:
                await each.close()

    async def _attempt(
        self, attempt: Attempt, request: Request, retries: int
    ) -> tuple[Trial, Unavailable | None, bool]:
        """Also gives any outage, and whether the answer was instant."""
        events: list[Event] = []
        session = self._attaching.session(attempt) if self._attaching else None
        connect = partial(self._seams, attempt, events, session)
        call = Call(request, attempt.watch, connect, events)
        try:
            answering = (
                session.around(self._answer, call) if session else self._answer(attempt, call)
            )
            ending = Ending(reply=await answering)
        except AgentError as error:
            ending = Ending(error=error)
        except Unavailable as outage:
            ending = Ending(outage=outage)
        ending = true_ending(ending, attempt, self._target)
        trial = self._trial_of(attempt, call, ending)
        trial.retries = retries
        if session:
            trial.attachments = session.reports
        return trial, ending.outage, call.is_instant

    def _trial_of(self, attempt: Attempt, call: Call, ending: Ending) -> Trial:
        reply = ending.reply
        # An answer is unknown until it is scored.
        trial = Trial(attempt.case, attempt.number, call.request.seed, attempt.source, "unknown")
        trial.answer = reply.answer if reply else None
        trial.fault = ending.fault
        if ending.error:
            trial.status = "error"
            trial.score = 0
            trial.blame = ending.error.node

        has_reported_calls = reply is not None and reply.tool_calls is not None
        if call.steps or has_reported_calls:
            trial.trajectory = call.steps
        trial.tools_visible = (
            has_reported_calls
            or self._target.traits.is_model_loop
            or any(step.kind == "tool" for step in call.steps)
            or (attempt.watcher is not None and attempt.watcher.sees_tools)
        )
        if attempt.watcher and attempt.failures:
            trial.traffic = attempt.watcher.traffic(attempt.failures.bypassed)
            if attempt.failures.bypassed:
                trial.source = "live"

        trial.exchanges = attempt.exchanges
        trial.visits = call.visits
        reported = reply.usage if reply else visits_usage(call)
        trial.usage = usage_of(reported, call.steps, self._target)
        itemise(trial, reported, attempt.metered, self._target)
        trial.user_usage = attempt.user_usage
        trial.log = call.log
        trial.latency = round(max(min(attempt.watch.elapsed, call.latency), 0), 6)
        return trial

    async def _answer(self, attempt: Attempt, call: Call) -> Reply:
        if call.request.setting:
            reply = await self._staged(attempt, call)
        else:
            reply = await self._adapter.answer(call)
            if reply.output_tools and attempt.watcher:
                attempt.watcher.drop_output_calls(reply.output_tools)
            if reply.tool_calls:
                await pass_on_tool_calls(reply.tool_calls, call.steps, call.seams, self._target)
        if self._attaching and attempt.watcher:
            await attempt.watcher.show_observed_steps(call.seams.hook)
        return reply

    async def _staged(self, attempt: Attempt, call: Call) -> Reply:
        from gatewright.runtime.running.staging import Stage

        async def answer(call: Call) -> tuple[Reply, int]:
            before, reply = len(call.steps), await self._adapter.answer(call)
            calls = reply.tool_calls or []
            await pass_on_tool_calls(calls, call.steps[before:], call.seams, self._target)
            if attempt.watcher and attempt.failures:
                attempt.watcher.drop_output_calls(reply.output_tools)
                attempt.watcher.end_turn()
                attempt.failures.end_turn()
            return reply, len(call.steps) - before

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

    def _seams(self, attempt: Attempt, events: list[Event], session: "Session | None") -> Seams:
        failures = attempt.failures = FailedCalls()
        watcher = attempt.watcher = TrafficWatcher(self._target, events)
        # The meter's steps pass the user's attachments too, so those get the hook from within.
        hook = session.hook(watcher.keep) if session else watcher.keep
        seams = Seams(partial(self._send, attempt), hook)
        for attach in self._attachments:
            seams = attach(seams, attempt)
        send = failures.watching(seams.model)
        if session:
            send = session.model(send)
        return Seams(watcher.watching(send), watcher.without_repeated_calls(seams.hook), failures)

    async def _send(self, attempt: Attempt, request: ModelRequest) -> Completion:
        target = request.caller.target if request.caller else self._target
        if live := self._live.get(target.id):
            attempt.unanswered.append(started := time.monotonic())
            try:
                completion = await live.send(request)
            except Exception:
                attempt.unanswered.remove(started)
                raise
            attempt.unanswered.remove(started)
            return completion
        from gatewright.runtime.gateway.stub import stub_reply

        attempt.source = "stub"
        return await stub_reply(target.settings.stub, attempt.number, request)


def helper_setup(setup: RunSetup, helper: Target) -> RunSetup:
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


def why_unready(setup: RunSetup) -> str | None:
    target, secrets = setup.target, setup.target.secrets if setup.can_call_live else ()
    given = {name: value for each in target.parts for name, value in each.settings.env.items()}
    env = {name: value.strip() for name, value in {**os.environ, **given}.items()}
    if unset := [name for name in secrets if not env.get(name)]:
        return f"{listed(unset)} must be set: in the environment, `env_files` or CI's secrets"
    if unset := [name for name in target.required_env if not env.get(name)]:
        return f"{listed(unset)} must be set"
    for key in (each.endpoint.api_key_env for each in target.parts if each.endpoint):
        if key in secrets and key and not (env[key].isascii() and env[key].isprintable()):
            return f"`{key}` holds a line break or a character that no key has; copy the key again"
    return None


def _live_clients(setup: RunSetup) -> dict[str, LiveClient]:
    """Return a client for the target and for each of its members."""
    members = map(setup.for_member, setup.target.parts[1:])
    return {each.target.id: LiveClient(each) for each in (setup, *members)}
