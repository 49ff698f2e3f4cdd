"""An eval's cases as they were written, to make others from."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.drafts import Written
from gatewright.compiler.loading.case_files import read_rows
from gatewright.compiler.plan import Case, Plan
from gatewright.compiler.problems import Place, Problems
from gatewright.features.dialogues.policies import written_id
from gatewright.spec.base import as_list, as_text


class SourceCase(NamedTuple):
    case: Case
    row: Written

    def asking(self, text: str) -> Written:
        """With another input. The history before it stays as it is."""
        turns, last = as_list(self.row.get("turns")), {"role": "user", "content": self.case.input}
        history = turns[:-1] if self.case.turns[-1:] == [last] else turns
        row = {**self.row, "input": text, "turns": history}
        return {key: value for key, value in row.items() if key != "turns" or history}

    def tagged(self, *tags: str) -> list[str]:
        return [*dict.fromkeys([*self.case.tags, *tags])]


def cases_folder(plan: Plan, eval: str) -> Path:
    """The one that the paths in its cases start from."""
    declared = plan.declared_eval(eval)
    cases = declared.manifest.cases
    return (
        (declared.paths.folder / cases).parent if isinstance(cases, str) else declared.paths.folder
    )


def _read(plan: Plan, eval: str) -> Iterator[tuple[Written, Place]]:
    declared = plan.declared_eval(eval)
    read = read_rows(replace(declared, paths=replace(declared.paths, problems=Problems())))
    assert read
    return ((value, place) for value, place in read.rows if isinstance(value, dict))


def written_rows(plan: Plan, eval: str) -> list[Written]:
    return [row for row, _ in _read(plan, eval)]


def sources(plan: Plan, eval: str) -> Iterator[SourceCase]:
    resolved = plan.eval(eval)
    by_id = {written_id(case): case for case in reversed(resolved.cases)}
    by_place = {case.place.location: case for case in resolved.cases if case.id.startswith("case-")}
    for value, place in _read(plan, eval):
        id = str(as_text(value.get("id") or "")).strip()
        if case := by_id.get(id) if id else by_place.get(place.location):
            # As text, since a number such as 1.50 would lose its spelling in JSON.
            expected = {"expected": case.expected} if case.expected else {}
            yield SourceCase(case, {**value, **expected, "id": written_id(case)})
