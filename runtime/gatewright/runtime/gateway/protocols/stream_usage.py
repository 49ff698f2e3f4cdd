"""Get the tokens of a stream in OpenAI's formats, which reports them only when it is asked to.

The gateway asks on the client's behalf, and keeps the extra event from the client.
"""

import json

from gatewright.runtime.gateway.protocols.base import UNREADABLE, Body, object_field
from gatewright.runtime.gateway.protocols.event_stream import event_data


def streams_without_usage(request: Body) -> bool:
    """Return whether a request is for a stream, and does not ask for its tokens."""
    if not request.get("stream"):
        return False
    options = request.get("stream_options") or {}
    return isinstance(options, dict) and not options.get("include_usage")


def asking_for_usage(request: Body) -> Body:
    """Return the request for a stream that ends with its tokens."""
    options = {**object_field(request, "stream_options"), "include_usage": True}
    return {**request, "stream_options": options}


def is_usage_event(event: bytes) -> bool:
    """Return whether this is the extra event that `asking_for_usage` brings."""
    if b"_tokens" not in event:
        return False
    try:
        chunk = json.loads(event_data(event.decode()))
        return bool(chunk.get("usage")) and not chunk.get("choices")
    except UNREADABLE:
        return False
