"""Read the parts of a chat request, which an agent may have filled with anything."""

from collections.abc import Mapping
from typing import Any

from gatewright.runtime.gateway.model_request import CHAT, ModelRequest


def is_built_here(request: ModelRequest) -> bool:
    """Return whether Gatewright built the request. Those of an agent's own client are left be."""
    if request.client or request.path != CHAT or request.body.get("stream"):
        return False
    messages = request.body.get("messages")
    return isinstance(messages, list) and all(isinstance(each, dict) for each in messages)


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the JSON objects in a list, or nothing if the value is no list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def function_name(item: object) -> str | None:
    """Return the name in a tool's definition, in a call or in a `tool_choice`."""
    function = item.get("function") if isinstance(item, Mapping) else None
    name = function.get("name") if isinstance(function, Mapping) else None
    return name if isinstance(name, str) else None
