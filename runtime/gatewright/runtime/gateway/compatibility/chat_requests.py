"""Read the parts of a chat request, which an agent may have filled with anything."""

from collections.abc import Mapping
from typing import Any

from gatewright.runtime.gateway.calls.model_request import CHAT_PATH, ModelRequest
from gatewright.runtime.setup.run_setup import RunSetup


def calls_declared_model(setup: RunSetup) -> bool:
    """Return whether a run may send requests that Gatewright builds to a real provider."""
    return setup.can_call_live and any(part.endpoint for part in setup.target.parts)


def is_built_by_gatewright(request: ModelRequest) -> bool:
    """Return whether Gatewright built the request. Those of an agent's own client are left be."""
    if request.client or request.path != CHAT_PATH or request.body.get("stream"):
        return False
    messages = request.body.get("messages")
    return isinstance(messages, list) and all(isinstance(message, dict) for message in messages)


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the JSON objects in a list, or nothing if the value is no list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def function_name(item: object) -> str | None:
    """Return the name in a tool's definition, in a call or in a `tool_choice`."""
    function = item.get("function") if isinstance(item, Mapping) else None
    name = function.get("name") if isinstance(function, Mapping) else None
    return name if isinstance(name, str) else None
