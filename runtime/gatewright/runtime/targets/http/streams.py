"""Split a reply into its events, if it is a stream of server-sent events or of JSON lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.protocols.event_stream import DONE, LINE_END

# Stands for the value of a text that is not JSON.
NOT_JSON = object()

# Many a service streams events under its framework's default type.
_LOOKS_LIKE_EVENTS = re.compile(r"\s*(?:(?:event|id|retry|):.*\n\s*)*+data:.*\n")
_LINES_TYPE = re.compile(r"ndjson|jsonl|json-?lines")


class StreamEvent(NamedTuple):
    """One event, or one line of JSON."""

    # Empty if it has none.
    name: str
    data: str
    # The data as JSON, or NOT_JSON.
    value: object

    @property
    def kinds(self) -> list[object]:
        """Return what it is called, by its name and by the fields that JSON events use for that."""
        fields = self.value if isinstance(self.value, dict) else {}
        names = [self.name, fields.get("type"), fields.get("event")]
        return [name for name in names if name]


def json_in(text: str) -> object:
    """Return the value of a text, or NOT_JSON."""
    try:
        return parse_json(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def events_in(text: str, content_type: str) -> list[StreamEvent] | None:
    """Return a stream's events, or None for another reply. Raises AgentError if one is cut off."""
    if content_type == "text/event-stream" or _LOOKS_LIKE_EVENTS.match(text):
        return list(_server_sent_events(text))
    lines = [line for line in LINE_END.split(text) if line.strip() not in ("", DONE)]
    starts_with_object = len(lines) > 1 and isinstance(json_in(lines[0]), dict)
    if not (_LINES_TYPE.search(content_type) or (starts_with_object and lines[-1][0] == "{")):
        return None
    events = [StreamEvent("", line, json_in(line)) for line in lines]
    if any(event.value is NOT_JSON for event in events):
        raise AgentError("bad-reply", "a line of the reply is cut off, or is not JSON")
    return events


def _server_sent_events(text: str) -> Iterator[StreamEvent]:
    name = ""
    data_lines: list[str] = []
    lines = LINE_END.split(text)
    # The last event counts even without its blank line, which some services leave out.
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data_lines.append(value.removeprefix(" "))
        elif not line:
            data = "\n".join(data_lines)
            if data.strip() == DONE:
                return
            if data_lines or name == "error":
                yield StreamEvent(name, data, json_in(data))
            name = ""
            data_lines = []
    if lines[-1] and (not data or json_in(data) is NOT_JSON) and not lines[-1].startswith(":"):
        raise AgentError("crash", "the reply broke off within an event")
