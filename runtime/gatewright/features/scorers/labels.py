"""Read a file of answers that people have labelled as passes or fails."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.loading.case_files import read_records
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document, column_name
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

# For each key of `--field`, the columns that are tried in turn where the user names none.
USUAL_COLUMNS = {
    "human": ("human_label", "human", "human_verdict", "label"),
    "verdict": ("automated_verdict", "judge_verdict", "verdict", "judge_label", "judge"),
    "rubric": ("rubric", "criteria", "criterion"),
    "input": ("input", "user_message", "question", "prompt"),
    "output": ("output", "response", "answer"),
}
_PASS_WORDS = {"true", "yes", "y", "pass", "passed", "1", "1.0"}
_FAIL_WORDS = {"false", "no", "n", "fail", "failed", "0", "0.0"}
_MOST_COLUMNS_LISTED = 20


@dataclass
class LabelledRow:
    """One answer, with whether a person and a judge passed it. None means that one did not say."""

    name: str
    place: Place
    # The row's cells, by the keys of `USUAL_COLUMNS`. An empty cell is an empty text.
    texts: Mapping[str, str]
    human: bool | None
    verdict: bool | None = None
    why_unknown: str = "it has no verdict"


def read_labelled_rows(
    file: Path, keys: Sequence[str], named_columns: Mapping[str, str]
) -> list[LabelledRow]:
    """Read the columns of these keys. Raise BadInput if one is missing, or a label is unreadable.

    `named_columns` has the names that the user gave, which replace the usual ones.
    """
    known_columns = list(named_columns.values())
    for key in keys:
        known_columns.extend(USUAL_COLUMNS[key])
    problems = Problems()
    documents = read_records(file, known_columns, problems) or []
    problems.finish()

    records = [_cells_by_column(document) for document in documents]
    present = set[str]().union(*records)
    columns = {key: _find_column(key, named_columns, present) for key in keys}
    rows = []
    for number, (document, record) in enumerate(zip(documents, records, strict=True), 1):
        rows.append(_read_row(number, document.place, record, columns, problems))
    problems.finish()
    return rows


def _cells_by_column(document: Document) -> dict[str, object]:
    if not isinstance(document.value, dict):
        return {}
    return {column_name(name): value for name, value in document.value.items()}


def _find_column(key: str, named_columns: Mapping[str, str], present: Collection[str]) -> str:
    candidates = [column_name(named_columns[key])] if key in named_columns else USUAL_COLUMNS[key]
    for name in candidates:
        if name in present:
            return name
    message = f"no row has a field {listed(candidates, 1)}"
    hint = f"name it with --field {key}=NAME, from {listed(sorted(present), _MOST_COLUMNS_LISTED)}"
    raise BadInput(Diagnostic(Code.MISSING_KEY, message, hint))


def _read_row(
    number: int,
    place: Place,
    record: Mapping[str, object],
    columns: Mapping[str, str],
    problems: Problems,
) -> LabelledRow:
    texts = {}
    for key, column in columns.items():
        value = record.get(column)
        texts[key] = "" if value is None else str(value)

    name = str(record.get("id", f"row {number}"))
    human = _read_label(texts["human"], place / columns["human"], problems)
    row = LabelledRow(name, place, texts, human)
    if "verdict" not in columns:
        return row
    if record.get("judge_error"):
        row.why_unknown = str(record["judge_error"])
    else:
        row.verdict = _read_label(texts["verdict"], place / columns["verdict"], problems)
    return row


def _read_label(text: str, place: Place, problems: Problems) -> bool | None:
    word = text.strip().casefold()
    if word in _PASS_WORDS:
        return True
    if word in _FAIL_WORDS:
        return False
    if word:
        hint = "write yes or no, pass or fail, true or false, or leave it empty"
        problems.error(Code.BAD_VALUE, place, f"`{text}` is no label", hint)
    return None
