"""Read CSV and TSV files of cases, as spreadsheets save them."""

import ast
import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.json_reader import parse_json
from gatewright.compiler.readers.source import (
    MAX_FILE_BYTES,
    Document,
    SourceFile,
    column_name,
    whole_line_marks,
)
from gatewright.spec.diagnostics import Code, Location, closest

# The separators that are tried, the likeliest first.
_CSV_SEPARATORS = ",;\t|"
_TSV_SEPARATORS = "\t,;|"
# How far down a header is looked for, since titles and notes may stand above it.
_MOST_TITLE_ROWS = 30

# The keys of a case whose cells hold JSON.
_JSON_KEYS = {
    "checks",
    "dialogue",
    "expected_calls",
    "expected_turns",
    "json_schema",
    "metadata",
    "min_trials",
    "process_expectations",
    "score_weights",
    "structured_output_schema",
    "tool_replies",
    "turns",
    "weights",
}
# The keys whose cells always hold a list, in brackets or parted by commas or semicolons.
_LIST_KEYS = {
    "files",
    "forbidden_terms",
    "forbidden_tools",
    "required_terms",
    "required_tools",
    "tags",
}
_BRACKETED_LIST_KEYS = _LIST_KEYS | {"expected", "rubric"}
_LINE = re.compile(r".+\n?|\n")
_LIST_START = re.compile(r"\[\s*[\"']")
# Any other text in that column is the path of a fixture.
_WORKSPACE_START = re.compile(r'\{\s*"(from|setup|teardown|env|secrets|timeout_seconds|inherit)"')
_ITEM_SEPARATOR = re.compile(r"\s*[,;]\s*")
_QUOTING_HINT = 'put the cell in double quotes and double those inside: "{""a"": 1, ""b"": 2}"'


@dataclass(frozen=True, slots=True)
class _TableRow:
    # The line on which it starts, counted from 0.
    line: int
    # It has none if its quotes are wrong.
    cells: list[str]


@dataclass(frozen=True)
class _TableLayout:
    """How a file is laid out: its separator and its header."""

    source: SourceFile
    separator: str
    header: _TableRow
    # The header's cells, as `column_name` spells them.
    names: list[str]

    def cell_location(self, row_line: int, index: int) -> Location:
        """Locate a cell, or else its row if the cell is not on the row's first line."""
        cell_pattern = re.compile(rf' *"(?:[^"]|"")*(?:"|$)|[^{self.separator}]*')
        line = self.source.line(row_line)
        start = 0
        end = -1
        for _ in range(index + 1):
            cell = cell_pattern.match(line, end + 1)
            if not cell or end >= len(line):
                return self.source.location(row_line)
            start, end = cell.span()
        return self.source.location(row_line, start, end - start)


@dataclass(slots=True, eq=False)
class _RowLocator:
    """The locator of a row, whose keys stand in the header. Every case of a table keeps one."""

    layout: _TableLayout
    line: int

    def __call__(self, path: KeyPath, on_key: bool) -> Location:
        layout = self.layout
        if not path or path[0] not in layout.names:
            return layout.source.location(self.line)
        index = layout.names.index(str(path[0]))
        is_in_header = on_key and len(path) == 1
        return layout.cell_location(layout.header.line if is_in_header else self.line, index)


def read_table(
    source: SourceFile, columns: Mapping[str, str], problems: Problems
) -> list[Document] | None:
    """Read rows as mappings, or return None if none can be read.

    `columns` gives the column of each key of a case.
    """
    keys_by_column = {column_name(column): key for key, column in columns.items()}
    layout = _find_layout(source, set(keys_by_column))
    if layout is None:
        if not source.text.strip():
            return []
        _report_missing_header(source, columns["input"], problems)
        return None

    rows = _body_rows(layout, problems)
    documents = []
    for row in rows:
        values = _row_values(row, layout, keys_by_column, problems)
        if values is not None:
            documents.append(Document(values, Place(_RowLocator(layout, row.line))))
    if rows and not documents:
        return None
    return documents


def read_plain_table(source: SourceFile, column: str, problems: Problems) -> Iterator[Document]:
    """Yield each row of another tool's table as texts, under the header's own spelling.

    The header is the row that names `column`, or the first of a numbered series of it.
    """
    layout = _find_layout(source, {column, f"{column}1"})
    if layout is None:
        message = f"no row names a column `{column}`"
        problems.error(Code.BAD_HEADER, source.location(0), message, "add that header")
        return

    titles = [cell.strip() for cell in layout.header.cells]
    for row in _body_rows(layout, problems):
        place = Place(source.locator(whole_line_marks(row.line)))
        surplus = row.cells[len(titles) :]
        if not row.cells or any(cell.strip() for cell in surplus):
            problems.error(Code.BAD_ROW, place, "this row does not fit the header", _QUOTING_HINT)
        pairs = zip(titles, row.cells, strict=False)
        yield Document({title: cell.strip() for title, cell in pairs if title}, place)


def _find_layout(source: SourceFile, wanted: set[str]) -> _TableLayout | None:
    """Return the separator and header that name the most wanted columns, if any names one."""
    is_csv = source.path.suffix.lower() == ".csv"
    candidates = []
    for separator in _CSV_SEPARATORS if is_csv else _TSV_SEPARATORS:
        for row in islice(_split_rows(source, separator, strict=False), _MOST_TITLE_ROWS):
            names = [column_name(cell) for cell in row.cells]
            if not wanted.isdisjoint(names):
                candidates.append(_TableLayout(source, separator, row, names))

    def rank(layout: _TableLayout) -> tuple[int, bool, int]:
        # Of equals, one with several columns wins, and then the earliest.
        return len(wanted.intersection(layout.names)), len(layout.names) > 1, -layout.header.line

    return max(candidates, key=rank, default=None)


def _split_rows(source: SourceFile, separator: str, strict: bool) -> Iterator[_TableRow]:
    """Yield every row that is not blank."""
    csv.field_size_limit(MAX_FILE_BYTES)
    # A `StringIO` would copy the text, at four bytes a character.
    lines = (line[0] for line in _LINE.finditer(source.text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    while True:
        line = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield _TableRow(line, [])
            continue
        if any(cell.strip() for cell in cells):
            yield _TableRow(line, cells)


def _report_missing_header(source: SourceFile, input_column: str, problems: Problems) -> None:
    first_cells = re.split(f"[{_CSV_SEPARATORS}]", source.lines[0])
    example = closest(input_column, first_cells) or "question"
    message = f"no header row has a column `{input_column}`"
    hint = f"add a header row, or name the columns: `fields: {{input: {example}}}`"
    problems.error(Code.BAD_HEADER, source.location(0), message, hint)


def _body_rows(layout: _TableLayout, problems: Problems) -> list[_TableRow]:
    """Return the rows below the header, less its repeats. Report columns that share a name."""
    header = layout.header
    for index, name in enumerate(layout.names):
        if name and name in layout.names[:index]:
            location = layout.cell_location(header.line, index)
            problems.error(Code.DUPLICATE_KEY, location, f"two columns are `{name}`", "rename one")
    rows = _split_rows(layout.source, layout.separator, strict=True)
    return [row for row in rows if row.line > header.line and row.cells != header.cells]


def _row_values(
    row: _TableRow, layout: _TableLayout, keys_by_column: Mapping[str, str], problems: Problems
) -> dict[str, object] | None:
    """Return the value of each cell that is not blank, or None after reporting a problem."""
    if not row.cells:
        message = "a quote in this row is not closed, or text follows it"
        problems.error(Code.BAD_ROW, layout.source.location(row.line), message, _QUOTING_HINT)
        return None

    names = layout.names
    values: dict[str, object] = {}
    for index, cell in enumerate(row.cells):
        text = cell.strip()
        name = names[index] if index < len(names) else ""
        # pandas writes its row numbers first, under no name.
        is_row_number = index == 0 and not name
        if not text or is_row_number:
            continue
        if not name:
            message = f"cell {index + 1} has no column name above it"
            hint = f"name the column; if `{layout.separator}` is part of a cell, {_QUOTING_HINT}"
            problems.error(Code.BAD_ROW, layout.cell_location(row.line, index), message, hint)
            return None
        try:
            values[name] = _cell_value(keys_by_column.get(name, name), text)
        except (ValueError, RecursionError) as error:
            message = f"column `{name}` must hold JSON: {error}"
            location = layout.cell_location(row.line, index)
            problems.error(Code.BAD_ROW, location, message, _QUOTING_HINT)
            return None
    return values


def _cell_value(key: str, text: str) -> object:
    if key in _JSON_KEYS:
        return parse_json(text)
    if key == "workspace" and _WORKSPACE_START.match(text):
        return parse_json(text)
    if key in _BRACKETED_LIST_KEYS and _LIST_START.match(text):
        # pandas writes lists as Python does, with single quotes.
        for parse in (parse_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                return parse(text)
    if key in _LIST_KEYS:
        return _ITEM_SEPARATOR.split(text)
    return text
