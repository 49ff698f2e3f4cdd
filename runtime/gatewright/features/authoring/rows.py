"""An eval's cases as they were written, from which other cases are made."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.loading.case_files import read_rows
from gatewright.compiler.plan import Case, Plan
from gatewright.compiler.problems import Place, Problems
from gatewright.features.dialogues.declared import written_id
from gatewright.spec.base import as_list, as_text


class SourceCase(NamedTuple):
    """A resolved case, with the row of the manifest or case file that it came from."""

    case: Case
    row: DraftMapping

    @property
    def text(self) -> str | None:
        """Return the input, if it is a text that can be reworded. That of a dialogue is not."""
        fixture = self.case.fixture
        if fixture and fixture.dialogue:
            return None
        return self.case.input if isinstance(self.case.input, str) else None

    def row_with_input(self, text: str) -> DraftMapping:
        """Return the row with another input. The history before the input stays as it is."""
        history = as_list(self.row.get("turns"))
        input_as_turn = {"role": "user", "content": self.case.input}
        if self.case.turns and self.case.turns[-1] == input_as_turn:
            history = history[:-1]
        row = {**self.row, "input": text, "turns": history}
        if not history:
            del row["turns"]
        return row

    def tags_with(self, *tags: str) -> list[str]:
        """Return the case's tags and then these, each once."""
        return list(dict.fromkeys([*self.case.tags, *tags]))


def source_cases(plan: Plan, eval_id: str) -> Iterator[SourceCase]:
    """Yield each row of the eval with its case. A row that a reviewer rejected has none."""
    cases = plan.eval(eval_id).cases
    # Where one row gives several cases, the first stands for it.
    by_id = {written_id(case): case for case in reversed(cases)}
    # A row that has no id is given one that starts with `case-`.
    by_location = {case.place.location: case for case in cases if case.id.startswith("case-")}
    for row, place in _rows_with_places(plan, eval_id):
        id = str(as_text(row.get("id") or "")).strip()
        case = by_id.get(id) if id else by_location.get(place.location)
        if case:
            yield SourceCase(case, _completed(row, case))


def written_rows(plan: Plan, eval_id: str) -> list[DraftMapping]:
    """Return all the rows of the eval, including those that a reviewer rejected."""
    return [row for row, _ in _rows_with_places(plan, eval_id)]


def cases_folder(plan: Plan, eval_id: str) -> Path:
    """Return the folder from which the paths in the eval's cases start."""
    declared = plan.declared_eval(eval_id)
    cases = declared.manifest.cases
    if isinstance(cases, str):
        return (declared.paths.folder / cases).parent
    return declared.paths.folder


def _completed(row: DraftMapping, case: Case) -> DraftMapping:
    completed = dict(row)
    if case.expected:
        # The case has it as text. A number such as 1.50 would lose its spelling in JSON.
        completed["expected"] = case.expected
    completed["id"] = written_id(case)
    return completed


def _rows_with_places(plan: Plan, eval_id: str) -> list[tuple[DraftMapping, Place]]:
    declared = plan.declared_eval(eval_id)
    # Any problem was reported when the plan was loaded.
    quiet_paths = replace(declared.paths, problems=Problems())
    table = read_rows(replace(declared, paths=quiet_paths))
    assert table
    return [(row, place) for row, place in table.rows if isinstance(row, dict)]
