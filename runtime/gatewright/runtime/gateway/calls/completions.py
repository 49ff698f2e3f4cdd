"""Turn the body of a provider's response into a completion, and back."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gatewright.runtime.contract.outages import Headers, ProviderOutage, outage_in, status_of_error
from gatewright.runtime.contract.reading import parse_json
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import (
    UNREADABLE,
    Body,
    ChatProtocol,
    FailedReply,
    TruncatedStream,
    WireProtocol,
    optional_text,
)
from gatewright.runtime.gateway.protocols.event_stream import (
    DONE,
    is_event_stream,
    stream_data,
    write_events,
)
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.traces.reasoning_tags import join_thoughts, split_reasoning

_THOUGHTS_KEY = re.compile(r'"(?:reasoning(?:_content|_details)?|thinking(?:_blocks)?|thought)"')


class Refused(AgentError):
    """The provider found fault with the request itself, such as its length."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__("exception", f"the provider refused the request with {status}: {body}")
        self.status = status
        self.body = body


def error_for_response(
    status: int, body: str, headers: Headers | None = None
) -> Refused | ProviderOutage:
    """Return what to raise for a response that is no success."""
    return outage_in(status, body, headers or {}) or Refused(status, body)


def read_completion(request: ModelRequest, text: str) -> Completion:
    """Read a successful response, streamed or not.

    Raise Refused or ProviderOutage where it holds no completion.
    """
    protocol = protocol_of(request.path)
    try:
        completion = protocol.read_reply(_whole_reply(protocol, text))
    except FailedReply as failure:
        body = json.dumps({"error": failure.error}, ensure_ascii=False)
        raise error_for_response(status_of_error(failure.error), body) from None
    except TruncatedStream:
        raise ProviderOutage("the provider's stream ended before the reply did") from None
    except (AgentError, *UNREADABLE):
        raise ProviderOutage(f"the provider answered, but not with a completion: {text}") from None
    return replace(completion, raw=text)


def read_thoughts(request: ModelRequest, completion: Completion) -> str:
    """Return the thoughts that came with a completion, beside its text or in it."""
    beside_text = ""
    # Most replies have none, and are not parsed again.
    if _THOUGHTS_KEY.search(completion.raw):
        protocol = protocol_of(request.path)
        with suppress(*UNREADABLE):
            beside_text = protocol.read_thoughts(_whole_reply(protocol, completion.raw))
    return join_thoughts([beside_text, split_reasoning(completion.content or "").reasoning])


def reply_id(request: ModelRequest, completion: Completion) -> str | None:
    """Return the id that the provider gave a reply."""
    reply = _whole_reply(protocol_of(request.path), completion.raw)
    return optional_text(reply.get("id"))


def with_raw_body(request: ModelRequest, completion: Completion) -> Completion:
    """Give a completion that no provider sent the body that an agent's own client would read."""
    protocol = protocol_of(request.path)
    assert isinstance(protocol, ChatProtocol)
    completion = _with_call_ids(completion)
    if not protocol.is_streamed(request.path, request.body):
        text = json.dumps(protocol.write_reply(completion))
    elif request.client and request.client.wants_array:
        text = json.dumps(protocol.write_stream(completion))
    else:
        text = write_events(protocol.write_stream(completion))
    return read_completion(request, text)


def _with_call_ids(completion: Completion) -> Completion:
    calls = []
    for index, call in enumerate(completion.tool_calls):
        calls.append(replace(call, id=call.id or f"call_{index}"))
    return replace(completion, tool_calls=calls)


def _whole_reply(protocol: WireProtocol, text: str) -> Body:
    """Return a reply as one object, whether or not it was streamed."""
    if is_event_stream(text):
        return protocol.join_stream(_parse_events(text))
    body: Any = parse_json(text)
    # Gemini streams one JSON array, unless it is asked for events.
    return protocol.join_stream(body) if isinstance(body, list) else body


def _parse_events(stream: str) -> list[Any]:
    events: list[Any] = []
    for data in stream_data(stream):
        if data == DONE:
            events.append(DONE)
            continue
        try:
            events.append(parse_json(data))
        except ValueError:
            # Some servers keep a connection alive with plain words, which are skipped.
            if data.startswith("{"):
                raise TruncatedStream from None
    return events
