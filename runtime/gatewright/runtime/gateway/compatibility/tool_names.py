"""Give a model aliases for tools whose names OpenAI's protocol does not allow.

MCP allows dots and 128 characters. Only the provider ever sees an alias.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from gatewright.runtime.gateway.compatibility.chat_requests import function_name, objects_in
from gatewright.runtime.interface.seams import Completion
from gatewright.spec.fingerprint import fingerprint

_MAX_NAME_LENGTH = 64
_DIGEST_LENGTH = 8
_NOT_ALLOWED = re.compile(r"[^a-zA-Z0-9_-]")


class ToolAliases:
    """The one-to-one map between the tool names in a request and those that the model is given."""

    def __init__(self, body: Mapping[str, Any]) -> None:
        offered = _function_names(body.get("tools"))
        called: set[str] = set()
        for message in body["messages"]:
            called |= _function_names(message.get("tool_calls"))
        self.aliases = aliases_for(offered, taken=())
        # A name that the model made up comes second, so that it moves no alias of a real tool.
        self.aliases |= aliases_for(called - offered, taken={*offered, *self.aliases.values()})

    def apply_to_request(self, body: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the body with aliases in its tools, its `tool_choice` and its earlier calls."""
        if not self.aliases:
            return body
        messages = [_with_calls_renamed(message, self.aliases) for message in body["messages"]]
        renamed: dict[str, Any] = {**body, "messages": messages}
        if isinstance(body.get("tools"), list):
            renamed["tools"] = [_renamed(tool, self.aliases) for tool in body["tools"]]
        if "tool_choice" in body:
            renamed["tool_choice"] = _renamed(body["tool_choice"], self.aliases)
        return renamed

    def restore_in_reply(self, completion: Completion) -> Completion:
        """Return the reply with the real names, also in the body that a recording keeps."""
        real_names = {alias: name for name, alias in self.aliases.items()}
        if not any(call.name in real_names for call in completion.tool_calls):
            return completion
        body = json.loads(completion.raw)
        choice = body["choices"][0]
        choice["message"] = _with_calls_renamed(choice["message"], real_names)
        calls = [
            replace(call, name=real_names.get(call.name, call.name))
            for call in completion.tool_calls
        ]
        return replace(completion, tool_calls=calls, raw=json.dumps(body))


def aliases_for(names: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """Return a distinct alias for each name that is not allowed, whatever the names' order.

    `files.read` becomes `files_read`. An alias that is taken or too long ends in a digest.
    """
    ordered = sorted(names)
    used = {*ordered, *taken}
    aliases = {}
    for name in ordered:
        alias = _NOT_ALLOWED.sub("_", name)
        if alias == name and len(name) <= _MAX_NAME_LENGTH:
            continue
        stem = alias[: _MAX_NAME_LENGTH - _DIGEST_LENGTH - 1]
        while alias in used or len(alias) > _MAX_NAME_LENGTH:
            alias = f"{stem}_{fingerprint([name, alias])[:_DIGEST_LENGTH]}"
        used.add(alias)
        aliases[name] = alias
    return aliases


def _function_names(items: object) -> set[str]:
    names = set()
    for item in objects_in(items):
        name = function_name(item)
        if name:
            names.add(name)
    return names


def _with_calls_renamed(message: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    calls = message.get("tool_calls")
    if not isinstance(calls, list):
        return message
    return {**message, "tool_calls": [_renamed(call, names) for call in calls]}


def _renamed(item: Any, names: Mapping[str, str]) -> Any:
    name = function_name(item)
    if name is None or name not in names:
        return item
    return {**item, "function": {**item["function"], "name": names[name]}}
