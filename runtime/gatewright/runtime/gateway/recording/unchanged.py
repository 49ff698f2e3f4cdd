"""Tell whether a trial that was recorded again went as before, so that its file can stay.

It did if the old recording would replay it: each request finds a recorded call, and that has the
same reply, apart from what a provider makes anew each time and from the run's fresh values.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gatewright.runtime.gateway.protocols import find_protocol
from gatewright.runtime.gateway.protocols.base import UNREADABLE, FailedReply, TruncatedStream
from gatewright.runtime.gateway.protocols.event_stream import DONE, is_event_stream, stream_data
from gatewright.runtime.gateway.recording.coding_requests import in_fixed_order
from gatewright.runtime.gateway.recording.deltas import joined, texts_in_pieces
from gatewright.runtime.gateway.recording.matching import MarkedRequest, ValueMapping
from gatewright.runtime.gateway.recording.reading import DamagedRecording, read_recording
from gatewright.runtime.gateway.recording.stored_calls import RecordedCall, Recording

# The keys of a reply whose values a later request may bring back: ids, and sealed thoughts.
_ID_KEY = re.compile(r"id|\w+(?:_id|Id)|(?:thought_?)?[sS]ignature|encrypted_content")
# The keys whose values vary anyway: times, the provider's machines, a stream's padding and numbers.
_VARYING_KEYS = {
    "completed_at",
    "completion_time",
    "created",
    "created_at",
    "createTime",
    "expires_at",
    "latency_checkpoint",
    "obfuscation",
    "prompt_time",
    "queue_time",
    "sequence_number",
    "system_fingerprint",
    "time_info",
    "timings",
    "total_time",
}
# The types of block whose `data` is a sealed thought.
_SEALED_TYPES = ("redacted_thinking", "reasoning.encrypted")
# Below these is what the model wrote or was told, in which an `id` is part of the answer.
_WRITTEN_KEYS = ("args", "arguments", "input", "parsed", "tools")
# A shorter id, such as `call_1` or `0`, is an id only under such a key.
_TELLING_ID_LENGTH = 8


def is_unchanged(file: Path, new: Recording) -> bool:
    """Return whether a file holds a sound recording that is as good as a new one."""
    try:
        old = read_recording(file)
    except DamagedRecording:
        return False
    varying = {"calls", "inputs"}
    if old.model_dump(exclude=varying) != new.model_dump(exclude=varying):
        return False
    # Only a recording with fresh values has `inputs`, and a prompt's "Monday" is one on Mondays.
    if old.inputs and new.inputs and old.inputs != new.inputs:
        return False
    old_recording = _OldRecording(old)
    return len(old.calls) == len(new.calls) and all(map(old_recording.repeats, new.calls))


class _OldRecording:
    """Answers the calls of a new recording from an old one, as the player would."""

    def __init__(self, old: Recording) -> None:
        self._unplayed = list(old.calls)
        self._is_of_coding_agent = old.coding_agent
        self._fresh_values = ValueMapping()
        # By each id that the provider gave in the new recording, the one that it gave in the old.
        self._old_ids: dict[str, str] = {}

    def repeats(self, new: RecordedCall) -> bool:
        """Return whether the call that answers a request has the same reply."""
        sent = self._marked(new, self._with_old_ids(new.request))
        for index, old in enumerate(self._unplayed):
            is_candidate = (old.node, old.path) == (new.node, new.path)
            if is_candidate and self._fresh_values.match(self._marked(old, old.request), sent):
                del self._unplayed[index]
                return _envelope(old) == _envelope(new) and self._has_same_reply(old, new)
        return False

    def _marked(self, call: RecordedCall, request: Any) -> MarkedRequest:
        body = in_fixed_order(request) if self._is_of_coding_agent else request
        return MarkedRequest(body, frozenset(call.fresh), frozenset(call.given))

    def _has_same_reply(self, old: RecordedCall, new: RecordedCall) -> bool:
        old_reply = _Reply(old.path, self._fresh_values.substitute(_text_of(old)))
        new_reply = _Reply(new.path, _text_of(new))
        if old_reply.essence != new_reply.essence:
            return False
        self._old_ids.update(zip(new_reply.ids, old_reply.ids, strict=False))
        return True

    def _with_old_ids(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [self._with_old_ids(item, key) for item in value]
        if isinstance(value, dict):
            return {name: self._with_old_ids(inner, name) for name, inner in value.items()}
        if isinstance(value, str) and (len(value) >= _TELLING_ID_LENGTH or _ID_KEY.fullmatch(key)):
            return self._old_ids.get(value, value)
        return value


class _Reply:
    """What a reply says, however its stream was cut, and the ids that it came with."""

    def __init__(self, path: str, text: str) -> None:
        self.ids: list[str] = []
        try:
            self.essence = self._essence_of(path, text)
        except (FailedReply, TruncatedStream, *UNREADABLE):
            self.essence = text

    def _essence_of(self, path: str, text: str) -> object:
        if is_event_stream(text):
            events = [data if data == DONE else json.loads(data) for data in stream_data(text)]
        else:
            events = json.loads(text)
        protocol = find_protocol(path)
        if not (protocol and isinstance(events, list)):
            return self._without_varying(events)
        # The joined reply has all in its order, but lacks the fields that Gatewright does not read.
        whole = self._without_varying(protocol.join_stream(json.loads(json.dumps(events))))
        events = [self._without_varying(event) for event in events if not _is_ping(event)]
        texts = texts_in_pieces(events)
        whole_texts = [joined(pieces) for pieces in texts]
        for piece in (piece for pieces in texts for piece in pieces):
            del piece.parent[piece.key]
        return whole, sorted(filter(None, whole_texts)), set(_leaves(events))

    def _without_varying(self, value: Any) -> Any:
        """Return a value without what is made anew, and note the ids in it."""
        if isinstance(value, list):
            return [self._without_varying(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, inner in value.items():
            is_sealed = key == "data" and str(value.get("type")).endswith(_SEALED_TYPES)
            if isinstance(inner, str) and (is_sealed or _ID_KEY.fullmatch(key)):
                if inner not in self.ids:
                    self.ids.append(inner)
            elif key not in _VARYING_KEYS:
                kept[key] = inner if key in _WRITTEN_KEYS else self._without_varying(inner)
        return kept


def _leaves(value: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value in some events with its keys, apart from the running counts of tokens."""
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item, place)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key not in ("usage", "usageMetadata"):
                yield from _leaves(inner, f"{place}.{key}")
    elif value is not None:
        yield place, repr(value)


def _is_ping(event: Any) -> bool:
    return isinstance(event, dict) and event.get("type") in ("ping", "keepalive")


def _envelope(call: RecordedCall) -> dict[str, Any]:
    return call.model_dump(exclude={"request", "fresh", "given", "response"})


def _text_of(call: RecordedCall) -> str:
    response = call.response
    return response if isinstance(response, str) else json.dumps(response, ensure_ascii=False)
