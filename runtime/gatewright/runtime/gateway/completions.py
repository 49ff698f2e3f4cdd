"""Turn the body of a provider's response into a completion, and back."""

import json
from dataclasses import replace
from typing import Any

from gatewright.runtime.contract.outages import Headers, ProviderOutage, outage_in, status_of_error
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.event_stream import (
    DONE,
    data_of,
    is_event_stream,
    split_events,
    write_events,
)
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import (
    UNREADABLE,
    Body,
    Conversation,
    CutShort,
    FailedReply,
    Protocol,
)
from gatewright.runtime.interface.seams import Completion


class Refused(AgentError):
    """The provider found fault with the request itself, such as its length."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__("exception", f"the provider refused the request with {status}: {body}")
        self.status = status
        self.body = body


def failure_of(status: int, body: str, headers: Headers | None = None) -> Refused | ProviderOutage:
    """Return what to raise for a response that is no success."""
    return outage_in(status, body, headers or {}) or Refused(status, body)


def read_completion(request: ModelRequest, text: str) -> Completion:
    """Read a successful response, streamed or not. Raises where it holds no completion."""
    protocol = protocol_of(request.path)
    try:
        return replace(protocol.read_reply(_whole_reply(protocol, text)), raw=text)
    except FailedReply as failed:
        body = json.dumps({"error": failed.error}, ensure_ascii=False)
        raise failure_of(status_of_error(failed.error), body) from None
    except CutShort:
        raise ProviderOutage("the provider's stream ended before the reply did") from None
    except (AgentError, *UNREADABLE):
        raise ProviderOutage(f"the provider answered, but not with a completion: {text}") from None


def as_sent(request: ModelRequest, made: Completion) -> Completion:
    """Give a completion that no provider sent the body that an agent's own client would read."""
    protocol = protocol_of(request.path)
    assert isinstance(protocol, Conversation)
    calls = [
        replace(call, id=call.id or f"call_{index}") for index, call in enumerate(made.tool_calls)
    ]
    made = replace(made, tool_calls=calls)
    if not protocol.is_streamed(request.path, request.body):
        text = json.dumps(protocol.write_reply(made))
    elif request.client and request.client.wants_array:
        text = json.dumps(protocol.write_stream(made))
    else:
        text = write_events(protocol.write_stream(made))
    return read_completion(request, text)


def _whole_reply(protocol: Protocol, text: str) -> Body:
    if is_event_stream(text):
        return protocol.join_stream(_events_in(text))
    body: Any = parse_json(text)
    # Gemini streams one JSON array, unless it is asked for events.
    return protocol.join_stream(body) if isinstance(body, list) else body


def _events_in(stream: str) -> list[Any]:
    events: list[Any] = []
    for data in filter(None, map(data_of, split_events(stream))):
        try:
            events.append(DONE if data == DONE else parse_json(data))
        except ValueError:
            # Some servers keep a connection alive with plain words.
            if data.startswith("{"):
                raise CutShort from None
    return events
