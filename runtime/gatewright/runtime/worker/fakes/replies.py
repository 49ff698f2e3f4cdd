"""Tell a worker of a case's fakes, and choose the canned reply to each call that it meets."""

from collections.abc import Sequence
from typing import Any

from gatewright.runtime.matching.arguments import Comparer
from gatewright.runtime.targets.base import Call
from gatewright.runtime.worker.child.main import Wire
from gatewright.spec.cases import ToolReply


def describe_fakes(call: Call) -> Wire:
    replied: dict[str, list[str]] = {}
    for canned in call.request.tool_replies:
        replied.setdefault(canned.tool, []).extend(canned.when)
    faults = call.request.tool_faults
    return {
        "names": list(dict.fromkeys([*replied, *(fault["tool"] for fault in faults)])),
        "replied": replied,
        "faults": faults,
        # In a workload, a tool may be another member's.
        "must_find_all": call.node is None,
    }


def choose_reply(replies: Sequence[ToolReply], tool: str, arguments: dict[str, Any]) -> Wire:
    """Return the first reply that fits. A call that none fits fails, and never runs for real."""
    comparer = Comparer(is_text_loose=False, allows_extras=True, ignores_case=True)
    for canned in replies:
        if canned.tool == tool and not comparer.arguments(canned.when, arguments, {}).differences:
            return {"reply": canned.reply, "error": canned.error, "arguments": arguments}
    return {"reply": None, "error": "nothing is known for these arguments", "arguments": arguments}
