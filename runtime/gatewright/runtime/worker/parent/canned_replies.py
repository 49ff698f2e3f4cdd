"""Tell a worker of a case's fakes, and choose the canned reply to each call that it meets."""

from collections.abc import Sequence
from typing import Any

from gatewright.runtime.contract.request import Request
from gatewright.runtime.matching.arguments import ArgumentComparer
from gatewright.runtime.worker.wire import Wire
from gatewright.spec.cases import ToolReply

# The error of a call that no canned reply fits.
NO_CANNED_REPLY = "nothing is known for these arguments"


def describe_fakes(request: Request, *, must_find_all: bool) -> Wire:
    """Return the tools that a case fakes, the arguments that choose their replies, and faults."""
    deciding_arguments: dict[str, list[str]] = {}
    for canned in request.tool_replies:
        deciding_arguments.setdefault(canned.tool, []).extend(canned.when)
    faults = request.tool_faults
    names = list(deciding_arguments) + [fault["tool"] for fault in faults]
    return {
        "names": list(dict.fromkeys(names)),
        "replied": deciding_arguments,
        "faults": faults,
        "must_find_all": must_find_all,
    }


def choose_reply(replies: Sequence[ToolReply], tool: str, arguments: dict[str, Any]) -> Wire:
    """Return the reply for a worker's fake. A call that none fits fails, and never runs."""
    canned = find_canned_reply(replies, tool, arguments)
    if canned is None:
        return {"reply": None, "error": NO_CANNED_REPLY, "arguments": arguments}
    return {"reply": canned.reply, "error": canned.error, "arguments": arguments}


def find_canned_reply(
    replies: Sequence[ToolReply], tool: str, arguments: dict[str, Any]
) -> ToolReply | None:
    """Return the first of a case's replies that fits a call."""
    comparer = ArgumentComparer(is_text_loose=False, allows_extras=True, ignores_case=True)
    for canned in replies:
        if (
            canned.tool == tool
            and not comparer.compare_arguments(canned.when, arguments, {}).differences
        ):
            return canned
    return None
