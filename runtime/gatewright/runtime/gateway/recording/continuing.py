"""Answer the calls of an incremental check: from the recording until one differs, and then live."""

import json
from collections.abc import Mapping
from typing import Any

from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.completions import Refused
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Sender
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import ChatProtocol
from gatewright.runtime.gateway.recording.destinations import describe_change
from gatewright.runtime.gateway.recording.held_state import earlier_replies, held_by_provider
from gatewright.runtime.gateway.recording.matching import MarkedRequest
from gatewright.runtime.gateway.recording.origins import ValueOrigins
from gatewright.runtime.gateway.recording.recorder import AttemptRecorder
from gatewright.runtime.gateway.recording.shared_calls import SharedCalls
from gatewright.runtime.gateway.recording.stored_calls import CONVERSATION_KEYS, RecordedCall
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.setup.run_setup import RunSetup

# How providers say that an item of a conversation is another account's, or has expired.
_NOT_FOUND_STATUSES = (403, 404)


class Touched(Exception):
    """The recording cannot answer a request. The message says why."""


class ContinuingPlayer(AttemptRecorder):
    """Replays one attempt strictly, and writes no recording."""

    def __init__(
        self,
        setup: RunSetup,
        attempt: Attempt,
        live_model: Sender,
        redactor: Redactor,
        origins: ValueOrigins,
        shared_calls: SharedCalls,
    ) -> None:
        super().__init__(setup, attempt, live_model, redactor, origins)
        assert attempt.gateway.replay
        self._progress = attempt.gateway.replay
        self._target = setup.target
        self._shared_calls = shared_calls
        # The conversations that the provider has taken since the attempt went live.
        self._accepted: list[list[Any]] = []

    async def send(self, request: ModelRequest) -> Completion:
        """Return the recorded reply to a call, or a live one. Raises Unavailable to stop."""
        progress = self._progress
        progress.require_running()
        if not progress.is_live:
            body = self._scrubber.stored_request(request)
            try:
                call = self._recorded_call(request, body)
            except (Touched, Unavailable) as difference:
                progress.note_difference(str(difference))
            else:
                return self._give_recorded_reply(call, request, body)
        return await self._call_live(request)

    def _recorded_call(self, request: ModelRequest, body: Any) -> RecordedCall:
        """Return the call that answers a request. Raises Touched, or Unavailable on damage."""
        if not self._player.has_recording:
            raise Touched("its recording is missing")
        self._require_self_contained(request)
        sent = self._destinations.of(request, self._given_values)

        def goes_there(call: RecordedCall) -> bool:
            return describe_change(call.destination, sent) is None

        wanted = (request.node, request.path, body, self._mark)
        call = self._player.take_call(*wanted, accepts=goes_there)
        if call:
            if self._is_coding_agent(request) and "web_search_call" in json.dumps(call.response):
                raise Touched("the reply rests on the provider's web search")
            self._progress.pending_difference = None
            return call
        elsewhere = self._player.take_call(*wanted)
        if elsewhere:
            raise Touched(describe_change(elsewhere.destination, sent))

        difference = self._player.difference_from_nearest(*wanted)
        if not self._may_share(request, body):
            raise Touched(difference)
        shared = self._shared_calls.find(request.path, body)
        if not (shared and goes_there(shared)):
            raise Touched(difference)
        self._progress.pending_difference = difference
        return shared

    def _mark(self, body: object) -> MarkedRequest:
        return self._origins.without_chosen_ids(super()._mark(body))

    def _require_self_contained(self, request: ModelRequest) -> None:
        """Raise Touched if the reply may depend on anything that the recording does not hold."""
        if request.client and request.client.upstream.ambiguity:
            raise Touched(request.client.upstream.ambiguity)
        body = request.body
        if self._is_coding_agent(request):
            body = _without_search_on_offer(body)
        held = held_by_provider(request.path, body)
        if held is None and not all(map(self._progress.has_replayed, earlier_replies(body))):
            held = "a reply from outside this trial"
        if held:
            raise Touched(f"the request relies on {held}, which the provider holds")

    def _may_share(self, request: ModelRequest, body: object) -> bool:
        """Return whether a call may be one that another trial made for this one, when recorded."""
        if request.calling_target(self._target).traits.is_model_loop:
            return False
        if self._is_coding_agent(request) or not self._player.awaits_other_calls_than(body):
            return False
        # A chat call that directly follows one of the trial's own is the trial's own work too.
        is_chat = isinstance(protocol_of(request.path), ChatProtocol)
        follows_own_call = self._progress.pending_difference is None
        return not (is_chat and follows_own_call)

    def _is_coding_agent(self, request: ModelRequest) -> bool:
        return request.calling_target(self._target).settings.program is not None

    def _give_recorded_reply(
        self, call: RecordedCall, request: ModelRequest, body: object
    ) -> Completion:
        self._progress.replayed_calls += 1
        # A recorded failure is raised from here. It took no time either.
        self._progress.replies.append("")
        completion = self._replay(call, request, body)
        self._progress.replies[-1] = completion.raw
        if self._tracks_fresh_values:
            self._note_values_in_reply(completion)
        return completion

    async def _call_live(self, request: ModelRequest) -> Completion:
        progress = self._progress
        progress.require_running()
        if progress.replies:
            progress.restart_if_any_is_replayed(earlier_replies(request.body))
            if self._player.secrets.has_given_a_stand_in:
                progress.restart("a replayed reply lacked a secret")
            progress.require_running()
        self._attempt.gateway.source = "live"
        progress.live_calls += 1
        try:
            completion = await self._live_model(request)
        except (Refused, ProviderOutage) as failure:
            if self._may_be_about_replayed_replies(failure, request):
                progress.restart("the provider refused to continue from replayed replies")
                progress.require_running()
            raise
        if request.is_billed and any(progress.replies):
            self._accepted.append(_history(request.body))
        return completion

    def _may_be_about_replayed_replies(
        self, failure: Refused | ProviderOutage, request: ModelRequest
    ) -> bool:
        """Return whether a refusal may be the replay's fault, as a signature that fails is."""
        is_refusal = isinstance(failure, Refused) or failure.status in _NOT_FOUND_STATUSES
        if not (is_refusal and request.is_billed and any(self._progress.replies)):
            return False
        # Once the provider has accepted a history, a refusal of a longer one is no replay's fault.
        history = _history(request.body)
        return not any(len(past) > 1 and history[: len(past)] == past for past in self._accepted)


def _history(body: Mapping[str, Any]) -> list[Any]:
    return next((body[key] for key in CONVERSATION_KEYS if isinstance(body.get(key), list)), [])


def _without_search_on_offer(body: Mapping[str, Any]) -> Mapping[str, Any]:
    """Leave out the search that Codex offers with every request. It counts where it is used."""
    tools = body.get("tools")
    if not isinstance(tools, list):
        return body
    others = [
        tool for tool in tools if not (isinstance(tool, dict) and tool.get("type") == "web_search")
    ]
    return {**body, "tools": others}
