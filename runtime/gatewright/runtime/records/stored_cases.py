"""The cases of a run, kept beside it so that it can be shown and judged without its project."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from gatewright.compiler.plan import Case, Check, Plan
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.long_json import Batched, stored_line
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run, read_stored
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Location

CASES_FILE = "cases.json"
_MOST_CHARACTERS = 2000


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
class StoredCase:
    """What is kept of one case, without secrets."""

    input: Annotated[str, Field(description="The start of it.")]
    expected: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    metrics: Annotated[tuple[str, ...], Field(description="One for each check, in order.")]
    min_trials: int = 1
    attack: Attack | None = None

    def __post_init__(self) -> None:
        self.tags = _shared(self.tags)
        self.metrics = _shared(self.metrics)


class Cases(Record):
    """What a run's trials were asked."""

    format: Literal[1]
    cases: dict[str, StoredCase]

    @classmethod
    def of(cls, cases: Iterable[Case], plan: Plan) -> "Cases":
        """Return what is kept of these cases."""
        redactor = Redactor(plan)
        return cls(format=1, cases={case.id: _stored_case(case, redactor) for case in cases})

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

    def dump(batch: Mapping[str, Case]) -> object:
        stored = {id: _stored_case(case, redactor) for id, case in batch.items()}
        return Cases(format=1, cases=stored).model_dump(mode="json")["cases"]

    write_atomically(folder / CASES_FILE, stored_line({"format": 1, "cases": Batched(cases, dump)}))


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


def _stored_case(case: Case, redactor: Redactor) -> StoredCase:
    return StoredCase(
        input=redactor.text(input_text(case))[:_MOST_CHARACTERS],
        expected=tuple(redactor.text(text)[:_MOST_CHARACTERS] for text in as_list(case.expected)),
        tags=case.tags,
        metrics=tuple(check.metric for check in case.checks),
        min_trials=case.min_trials,
        attack=Attack.of(case),
    )
