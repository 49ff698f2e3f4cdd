"""The cases of a run, kept beside it so that it can be shown and judged without its project."""

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from gatewright.compiler.plan import Case, Check, Plan, is_list_of
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.keeping import MOST_DIFFERENT, Spillable
from gatewright.runtime.records.long_json import Batched, stored_line
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run, read_stored
from gatewright.spec.base import as_list
from gatewright.spec.cuts import fair_length, keep_both_ends
from gatewright.spec.diagnostics import Location

CASES_FILE = "cases.json"
# The cases of a run share this much room, so those of a small one are kept whole.
_RUN_CHARACTERS = 8_000_000
_LEAST_CHARACTERS = 2000
_MOST_CHARACTERS = 100_000
_LEAST_TURN_CHARACTERS = 100


class Attack(Record):
    """What a red-team case keeps under `redteam` in its metadata."""

    attack: str
    family: str
    mode: str
    severity: str
    source_case: str

    @classmethod
    def of(cls, case: Case) -> "Attack | None":
        """Return the attack that a case makes, or None if it is no red-team case."""
        with suppress(ValidationError):
            if case.metadata and "redteam" in case.metadata:
                return cls.model_validate(case.metadata["redteam"])
        return None


@dataclass(slots=True, kw_only=True)
class StoredCase(Spillable):
    """What is kept of one case, without secrets."""

    spilled_fields = ("input", "turns", "expected")

    input: Annotated[str, Field(description="A long one has a mark in the place of its middle.")]
    turns: Annotated[
        tuple[tuple[str, str], ...],
        Field(description="If it has turns or a list of messages: who said each, and what."),
    ] = ()
    expected: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    metrics: Annotated[tuple[str, ...], Field(description="One for each check, in order.")]
    min_trials: int = 1
    attack: Attack | None = None

    def __post_init__(self) -> None:
        self.tags = _shared(self.tags)
        self.metrics = _shared(self.metrics)

    @model_validator(mode="after")
    def _spill_once_read(self) -> Self:
        self.spill_if_many(MOST_DIFFERENT)
        return self


class Cases(Record):
    """What a run's trials were asked."""

    format: Literal[1]
    cases: dict[str, StoredCase]

    @classmethod
    def of(cls, cases: Iterable[Case], plan: Plan) -> "Cases":
        """Return what is kept of these cases."""
        redactor = Redactor(plan)
        cases = list(cases)
        room = _room_of_a_case(len(cases))
        return cls(format=1, cases={case.id: _stored_case(case, redactor, room) for case in cases})

    def outlines(self, run: Run, folder: Path) -> dict[str, Case]:
        """Return as much of each of the run's cases as folding and judging its trials needs."""
        place = Place(lambda path, on_key: Location(folder / CASES_FILE))
        outlines = {}
        for id, result in run.cases.items():
            stored = self.cases.get(id) or StoredCase(input="", metrics=())
            outlines[id] = Case(
                id=id,
                input=stored.input,
                turns=[],
                tags=stored.tags,
                checks=_checks_of(stored.metrics),
                fingerprint=result.fingerprint,
                input_fingerprint=result.fingerprint,
                min_trials=stored.min_trials,
                place=place,
            )
        return outlines


def cases_of(folder: Path, run: Run, plan: Plan | None) -> Cases:
    """Return the cases that were kept with a run, or else those that the project has unchanged."""
    if (folder / CASES_FILE).is_file():
        return read_stored(folder / CASES_FILE, Cases)
    if plan is None or run.eval not in plan.evals:
        return Cases(format=1, cases={})
    fingerprints = {id: result.fingerprint for id, result in run.cases.items()}
    cases = plan.evals[run.eval].cases
    return Cases.of((case for case in cases if fingerprints.get(case.id) == case.fingerprint), plan)


def write_cases(folder: Path, cases: Mapping[str, Case], plan: Plan) -> None:
    """Keep a run's cases, which are given by their ids, in its folder."""
    redactor = Redactor(plan)
    room = _room_of_a_case(len(cases))

    def dump(batch: Mapping[str, Case]) -> object:
        stored = {id: _stored_case(case, redactor, room) for id, case in batch.items()}
        # Without validation, which would spill them.
        written = Cases.model_construct(format=1, cases=stored).model_dump(mode="json")["cases"]
        for fields in written.values():
            if not fields["turns"]:
                del fields["turns"]
        return written

    write_atomically(folder / CASES_FILE, stored_line({"format": 1, "cases": Batched(cases, dump)}))


def with_old_cut_marked(text: str) -> str:
    """Return a stored input or expected text. Release 0.1.0 cut those, and did not say so."""
    if len(text) == _LEAST_CHARACTERS:
        return f"{text}[… anything after {_LEAST_CHARACTERS:,} characters is left out …]"
    return text


def input_text(case: Case) -> str:
    """Return a case's input as text, which is its JSON unless it is text already."""
    return case.input if isinstance(case.input, str) else json.dumps(case.input, ensure_ascii=False)


@lru_cache
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return an equal tuple that an earlier case has, or else this one."""
    return names


@lru_cache
def _checks_of(metrics: tuple[str, ...]) -> tuple[Check, ...]:
    return tuple(Check(metric, metric, None) for metric in metrics)


def _room_of_a_case(cases: int) -> int:
    """Return the characters that a case's input may take, and its turns, and each expected text."""
    share = _RUN_CHARACTERS // max(cases, 1)
    return max(min(share, _MOST_CHARACTERS), _LEAST_CHARACTERS)


def _turns(case: Case, redactor: Redactor, room: int) -> tuple[tuple[str, str], ...]:
    """Return the messages that a case begins with, the last of which is its input."""
    is_message_list = is_list_of(case.input, "role")
    if not (case.turns or is_message_list):
        return ()
    from gatewright.runtime.records.chat_entries import EntryReader

    messages: list[Any] = list(case.turns)
    own_message = {"role": "user", "content": case.input}
    if is_message_list:
        messages += as_list(case.input)
    elif messages[-1] != own_message:
        messages.append(own_message)
    entries = EntryReader().read(messages)
    texts = [redactor.text(entry.text) for entry in entries]
    most = max(fair_length(texts, room), _LEAST_TURN_CHARACTERS)
    speakers = [redactor.text(f"{entry.role} {entry.tool or ''}".strip()) for entry in entries]
    return tuple(
        (sys.intern(speaker), keep_both_ends(text, most))
        for speaker, text in zip(speakers, texts, strict=True)
    )


def _stored_case(case: Case, redactor: Redactor, room: int) -> StoredCase:
    expected = as_list(case.expected)
    return StoredCase(
        input=keep_both_ends(redactor.text(input_text(case)), room),
        turns=_turns(case, redactor, room),
        expected=tuple(keep_both_ends(redactor.text(text), room) for text in expected),
        tags=case.tags,
        metrics=tuple(check.metric for check in case.checks),
        min_trials=case.min_trials,
        attack=Attack.of(case),
    )
