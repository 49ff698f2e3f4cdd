"""Keep secrets and the name of the scratch folder out of a recording."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.recording.coding_requests import steady_request
from gatewright.runtime.gateway.recording.deltas import (
    edit_bodies,
    joined,
    replace_spans,
    texts_in_pieces,
)
from gatewright.runtime.gateway.recording.judge_questions import steady_question
from gatewright.runtime.gateway.recording.local_values import LocalValues
from gatewright.runtime.gateway.recording.logprobs import hide_in_logprobs
from gatewright.runtime.gateway.recording.matching import compared_texts
from gatewright.runtime.gateway.recording.stored_calls import RecordedCall
from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.json_texts import texts_in
from gatewright.runtime.records.redaction.marks import Marks

_FOLDER_PLACEHOLDER = "[scratch-folder]"


class Scrubber:
    """Makes the values of one attempt safe to commit, and the same on every machine."""

    def __init__(self, redactor: Redactor, attempt: Attempt, target: Target) -> None:
        self._redactor = redactor
        self._attempt = attempt
        self._target = target
        self._local_values = LocalValues(attempt.gateway.local_paths)

    @property
    def replaced_values(self) -> list[str]:
        """Return the values that are stored as placeholders."""
        folder = self._attempt.request.folder
        return [*self._local_values.values, *([folder] if folder else [])]

    def stored_request(self, request: ModelRequest) -> Any:
        """Return the body of a request as it is stored and compared, with its secrets still."""
        caller = request.calling_target(self._target)
        if caller.settings.program is None:
            return steady_question(self.without_folder(request.body))
        self._local_values.note_handles(request.body)
        return steady_request(self.without_folder(request.body), caller)

    def hide(self, body: object, known: Iterable[HiddenValue]) -> Any:
        """Return the body of a request with marks for its secrets."""
        return Marks(self._redactor, known).hide(body)

    def hide_calls(
        self, calls: list[RecordedCall], known: Iterable[HiddenValue]
    ) -> tuple[list[RecordedCall], list[HiddenValue]]:
        """Return the calls with marks for their secrets, and what each mark stands for."""
        fresh_copies = [replace(value, in_case=None, parts=[], given=None) for value in known]
        marks = Marks(self._redactor, fresh_copies, real_text=_all_text(calls))
        hidden_calls = []
        for call in calls:
            request = marks.hide(call.request)
            # A value may have turned out to be a secret since the call was made.
            request_text = "\n".join(compared_texts(request))
            hidden_call = RecordedCall(
                node=marks.hide(call.node),
                path=call.path,
                destination=call.destination,
                request=request,
                fresh=[text for text in call.fresh if text in request_text],
                given=[text for text in call.given if text in request_text],
                status=call.status,
                response=edit_bodies(call.response, partial(_hide_in_reply, marks)),
            )
            hidden_calls.append(hidden_call)
        replies = "\n".join(texts_in([call.response for call in hidden_calls]))
        for value in marks.values:
            if value.mark in replies:
                value.given = value.text
        return hidden_calls, marks.values

    def without_folder(self, value: object) -> Any:
        """Return a copy of a JSON value, with a placeholder for the scratch folder."""
        text = json.dumps(self._local_values.hide(value), default=dict)
        folder = self._attempt.request.folder
        if folder:
            text = text.replace(_json_escaped(folder), _FOLDER_PLACEHOLDER)
        return json.loads(text)

    def restore_folder(self, json_text: str) -> str:
        """Return a recorded reply with this attempt's scratch folder for the placeholder."""
        json_text = self._local_values.restore(json_text)
        folder = self._attempt.request.folder
        if not folder:
            return json_text
        return json_text.replace(_FOLDER_PLACEHOLDER, _json_escaped(folder))


def _hide_in_reply(marks: Marks, bodies: Any) -> Any:
    """Hide the secrets in a reply, be they whole, split over deltas or spelled out in tokens."""
    was_spoken = False
    for pieces in texts_in_pieces(bodies):
        if replace_spans(pieces, marks.spans(joined(pieces))):
            was_spoken = True
    hide_in_logprobs(bodies, marks, was_spoken=was_spoken)
    return marks.hide(bodies)


def _all_text(calls: list[RecordedCall]) -> str:
    """Return every text in the calls, with those of streams joined."""
    texts: list[str] = []

    def collect(bodies: Any) -> Any:
        texts.extend(texts_in(bodies))
        texts.extend(map(joined, texts_in_pieces(bodies)))
        return bodies

    for call in calls:
        texts.extend(texts_in(call.request))
        edit_bodies(call.response, collect)
    return "\n".join(texts)


def _json_escaped(text: str) -> str:
    return json.dumps(text)[1:-1]
