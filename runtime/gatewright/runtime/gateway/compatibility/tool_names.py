"""Give a model aliases for tools whose names OpenAI's protocol does not allow.

MCP allows dots and 128 characters. Only the provider ever sees an alias.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from gatewright.runtime.gateway.compatibility.requests import function_name, objects_in
from gatewright.runtime.interface.seams import Completion
from gatewright.spec.fingerprint import fingerprint

_LONGEST = 64
_DIGEST_LENGTH = 8
_NOT_ALLOWED = re.compile(r"[^a-zA-Z0-9_-]")


class ToolNames:
    """The one-to-one map between the tool names in a request and those that the model is given."""

    def __init__(self, body: Mapping[str, Any]) -> None:
        offered = _names(body.get("tools"))
        called = {name for each in body["messages"] for name in _names(each.get("tool_calls"))}
        self.aliases = aliases_for(offered, taken=())
        # A name that the model made up comes second, so that it moves no alias of a real tool.
        self.aliases |= aliases_for(called - offered, taken={*offered, *self.aliases.values()})

    def in_request(self, body: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the body with aliases in its tools, its `tool_choice` and its earlier calls."""
        if not self.aliases:
            return body
        messages = [_with_calls_renamed(each, self.aliases) for each in body["messages"]]
        renamed: dict[str, Any] = {**body, "messages": messages}
        if isinstance(body.get("tools"), list):
            renamed["tools"] = [_renamed(tool, self.aliases) for tool in body["tools"]]
        if "tool_choice" in body:
            renamed["tool_choice"] = _renamed(body["tool_choice"], self.aliases)
        return renamed

    def in_reply(self, completion: Completion) -> Completion:
        """Return the reply with the real names, also in the body that a recording keeps."""
        real = {alias: name for name, alias in self.aliases.items()}
        if not any(call.name in real for call in completion.tool_calls):
            return completion
        body = json.loads(completion.raw)
        choice = body["choices"][0]
        choice["message"] = _with_calls_renamed(choice["message"], real)
        calls = [
            replace(call, name=real.get(call.name, call.name)) for call in completion.tool_calls
        ]
        return replace(completion, tool_calls=calls, raw=json.dumps(body))


def aliases_for(names: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """Return a distinct alias for each name that is not allowed. The order of names is no matter.

    `files.read` becomes `files_read`. An alias that is taken or too long ends in a digest.
    """
    ordered = sorted(names)
    used = {*ordered, *taken}
    aliases = {}
    for name in ordered:
        alias = _NOT_ALLOWED.sub("_", name)
        if alias == name and len(name) <= _LONGEST:
            continue
        stem = alias[: _LONGEST - _DIGEST_LENGTH - 1]
        while alias in used or len(alias) > _LONGEST:
            alias = f"{stem}_{fingerprint([name, alias])[:_DIGEST_LENGTH]}"
        used.add(alias)
        aliases[name] = alias
    return aliases


def _names(items: object) -> set[str]:
    return {name for each in objects_in(items) if (name := function_name(each))}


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
