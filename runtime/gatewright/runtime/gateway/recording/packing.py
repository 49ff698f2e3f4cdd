"""Put references in the place of what a recording repeats, or may share with other recordings.

What stood earlier in the same trial is copied from there. Long texts, tools and examples go into
pieces. The model's answers, and the short messages of the trial itself, stay in its file.
"""

import os
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from gatewright.runtime.gateway.recording.cutting import OwnValues, in_chunks, lines_of, rows_of
from gatewright.runtime.gateway.recording.layout import file_content, is_vector, one_line
from gatewright.runtime.gateway.recording.references import (
    COPY,
    JOIN,
    PIECE,
    escape_key,
    pointer_to,
)
from gatewright.runtime.gateway.recording.stored_calls import CONVERSATION_KEYS
from gatewright.runtime.gateway.recording.streams import STREAM
from gatewright.runtime.records.redaction.json_texts import texts_in
from gatewright.spec.fingerprint import fingerprint

# A value with fewer characters is easier to read than a reference to it, and hardly longer.
_SHORTEST_COPY = 120
_SHORTEST_PIECE = 300


class PackedCalls(NamedTuple):
    """The calls of a recording as its file has them, and the content of each piece by its name."""

    calls: list[dict[str, Any]]
    pieces: dict[str, bytes]


def pack_calls(calls: list[dict[str, Any]], own_values: OwnValues) -> PackedCalls:
    """Return calls, whose streams are folded, in their stored form. No other file affects it."""
    pieces = _Pieces(own_values)
    packer = _Packer(pieces, own_values)
    packed = [packer.pack_call(call, f"/calls/{index}") for index, call in enumerate(calls)]
    return PackedCalls(packed, pieces.contents)


class _Pieces:
    """Moves values into pieces. They hold no copies, which only one recording could follow."""

    def __init__(self, own_values: OwnValues) -> None:
        self._own_values = own_values
        self.contents: dict[str, bytes] = {}

    def share(self, value: Any) -> Any:
        """Return a value, or a reference to it if it is long."""
        if isinstance(value, str):
            return self.share_text(value)
        stored = self._with_shared_texts(value)
        if isinstance(stored, list) and len(one_line(stored)) >= _SHORTEST_PIECE:
            return self._all_of([self._add(chunk) for chunk in in_chunks(stored, one_line)])
        return self._add_if_long(stored)

    def share_text(self, text: str) -> Any:
        """Return a text whose long parts, between the trial's own values, are in pieces."""
        if len(text) < _SHORTEST_PIECE:
            return text
        parts = []
        for part in self._own_values.split(text):
            if len(part) < _SHORTEST_PIECE:
                parts.append(part)
            else:
                chunks = in_chunks(rows_of(part), str)
                parts.append(self._all_of([self._add(_joined(rows)) for rows in chunks]))
        return _joined(_with_neighbours_merged(parts, str))

    def _with_shared_texts(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._with_shared_texts(item) for item in value]
        if isinstance(value, dict):
            return {escape_key(key): self._with_shared_texts(inner) for key, inner in value.items()}
        return self.share_text(value) if isinstance(value, str) else value

    def _all_of(self, references: list[Any]) -> Any:
        return self._add_if_long(_joined(references))

    def _add_if_long(self, stored: Any) -> Any:
        return self._add(stored) if len(one_line(stored)) >= _SHORTEST_PIECE else stored

    def _add(self, stored: Any) -> dict[str, str]:
        name = fingerprint(stored)
        if name not in self.contents:
            self.contents[name] = file_content(stored)
        return {PIECE: name}


class _Run(NamedTuple):
    """Some items of a list, and the reference to them if an earlier list has them too."""

    items: list[Any]
    copy: dict[str, Any] | None


class _EarlierValues:
    """The values that a recording has had so far, each with a pointer to it."""

    def __init__(self) -> None:
        # By a value's JSON: where it first stood.
        self._pointers: dict[str, str] = {}
        # By a text's start: the latest such text, which the next one may continue.
        self._texts: dict[str, tuple[str, str]] = {}
        # By an item's JSON: the latest list that has it, as the JSON of each item, and its index.
        self._items: dict[str, tuple[str, list[str], int]] = {}

    def add(self, value: Any, pointer: str) -> None:
        """Note a value, and all the values in it."""
        if isinstance(value, list):
            self._add_list(value, pointer)
            return
        text = one_line(value)
        if len(text) < _SHORTEST_COPY or text in self._pointers:
            return
        self._pointers[text] = pointer
        if isinstance(value, str):
            self._texts[value[:_SHORTEST_COPY]] = (pointer, value)
        elif isinstance(value, dict):
            for key, inner in value.items():
                self.add(inner, pointer_to(pointer, key))

    def copy_of(self, value: Any) -> dict[str, Any] | None:
        """Return a reference to an equal text or object, if there was a long one."""
        pointer = self._pointers.get(one_line(value))
        return None if pointer is None else {COPY: pointer}

    def start_of(self, text: str) -> dict[str, Any] | None:
        """Return a reference to an earlier text's start, if this text has most of it too."""
        pointer, earlier = self._texts.get(text[:_SHORTEST_COPY], ("", ""))
        length = len(os.path.commonprefix([earlier, text]))
        if length < max(_SHORTEST_COPY, len(earlier) / 2):
            return None
        return {COPY: pointer, "from": 0, "to": length}

    def lacks_item(self, item: Any) -> bool:
        """Return whether no list has had this item."""
        return one_line(item) not in self._items

    def runs_in(self, items: list[Any]) -> Iterator[_Run]:
        """Yield a list in runs, each of which is either copied or a single new item."""
        texts = list(map(one_line, items))
        index = 0
        while index < len(items):
            pointer, earlier, start = self._items.get(texts[index], ("", [], 0))
            length = 0
            most = min(len(texts) - index, len(earlier) - start)
            while length < most and texts[index + length] == earlier[start + length]:
                length += 1
            end = index + max(length, 1)
            is_worth_it = length and sum(map(len, texts[index:end])) >= _SHORTEST_COPY
            copy = {COPY: pointer, "from": start, "to": start + length}
            yield _Run(items[index:end], copy if is_worth_it else None)
            index = end

    def _add_list(self, items: list[Any], pointer: str) -> None:
        if is_vector(items):
            return
        texts = list(map(one_line, items))
        for index, text in enumerate(texts):
            if text not in self._items:
                self.add(items[index], pointer_to(pointer, index))
        # Of equal items the first is kept, since the longest run starts there.
        for index in reversed(range(len(texts))):
            self._items[texts[index]] = (pointer, texts, index)


class _Packer:
    """Packs the calls of one recording, in their order."""

    def __init__(self, pieces: _Pieces, own_values: OwnValues) -> None:
        self._pieces = pieces
        self._own_values = own_values
        self._earlier = _EarlierValues()

    def pack_call(self, call: dict[str, Any], pointer: str) -> dict[str, Any]:
        """Return a call in its stored form."""
        packed = dict(call)
        request = call["request"].items()
        packed["request"] = {escape_key(key): self._pack_field(key, each) for key, each in request}
        for key, value in request:
            self._earlier.add(value, pointer_to(f"{pointer}/request", key))
        if "fresh" in call:
            packed["fresh"] = self._pack_next(call["fresh"], f"{pointer}/fresh")
        packed["response"] = self._pack_response(call["response"], f"{pointer}/response")
        return packed

    def _pack_field(self, key: str, value: Any) -> Any:
        """Pack one value of a request. All but its conversation is the same in most trials."""
        if isinstance(value, list) and key in CONVERSATION_KEYS:
            return self._pack_conversation(value)
        if isinstance(value, list):
            first_run = next(self._earlier.runs_in(value), None)
            is_repeated = first_run and first_run.copy and len(first_run.items) == len(value)
            return self._pack(value) if is_repeated else self._pieces.share(value)
        if isinstance(value, dict):
            return self._earlier.copy_of(value) or self._pieces.share(value)
        return self._pack(value, may_share=True)

    def _pack_conversation(self, messages: list[Any]) -> Any:
        """Pack a list of messages, which may start with examples that all trials have."""
        opening = list(takewhile(self._earlier.lacks_item, messages[:-1]))
        parts = []
        for may_vary, group in groupby(opening, self._may_vary):
            run = list(group)
            is_shared = len(run) > 1 and not may_vary
            parts.append(self._pieces.share(run) if is_shared else self._pack(run, may_share=True))
        parts.append(self._pack(messages[len(opening) :], may_share=True))
        return _joined(_with_neighbours_merged(parts, list))

    def _may_vary(self, message: Any) -> bool:
        """Return whether other trials may have another message in this one's place."""
        if isinstance(message, dict) and message.get("role") in ("system", "developer"):
            return True
        is_quoting = any(map(self._earlier.copy_of, texts_in(message)))
        return is_quoting or self._own_values.are_in(one_line(message))

    def _pack_response(self, response: Any, pointer: str) -> Any:
        if not (isinstance(response, dict) and STREAM in response):
            return self._pack_next(response, pointer)
        # The last events of some streams repeat the whole text.
        entries = []
        for index, entry in enumerate(response[STREAM]):
            entries.append(self._pack_next(entry, f"{pointer}/{STREAM}/{index}"))
        return response | {STREAM: entries}

    def _pack_next(self, value: Any, pointer: str) -> Any:
        """Pack a value that stays in the recording's own file, and let later ones copy from it."""
        packed = self._pack(value)
        self._earlier.add(value, pointer)
        return packed

    def _pack(self, value: Any, *, may_share: bool = False) -> Any:
        if isinstance(value, list):
            return self._pack_list(value, may_share)
        if not isinstance(value, str | dict):
            return value
        copy = self._earlier.copy_of(value)
        if copy:
            return copy
        if isinstance(value, str):
            return self._pack_text(value, may_share)
        packed = {}
        for key, inner in value.items():
            if may_share and key == "tools":
                # Codex sends its tools in a message.
                packed[key] = self._pack_field(key, inner)
            else:
                packed[escape_key(key)] = self._pack(inner, may_share=may_share)
        return packed

    def _pack_list(self, items: list[Any], may_share: bool) -> Any:
        if is_vector(items):
            return items
        parts = []
        for run in self._earlier.runs_in(items):
            parts.append(run.copy or [self._pack(item, may_share=may_share) for item in run.items])
        return _joined(_with_neighbours_merged(parts, list))

    def _pack_text(self, text: str, may_share: bool) -> Any:
        if not may_share:
            return _joined(lines_of(text)) if len(text) >= _SHORTEST_PIECE else text
        start = self._earlier.start_of(text)
        if start is None:
            return self._pieces.share_text(text)
        rest = text[start["to"] :]
        return _joined([start, self._pieces.share_text(rest)]) if rest else start


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else {JOIN: parts}


def _with_neighbours_merged(parts: list[Any], kind: type[Any]) -> list[Any]:
    """Return the parts of a join, with one plain text or list for those that follow each other."""
    merged: list[Any] = []
    for part in parts:
        if merged and isinstance(part, kind) and isinstance(merged[-1], kind):
            merged[-1] += part
        else:
            merged.append(part)
    return merged
