"""Read and write the server-sent events in which providers stream their replies."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

# What OpenAI's chat streams send in place of a last event.
DONE = "[DONE]"

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_AFTER_EVENT = re.compile(r"(?<=\r\n\r\n)|(?<=\n\n)|(?<=\r\r)")
# Not `splitlines`, which also splits at characters that JSON may hold unescaped.
LINE_END = re.compile(r"\r\n|\n|\r")


def is_event_stream(body: str) -> bool:
    """Return whether a reply's body is a stream of events, rather than JSON or other text."""
    return body.lstrip("\ufeff \r\n").startswith(("data:", "event:", "id:", "retry:", ":"))


def split_events(stream: str) -> list[str]:
    """Return the text of each event, with the blank line that ends it."""
    return [event for event in _AFTER_EVENT.split(stream) if event]


def take_whole_events(buffer: bytearray) -> list[bytes]:
    """Remove the events that have arrived in full from the buffer, and return them."""
    events = []
    start = 0
    for end in _EVENT_END.finditer(buffer):
        events.append(bytes(buffer[start : end.end()]))
        start = end.end()
    del buffer[:start]
    return events


def event_data(event: str) -> str:
    """Return the data of one event, which is empty for a comment."""
    data_lines = []
    for line in LINE_END.split(event.lstrip("\ufeff")):
        if line.startswith("data:"):
            data_lines.append(line.removeprefix("data:").strip())
    return "\n".join(data_lines)


def stream_data(stream: str) -> Iterator[str]:
    """Yield the data of each event that has any."""
    for event in split_events(stream):
        data = event_data(event)
        if data:
            yield data


def with_data(event: str, data: object) -> str:
    """Return the event with this value, as JSON, in place of its data."""
    lines = [line for line in LINE_END.split(event) if line and not line.startswith("data:")]
    lines.append(f"data: {json.dumps(data, ensure_ascii=False)}")
    return "\n".join(lines) + "\n\n"


def write_events(events: Iterable[Any]) -> str:
    """Return a stream of these JSON objects. One with a `type` is named after it."""
    texts = []
    for event in events:
        if event == DONE:
            texts.append(f"data: {DONE}\n\n")
        elif "type" in event:
            texts.append(with_data(f"event: {event['type']}", event))
        else:
            texts.append(with_data("", event))
    return "".join(texts)


def without_done(events: list[Any]) -> list[Any]:
    """Return the events apart from `DONE`, which some servers send in any protocol."""
    return [event for event in events if event != DONE]
