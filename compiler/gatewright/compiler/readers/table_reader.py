"""CSV and TSV files of cases, as spreadsheets save them."""

import ast
import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.json_reader import parse_json
from gatewright.compiler.readers.source import MAX_FILE_BYTES, Document, SourceFile
from gatewright.spec.diagnostics import Code, Location, closest

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30
_JSON_KEYS = {"checks", "turns", "weights", "metadata", "min_trials", "dialogue", "tool_replies"}
_JSON_KEYS |= {"json_schema", "structured_output_schema", "process_expectations", "expected_calls"}
_JSON_KEYS |= {"expected_turns", "score_weights"}
_LIST_KEYS = {
    "tags",
    "files",
    "required_terms",
    "forbidden_terms",
    "required_tools",
    "forbidden_tools",
}
_QUOTING = 'put the cell in double quotes and double those inside: "{""a"": 1, ""b"": 2}"'


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    cells: list[str]


def column_name(text: str) -> str:
    """Headers match whatever their letter case and padding."""
    return "_".join(text.casefold().split())


def _rows(source: SourceFile, separator: str, strict: bool) -> Iterator[_Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(
        io.StringIO(source.text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    while True:
        line = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # No cells marks a row whose quotes are wrong.
            yield _Row(line, [])
            continue
        if any(cell.strip() for cell in cells):
            yield _Row(line, cells)


def _find_header(source: SourceFile, wanted: set[str]) -> tuple[str, _Row] | None:
    """The separator and row that name the most known columns; the earliest of equals."""
    candidates = [
        (len(wanted & {column_name(cell) for cell in row.cells}), len(row.cells) > 1, -row.line)
        + (separator, row)
        for separator in (_SEPARATORS if source.path.suffix.lower() == ".csv" else "\t,;|")
        for row in islice(_rows(source, separator, strict=False), _MOST_TITLE_ROWS)
    ]
    best = max(candidates, key=lambda candidate: candidate[:3], default=None)
    return best[3:] if best and best[0] else None


def read_table(
    source: SourceFile, columns: Mapping[str, str], problems: Problems
) -> list[Document] | None:
    """Read rows as mappings. `columns` gives the column of each key of a case."""
    keys = {column_name(column): key for key, column in columns.items()}
    found = _find_header(source, set(keys))
    if found is None:
        if not source.text.strip():
            return []
        first = source.lines[0]
        near = closest(columns["input"], re.split(f"[{_SEPARATORS}]", first))
        hint = f"add a header row, or name the columns: `fields: {{input: {near or 'question'}}}`"
        message = f"no header row has a column `{columns['input']}`"
        problems.error(Code.BAD_HEADER, source.location(0), message, hint)
        return None

    separator, header = found
    names = [column_name(cell) for cell in header.cells]
    table = _CaseTable(source, separator, header, names, keys, problems)
    documents = [table.document(row) for row in table.rows()]
    readable = [document for document in documents if document]
    return readable if readable or not documents else None


@dataclass(frozen=True)
class _CaseTable:
    source: SourceFile
    separator: str
    header: _Row
    names: list[str]
    keys: Mapping[str, str]
    problems: Problems

    def rows(self) -> list[_Row]:
        """Those below the header, less its repeats. Reports columns that share a name."""
        for index, name in enumerate(self.names):
            if name and name in self.names[:index]:
                where, message = self.cell_location(self.header, index), f"two columns are `{name}`"
                self.problems.error(Code.DUPLICATE_KEY, where, message, "rename one")
        rows = _rows(self.source, self.separator, strict=True)
        return [
            row for row in rows if row.line > self.header.line and row.cells != self.header.cells
        ]

    def document(self, row: _Row) -> Document | None:
        if not row.cells:
            message = "a quote in this row is not closed, or text follows it"
            self.problems.error(Code.BAD_ROW, self.source.location(row.line), message, _QUOTING)
            return None
        value: dict[str, object] = {}
        for index, cell in enumerate(row.cells):
            name = self.names[index] if index < len(self.names) else None
            if not cell.strip() or (name == "" and index == 0):
                # pandas writes its row numbers first, under no name.
                continue
            if not name:
                message = f"cell {index + 1} has no column name above it"
                hint = f"name the column; if `{self.separator}` is part of a cell, {_QUOTING}"
                self.problems.error(Code.BAD_ROW, self.cell_location(row, index), message, hint)
                return None
            try:
                value[name] = _cell_value(self.keys.get(name, name), cell.strip())
            except (ValueError, RecursionError) as error:
                message = f"column `{name}` must hold JSON: {error}"
                self.problems.error(Code.BAD_ROW, self.cell_location(row, index), message, _QUOTING)
                return None

        def locate(path: KeyPath, on_key: bool) -> Location:
            if not path or path[0] not in self.names:
                return self.source.location(row.line)
            in_header = on_key and len(path) == 1
            index = self.names.index(str(path[0]))
            return self.cell_location(self.header if in_header else row, index)

        return Document(value, Place(locate))

    def cell_location(self, row: _Row, index: int) -> Location:
        cell = re.compile(rf' *"(?:[^"]|"")*(?:"|$)|[^{self.separator}]*')
        line, start, end = self.source.lines[row.line], 0, -1
        for _ in range(index + 1):
            match = cell.match(line, end + 1)
            if not match or end >= len(line):
                return self.source.location(row.line)
            start, end = match.span()
        return self.source.location(row.line, start, end - start)


def _cell_value(key: str, cell: str) -> object:
    if key in _JSON_KEYS:
        return parse_json(cell)
    if key in _LIST_KEYS | {"expected", "rubric"} and re.match(r"\[\s*[\"']", cell):
        # As JSON, or as Python's lists, which is how pandas writes them.
        for parse in (parse_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                return parse(cell)
    return re.split(r"\s*[,;]\s*", cell) if key in _LIST_KEYS else cell


def plain_table(source: SourceFile, column: str, problems: Problems) -> Iterator[Document]:
    """Each row as text by header, for a file of another tool's whose header has such a column."""
    if (found := _find_header(source, {column, f"{column}1"})) is None:
        message, hint = f"no row names a column `{column}`", "add that header"
        problems.error(Code.BAD_HEADER, source.location(0), message, hint)
        return
    separator, header = found
    names = [column_name(cell) for cell in header.cells]
    for row in _CaseTable(source, separator, header, names, {}, problems).rows():
        place = Place(source.locator({(): (None, (row.line, 0, row.line + 1, 0))}))
        if not row.cells or any(map(str.strip, row.cells[len(header.cells) :])):
            problems.error(Code.BAD_ROW, place, "this row does not fit the header", _QUOTING)
        pairs = zip(header.cells, row.cells, strict=False)
        yield Document({name.strip(): cell.strip() for name, cell in pairs if name.strip()}, place)
