"""Find the answer in a service's reply, or the fault that the reply tells of."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gatewright.runtime.contract.outages import outage_in
from gatewright.runtime.contract.reading import read_reply, read_tool_call
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.interface.seams import ToolCall, Unavailable
from gatewright.runtime.targets.http.client import HttpResponse
from gatewright.runtime.targets.http.paths import describe_paths, values_at
from gatewright.runtime.targets.http.streams import NOT_JSON, StreamEvent, events_in, json_in
from gatewright.runtime.targets.http.templates import as_text
from gatewright.runtime.traces.model_replies import read_model_reply
from gatewright.spec.diagnostics import listed
from gatewright.spec.service import Service

# With these, the request was not let in or has not found the agent.
_HINTS = {
    401: "check its `headers`",
    402: "check its account",
    403: "check its `headers`",
    404: "check its `url`",
    405: "check its `method`",
    407: "check the proxy's variables",
    501: "check its `method`",
}
# A timeout and a rate limit. So is every status from 502 up, which proxies answer.
_PASSING_STATUSES = (408, 429)
_FIRST_PROXY_STATUS = 502
# Where the events of common streams have their text, the likeliest first.
_USUAL_PATHS = (
    "choices[0].delta.content",
    "delta.text",
    "delta",
    "token",
    "chunk",
    "text",
    "content",
    "message.content",
    "response",
    "answer",
    "output",
)
# Events of plain text with these names are no part of the answer.
_MARKER_EVENTS = ("start", "done", "end", "close", "ping", "heartbeat")
_EXCERPT_CHARACTERS = 300


def require_success(response: HttpResponse, label: str, *, has_answered: bool) -> None:
    """Raise Unavailable or AgentError, as the status says.

    Once the service has answered some case, a refusal no longer stops the whole run.
    """
    status = response.status
    if 200 <= status < 300:
        return
    said = _excerpt(response.text)
    message = f"{label} answered with HTTP {status}" + (f": {said}" if said else "")
    if status < 400:
        place = response.headers.get("Location", "").partition("?")[0]
        reason = f"{label} redirects to `{place}`, which is not followed; check its `url`"
        raise Unavailable(reason, permanent=not has_answered)
    if status in _HINTS:
        raise Unavailable(f"{message}; {_HINTS[status]}", permanent=not has_answered)
    if status in _PASSING_STATUSES or status >= _FIRST_PROXY_STATUS:
        outage = outage_in(status, "", response.headers)
        raise Unavailable(message, retry_after=outage.retry_after if outage else None)
    raise AgentError("exception", message)


class ServiceReply:
    """A successful reply, as one value or as the events of a stream."""

    def __init__(self, response: HttpResponse, service: Service) -> None:
        self._response = response
        self._service = service
        self._value = json_in(response.text)
        self._events = None
        if self._value is NOT_JSON:
            self._events = events_in(response.text, response.content_type)

    def read(self) -> Reply:
        """Return the answer, with what the service reports beside it. Raises AgentError."""
        reply = self._read_whole() if self._events is None else self._read_stream(self._events)
        tool_calls = self._tool_calls()
        if tool_calls is not None:
            reply.tool_calls = tool_calls
        usages = self._values_at(self._service.usage or "usage")
        if usages:
            # A stream's last count is that of the whole.
            costs = self._values_at("cost")
            reply = replace(reply, usage=read_usage(usages[-1], costs[-1] if costs else None))
        return reply

    def session_id(self, place: str) -> str | int | None:
        """Return the id that the reply has at this path, or else in this header."""
        for value in [*self._values_at(place), self._response.headers.get(place)]:
            if isinstance(value, str | int) and value != "":
                return value
        return None

    def _values_at(self, path: str) -> list[object]:
        """Return all that the path leads to, in the reply or in each event, apart from nulls."""
        values = [self._value] if self._events is None else [each.value for each in self._events]
        return _found_in(values, path)

    def _read_whole(self) -> Reply:
        value = self._value
        text = self._response.text
        path = self._service.output
        if not text.strip():
            raise AgentError("no-content", "the reply is empty")
        if value is NOT_JSON and (path or self._response.content_type.endswith("json")):
            raise AgentError("bad-reply", f"the reply is not JSON: {_excerpt(text)}")
        error = value.get("error") if isinstance(value, dict) else None
        if path is None:
            if error:
                raise _reported_error(error)
            return read_reply(_whole_answer(value, text))

        found = values_at(path, value)
        if error and not any(found):
            raise _reported_error(error)
        if not found:
            raise _missing_path(path, "the reply", [value], text)
        # A reply in the shape that functions return may have that mapping's other keys too.
        others = value if path == "output" and isinstance(value, dict) else {}
        return read_reply({**others, "output": _joined(found)})

    def _read_stream(self, events: list[StreamEvent]) -> Reply:
        for event in events:
            _raise_if_error(event)
        events = self._answer_events(events)
        values = [event.value for event in events]
        path = self._service.output
        if path is None:
            return read_reply(_text_of_stream(events))
        found = _found_in(values, path)
        if not found:
            raise _missing_path(path, "the stream", values, self._response.text)
        return read_reply({"output": _joined(found)})

    def _answer_events(self, events: list[StreamEvent]) -> list[StreamEvent]:
        if not events:
            raise AgentError("no-content", "the stream has no event")
        wanted = self._service.event
        if wanted is None:
            return events
        chosen = [event for event in events if wanted in (event.kinds or ["message"])]
        if not chosen:
            kinds = dict.fromkeys(as_text(kind) for event in events for kind in event.kinds)
            message = f"the stream has no `{wanted}` event, only {listed(kinds) or 'unnamed ones'}"
            raise AgentError("bad-reply", message)
        return chosen

    def _tool_calls(self) -> list[ToolCall] | None:
        """Return the calls that the service reports, or None if it does not."""
        path = self._service.tool_calls
        if path:
            return _read_calls(self._values_at(path))
        # Where the manifest does not name it, a field that cannot be read is not a report.
        with suppress(AgentError):
            found = self._values_at("tool_calls")
            return _read_calls([value for value in found if isinstance(value, list)])
        return None


def _whole_answer(value: object, text: str) -> object:
    """Return a reply as a function would return it: its text, unless it has a known shape."""
    if isinstance(value, str) or value is None:
        return value
    has_output = isinstance(value, dict) and "output" in value
    if has_output or read_model_reply(value, is_expected=True):
        return value
    return text.rstrip("\r\n")


def _text_of_stream(events: list[StreamEvent]) -> str:
    """Return the answer in a stream for which the manifest gives no path."""
    values = [event.value for event in events]
    for path in _USUAL_PATHS:
        pieces = [piece for piece in _found_in(values, path) if isinstance(piece, str)]
        if any(pieces):
            return "".join(pieces)
    plain = [event for event in events if event.name in ("", "message")]
    plain = plain or [event for event in events if event.name not in _MARKER_EVENTS]
    plain = [event for event in plain if not isinstance(event.value, dict)]
    if not plain:
        message = f"name the answer in `output`; the stream has {describe_paths(values) or 'none'}"
        raise AgentError("bad-reply", message)
    is_quoted = all(isinstance(event.value, str) for event in plain)
    return "".join(str(event.value) if is_quoted else event.data for event in plain)


def _raise_if_error(event: StreamEvent) -> None:
    """Raise for an event that ends the stream in an error. A tool's result may have one too."""
    error = event.value.get("error") if isinstance(event.value, dict) else None
    is_unnamed = all(kind == "message" for kind in event.kinds)
    if "error" in event.kinds or (error and is_unnamed):
        raise _reported_error(error or event.data)


def _found_in(values: Sequence[object], path: str) -> list[object]:
    return [found for value in values for found in values_at(path, value) if found is not None]


def _joined(pieces: list[object]) -> object:
    return pieces[0] if len(pieces) == 1 else "".join(map(as_text, pieces))


def _read_calls(found: list[object]) -> list[ToolCall] | None:
    if not found:
        return None
    lists = (value if isinstance(value, list) else [value] for value in found)
    return [read_tool_call(call) for calls in lists for call in calls]


def _reported_error(error: object) -> AgentError:
    return AgentError("exception", f"the service reports an error: {_excerpt(as_text(error))}")


def _missing_path(path: str, where: str, values: list[object], text: str) -> AgentError:
    had = describe_paths(values) or _excerpt(text)
    return AgentError("bad-reply", f"{where} has no `{path}` (`output`), only {had}")


def _excerpt(text: str) -> str:
    """Return the start of a text, up to a whole word, so that no secret is cut and then missed."""
    words = text[: _EXCERPT_CHARACTERS + 1].split()
    if len(text) > _EXCERPT_CHARACTERS:
        words[-1:] = ["…"]
    return " ".join(words)
