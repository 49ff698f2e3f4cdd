"""Leave out of a question about a workspace what differs between runs of the same work.

A replay runs the agent's tools again, and the judge is shown what they print. The judge gets the
question as it is. Only the recording, its name, and the comparison with it have this form.
"""

import re
from collections.abc import Callable
from typing import Any

from gatewright.runtime.gateway.recording.coding_requests import sorted_lines, steady_output
from gatewright.runtime.gateway.recording.volatile import VolatileValue, find_volatile_values
from gatewright.runtime.records.redaction.json_texts import map_strings

# The tags are those of `judge_material`, and each ends in the same hash of all the material.
_ABOUT_A_WORKSPACE = re.compile(r"\A<conversation(-\w{8})>\n.*\n<diff-of-the-workspace\1>\n", re.S)
_START_OF_CALL = re.compile(r"^([\w-]+\(.*?\) -> )", re.MULTILINE)
_LEFT_OUT_COUNT = re.compile(r"[\d,]+(?= characters left out)")


def steady_question(messages: Any) -> Any:
    """Return a judge's messages, or its request, in that form. Any others stay as they are."""
    return map_strings(messages, _steady_text)


def _steady_text(text: str) -> str:
    found = _ABOUT_A_WORKSPACE.match(text)
    if found is None:
        return text
    suffix = found[1]
    # The dates, times and ids that the tools printed, each with its first place among them.
    printed: dict[str, str] = {}
    count = 0

    def leave_out(value: VolatileValue) -> str:
        nonlocal count
        count += 1
        printed.setdefault(value.text, f"[{value.kind} {count}]")
        return f"[{value.kind}]"

    def as_repeated(section: str) -> str:
        return _with_values(section, lambda value: printed.get(value.text, value.text))

    def steady_calls(section: str) -> str:
        _, *parts = _START_OF_CALL.split(_LEFT_OUT_COUNT.sub("", section))
        calls = []
        for call, result in zip(parts[::2], parts[1::2], strict=True):
            calls.append(as_repeated(call))
            calls.append(_with_values(sorted_lines(steady_output(result)), leave_out))
        return "\n".join(calls) if calls else section

    text = _with_section(text, f"tool-calls{suffix}", steady_calls)
    text = _with_section(text, f"diff-of-the-workspace{suffix}", as_repeated)
    text = _with_section(text, f"answer{suffix}", as_repeated)
    return text.replace(f"{suffix}>", ">")


def _with_section(text: str, tag: str, change: Callable[[str], str]) -> str:
    return re.sub(rf"(?s)(?<=<{tag}>\n).*\n(?=</{tag}>)", lambda found: change(found[0]), text)


def _with_values(text: str, change: Callable[[VolatileValue], str]) -> str:
    """Return a text in which `change` has had each date, time and id."""
    pieces = []
    end = 0
    for value in find_volatile_values(text):
        pieces += [text[end : value.start], change(value)]
        end = value.end
    return "".join(pieces) + text[end:]
