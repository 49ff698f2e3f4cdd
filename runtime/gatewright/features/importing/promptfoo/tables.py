"""Read promptfoo's tests from a table, in which the columns that start with `__` are special."""

import re
from collections.abc import Mapping
from pathlib import Path

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.table_reader import read_plain_table
from gatewright.features.importing.documents import mapping_of, text_of
from gatewright.features.importing.promptfoo.checks import RUBRIC_TYPES

_ASSERTION_COLUMN = "__expected"
_METADATA_COLUMN = "__metadata:"

# As in `contains: Paris`, `similar(0.8): Paris` or `is-json`.
_TYPE_AND_VALUE = re.compile(r"(?s)((?:not-)?[a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::\s*(.*))?")
# The types of assertion that a cell may name.
_KNOWN_TYPE = re.compile(
    r"(not-)?(i?contains(-\w+)?|is-[a-z-]+|equals|regex|starts-with|similar|javascript|python|ruby"
    r"|fn|eval|cost|latency|levenshtein|rouge-n|bleu|gleu|meteor|webhook|moderation|classifier"
    r"|word-count|finish-reason|perplexity(-score)?|answer-relevance|context-[a-z]+|guardrails"
    rf"|(model-graded-)?factuality|select-best|{'|'.join(RUBRIC_TYPES)})"
)
# Any other single word with no value, such as `python`, is more likely an expected answer.
_ONE_WORD_ASSERTIONS = ("moderation", "guardrails", "perplexity")


def is_table(file: Path) -> bool:
    """Return whether the file's name is that of a table."""
    return file.suffix.lower() in (".csv", ".tsv")


def read_table(file: Path, problems: Problems) -> list[Document]:
    """Return each row as the test that a configuration would hold for it."""
    source = read_source(file, None, problems)
    if source is None:
        return []
    rows = read_plain_table(source, _ASSERTION_COLUMN, problems)
    return [Document(_row_as_test(mapping_of(row)), place) for row, place in rows]


def parse_assertion_cell(cell: str) -> DraftMapping:
    """Return a cell's assertion. With no known type in front, the output must equal the cell."""
    match = _TYPE_AND_VALUE.fullmatch(cell)
    if match and _KNOWN_TYPE.fullmatch(match[1]):
        assertion_type, value = match.groups()
        if value or "-" in cell or cell in _ONE_WORD_ASSERTIONS:
            return {"type": assertion_type, "value": value}
    return {"type": "equals", "value": cell}


def _row_as_test(row: Mapping[str, object]) -> DraftMapping:
    variables = {}
    special_cells = {}
    for column, value in row.items():
        cell = text_of(value)
        if not column.startswith("__"):
            variables[column] = cell
        elif cell:
            special_cells[column.lower()] = cell

    test: DraftMapping = {"description": special_cells.pop("__description", None)}
    assertions = []
    metadata = {}
    for column, cell in special_cells.items():
        if column.startswith(_ASSERTION_COLUMN):
            assertions.append(parse_assertion_cell(cell))
        elif column.startswith(_METADATA_COLUMN):
            metadata[column.removeprefix(_METADATA_COLUMN)] = cell
        else:
            # It stays, so that the user is warned of it as of any key that is not imported.
            test[column] = cell
    return test | {"vars": variables, "assert": assertions, "metadata": metadata}
