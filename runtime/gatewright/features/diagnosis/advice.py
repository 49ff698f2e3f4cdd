"""What usually answers for each kind of failure, and what usually mends it."""

from typing import NamedTuple


class RepairAdvice(NamedTuple):
    """Where to look for one kind of failure, and what to do there."""

    # The kinds of surface, the likeliest first.
    surface_kinds: tuple[str, ...]
    action: str


_GENERAL = RepairAdvice(
    ("prompt", "skill", "file", "code"), "Give the target what it lacks to answer these"
)
_ON_TOOLS = RepairAdvice(("tool", "prompt"), "Make plain when each tool applies and what it takes")
_ON_ERRORS = RepairAdvice(("code",), "Mend the error")
_ON_RETRIEVAL = RepairAdvice(("file", "tool"), "Improve what is retrieved")
_BY_KIND_OF_CAUSE = {
    "required_tools": _ON_TOOLS,
    "forbidden_tools": _ON_TOOLS,
    "trajectory": _ON_TOOLS,
    "process": _ON_TOOLS,
    "exception": _ON_ERRORS,
    "exit": _ON_ERRORS,
    "crash": _ON_ERRORS,
    "bad-reply": _ON_ERRORS,
    "grounding": _ON_RETRIEVAL,
    "retrieval": _ON_RETRIEVAL,
    "timeout": RepairAdvice(("code", "agent"), "Remove the wait, or raise `timeout_seconds`"),
    "truncated": RepairAdvice(("model", "prompt"), "Ask for less, or raise `max_tokens`"),
    "json_schema": RepairAdvice(("prompt", "code"), "State the form of the output, and check it"),
}

RISKS_BY_KIND_OF_SURFACE = {
    "prompt": "A prompt steers every case, so others may change too.",
    "skill": "Other agents may use the same skill.",
    "code": "Other paths may run through the same code.",
    "tool": "A new description can draw calls away from other tools.",
    "model": "Another model or setting changes cost and latency too.",
}


def advice_for(kind_of_cause: str) -> RepairAdvice:
    """Return the advice on a kind of cause, or general advice if there is none for it."""
    return _BY_KIND_OF_CAUSE.get(kind_of_cause, _GENERAL)
