"""Collect the model calls of one attempt, and save them as its trial's recording."""

import re
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.event_stream import is_event_stream
from gatewright.runtime.gateway.recording.deltas import rejoin_split_values
from gatewright.runtime.gateway.recording.files import RecordedCall, Recording, recording_file
from gatewright.runtime.gateway.recording.matching import MarkedRequest, any_of_pattern
from gatewright.runtime.gateway.recording.origins import fingerprint_of_case
from gatewright.runtime.gateway.recording.scrubbing import Scrubber

_NEVER_MATCHES = "(?!)"


class RecordingWriter:
    """The calls that an attempt has made so far."""

    def __init__(self, folder: Path, attempt: Attempt, scrubber: Scrubber) -> None:
        self._folder = folder
        self._attempt = attempt
        self._scrubber = scrubber
        self._calls: list[RecordedCall] = []
        # The fresh values in all the attempt's requests, including those that await a reply.
        self.fresh_values: set[str] = set()

    def add_call(self, request: ModelRequest, sent: MarkedRequest, status: int, text: str) -> None:
        """Keep a call that has ended. `sent` is its body, scrubbed, and `text` the response's."""
        call = RecordedCall(
            node=self._scrubber.scrub(request.node),
            path=request.path,
            request=sent.body,
            fresh=list(sent.fresh),
            given=list(sent.given),
            status=status,
            response=self._scrubber.scrub(self._stored_response(text)),
        )
        self._calls.append(call)

    def save(self, variables: Iterable[str]) -> None:
        """Write the file, with the names of the variables that a replay must set."""
        case = self._attempt.case
        request = self._attempt.request
        recording = Recording(
            format=1,
            case=case,
            trial=request.trial,
            variables=sorted(variables),
            inputs=fingerprint_of_case(request) if self.fresh_values else None,
            calls=sorted(self._calls, key=lambda call: call.node or ""),
        )
        text = recording.model_dump_json(indent=2, exclude_defaults=True)
        write_atomically(recording_file(self._folder, case, request.trial), text.encode() + b"\n")

    def _stored_response(self, text: str) -> object:
        """Return a response parsed if it is JSON, and else as text."""
        if is_event_stream(text):
            return rejoin_split_values(text, self._replaceable_values())
        try:
            return parse_json(text)
        except (ValueError, RecursionError):
            return text

    def _replaceable_values(self) -> re.Pattern[str]:
        """Return a pattern for all that is hidden in a reply, or replaced when it is replayed."""
        values = self.fresh_values | self._scrubber.hidden_texts
        return re.compile(any_of_pattern(values) or _NEVER_MATCHES)
