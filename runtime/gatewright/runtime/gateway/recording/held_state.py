"""Find what a request relies on that its provider holds, and that no recording can vouch for.

One set of rules serves all protocols, since gateways pass one provider's keys on in another's.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

_HELD_BY_KEY = {
    "agent_reference": "a stored agent",
    "assistant_id": "an assistant",
    "cached_content": "cached content",
    "container": "a container",
    "conversation": "a stored conversation",
    "data_sources": "a data source",
    "enable_search": "web search",
    "mcp_servers": "a remote MCP server",
    "plugins": "a plugin",
    "preset": "a stored preset",
    "prompt_id": "a stored prompt",
    "search_parameters": "web search",
    "vector_store_ids": "a vector store",
    "web_search_options": "web search",
}
# The tools that the agent runs itself, or that only read the request. Any other is hosted.
_OWN_TOOL = re.compile(
    r"function(_declarations)?|custom|namespace|local_shell|apply_patch|tool_search\w*"
    r"|computer\w*|(bash|text_editor|memory|wait|browser_toolset)_\d+"
)
# Models that search the web unasked, or that stand for a stored preset.
_MODEL_WITH_STATE = re.compile(r"-search-(preview|api)|:online$|(^|/)(sonar|compound)\b|@preset/")
_STORED_PROMPT_PATH = re.compile(r"/(prompts|agents|assistants)/[^/]+/")

# The keys under which a request, a message or a part has further parts. The arguments and the
# results of tools are the agent's data, whatever their keys are called.
_PART_KEYS = frozenset(
    {
        *("messages", "input", "contents", "system", "system_instruction", "requests"),
        *("content", "parts", "output", "function_response", "source", "file", "file_data"),
        *("image_url", "video_url", "audio_url", "document_url"),
    }
)
_FILE_KEYS = ("file_id", "file_uri")
_URL_KEYS = ("url", "file_url", "file_data", "image_url", "video_url", "audio_url", "document_url")
_FETCHED_URL = re.compile(r"(?i)(https?|gs|s3)://")


def held_by_provider(path: str, body: Mapping[str, Any]) -> str | None:
    """Return the first such thing, as words for a message. `earlier_replies` has the rest."""
    return next(_held_things(path, _with_snake_keys(body)), None)


def earlier_replies(body: Mapping[str, Any]) -> list[str]:
    """Return the ids of the replies, or of their parts, that the provider has to look up."""
    thread = body.get("thread")
    ids = [body.get("previous_response_id")]
    if isinstance(thread, Mapping):
        ids.append(thread.get("previous_message_id"))
    for item in _objects_in(body.get("input")):
        is_bare_id = item.get("type") is None and "role" not in item
        if is_bare_id or item.get("type") == "item_reference":
            ids.append(item.get("id"))
    for message in _objects_in(body.get("messages")):
        ids += [audio.get("id") for audio in _objects_in(message.get("audio"))]
    return [each for each in ids if isinstance(each, str) and each]


def _held_things(path: str, body: Mapping[str, Any]) -> Iterator[str]:
    for key, thing in _HELD_BY_KEY.items():
        # An empty object switches a feature on with its defaults.
        if body.get(key) or body.get(key) == {}:
            yield f"{thing} (`{key}`)"
    # The old protocol of completions has its text under this key.
    if isinstance(body.get("prompt"), Mapping) or _STORED_PROMPT_PATH.search(path):
        yield "a stored prompt"
    if _MODEL_WITH_STATE.search(str(body.get("model"))):
        yield f"what the model `{body['model']}` looks up"
    yield from _hosted_tools(body)
    yield from _files_in(body)
    # These hold the keys of another protocol.
    for key in ("extra_body", "google", "generate_content_request"):
        for inner in _objects_in(body.get(key)):
            yield from _held_things("", _with_snake_keys(inner))


def _hosted_tools(holder: Mapping[str, Any]) -> Iterator[str]:
    for tool in _objects_in(holder.get("tools")):
        for kind in _kinds_of(tool):
            if not (_OWN_TOOL.fullmatch(kind) or _runs_on_client(kind, tool)):
                yield f"the hosted tool `{kind}`"
    # An item of the input may bring further tools.
    for item in _objects_in(holder.get("input")):
        if item.get("type") in ("additional_tools", "tool_search_output"):
            yield from _hosted_tools(item)


def _kinds_of(tool: Mapping[str, Any]) -> list[str]:
    """Return a tool's type. Anthropic's own functions have none, and Gemini's kinds are keys."""
    if tool.get("type"):
        return [str(tool["type"])]
    if "name" in tool:
        return []
    return [key for key, value in _with_snake_keys(tool).items() if value is not None]


def _runs_on_client(kind: str, tool: Mapping[str, Any]) -> bool:
    if kind == "shell":
        return all(place.get("type") == "local" for place in _objects_in(tool.get("environment")))
    return tool.get("execution") == "client"


def _files_in(holder: Mapping[str, Any]) -> Iterator[str]:
    for key, value in holder.items():
        if key in _FILE_KEYS and value:
            yield f"a stored file (`{key}`)"
        elif key in _URL_KEYS and isinstance(value, str) and _FETCHED_URL.match(value):
            yield f"a file at a URL (`{key}`)"
        elif key in _PART_KEYS:
            for part in _objects_in(value):
                if part.get("type") != "tool_use":
                    yield from _files_in(_with_snake_keys(part))


def _objects_in(value: object) -> list[Mapping[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, Mapping)]


def _with_snake_keys(value: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object with one spelling of its keys, of which Gemini takes two."""
    return {key if key.islower() else to_snake(key): inner for key, inner in value.items()}
