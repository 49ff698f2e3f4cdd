"""The tool calls that the fakes in place have made fail.

A framework may hide why a tool failed, so the fakes note the reason here for its driver to find.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class _FailedCall(NamedTuple):
    tool: str
    # Those of the call's arguments that decided its reply.
    arguments: Mapping[str, Any]
    reason: str


_failed_calls: list[_FailedCall] = []


def note_failure(tool: str, arguments: Mapping[str, Any], reason: str) -> None:
    """Keep why a fake made a call fail."""
    _failed_calls.append(_FailedCall(tool, arguments, reason))


def failure_of(tool: str, arguments: Any) -> str | None:
    """Return why a fake made this call fail, if one did. Each failure is given once."""
    asked = arguments if isinstance(arguments, Mapping) else {}
    for index, call in enumerate(_failed_calls):
        agrees = (asked.get(name, value) == value for name, value in call.arguments.items())
        if call.tool == tool and all(agrees):
            del _failed_calls[index]
            return call.reason
    return None


def forget_failures() -> None:
    """Drop the failures that nothing has asked for."""
    _failed_calls.clear()
