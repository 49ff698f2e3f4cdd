"""The attachment that records a trial's model calls, or answers them from a recording."""

import asyncio
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.contract.outages import ProviderOutage
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.completions import Refused, failure_of, read_completion
from gatewright.runtime.gateway.deltas import rejoined
from gatewright.runtime.gateway.event_stream import is_event_stream
from gatewright.runtime.gateway.headers import key_sent
from gatewright.runtime.gateway.matching import Counterparts, Marked, texts_in
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.origins import (
    Origins,
    fingerprint_of_case,
    given_by_case,
    values_of,
)
from gatewright.runtime.gateway.recordings import RecordedCall, Recording, recording_file
from gatewright.runtime.gateway.seams import Seams, Sender
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.setup.run_setup import RunSetup

_FOLDER = "[scratch-folder]"
_SUCCESS = 200


def recorder(setup: RunSetup) -> GatewayLayer | None:
    if setup.mode != "replay" and not setup.record:
        return None
    redactor = Redactor(setup)
    origins = Origins(setup)

    def attach(seams: Seams, attempt: Attempt) -> Seams:
        return Seams(_Tape(setup, attempt, seams.model, redactor, origins).send, seams.hook)

    return attach


class _Tape:
    """The recording of one attempt."""

    def __init__(
        self, setup: RunSetup, attempt: Attempt, live: Sender, redactor: Redactor, origins: Origins
    ) -> None:
        self._setup = setup
        self._attempt = attempt
        self._live = live
        self._redactor = redactor
        self._origins = origins
        self._file = recording_file(setup.recordings, attempt.case, attempt.request.trial)
        self._counterparts = Counterparts()
        self._calls: list[RecordedCall] = []
        self._fresh: set[str] = set()
        # The variables whose values the agent's own client sent as its key.
        self._key_variables: set[str] = set()
        self._has_paid = False

    async def send(self, request: ModelRequest) -> Completion:
        sent = self._mark(self._portable(request.body))
        if call := self._take(request, sent):
            completion = self._replay(call, request, sent)
        elif self._setup.record:
            completion = await self._record(request, sent)
        else:
            raise Unavailable(self._why_missing(request, sent))
        if self._marks_values:
            self._note_providers_values(completion)
        return completion

    def _mark(self, body: object) -> Marked:
        if not self._marks_values:
            return Marked(body, (), ())
        sent = self._origins.mark(body, self._given)
        self._fresh.update(sent.fresh)
        return sent

    def _note_providers_values(self, completion: Completion) -> None:
        """Count the ids that a reply brings as given, since a replay brings the same ones."""
        texts = [completion.content or ""]
        for call in completion.tool_calls:
            texts += [call.id or "", *texts_in(call.arguments)]
        self._given |= values_of(texts) - values_of(self._fresh)

    @cached_property
    def _marks_values(self) -> bool:
        """Return whether fresh values matter. They do not in a recording that has none."""
        return self._setup.record or any(call.fresh for call in self._unplayed)

    def _replay(self, call: RecordedCall, request: ModelRequest, sent: Marked) -> Completion:
        self._attempt.gateway.source = "live" if self._has_paid else "replayed"
        is_text = isinstance(call.response, str)
        text = str(call.response) if is_text else json.dumps(call.response, ensure_ascii=False)
        text = self._counterparts.put_back(text)
        if folder := self._attempt.request.folder:
            text = text.replace(_FOLDER, json.dumps(folder)[1:-1])
        if self._setup.record:
            self._keep(request, sent, call.status, text)
        if call.status != _SUCCESS:
            raise failure_of(call.status, text)
        return read_completion(request, text)

    async def _record(self, request: ModelRequest, sent: Marked) -> Completion:
        # One live call makes the trial live, so that budgets count it.
        self._attempt.gateway.source = "live"
        if not self._has_paid:
            self._has_paid = True
            self._attempt.gateway.on_measured.append(self._save)
        if request.client:
            key = key_sent(request.client.headers)
            self._key_variables.update(self._origins.variables_holding(key))
        # An outage is kept too, since a replay must fail where the agent turned to its fallback.
        try:
            completion = await self._live(request)
        except (Refused, ProviderOutage) as failure:
            self._keep(request, sent, failure.status, failure.body)
            raise
        except asyncio.CancelledError:
            if request.client and (outage := request.client.relay.timed_out):
                self._keep(request, sent, outage.status, outage.body)
            raise
        self._keep(request, sent, _SUCCESS, completion.raw)
        return completion

    def _portable(self, value: object) -> object:
        """Return a value without secrets, and without the name that the scratch folder has now."""
        value = self._redactor.value(value)
        if folder := self._attempt.request.folder:
            return json.loads(json.dumps(value).replace(json.dumps(folder)[1:-1], _FOLDER))
        return value

    @cached_property
    def _given(self) -> frozenset[str]:
        return given_by_case(self._attempt.request)

    @cached_property
    def _recording(self) -> Recording | None:
        if self._setup.mode != "replay" or not self._file.exists():
            return None
        try:
            text = self._file.read_text("utf-8-sig")
            recording = Recording.model_validate_json(text)
            if recording.variables is None:
                # Release 0.1.0 took the long name of a model in `.env` for a secret.
                return Recording.model_validate_json(self._redactor.with_model_names(text))
        except (ValidationError, UnicodeDecodeError):
            hint = "restore it, record it again, or upgrade Gatewright if a newer one wrote it"
            raise Unavailable(f"cannot read the recording {self._file.name}: {hint}") from None
        return recording

    @cached_property
    def _unplayed(self) -> list[RecordedCall]:
        return _without_retried_outages(self._recording.calls) if self._recording else []

    @cached_property
    def _inputs(self) -> str:
        return fingerprint_of_case(self._attempt.request)

    def _marked(self, call: RecordedCall) -> Marked:
        inputs = self._recording.inputs if self._recording else None
        has_case_changed = inputs is not None and inputs != self._inputs
        return Marked(call.request, frozenset(call.fresh), frozenset(call.given), has_case_changed)

    def _take(self, request: ModelRequest, sent: Marked) -> RecordedCall | None:
        """Return the call that answers a request. Each answers once, so repeats stay distinct."""
        node = self._portable(request.node)
        for index, call in enumerate(self._unplayed):
            is_alike = call.node == node and call.path == request.path
            if is_alike and self._counterparts.match(self._marked(call), sent):
                return self._unplayed.pop(index)
        return None

    def _why_missing(self, request: ModelRequest, sent: Marked) -> str:
        name = self._file.relative_to(self._setup.root).as_posix()
        difference = self._difference_from_nearest(request, sent)
        return f"the request is not in {name}: {difference}; record it with --record"

    def _difference_from_nearest(self, request: ModelRequest, sent: Marked) -> str:
        node = self._portable(request.node)
        calls = [call for call in self._unplayed if call.node == node]
        if not self._file.exists():
            return "there is no such file"
        if not calls:
            return "the agent makes more calls than were recorded"
        alike = [self._marked(call) for call in calls if call.path == request.path]
        if not alike:
            return f"the call was recorded for `{calls[0].path}`, and is now for `{request.path}`"
        nearest = min(alike, key=lambda each: self._counterparts.count_differences(each, sent))
        difference = self._counterparts.first_difference(
            nearest._replace(has_fixed_ids=False), sent
        )
        if difference is None:
            return f"the case has changed, and {self._counterparts.first_difference(nearest, sent)}"
        return str(difference)

    def _keep(self, request: ModelRequest, sent: Marked, status: int, text: str) -> None:
        response: object = text
        if is_event_stream(text):
            response = rejoined(text, self._replaceable())
        else:
            with suppress(ValueError, RecursionError):
                response = parse_json(text)
        fields: dict[str, Any] = {
            "node": self._portable(request.node),
            "request": sent.body,
            "response": self._portable(response),
        }
        marks = {"fresh": list(sent.fresh), "given": list(sent.given)}
        self._calls.append(RecordedCall(path=request.path, status=status, **marks, **fields))

    def _replaceable(self) -> re.Pattern[str]:
        """Return a pattern for all that is hidden in a reply, or replaced when it is replayed."""
        values = {
            *self._fresh,
            *self._redactor.spellings,
            *filter(None, [self._attempt.request.folder]),
        }
        return re.compile("|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)")

    def _save(self) -> None:
        earlier = (self._recording.variables if self._recording else None) or ()
        calls = sorted(self._calls, key=lambda call: call.node or "")
        recording = Recording(
            format=1,
            case=self._attempt.case,
            trial=self._attempt.request.trial,
            variables=sorted({*self._origins.client_variables, *self._key_variables, *earlier}),
            inputs=self._inputs if self._fresh else None,
            calls=calls,
        )
        text = recording.model_dump_json(indent=2, exclude_defaults=True)
        write_atomically(self._file, text.encode() + b"\n")


def _without_retried_outages(calls: list[RecordedCall]) -> list[RecordedCall]:
    """Leave out each timeout of the client's after which the same request was answered.

    A client retries when its own time is up, and would not after the status that stands for that.
    """
    answered = [(call.path, call.request) for call in calls if call.status == _SUCCESS]
    return [
        call for call in calls if call.status != 504 or (call.path, call.request) not in answered
    ]
