"""Rejoin values that a stream has split over its deltas, so that they can be found and replaced."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from gatewright.runtime.gateway.protocols.event_stream import event_data, split_events, with_data

# The keys under which the protocols send a text in pieces.
_PIECE_KEYS = {
    "arguments",
    "content",
    "delta",
    "partial_json",
    "reasoning",
    "reasoning_content",
    "refusal",
    "text",
    "thinking",
}
# The keys that say which text a piece belongs to. An inner `type` does not, since a tool call has
# it in the first delta alone.
_INNER_ID_KEYS = ("index", "output_index", "content_index")
_EVENT_ID_KEYS = ("type", *_INNER_ID_KEYS)

# The keys and indexes that lead to a text, which are the same for all its pieces.
_TextId = tuple[str, ...]


class _Piece(NamedTuple):
    """A part of a text, which is `parent[key]` in the body of one event."""

    text_id: _TextId
    event_index: int
    parent: dict[str, Any]
    key: str


def rejoin_split_values(stream: str, values: re.Pattern[str]) -> str:
    """Return the stream with each match of `values` whole in the delta where it begins."""
    events = split_events(stream)
    bodies: dict[int, Any] = {}
    pieces_by_text: dict[_TextId, list[_Piece]] = {}
    for index, event in enumerate(events):
        with suppress(ValueError, RecursionError):
            bodies[index] = json.loads(event_data(event))
            for piece in _find_pieces(bodies[index], index, ()):
                pieces_by_text.setdefault(piece.text_id, []).append(piece)

    changed_indexes = set()
    for pieces in pieces_by_text.values():
        changed_indexes.update(_move_borders(pieces, values))
    for index in changed_indexes:
        events[index] = with_data(events[index], bodies[index])
    return "".join(events)


def _find_pieces(value: Any, event_index: int, path: _TextId) -> Iterator[_Piece]:
    """Yield each piece of text in the part of an event that `path` leads to."""
    if isinstance(value, list):
        for item in value:
            yield from _find_pieces(item, event_index, path)
    elif isinstance(value, dict):
        id_keys = _INNER_ID_KEYS if path else _EVENT_ID_KEYS
        path += tuple(str(value.get(key) or "") for key in id_keys)
        for key, inner in value.items():
            if isinstance(inner, str) and key in _PIECE_KEYS:
                yield _Piece((*path, key), event_index, value, key)
            else:
                yield from _find_pieces(inner, event_index, (*path, key))


def _move_borders(pieces: list[_Piece], values: re.Pattern[str]) -> list[int]:
    """Move the borders between the pieces of one text out of values. Return the events changed."""
    texts = [piece.parent[piece.key] for piece in pieces]
    whole_text = "".join(texts)
    ends = list(accumulate(len(text) for text in texts))
    for match in values.finditer(whole_text):
        index = bisect_right(ends, match.start())
        while index < len(ends) and ends[index] < match.end():
            ends[index] = match.end()
            index += 1

    changed_indexes = []
    start = 0
    for piece, end in zip(pieces, ends, strict=True):
        text = whole_text[start:end]
        if piece.parent[piece.key] != text:
            piece.parent[piece.key] = text
            changed_indexes.append(piece.event_index)
        start = end
    return changed_indexes
