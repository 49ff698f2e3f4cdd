"""Import an eval set of Google's Agent Development Kit (ADK).

Each turn of a conversation becomes a case, with the reference conversation before it as its
history. ADK writes its keys either in snake case or in camel case.
"""

import re
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.cases import CaseIds, literal_criterion
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    ForeignFile,
    child,
    child_items,
    child_text,
    list_items,
    mapping_of,
    text_of,
)
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Location

_SNAKE_CASE_KEYS = (
    # Of an eval set.
    "eval_set_id",
    "name",
    "description",
    "eval_cases",
    "creation_timestamp",
    # Of a conversation.
    "eval_id",
    "data",
    "conversation",
    # Of a turn.
    "invocation_id",
    "user_content",
    "final_response",
    "intermediate_data",
    "tool_uses",
    "invocation_events",
    # Of a turn in the older format.
    "query",
    "reference",
    "expected_tool_use",
)


def _camel_case(key: str) -> str:
    return re.sub(r"_(\w)", lambda letter: letter[1].upper(), key)


_IMPORTED_KEYS = {*_SNAKE_CASE_KEYS, *map(_camel_case, _SNAKE_CASE_KEYS)}


class _ReferenceTurn(NamedTuple):
    """What the user says in one turn, and what the agent should do and answer."""

    user_text: str
    answer: str
    tool_calls: list[DraftMapping]


def recognises(file: ForeignFile) -> bool:
    """Return whether the file is an eval set, a list of conversations or a list of turns."""
    return any(key in file.first_mapping for key in ("eval_cases", "evalCases", "data", "query"))


def import_file(conversion: Conversion, file: ForeignFile) -> None:
    """Draft an Eval from the eval set."""
    eval_set = file.document
    conversion.warn_of_other_keys(eval_set, _IMPORTED_KEYS)
    criteria_file = file.path.with_name("test_config.json")
    if criteria_file.is_file():
        hint = "set `trajectory` on the Eval, and rules on its Gate"
        conversion.warn(Location(criteria_file), "these criteria are not carried over", hint)

    case_ids = CaseIds()
    cases = []
    for conversation in _conversations(file):
        cases += _convert_conversation(conversion, conversation, file.name, case_ids)

    name = text_of(_either_spelling(eval_set, "eval_set_id").value)
    eval_id = conversion.allocate_id("eval", name, eval_set.place) if name else as_id(file.name)
    settings = {
        "trajectory": {"match": "exact"},
        "description": child(eval_set, "description").value,
    }
    conversion.add_eval(eval_id, cases, eval_set.place, settings=settings)


def _conversations(file: ForeignFile) -> list[Document]:
    eval_set = file.document
    if isinstance(eval_set.value, dict):
        conversations = list_items(_either_spelling(eval_set, "eval_cases"))
    else:
        conversations = list_items(eval_set)

    # The oldest files are one conversation, as a plain list of turns.
    if conversations and "query" in mapping_of(conversations[0].value):
        place = eval_set.place.rerouted({("data",): ()})
        return [Document({"name": file.name, "data": eval_set.value}, place)]
    return conversations


def _convert_conversation(
    conversion: Conversion, conversation: Document, default_name: str, case_ids: CaseIds
) -> list[DraftMapping]:
    conversion.warn_of_other_keys(conversation, _IMPORTED_KEYS)
    values = mapping_of(conversation.value)
    written_name = _either_spelling(conversation, "eval_id").value or values.get("name")
    name = text_of(written_name) or default_name
    sources = child_items(conversation, "conversation" if "conversation" in values else "data")
    if not sources:
        conversion.warn(conversation.place, "this case is left out: it has no conversation")

    cases = []
    history: list[DraftMapping] = []
    for number, source in enumerate(sources, start=1):
        turn = _read_turn(conversion, source)
        case_id = case_ids.allocate(f"{name}/{number}" if len(sources) > 1 else name)
        if turn.user_text:
            cases.append(_case_of(case_id, turn, history))
        else:
            conversion.warn(source.place, "this turn is left out: its user says nothing in text")
        history.append({"role": "user", "content": turn.user_text})
        history.append({"role": "assistant", "content": turn.answer})
    return cases


def _case_of(case_id: str, turn: _ReferenceTurn, history: list[DraftMapping]) -> DraftMapping:
    case = without_empty_values({"id": case_id, "turns": list(history), "input": turn.user_text})
    if turn.answer:
        criterion = f"The answer conveys the same as this one: {turn.answer}"
        case["rubric"] = literal_criterion(criterion)
    # An empty list is kept, since it says that no tool may be called.
    case["expected_calls"] = turn.tool_calls
    return case


def _read_turn(conversion: Conversion, turn: Document) -> _ReferenceTurn:
    steps = _either_spelling(turn, "intermediate_data")
    conversion.warn_of_other_keys(turn, _IMPORTED_KEYS)
    conversion.warn_of_other_keys(steps, _IMPORTED_KEYS)
    user_text = _content_text(conversion, _either_spelling(turn, "user_content"))
    answer = _content_text(conversion, _either_spelling(turn, "final_response"))
    return _ReferenceTurn(
        user_text=child_text(turn, "query") or user_text,
        answer=child_text(turn, "reference") or answer,
        tool_calls=[_expected_call(use) for use in _tool_uses(turn, steps)],
    )


def _content_text(conversion: Conversion, content: Document) -> str:
    texts = []
    for part in child_items(content, "parts"):
        conversion.warn_of_other_keys(part, ["text"])
        texts.append(child_text(part, "text"))
    return "\n".join(texts).strip()


def _tool_uses(turn: Document, steps: Document) -> list[object]:
    """Return the calls that a turn lists or, if it lists none, those among its events."""
    listed = child(turn, "expected_tool_use").value or _either_spelling(steps, "tool_uses").value
    uses = as_list(listed)
    if uses:
        return uses

    calls = []
    for event in list_items(_either_spelling(steps, "invocation_events")):
        for part in child_items(child(event, "content"), "parts"):
            call = _either_spelling(part, "function_call").value
            if call:
                calls.append(call)
    return calls


def _expected_call(tool_use: object) -> DraftMapping:
    use = mapping_of(tool_use)
    return {
        "name": use.get("name") or use.get("tool_name"),
        "arguments": use.get("args") or use.get("tool_input") or {},
    }


def _either_spelling(document: Document, key: str) -> Document:
    """Return what stands under a key in snake case, or else under the same key in camel case."""
    if key in mapping_of(document.value):
        return child(document, key)
    return child(document, _camel_case(key))
