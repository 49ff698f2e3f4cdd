"""Record a trial's model calls, or answer them from a recording."""

import asyncio
from functools import cached_property

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.completions import (
    Refused,
    error_for_response,
    read_completion,
)
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Sender
from gatewright.runtime.gateway.recording.destinations import Destinations
from gatewright.runtime.gateway.recording.matching import MarkedRequest, compared_texts
from gatewright.runtime.gateway.recording.origins import (
    ValueOrigins,
    value_spellings,
    values_in_case,
)
from gatewright.runtime.gateway.recording.player import RecordingPlayer
from gatewright.runtime.gateway.recording.scrubbing import Scrubber
from gatewright.runtime.gateway.recording.stored_calls import SUCCESS_STATUS, RecordedCall
from gatewright.runtime.gateway.recording.writer import RecordingWriter
from gatewright.runtime.gateway.routing.headers import client_key
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.records.hidden_values import Hidden
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.setup.run_setup import RunSetup


class AttemptRecorder:
    """Answers each call of one attempt from its recording, or else live if the run records."""

    def __init__(
        self,
        setup: RunSetup,
        attempt: Attempt,
        live_model: Sender,
        redactor: Redactor,
        origins: ValueOrigins,
    ) -> None:
        self._is_recording = setup.record
        self._attempt = attempt
        self._live_model = live_model
        self._origins = origins
        self._scrubber = Scrubber(redactor, attempt, setup.target)
        self._player = RecordingPlayer(setup, attempt, redactor)
        self._destinations = Destinations(setup.target, redactor, origins)
        self._keeps_destinations = setup.keeps_destinations
        self._writer = RecordingWriter(setup.recordings, attempt, self._scrubber)
        # The variables whose values the agent's own client sent as its key.
        self._key_variables: set[str] = set()
        self._fresh_values: set[str] = set()
        self._has_called_live = False

    async def send(self, request: ModelRequest) -> Completion:
        """Return the recorded reply to a call, or else a live one, which is then recorded."""
        body = self._scrubber.stored_request(request)
        call = self._player.take_call(request.node, request.path, body, self._mark)
        if call and self._has_called_live and self._player.secrets.lacks_any_in(call.response):
            # The new recording could not say what the reply held.
            call = None
        if call:
            completion = self._replay(call, request, body)
        elif self._is_recording:
            self._player.secrets.require_real_replies()
            completion = await self._record(request, self._mark_for_recording(body))
        else:
            raise Unavailable(
                self._player.explain_miss(request.node, request.path, body, self._mark)
            )
        if self._tracks_fresh_values:
            self._note_values_in_reply(completion)
        return completion

    @cached_property
    def _tracks_fresh_values(self) -> bool:
        """Return whether fresh values matter. They do not in a recording that has none."""
        return self._is_recording or self._player.has_fresh_values

    @cached_property
    def _given_values(self) -> frozenset[str]:
        """Return the values that the trial did not make. Those of each reply are added."""
        return values_in_case(self._attempt.request)

    def _keep_call(
        self, request: ModelRequest, sent: MarkedRequest, status: int, text: str
    ) -> None:
        destination = None
        if self._keeps_destinations:
            destination = self._destinations.of(request, self._given_values)
        self._writer.add_call(request, destination, sent, status, text)

    def _mark(self, body: object) -> MarkedRequest:
        if not self._tracks_fresh_values:
            return MarkedRequest(body, fresh=(), given=())
        sent = self._origins.mark(body, self._given_values)
        self._fresh_values.update(sent.fresh)
        return sent

    def _mark_for_recording(self, body: object) -> MarkedRequest:
        """Find the fresh values with the secrets hidden, since a key looks like a random id."""
        sent = self._mark(self._scrubber.hide(body, self._player.secrets.known))
        self._writer.start_call(sent)
        return sent

    def _note_values_in_reply(self, completion: Completion) -> None:
        """Count the ids that a reply brings as given, since a replay brings the same ones."""
        texts = [completion.content or ""]
        for call in completion.tool_calls:
            texts.append(call.id or "")
            texts.extend(compared_texts(call.arguments))
        self._given_values |= value_spellings(texts) - value_spellings(self._fresh_values)

    def _replay(self, call: RecordedCall, request: ModelRequest, body: object) -> Completion:
        self._attempt.gateway.source = "live" if self._has_called_live else "replayed"
        text = self._scrubber.restore_folder(self._player.response_text(call))
        if self._is_recording:
            self._keep_call(request, self._mark_for_recording(body), call.status, text)
        if call.status != SUCCESS_STATUS:
            raise error_for_response(call.status, text)
        completion = read_completion(request, text)
        self._player.secrets.note_reply(completion)
        return completion

    async def _record(self, request: ModelRequest, sent: MarkedRequest) -> Completion:
        # One live call makes the trial live, so that budgets count it.
        self._attempt.gateway.source = "live"
        if not self._has_called_live:
            self._has_called_live = True
            self._attempt.gateway.on_measured.append(self._save)
        if request.client:
            key = client_key(request.client.headers)
            self._key_variables.update(self._origins.variables_holding(key))
        # An outage is kept too, since a replay must fail where the agent turned to its fallback.
        try:
            completion = await self._live_model(request)
        except (Refused, ProviderOutage) as failure:
            self._keep_call(request, sent, failure.status, failure.body)
            raise
        except asyncio.CancelledError:
            timeout = request.client_timeout
            if timeout:
                self._keep_call(request, sent, timeout.status, timeout.body)
            raise
        self._keep_call(request, sent, SUCCESS_STATUS, completion.raw)
        return completion

    def _save(self) -> None:
        variables = {*self._origins.client_variables, *self._key_variables, *self._player.variables}
        hidden = self._writer.save(variables, self._player.secrets.known)
        self._attempt.gateway.hidden = Hidden(hidden) if hidden else None
