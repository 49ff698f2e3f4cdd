"""Find the recorded call that answers a request, or say why there is none."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.coding_requests import in_fixed_order, in_given_order
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.gateway.recording.matching import MarkedRequest, ValueMapping
from gatewright.runtime.gateway.recording.origins import fingerprint_of_case
from gatewright.runtime.gateway.recording.reading import DamagedRecording, read_recording
from gatewright.runtime.gateway.recording.restoring import RecordedSecrets
from gatewright.runtime.gateway.recording.stored_calls import (
    SUCCESS_STATUS,
    RecordedCall,
    Recording,
)
from gatewright.runtime.gateway.recording.tool_results import with_results_sorted
from gatewright.runtime.gateway.watching.failures import CLIENT_TIMEOUT_STATUS
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.json_texts import map_texts
from gatewright.runtime.records.redaction.marks import Marks, values_hidden_by_0_1
from gatewright.runtime.setup.run_setup import RunSetup

# Finds the fresh values in the body of a request.
Marker = Callable[[object], MarkedRequest]


class RecordingPlayer:
    """Hands out the calls of one trial's recording, which is read when it is first needed."""

    def __init__(self, setup: RunSetup, attempt: Attempt, redactor: Redactor) -> None:
        self._setup = setup
        self._attempt = attempt
        self._redactor = redactor
        self._file = recording_file(setup.recordings, attempt.case, attempt.request.trial)
        self._value_mapping = ValueMapping()

    @property
    def has_recording(self) -> bool:
        """Return whether the trial has a recording. Raises Unavailable if that is damaged."""
        return self._recording is not None

    @property
    def has_fresh_values(self) -> bool:
        """Return whether any call that has not been played holds a fresh value."""
        return any(call.fresh for call in self._unplayed_calls)

    @property
    def variables(self) -> list[str]:
        """Return the names of the keys and endpoints that were set for the recording."""
        if self._recording is None:
            return []
        return self._recording.variables or []

    @cached_property
    def secrets(self) -> RecordedSecrets:
        """Return the values that the recording hides."""
        recording = self._recording
        values = recording.hidden if recording else []
        if recording and recording.variables is None:
            text = recording.model_dump_json()
            values = values_hidden_by_0_1(text, self._redactor, self._setup.secrets)
        return RecordedSecrets(values, self._attempt, self._redactor)

    def take_call(
        self,
        node: str | None,
        path: str,
        body: object,
        mark: Marker,
        accepts: Callable[[RecordedCall], bool] = lambda call: True,
    ) -> RecordedCall | None:
        """Return the call that answers a request. Each answers once, so repeats stay distinct."""
        is_from_release_0_1 = self._recording is not None and self._recording.variables is None
        if is_from_release_0_1:
            # A question to a judge has the marks that the recording had before it was read.
            body = map_texts(body, self._redactor.with_model_names)
        # Without marks, a request is the same beside every recorded one.
        unaligned = None if self.secrets.has_any else mark(body)
        for index, call in enumerate(self._unplayed_calls):
            if call.path != path or not accepts(call):
                continue
            aligned = self.secrets.align(call, node, body)
            if aligned.node != call.node:
                continue
            sent = unaligned or mark(aligned.body)
            if self._is_same(self._recorded_request(call), sent):
                self.secrets.accept(aligned.stand_ins)
                return self._unplayed_calls.pop(index)
        if (
            is_from_release_0_1
            and self._attempt.gateway.reworded
            and not self._setup.is_incremental
        ):
            return self._take_reworded_call(node, path, self._redactor.value(body))
        return None

    def awaits_other_calls_than(self, body: object) -> bool:
        """Return whether calls are left to play, and the recording has none with this request."""
        calls = self._recording.calls if self._recording else []
        return bool(self._unplayed_calls) and all(call.request != body for call in calls)

    def response_text(self, call: RecordedCall) -> str:
        """Return the body of a call's response, with this run's values for the recorded ones."""
        response = self.secrets.restore(call.response)
        text = response if isinstance(response, str) else json.dumps(response, ensure_ascii=False)
        return self._value_mapping.substitute(text)

    def explain_miss(self, node: str | None, path: str, body: object, mark: Marker) -> str:
        """Return the message for a request that no recorded call answers."""
        name = self._file.relative_to(self._setup.root).as_posix()
        difference = self.difference_from_nearest(node, path, body, mark)
        advice = self.secrets.advice() or "record it with --record"
        return f"the request is not in {name}: {difference}; {advice}"

    def difference_from_nearest(
        self, node: str | None, path: str, body: object, mark: Marker
    ) -> str:
        """Return what sets a request apart from the recorded one that is most like it."""
        if not self._file.exists():
            return "there is no such file"
        calls = [call for call in self._unplayed_calls if call.node == node]
        if not calls:
            return "the agent makes more calls than were recorded"
        pairs = [self._without_secrets(call, body, mark) for call in calls if call.path == path]
        if not pairs:
            return f"the call was recorded for `{calls[0].path}`, and is now for `{path}`"

        mapping = self._value_mapping
        if not self._attempt.gateway.local_paths:
            pairs = [(_in_order(recorded), _in_order(sent)) for recorded, sent in pairs]
        nearest, sent = min(pairs, key=lambda pair: mapping.count_mismatches(*pair))
        mismatch = mapping.first_mismatch(nearest._replace(has_fixed_ids=False), sent)
        if mismatch:
            return str(mismatch)
        changed_id = mapping.first_mismatch(nearest, sent)
        return f"the case has changed, and {changed_id}" if changed_id else "a secret in it differs"

    def _is_same(self, recorded: MarkedRequest, sent: MarkedRequest) -> bool:
        if self._value_mapping.match(recorded, sent):
            return True
        orders: list[Callable[[Any], Any]] = [with_results_sorted]
        if self._attempt.gateway.local_paths:
            # A coding agent's tools may print the same lines after an edit, or in another order.
            orders = [in_given_order, in_fixed_order]
        for in_order in orders:
            pair = [each._replace(body=in_order(each.body)) for each in (recorded, sent)]
            if self._value_mapping.match(*pair):
                return True
        return False

    def _take_reworded_call(self, node: str | None, path: str, body: object) -> RecordedCall | None:
        """Return a call of release 0.1.0 that differs only in how that release worded a text."""
        wanted = self._reworded(body)
        for index, call in enumerate(self._unplayed_calls):
            is_candidate = call.node == node and call.path == path
            if is_candidate and self._reworded(call.request) == wanted:
                return self._unplayed_calls.pop(index)
        return None

    def _reworded(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._reworded(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._reworded(item) for item in value]
        if not isinstance(value, str):
            return value
        for text_in_0_1, text in self._attempt.gateway.reworded.items():
            old = self._redactor.text(text_in_0_1)
            new = self._redactor.text(text)
            # A handoff that is a mapping reaches the model as JSON.
            value = value.replace(old, new).replace(_in_json(old), _in_json(new))
        return value

    def _without_secrets(
        self, call: RecordedCall, body: object, mark: Marker
    ) -> tuple[MarkedRequest, MarkedRequest]:
        """Return a recorded request and the sent one to quote from, which could halve a secret."""
        marks = Marks(self._redactor, real_text=json.dumps(call.request))
        recorded = self._recorded_request(call)._replace(body=marks.hide(call.request))
        aligned = self.secrets.align(call, call.node, body)
        return recorded, mark(marks.hide(aligned.body))

    def _recorded_request(self, call: RecordedCall) -> MarkedRequest:
        return MarkedRequest(
            call.request,
            fresh=frozenset(call.fresh),
            given=frozenset(call.given),
            has_fixed_ids=self._has_case_changed,
        )

    @cached_property
    def _has_case_changed(self) -> bool:
        if self._recording is None or self._recording.inputs is None:
            return False
        return self._recording.inputs != fingerprint_of_case(self._attempt.request)

    @cached_property
    def _unplayed_calls(self) -> list[RecordedCall]:
        if self._recording is None:
            return []
        return _without_retried_timeouts(self._recording.calls)

    @cached_property
    def _recording(self) -> Recording | None:
        is_replayed = self._setup.mode == "replay" or self._attempt.request.is_from_recording
        if not (is_replayed and self._file.exists()):
            return None
        recording = read_recording(self._file)
        if recording.variables is None:
            # Release 0.1.0 took the long name of a model in `.env` for a secret.
            text = self._redactor.with_model_names(recording.model_dump_json())
            return Recording.model_validate_json(text)
        return recording


def is_recorded_by_release_0_1(setup: RunSetup, case: str, trial: int) -> bool:
    """Return whether this run replays a trial from a recording that release 0.1.0 made."""
    if setup.mode != "replay":
        return False
    file = recording_file(setup.recordings, case, trial)
    try:
        return read_recording(file).variables is None
    except DamagedRecording:
        return False


def _in_order(request: MarkedRequest) -> MarkedRequest:
    return request._replace(body=with_results_sorted(request.body))


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _without_retried_timeouts(calls: list[RecordedCall]) -> list[RecordedCall]:
    """Leave out each timeout of the client's after which the same request was answered.

    A client retries when its own time is up, and would not after the status that stands for that.
    """
    answered = [(call.path, call.request) for call in calls if call.status == SUCCESS_STATUS]
    kept_calls = []
    for call in calls:
        was_retried = call.status == CLIENT_TIMEOUT_STATUS and (call.path, call.request) in answered
        if not was_retried:
            kept_calls.append(call)
    return kept_calls
