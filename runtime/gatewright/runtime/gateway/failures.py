"""Keep the model calls of a trial that failed, and find those that nothing made up for."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.completions import Refused
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Conversation, transcript_of
from gatewright.runtime.gateway.seams import Sender
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.environment import BASE_URL_VARIABLES

# A client that hangs up sooner than this has changed its mind, and not run out of patience.
_SHORTEST_TIMEOUT_SECONDS = 0.4
# The same for the silence in a stream, which a client may also leave once it has read enough.
_SHORTEST_STALL_SECONDS = 0.9
# A call that is this silent when its trial ends has been given up on, though nobody hung up.
_LONGEST_SILENCE_SECONDS = 20


class _Question(NamedTuple):
    """What a call asks for, in terms that hold across protocols."""

    question: str
    # How many tool results follow the question.
    progress: int
    system_prompt: str
    model: str | None
    # The member of a workload that asks.
    member: str | None
    tools: frozenset[str] = frozenset()

    @classmethod
    def of(cls, request: ModelRequest) -> "_Question":
        protocol = protocol_of(request.path)
        member = request.caller.target.id if request.caller else None
        if isinstance(protocol, Conversation):
            with suppress(*UNREADABLE):
                transcript = transcript_of(protocol.messages(request.body))
                question, progress = transcript.last_question()
                system_prompt = _words(protocol.system_prompt(request.body))
                tools = frozenset(tool.name for tool in protocol.offered_tools(request.body))
                return cls(_words(question), progress, system_prompt, request.model, member, tools)
        rest = {key: value for key, value in request.body.items() if key != "model"}
        return cls(json.dumps(rest, sort_keys=True), 0, "", request.model, member)

    def makes_up_for(self, failed: "_Question") -> bool:
        """Return whether this is a retry or a fallback, and not other work of the agent's."""
        is_same_question = self.question == failed.question and self.member == failed.member
        if not is_same_question or self.progress < failed.progress:
            return False
        if self.system_prompt == failed.system_prompt:
            return True
        # A fallback may have a prompt of its own, but so has a classifier of the same question.
        lacks_a_prompt = not (self.system_prompt and failed.system_prompt)
        has_same_tools = bool(self.tools) and self.tools == failed.tools
        return self.model != failed.model and (lacks_a_prompt or has_same_tools)


@dataclass
class _Failed:
    job: _Question
    outage: Unavailable
    at: float
    # Whether the client hung up while it waited, which it also does when its process is ended.
    is_hang_up: bool = False


class FailedCalls:
    """The failed calls of one attempt."""

    def __init__(self) -> None:
        self._outages: list[_Failed] = []
        # A fault that no other call can make up for, such as a spent budget or a missing recording.
        self._final: Unavailable | None = None
        # The latest refusal and whether any call was answered, for conversations and for the rest.
        self._refused: dict[bool, Refused] = {}
        self._answered: set[bool] = set()
        self._last_answer_at = 0.0
        # The addresses of the model calls that went round the gateway.
        self.bypassed: set[str] = set()

    def watching(self, model: Sender) -> Sender:
        return partial(self._send, model)

    def note(self, outage: Unavailable) -> None:
        """Keep a fault that leaves the trial unknown, whatever the agent makes of it."""
        self._final = self._final or outage

    def note_other_call(self, what: str, outage: Unavailable | None) -> None:
        """Keep how a call for audio, images or files ended. Only the same call makes up for it."""
        job = _Question(what, 0, "", None, None)
        if outage:
            outage.args = (f"{what}: {str(outage).removesuffix(': ')}",)
            self._outages.append(_Failed(job, outage, time.monotonic()))
        else:
            self._forget_those_made_up_for(job, time.monotonic())

    def note_bypass(self, address: str, *, was_stopped: bool) -> None:
        """Keep a model call that went round the gateway in a run that is not live."""
        self.bypassed.add(address)
        if was_stopped:
            reason = (
                f"a model call to {address} went round the gateway, and was stopped since the run "
                f"is not live; its client must take its URL from {BASE_URL_VARIABLES}"
            )
            self.note(Unavailable(reason))

    def end_turn(self) -> None:
        """Let the outages of a dialogue's turn stand, since its answer has been given."""
        self._final = self.outage(was_ended=False)

    def outage(self, *, was_ended: bool) -> Unavailable | None:
        """Return an outage that stands. `was_ended` says that the agent timed out or crashed."""
        standing = [each.outage for each in self._outages if not (was_ended and each.is_hang_up)]
        # A provider that may be back soon keeps the run going, even if its fallback is shut.
        return self._final or min(standing, key=lambda outage: outage.permanent, default=None)

    @property
    def refusal_of_all(self) -> Refused | None:
        """Return the last refusal if no model answered. An embedding is no answer to a chat."""
        if True in self._answered:
            return None
        return self._refused.get(True) or (None if self._answered else self._refused.get(False))

    async def _send(self, model: Sender, request: ModelRequest) -> Completion:
        protocol = protocol_of(request.path)
        started = time.monotonic()
        if request.client:
            task = asyncio.current_task()
            request.client.relay.on_hang_up = partial(self._note_hang_up, request, started, task)
        try:
            completion = await model(request)
        except ProviderOutage as outage:
            # Not every server counts tokens or moderates, and clients do without.
            if protocol.is_billed or outage.status != 404:
                self._outages.append(_Failed(_Question.of(request), outage, time.monotonic()))
            raise
        except Unavailable as outage:
            self.note(outage)
            raise
        except asyncio.CancelledError:
            relay = request.client.relay if request.client else None
            if relay and not relay.timed_out and relay.silence >= _LONGEST_SILENCE_SECONDS:
                self._note_timeout(request, started)
            raise
        except Refused as refusal:
            if protocol.is_billed:
                self._refused[isinstance(protocol, Conversation)] = refusal
            raise
        self._last_answer_at = time.monotonic()
        if protocol.is_billed:
            self._answered.add(isinstance(protocol, Conversation))
        if self._outages:
            self._forget_those_made_up_for(_Question.of(request), started)
        return completion

    def _forget_those_made_up_for(self, job: _Question, started: float) -> None:
        self._outages = [
            failed
            for failed in self._outages
            if not (failed.at <= started and job.makes_up_for(failed.job))
        ]

    def _note_hang_up(
        self, request: ModelRequest, started: float, task: "asyncio.Task[object] | None"
    ) -> None:
        """Count a call that its client gave up waiting for as an outage, and end it.

        A client that hangs up once another call is answered has lost a race, as to a guardrail.
        """
        assert request.client
        relay = request.client.relay
        shortest = _SHORTEST_STALL_SECONDS if relay.has_started else _SHORTEST_TIMEOUT_SECONDS
        has_lost_a_race = self._last_answer_at > time.monotonic() - relay.silence
        if task and not task.done() and relay.silence >= shortest and not has_lost_a_race:
            self._note_timeout(request, started)
            task.cancel()

    def _note_timeout(self, request: ModelRequest, started: float) -> None:
        assert request.client
        relay = request.client.relay
        reason = f"the agent gave up on a model call after {relay.silence:.1f} s of silence"
        relay.timed_out = ProviderOutage(reason, status=504)
        self._outages.append(
            _Failed(_Question.of(request), relay.timed_out, started, is_hang_up=True)
        )


def _words(text: str) -> str:
    return " ".join(text.split())
