"""The wording of the first model request that differs between two trials."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.gates.cause_result import FirstRequest
    from gatewright.gates.verdict import CaseChange, GateResult

_MESSAGE_CHARACTERS = 600
_MOST_LINES = 3
_OF_THE_AGENT = ("changed", "added", "dropped")
_TELLING_FIRST = (*_OF_THE_AGENT, "follows", "same")


def request_facts(result: "GateResult") -> dict[str, list[str]]:
    """Return a line for each way in which the requests of broken cases first differ.

    If no two trials show a changed request, an incremental check's recordings may.
    """
    recorded = recorded_difference(result)
    has_own = any(case.request and case.request.kind in _OF_THE_AGENT for case in result.cases)
    if recorded and not has_own:
        return {"differs": [recorded]}
    groups: dict[tuple[int, int, str | None], list[CaseChange]] = defaultdict(list)
    for case in result.cases:
        if case.request:
            rank = _TELLING_FIRST.index(case.request.kind)
            groups[rank, case.request.call, case.request.part].append(case)
    facts: dict[str, list[str]] = defaultdict(list)
    for key in sorted(groups, key=lambda key: key[0])[:_MOST_LINES]:
        request = groups[key][0].request
        if request:
            label = "requests" if request.kind == "same" else "differs"
            facts[label].append(f"{_name_cases(groups[key])}, {describe_request(request)}")
    return dict(facts)


def recorded_difference(result: "GateResult") -> str | None:
    """Return where an incremental check first left its recordings."""
    difference = result.incremental.first_difference if result.incremental else None
    if difference is None:
        return None
    message = excerpt(difference.message, _MESSAGE_CHARACTERS)
    return f"`{difference.case}`, {_first_at(difference.call + 1, message)}"


def describe_request(request: "FirstRequest", *, quotes: bool = True) -> str:
    """Return which call differs and how, and whether an earlier reply explains that."""
    other_reply = f"the model had answered call {request.other_reply} differently"
    if request.kind == "same":
        return _describe_sameness(request)
    text = _first_at(request.call, _describe_change(request, quotes))
    if request.other_turn:
        return f"{text}, only because the user had said something else in turn {request.other_turn}"
    if request.kind == "follows":
        return f"{text}, only because {other_reply}"
    return f"{text}; {other_reply}, which may be why" if request.other_reply else text


def _describe_change(request: "FirstRequest", quotes: bool) -> str:
    from gatewright.runtime.gateway.recording.matching import describe_change

    if request.kind == "added":
        return "the earlier trial made no such call"
    if request.kind == "dropped":
        return "the earlier trial made this call, and the new one does not"
    if request.part is None:
        return "only one of the trials made this call"
    if not quotes:
        return f"{request.part} differs"
    change = describe_change(f"{request.part} was", request.before or "", request.after or "")
    return excerpt(change, _MESSAGE_CHARACTERS)


def _describe_sameness(request: "FirstRequest") -> str:
    requests = "model request" if request.call == 1 else f"{request.call} model requests"
    text = f"the same {requests} as the old agent's"
    if request.has_fresh_values:
        text += ", apart from timestamps or random ids"
    if request.other_reply:
        return f"{text}; the model answered call {request.other_reply} differently"
    return f"{text}, and the model answered both alike"


def _first_at(call: int, text: str) -> str:
    return f"first at call {call}: {text}"


def _name_cases(cases: "Sequence[CaseChange]") -> str:
    first = f"`{cases[0].id}`"
    return f"{first} (like {counted(len(cases) - 1, 'other case')})" if cases[1:] else first
