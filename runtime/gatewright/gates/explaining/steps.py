"""The tool calls of two trials, aligned so that a dropped, added or changed one is plain."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from gatewright.gates.earlier_answer import AlignedCall, CallChange
from gatewright.runtime.records.step_numbers import step_numbers
from gatewright.runtime.records.trial import Trial
from gatewright.spec.text_differences import around_difference


class _Call(NamedTuple):
    # A hand-off that no tool call made has none.
    number: int | None
    name: str
    arguments: str


_Row = tuple[_Call | None, _Call | None]


class AlignedSteps(NamedTuple):
    """Some rows of two trials' calls, and how many others are left out."""

    rows: list[AlignedCall]
    more: int


def aligned_steps(before: Trial, after: Trial, most: int, characters: int) -> AlignedSteps:
    """Return at most so many rows, with that many characters of each call's arguments.

    Calls that are the same on both sides are the first to be left out.
    """
    rows = list(_aligned(_calls_of(before), _calls_of(after)))
    are_comparable = _has_known_steps(before) and _has_known_steps(after)
    changes = [_change_of(row, are_comparable) for row in rows]
    differing_first = sorted(range(len(rows)), key=lambda index: changes[index] == "same")
    shown = sorted(differing_first[:most])
    described = [_describe(rows[index], changes[index], characters) for index in shown]
    return AlignedSteps(described, more=len(rows) - len(shown))


def _has_known_steps(trial: Trial) -> bool:
    """Return whether a call that is not listed was not made. A crash takes its report with it."""
    return trial.answer is not None or bool(_calls_of(trial))


def _calls_of(trial: Trial) -> list[_Call]:
    numbers = step_numbers(trial)
    calls = []
    for index, step in enumerate(trial.trajectory or ()):
        if step.kind == "model":
            continue
        name = step.name if step.kind == "tool" else f"hand-off to {step.name}"
        calls.append(_Call(numbers.get(index), name, _arguments_text(step.arguments)))
    return calls


def _arguments_text(arguments: object) -> str:
    if arguments is None or arguments == {}:
        return ""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, sort_keys=True)


def _aligned(before: Sequence[_Call], after: Sequence[_Call]) -> Iterator[_Row]:
    """Yield equal calls beside each other, and between those the calls of the same tool."""
    old_keys = [(call.name, call.arguments) for call in before]
    new_keys = [(call.name, call.arguments) for call in after]
    for _, old, new in _stretches(old_keys, new_keys):
        yield from _aligned_by_name(before[old], after[new])


def _aligned_by_name(before: Sequence[_Call], after: Sequence[_Call]) -> Iterator[_Row]:
    old_names = [call.name for call in before]
    new_names = [call.name for call in after]
    for are_equal, old, new in _stretches(old_names, new_names):
        if are_equal:
            yield from zip(before[old], after[new], strict=True)
        else:
            yield from ((call, None) for call in before[old])
            yield from ((None, call) for call in after[new])


def _stretches(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[bool, slice, slice]]:
    """Yield whether the two lists are equal in each stretch, and its place in both."""
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new
    ).get_opcodes():
        yield tag == "equal", slice(old_start, old_end), slice(new_start, new_end)


def _change_of(row: _Row, are_comparable: bool) -> CallChange:
    before, after = row
    if before and after:
        return "same" if before.arguments == after.arguments else "changed"
    if are_comparable:
        return "dropped" if before else "added"
    return "before" if before else "after"


def _describe(row: _Row, change: CallChange, characters: int) -> AlignedCall:
    before, after = row
    old, new = around_difference(
        before.arguments if before else "", after.arguments if after else "", characters
    )
    return AlignedCall(
        change=change,
        before=f"{before.name} {old}".rstrip() if before else None,
        after=f"{after.name} {new}".rstrip() if after else None,
        step_before=before.number if before else None,
        step_after=after.number if after else None,
    )
