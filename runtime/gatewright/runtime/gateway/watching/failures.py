"""Keep the model calls of a trial that failed, and find those that nothing made up for."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.calls.completions import Refused
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Sender
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import ChatProtocol
from gatewright.runtime.gateway.watching.purposes import CallPurpose, purpose_of
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.environment import BASE_URL_VARIABLES

# The status that stands, also in a recording, for a call that its client gave up waiting for.
CLIENT_TIMEOUT_STATUS = 504

# A client that hangs up sooner than this has changed its mind, and not run out of patience.
_MIN_TIMEOUT_SECONDS = 0.4
# The same for the silence in a stream, which a client may also leave once it has read enough.
_MIN_STALL_SECONDS = 0.9
# A call that is this silent when its trial ends has been given up on, though nobody hung up.
_MAX_SILENCE_SECONDS = 20


@dataclass(frozen=True)
class _FailedModelCall:
    """A call that met an outage, which a later call may make up for."""

    purpose: CallPurpose
    outage: Unavailable
    # Only a call that starts after this moment, by `time.monotonic`, can make up for it.
    failed_at: float
    # Whether the client hung up while it waited, which it also does when its process is ended.
    is_hang_up: bool = False


@dataclass
class _CallOutcomes:
    """How the billed calls of one kind ended, apart from outages."""

    has_answer: bool = False
    last_refusal: Refused | None = None


class FailedCalls:
    """The failed calls of one attempt."""

    def __init__(self) -> None:
        self._failed_calls: list[_FailedModelCall] = []
        # A fault that no other call can make up for, such as a spent budget or a missing recording.
        self._final_outage: Unavailable | None = None
        self._chats = _CallOutcomes()
        self._other_calls = _CallOutcomes()
        self._last_answer_at = 0.0
        # The addresses of the model calls that went round the gateway.
        self.bypassed: set[str] = set()

    def wrap_model(self, model: Sender) -> Sender:
        """Return a model client that notes how each call to `model` ends."""
        return partial(self._send, model)

    def note(self, outage: Unavailable) -> None:
        """Keep a fault that leaves the trial unknown, whatever the agent makes of it."""
        if self._final_outage is None:
            self._final_outage = outage

    def note_other_call(self, description: str, outage: Unavailable | None) -> None:
        """Keep how a call for audio, images or files ended. Only the same call makes up for it."""
        purpose = CallPurpose(description)
        if outage is None:
            self._forget_made_up_for(purpose, time.monotonic())
            return
        reason = str(outage).removesuffix(": ")
        outage.args = (f"{description}: {reason}",)
        self._failed_calls.append(_FailedModelCall(purpose, outage, time.monotonic()))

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
        """Make the outages of a dialogue's turn final, since its answer has been given."""
        self._final_outage = self.outage(was_ended=False)

    def outage(self, *, was_ended: bool) -> Unavailable | None:
        """Return an outage that nothing made up for.

        `was_ended` says that the agent timed out or crashed, so that its hang-ups do not count.
        """
        if self._final_outage:
            return self._final_outage
        outages = [
            call.outage for call in self._failed_calls if not (was_ended and call.is_hang_up)
        ]
        # A provider that may be back soon keeps the run going, even if its fallback is shut.
        return min(outages, key=lambda outage: outage.permanent, default=None)

    @property
    def refusal_of_all(self) -> Refused | None:
        """Return the last refusal if no model answered. An embedding is no answer to a chat."""
        if self._chats.has_answer:
            return None
        if self._chats.last_refusal:
            return self._chats.last_refusal
        if self._other_calls.has_answer:
            return None
        return self._other_calls.last_refusal

    async def _send(self, model: Sender, request: ModelRequest) -> Completion:
        protocol = protocol_of(request.path)
        outcomes = self._chats if isinstance(protocol, ChatProtocol) else self._other_calls
        started = time.monotonic()
        if request.client:
            task = asyncio.current_task()
            request.client.relay.on_hang_up = partial(self._note_hang_up, request, started, task)
        try:
            completion = await model(request)
        except Unavailable as outage:
            self._note_outage(request, outage)
            raise
        except asyncio.CancelledError:
            self._note_cancellation(request, started)
            raise
        except Refused as refusal:
            if protocol.is_billed:
                outcomes.last_refusal = refusal
            raise
        self._last_answer_at = time.monotonic()
        if protocol.is_billed:
            outcomes.has_answer = True
        if self._failed_calls:
            self._forget_made_up_for(purpose_of(request), started)
        return completion

    def _forget_made_up_for(self, purpose: CallPurpose, started: float) -> None:
        """Drop the failed calls that an answered call, begun at `started`, makes up for."""
        self._failed_calls = [
            call
            for call in self._failed_calls
            if not (call.failed_at <= started and purpose.makes_up_for(call.purpose))
        ]

    def _note_outage(self, request: ModelRequest, outage: Unavailable) -> None:
        if not isinstance(outage, ProviderOutage):
            self.note(outage)
            return
        # Not every server counts tokens or moderates, and clients do without.
        if outage.status == 404 and not protocol_of(request.path).is_billed:
            return
        self._failed_calls.append(_FailedModelCall(purpose_of(request), outage, time.monotonic()))

    def _note_cancellation(self, request: ModelRequest, started: float) -> None:
        if request.client is None or request.client_timeout:
            return
        if request.client.relay.silent_seconds >= _MAX_SILENCE_SECONDS:
            self._note_timeout(request, started)

    def _note_hang_up(
        self, request: ModelRequest, started: float, task: "asyncio.Task[object] | None"
    ) -> None:
        """Count a call that its client gave up waiting for as an outage, and end it.

        A client that hangs up once another call is answered has lost a race, as to a guardrail.
        """
        assert request.client
        if task is None or task.done():
            return
        relay = request.client.relay
        min_silence = _MIN_STALL_SECONDS if relay.has_started else _MIN_TIMEOUT_SECONDS
        has_lost_a_race = self._last_answer_at > time.monotonic() - relay.silent_seconds
        if relay.silent_seconds >= min_silence and not has_lost_a_race:
            self._note_timeout(request, started)
            task.cancel()

    def _note_timeout(self, request: ModelRequest, started: float) -> None:
        assert request.client
        relay = request.client.relay
        reason = f"the agent gave up on a model call after {relay.silent_seconds:.1f} s of silence"
        outage = ProviderOutage(reason, status=CLIENT_TIMEOUT_STATUS)
        relay.timeout = outage
        self._failed_calls.append(
            _FailedModelCall(purpose_of(request), outage, started, is_hang_up=True)
        )
