"""Collect the model calls of one attempt, and save them as its trial's recording."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.event_stream import is_event_stream
from gatewright.runtime.gateway.recording.deltas import edit_bodies, rejoin_split_values
from gatewright.runtime.gateway.recording.files import (
    Destination,
    RecordedCall,
    Recording,
    recording_file,
)
from gatewright.runtime.gateway.recording.matching import MarkedRequest
from gatewright.runtime.gateway.recording.origins import fingerprint_of_case
from gatewright.runtime.gateway.recording.repeats import without_repeats
from gatewright.runtime.gateway.recording.scrubbing import Scrubber
from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction.json_texts import any_of_pattern


class RecordingWriter:
    """The calls that an attempt has made so far."""

    def __init__(
        self,
        folder: Path,
        attempt: Attempt,
        scrubber: Scrubber,
        destination_of: Callable[[ModelRequest], Destination | None],
    ) -> None:
        self._folder = folder
        self._attempt = attempt
        self._scrubber = scrubber
        self._destination_of = destination_of
        self._calls: list[RecordedCall] = []
        # The fresh values in all the attempt's requests, including those that await a reply.
        self.fresh_values: set[str] = set()

    def add_call(self, request: ModelRequest, sent: MarkedRequest, status: int, text: str) -> None:
        """Keep a call that has ended, with its secrets until it is saved.

        `sent` has the fresh values of its body, and `text` is the body of its response.
        """
        call = RecordedCall(
            node=request.node,
            path=request.path,
            destination=self._destination_of(request),
            request=self._scrubber.stored_request(request),
            fresh=list(sent.fresh),
            given=list(sent.given),
            status=status,
            response=self._scrubber.without_folder(self._stored_response(text)),
        )
        self._calls.append(call)

    def save(self, variables: Iterable[str], known: Iterable[HiddenValue]) -> list[HiddenValue]:
        """Write the file, with the names of the variables that a replay must set.

        Return the values that it hides, among which are those `known` from replayed calls.
        """
        case = self._attempt.case
        request = self._attempt.request
        calls = sorted(self._calls, key=lambda call: call.node or "")
        calls, hidden = self._scrubber.hide_calls(calls, known)
        if self._attempt.gateway.local_paths:
            calls = without_repeats(calls)
        recording = Recording(
            format=1,
            case=case,
            trial=request.trial,
            variables=sorted(variables),
            inputs=fingerprint_of_case(request) if self.fresh_values else None,
            hidden=hidden,
            calls=calls,
        )
        text = recording.model_dump_json(indent=2, exclude_defaults=True)
        write_atomically(recording_file(self._folder, case, request.trial), text.encode() + b"\n")
        return hidden

    def _stored_response(self, text: str) -> object:
        """Return a response parsed if it is JSON, and else as text."""
        if is_event_stream(text):
            return edit_bodies(text, self._with_whole_values)
        try:
            return parse_json(text)
        except (ValueError, RecursionError):
            return text

    def _with_whole_values(self, bodies: Any) -> Any:
        """Rejoin the values in a stream that are replaced when it is replayed."""
        values = {*self.fresh_values, *self._scrubber.replaced_values}
        if values:
            rejoin_split_values(bodies, re.compile(any_of_pattern(values)))
        return bodies
