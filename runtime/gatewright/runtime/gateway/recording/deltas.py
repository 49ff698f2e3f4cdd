"""Find and replace the values that a stream has split over its deltas."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from gatewright.runtime.gateway.protocols.event_stream import (
    event_data,
    is_event_stream,
    split_events,
    with_data,
)
from gatewright.runtime.records.redaction.secret import MarkedSpan

# The keys under which the protocols send a text in pieces.
_PIECE_KEYS = {
    "arguments",
    "content",
    "delta",
    "partial_json",
    "reasoning",
    "reasoning_content",
    "refusal",
    "stringValue",
    "summary",
    "text",
    "thinking",
    "transcript",
}
# The keys that say which text a piece belongs to. An inner `type` does not, since a tool call has
# it in the first delta alone.
_INNER_ID_KEYS = ("index", "output_index", "content_index", "summary_index", "thought")
_EVENT_ID_KEYS = ("type", *_INNER_ID_KEYS)

# The keys and indexes that lead to a text, which are the same for all its pieces.
_TextId = tuple[str, ...]


class Piece(NamedTuple):
    """A part of a text, which is `parent[key]` in the body of one event."""

    parent: dict[str, Any]
    key: str

    @property
    def text(self) -> str:
        """Return what the piece holds."""
        return str(self.parent[self.key])


def edit_bodies(response: Any, edit: Callable[[Any], Any]) -> Any:
    """Return a response after `edit` has had a copy of all its JSON, be it streamed or not.

    The events of a stream that the edit leaves alone stay as they were, byte for byte.
    """
    if not (isinstance(response, str) and is_event_stream(response)):
        return edit(json.loads(json.dumps(response)))
    events = split_events(response)
    edited = edit([_read_event(event) for event in events])
    for index, event in enumerate(events):
        # Compared as text, since NaN equals nothing.
        if json.dumps(edited[index]) != json.dumps(_read_event(event)):
            events[index] = _write_event(edited[index])
    return "".join(events)


def texts_in_pieces(bodies: Any, keys: Collection[str] = _PIECE_KEYS) -> list[list[Piece]]:
    """Return the pieces of each text that a reply sends under one of these keys."""
    pieces_by_text: dict[_TextId, list[Piece]] = {}
    for text_id, piece in _find_pieces(bodies, (), keys):
        pieces_by_text.setdefault(text_id, []).append(piece)
    return list(pieces_by_text.values())


def joined(pieces: list[Piece]) -> str:
    """Return the text that these pieces add up to."""
    return "".join(piece.text for piece in pieces)


def rejoin_split_values(bodies: Any, values: re.Pattern[str]) -> None:
    """Make each match of `values` whole, in the delta where it begins."""
    for pieces in texts_in_pieces(bodies):
        matches = values.finditer(joined(pieces))
        replace_spans(pieces, [MarkedSpan(*match.span(), match[0]) for match in matches])


def replace_spans(pieces: list[Piece], spans: list[MarkedSpan]) -> list[Piece]:
    """Put each mark into the piece where its span begins. Return the pieces that spans touch."""
    whole_text = joined(pieces)
    remaining = spans[::-1]
    touched = []
    # How much of the whole text has been passed on or replaced.
    offset = 0
    start = 0
    for piece in pieces:
        end = start + len(piece.text)
        is_touched = offset > start
        new_text = []
        while remaining and remaining[-1].start < end:
            span = remaining.pop()
            new_text += [whole_text[offset : span.start], span.mark]
            offset = span.end
            is_touched = True
        if is_touched:
            piece.parent[piece.key] = "".join(new_text) + whole_text[offset:end]
            touched.append(piece)
        offset = max(offset, end)
        start = end
    return touched


def _read_event(event: str) -> Any:
    """Return an event's other lines with its data, or its text if the data is no JSON."""
    try:
        data = json.loads(event_data(event))
    except (ValueError, RecursionError):
        return event
    lines = re.split(r"[\r\n]+", event.lstrip("\ufeff"))
    return [[line for line in lines if line and not line.startswith("data:")], data]


def _write_event(event: Any) -> str:
    if isinstance(event, str):
        return event
    lines, data = event
    return with_data("\n".join(lines), data)


def _find_pieces(
    value: Any, path: _TextId, keys: Collection[str]
) -> Iterator[tuple[_TextId, Piece]]:
    """Yield each piece of text in the part of an event that `path` leads to."""
    if isinstance(value, list):
        for item in value:
            yield from _find_pieces(item, path, keys)
    elif isinstance(value, dict):
        id_keys = _INNER_ID_KEYS if path else _EVENT_ID_KEYS
        path += tuple(str(value.get(key) or "") for key in id_keys)
        for key, inner in value.items():
            if isinstance(inner, str) and key in keys:
                yield (*path, key), Piece(value, key)
            else:
                yield from _find_pieces(inner, (*path, key), keys)
