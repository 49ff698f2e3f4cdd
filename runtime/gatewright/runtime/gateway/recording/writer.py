"""Collect the model calls of one attempt, and save them as its trial's recording."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols.event_stream import is_event_stream
from gatewright.runtime.gateway.recording.deltas import edit_bodies, rejoin_split_values
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.gateway.recording.matching import MarkedRequest
from gatewright.runtime.gateway.recording.origins import fingerprint_of_case
from gatewright.runtime.gateway.recording.scrubbing import Scrubber
from gatewright.runtime.gateway.recording.stored_calls import (
    FORMAT,
    Destination,
    RecordedCall,
    Recording,
)
from gatewright.runtime.gateway.recording.storing import write_recording
from gatewright.runtime.gateway.recording.unchanged import is_unchanged
from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction.json_texts import any_of_pattern, replacer
from gatewright.spec.fingerprint import fingerprint


class _EndedCall(NamedTuple):
    """A call, and what orders it among those that ran at the same time."""

    rank: tuple[int, str]
    call: RecordedCall


class RecordingWriter:
    """The calls that an attempt has made so far."""

    def __init__(self, folder: Path, attempt: Attempt, scrubber: Scrubber) -> None:
        self._folder = folder
        self._attempt = attempt
        self._scrubber = scrubber
        self._calls: list[_EndedCall] = []
        # By the id of a request that awaits its reply: how many calls had ended when it began.
        self._ended_before: dict[int, int] = {}
        # The fresh values in all the attempt's requests, including those that await a reply.
        self._fresh_values: set[str] = set()

    def start_call(self, sent: MarkedRequest) -> None:
        """Note that a request, with these fresh values, is being sent."""
        self._fresh_values.update(sent.fresh)
        self._ended_before[id(sent)] = len(self._calls)

    def add_call(
        self,
        request: ModelRequest,
        destination: Destination | None,
        sent: MarkedRequest,
        status: int,
        text: str,
    ) -> None:
        """Keep a call that has ended, with its secrets until it is saved.

        `sent` has the fresh values of its body, and `text` is the body of its response.
        """
        call = RecordedCall(
            node=request.node,
            path=request.path,
            destination=destination,
            request=self._scrubber.stored_request(request),
            fresh=list(sent.fresh),
            given=list(sent.given),
            status=status,
            response=self._scrubber.without_folder(self._stored_response(text)),
        )
        # Calls that ran side by side end in any order, which must not show in the file.
        first = self._ended_before.pop(id(sent), len(self._calls))
        side_by_side = [*self._calls[first:], _EndedCall(_rank(sent), call)]
        self._calls[first:] = sorted(side_by_side, key=lambda ended: ended.rank)

    def save(self, variables: Iterable[str], known: Iterable[HiddenValue]) -> list[HiddenValue]:
        """Write the file, unless it is unchanged, with the variables that a replay must set.

        Return the values that it hides, among which are those `known` from replayed calls.
        """
        case = self._attempt.case
        request = self._attempt.request
        calls = sorted((ended.call for ended in self._calls), key=lambda call: call.node or "")
        calls, hidden = self._scrubber.hide_calls(calls, known)
        recording = Recording(
            format=FORMAT,
            case=case,
            trial=request.trial,
            variables=sorted(variables),
            inputs=fingerprint_of_case(request) if self._fresh_values else None,
            coding_agent=bool(self._attempt.gateway.local_paths),
            hidden=hidden,
            calls=calls,
        )
        file = recording_file(self._folder, case, request.trial)
        if not is_unchanged(file, recording):
            write_recording(file, recording, _texts_in([request.input, request.turns]))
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
        values = {*self._fresh_values, *self._scrubber.replaced_values}
        if values:
            rejoin_split_values(bodies, re.compile(any_of_pattern(values)))
        return bodies


def _rank(sent: MarkedRequest) -> tuple[int, str]:
    """Put the shorter request first. Those that a replay takes for the same keep their order."""
    without_fresh_values = replacer(dict.fromkeys(sent.fresh, ""))
    text = without_fresh_values(json.dumps(sent.body, sort_keys=True, ensure_ascii=False))
    return len(text), fingerprint(text)


def _texts_in(value: object) -> Iterator[str]:
    """Yield the strings in a case's input, but not its keys, which all cases have."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(inner)
