"""Keep the paths and the handles of one run of a coding agent out of its recording."""

import json
import re
from collections.abc import Mapping
from typing import Any

from gatewright.runtime.gateway.recording.matching import compared_texts
from gatewright.runtime.records.redaction.json_texts import any_of_pattern, map_strings, replacer

# What the programs draw at random and their models may repeat, though it is not shaped like an id:
# the number of a command that is still running, the file of a long output, and short commits.
_HANDLE = re.compile(
    r'Process running with session ID (\d+)|"session_id":(\d+),"|<command_sessions>running (\d+)'
    r"|/tool-results/(\w+)\.(?:txt|json)"
)
_RECENT_COMMITS = re.compile(r"^Recent commits:\n((?:[0-9a-f]{7,40} .*\n)+)", re.MULTILINE)


class LocalValues:
    """Exchanges those values for placeholders and back. It does nothing for any other agent."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        # By their names. The adapter adds to these as the attempt goes on.
        self._paths = paths
        # The name of each, by its value.
        self._handles: dict[str, str] = {}

    @property
    def values(self) -> list[str]:
        """Return the values that have placeholders."""
        return [*self._paths.values(), *self._handles]

    def note_handles(self, body: object) -> None:
        """Number the handles in a request that no earlier one had."""
        for text in compared_texts(body):
            handles = ["".join(groups) for groups in _HANDLE.findall(text)]
            for commits in _RECENT_COMMITS.findall(text):
                handles += [line.partition(" ")[0] for line in commits.splitlines()]
            for handle in handles:
                self._handles.setdefault(handle, f"handle-{len(self._handles) + 1}")

    def hide(self, value: object) -> Any:
        """Return a JSON value with placeholders."""
        if not self._paths:
            return value
        names = dict(self._handles)
        for name, path in self._paths.items():
            names |= dict.fromkeys([path, _json_escaped(path)], name)
        # A handle is a word of its own. A path may follow an option, as in `-I/usr`.
        start = r"(?:(?<![\w.])|(?<=\\[nrt])|(?=\W))"
        pattern = re.compile(rf"{start}(?:{any_of_pattern(names)})(?![\w-])")

        def hide_in(text: str) -> str:
            return pattern.sub(lambda found: _placeholder(names[found[0]]), text)

        return map_strings(value, hide_in)

    def restore(self, json_text: str) -> str:
        """Return a recorded reply with this run's values."""
        values = {name: handle for handle, name in self._handles.items()} | dict(self._paths)
        escaped = {_placeholder(name): _json_escaped(value) for name, value in values.items()}
        return replacer(escaped)(json_text)


def _placeholder(name: str) -> str:
    return f"[gatewright:{name}]"


def _json_escaped(text: str) -> str:
    return json.dumps(text)[1:-1]
