"""The cases of a run, kept beside it so that it can be shown and judged without its project."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from gatewright.compiler.plan import Case, Check, Plan
from gatewright.compiler.problems import Place
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run, read_stored
from gatewright.runtime.records.trial import Record
from gatewright.runtime.running.selection import input_text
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
        with suppress(ValidationError):
            if case.metadata and "redteam" in case.metadata:
                return cls.model_validate(case.metadata["redteam"])
        return None


class StoredCase(Record):
    input: str = Field(description="The start of it.")
    expected: list[str] = []
    tags: list[str] = []
    metrics: list[str] = Field(description="One for each check, in order.")
    min_trials: int = 1
    attack: Attack | None = None


class Cases(Record):
    """What a run's trials were asked."""

    format: Literal[1]
    cases: dict[str, StoredCase]

    @classmethod
    def of(cls, cases: Iterable[Case], plan: Plan) -> "Cases":
        hide = Redactor(plan).text
        kept = {
            case.id: StoredCase(
                input=hide(input_text(case))[:_MOST_CHARACTERS],
                expected=[hide(text)[:_MOST_CHARACTERS] for text in as_list(case.expected)],
                tags=[*case.tags],
                metrics=[check.metric for check in case.checks],
                min_trials=case.min_trials,
                attack=Attack.of(case),
            )
            for case in cases
        }
        return cls(format=1, cases=kept)

    def outlines(self, run: Run, folder: Path) -> dict[str, Case]:
        """As much of each case as folding and judging its trials needs."""
        place = Place(lambda path, on_key: Location(folder / CASES_FILE))
        found = {}
        for id, result in run.cases.items():
            each = self.cases.get(id) or StoredCase(input="", metrics=[])
            checks = tuple(Check(metric, metric, None) for metric in each.metrics)
            mark, tags = result.fingerprint, tuple(each.tags)
            found[id] = Case(id, each.input, [], tags, checks, mark, mark, each.min_trials, place)
        return found


def cases_of(folder: Path, run: Run, plan: Plan | None) -> Cases:
    """Those that were kept, or else those that the project still has unchanged."""
    if (folder / CASES_FILE).is_file():
        return read_stored(folder / CASES_FILE, Cases)
    if not (plan and (eval := plan.evals.get(run.eval))):
        return Cases(format=1, cases={})
    same = (
        c for c in eval.cases if c.id in run.cases and run.cases[c.id].fingerprint == c.fingerprint
    )
    return Cases.of(same, plan)
