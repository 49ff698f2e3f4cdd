"""Import an ADK eval set."""

import re
from collections.abc import Mapping

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import (
    Carrier,
    Ids,
    criterion,
    inner,
    items,
    mapping,
    text,
)
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Location


def import_adk(carrier: Carrier, name: str, eval_set: Document) -> None:
    """Each turn becomes a case, with the reference conversation before it as its history."""
    cases, ids, top = list[Written](), Ids(), mapping(eval_set.value)
    carrier.leave_others(eval_set, _ADK_KEYS)
    if (settings := eval_set.place.location.file.with_name("test_config.json")).is_file():
        hint = "set `trajectory` on the Eval, and rules on its Gate"
        carrier.leave(Location(settings), "these criteria are not carried over", hint)
    sessions = [*items(inner(eval_set, _key(top, "eval_cases")) if top else eval_set)]
    # The oldest files are one conversation, as a plain list of turns.
    if sessions and "query" in mapping(sessions[0].value):
        sessions = [
            Document(
                {"name": name, "data": eval_set.value}, eval_set.place.rerouted({("data",): ()})
            )
        ]
    for session in sessions:
        written, history = mapping(session.value), list[Written]()
        carrier.leave_others(session, _ADK_KEYS)
        turns = [*items(inner(session, "conversation" if "conversation" in written else "data"))]
        id = text(_get(written, "eval_id") or written.get("name")) or name
        if not turns:
            carrier.leave(session.place, "this case is left out: it has no conversation")
        for number, turn in enumerate(turns, 1):
            asked, reference, calls = _turn(carrier, turn)
            told = f"The answer conveys the same as this one: {reference}"
            case: Written = {
                "id": ids.take(f"{id}/{number}" if turns[1:] else id),
                "turns": [*history],
                "input": asked,
            }
            case |= {"rubric": criterion(told) if reference else None}
            if asked:
                cases.append(said(case) | {"expected_calls": calls})
            else:
                carrier.leave(turn.place, "this turn is left out: its user says nothing in text")
            history += [
                {"role": "user", "content": asked},
                {"role": "assistant", "content": reference},
            ]
    own = text(_get(top, "eval_set_id"))
    id = carrier.new_id("eval", own, eval_set.place) if own else as_id(name)
    carrier.add_eval(
        id, cases, eval_set.place, trajectory={"match": "exact"}, description=top.get("description")
    )


def _camel(key: str) -> str:
    return re.sub(r"_(\w)", lambda letter: letter[1].upper(), key)


_SNAKE = [
    "eval_set_id",
    "name",
    "description",
    "eval_cases",
    "creation_timestamp",
    "eval_id",
    "data",
]
_SNAKE += ["conversation", "invocation_id", "user_content", "final_response", "intermediate_data"]
_SNAKE += ["query", "reference", "expected_tool_use", "tool_uses", "invocation_events"]
_ADK_KEYS = {*_SNAKE, *map(_camel, _SNAKE)}


def _key(written: Mapping[str, object], key: str) -> str:
    """ADK writes either spelling."""
    return key if key in written else _camel(key)


def _get(written: Mapping[str, object], key: str) -> object:
    return written.get(_key(written, key))


def _turn(carrier: Carrier, turn: Document) -> tuple[str, str, list[Written]]:
    written = mapping(turn.value)
    steps = inner(turn, _key(written, "intermediate_data"))
    for each in (turn, steps):
        carrier.leave_others(each, _ADK_KEYS)

    def spoken(old: str, new: str) -> str:
        parts = [*items(inner(inner(turn, _key(written, new)), "parts"))]
        for part in parts:
            carrier.leave_others(part, ["text"])
        return (
            text(written.get(old))
            or "\n".join(text(mapping(p.value).get("text")) for p in parts).strip()
        )

    events = map(mapping, as_list(_get(mapping(steps.value), "invocation_events")))
    parts = (
        part for event in events for part in as_list(mapping(event.get("content")).get("parts"))
    )
    listed = written.get("expected_tool_use") or _get(mapping(steps.value), "tool_uses")
    called = [call for part in parts if (call := _get(mapping(part), "function_call"))]
    uses = map(mapping, as_list(listed) or called)
    calls: list[Written] = [
        {
            "name": use.get("name") or use.get("tool_name"),
            "arguments": use.get("args") or use.get("tool_input") or {},
        }
        for use in uses
    ]
    return spoken("query", "user_content"), spoken("reference", "final_response"), calls
