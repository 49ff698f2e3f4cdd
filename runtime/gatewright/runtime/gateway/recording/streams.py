"""Fold a streamed reply, so that it takes little more room than its text, and that can be read.

The events of a run differ only in a few values, above all in their part of the text. Such a run is
stored as one event with a `count`, in which each of those values is a column.
"""

import json
import re
from collections import Counter
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from gatewright.runtime.gateway.protocols.event_stream import split_events

STREAM = "$stream"
# A column of texts, with their `lengths`, and a column of any other values.
_TEXTS = "$texts"
_VALUES = "$values"

_EVENT = re.compile(r"(?P<before>(?:[^\r\n]*(?:\r\n|\n|\r))*?data: ?)(\{[^\r\n]*\})[ \t]*([\r\n]*)")
_USUAL_BEFORE = "data: "
_USUAL_AFTER = "\n\n"
# Events that differ in one of these are parts of different texts.
_KEYS_OF_A_TEXT = ("type", "index", "output_index", "content_index", "summary_index", "thought")


class _Style(NamedTuple):
    """How a server writes its JSON."""

    spaces: bool
    ascii: bool

    def write(self, data: object) -> str:
        separators = (", ", ": ") if self.spaces else (",", ":")
        return json.dumps(data, separators=separators, ensure_ascii=self.ascii, allow_nan=False)


_STYLES = [_Style(spaces, ascii) for spaces in (False, True) for ascii in (False, True)]


def fold_stream(stream: str) -> dict[str, Any]:
    """Return a stream in its stored form. Only padding and unusual escapes in its JSON are lost."""
    events = []
    votes: Counter[_Style] = Counter()
    for text in split_events(stream):
        event = _read_event(text)
        events.append(event)
        if isinstance(event, dict):
            votes.update(style for style in _STYLES if _write_event(event, style) == text)
    style = max(_STYLES, key=lambda each: votes[each])

    entries: list[dict[str, Any] | str] = []
    for _, group in groupby(events, _shape):
        run = list(group)
        if len(run) > 1 and isinstance(run[0], dict):
            entries.append({"count": len(run), **_merged(run)})
        else:
            entries += run
    return {**style._asdict(), STREAM: entries}


def unfold_stream(folded: dict[str, Any], most_characters: int) -> str:
    """Return the text of a stored stream. Raises OverflowError if that would be too long."""
    style = _Style(folded["spaces"], folded["ascii"])
    texts = []
    size = 0
    for entry in folded[STREAM]:
        if isinstance(entry, str):
            texts.append(entry)
            continue
        count = entry.get("count", 1)
        size += count * len(repr(_without_columns(entry)))
        if count < 1 or size > most_characters:
            raise OverflowError
        texts += [_write_event(event, style) for event in _unmerged(entry, count)]
    return "".join(texts)


def _read_event(text: str) -> dict[str, Any] | str:
    """Return an event's data with the text round it, or the event itself if it has no such form."""
    found = _EVENT.fullmatch(text)
    if found is None:
        return text
    before, data_text, after = found.groups()
    try:
        data = json.loads(data_text)
        # This refuses NaN, and half a character, which would join the next one in a column.
        written = _STYLES[0].write(data).encode().decode()
    except (ValueError, RecursionError):
        return text
    if f'"{_TEXTS}"' in written or f'"{_VALUES}"' in written:
        return text
    event = {"data": data}
    if before != _USUAL_BEFORE:
        event = {"before": before, **event}
    if after != _USUAL_AFTER:
        event["after"] = after
    return event


def _write_event(event: dict[str, Any], style: _Style) -> str:
    before: str = event.get("before", _USUAL_BEFORE)
    after: str = event.get("after", _USUAL_AFTER)
    return before + style.write(event["data"]) + after


def _shape(value: Any, key: str = "") -> object:
    """Return what the events of one run have in common."""
    if isinstance(value, dict):
        return tuple((name, _shape(inner, name)) for name, inner in value.items())
    if isinstance(value, list):
        return [_shape(item) for item in value]
    return repr(value) if key in _KEYS_OF_A_TEXT else type(value)


def _merged(values: list[Any]) -> Any:
    """Return values of one shape as a single one, with a column wherever they differ."""
    first = values[0]
    if isinstance(first, dict):
        return {key: _merged([value[key] for value in values]) for key in first}
    if isinstance(first, list):
        return [_merged(list(column)) for column in zip(*values, strict=True)]
    if len(set(map(repr, values))) == 1:
        return first
    if isinstance(first, str):
        return {_TEXTS: "".join(values), "lengths": " ".join(str(len(text)) for text in values)}
    return {_VALUES: " ".join(map(json.dumps, values))}


def _unmerged(value: Any, count: int) -> list[Any]:
    """Return the values that were merged. Raises ValueError if a column does not fit."""
    if isinstance(value, list):
        columns = [_unmerged(item, count) for item in value]
        return [[column[row] for column in columns] for row in range(count)]
    if not isinstance(value, dict):
        return [value] * count
    if _TEXTS in value or _VALUES in value:
        return _read_column(value, count)
    by_key = {key: _unmerged(inner, count) for key, inner in value.items()}
    return [{key: column[row] for key, column in by_key.items()} for row in range(count)]


def _read_column(column: dict[str, Any], count: int) -> list[Any]:
    if _VALUES in column:
        values = [json.loads(text) for text in column[_VALUES].split()]
    else:
        text = column[_TEXTS]
        starts = [0, *accumulate(map(int, column["lengths"].split()))]
        # The last part takes the rest, so a text that was edited by hand is still sent whole.
        ends = [*starts[1:-1], len(text)]
        values = [text[start:end] for start, end in zip(starts, ends, strict=False)]
        if "".join(values) != text:
            raise ValueError("the lengths do not fit the text")
    if len(values) != count:
        raise ValueError("a column does not fit its run")
    return values


def _without_columns(value: Any) -> Any:
    """Return what each event of a run repeats."""
    if isinstance(value, list):
        return [_without_columns(item) for item in value]
    if not isinstance(value, dict) or _TEXTS in value or _VALUES in value:
        return None if isinstance(value, dict) else value
    return {key: _without_columns(inner) for key, inner in value.items()}
