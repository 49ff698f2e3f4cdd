"""Logs of calls to a model's API, in which each entry is a `request` with its `response`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gatewright.runtime.interface.trajectory import Trajectory
from gatewright.runtime.traces.transcript import Transcript, transcribe

LogEntry = Mapping[str, Any]


def is_log(value: object) -> bool:
    """Return whether a JSON value is a list of one or more entries."""
    return isinstance(value, list) and bool(value) and all(is_log_entry(item) for item in value)


def is_log_entry(value: object) -> bool:
    """Return whether a JSON value holds a request and its response."""
    if not isinstance(value, Mapping):
        return False
    return all(isinstance(value.get(key), Mapping) for key in ("request", "response"))


def split_conversations(log: Sequence[LogEntry]) -> Iterator[list[LogEntry]]:
    """Yield the entries of each conversation in a log."""
    entries: list[LogEntry] = []
    for entry in log:
        if entries and not _continues(entry["request"], entries[-1]["request"]):
            yield entries
            entries = []
        entries.append(entry)
    yield entries


def from_log_entries(entries: Sequence[LogEntry]) -> Trajectory:
    """Return the trajectory of the entries of one conversation."""
    transcript = Transcript()
    messages: list[Any] = []
    for entry in entries:
        request = entry["request"]
        response = entry["response"]
        # A request repeats the whole conversation, unless it names the response that it follows.
        if not request.get("previous_response_id"):
            messages = []
        reply = _reply_messages(response)
        messages.extend(sent_messages(request))
        messages.extend(reply)
        transcript.add_usage(response.get("usage"))
    transcript.add_messages(messages)
    return transcript.trajectory()


def sent_messages(request: Mapping[str, Any]) -> list[Any]:
    """Return the messages of a request. An input that is plain text is one user message."""
    sent = request.get("messages") or request.get("input") or []
    if isinstance(sent, str):
        return [{"role": "user", "content": sent}]
    return sent


def _reply_messages(response: Mapping[str, Any]) -> Any:
    """Return the reply in a response of Chat Completions, the Responses API or the Messages API."""
    choices = response.get("choices")
    if choices:
        return [{"role": "assistant", **choices[0]["message"]}]
    return response.get("output") or [{"role": "assistant", "content": response.get("content")}]


def _continues(request: Mapping[str, Any], previous: Mapping[str, Any]) -> bool:
    """Return whether a request goes on from the one before it, by repeating it or by naming it."""
    sent = sent_messages(request)
    sent_before = sent_messages(previous)
    if len(sent) > len(sent_before):
        beginning = transcribe(sent[: len(sent_before)])
        if beginning.user_messages == transcribe(sent_before).user_messages:
            return True
    return bool(request.get("previous_response_id"))
