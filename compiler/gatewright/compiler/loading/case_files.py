"""Read the rows of an eval, from any format, and give their keys the names of a case."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.loading.task_files import Task, prompt_key, read_task, task_entries
from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.json_reader import read_json, read_json_values
from gatewright.compiler.readers.source import Document, SourceFile, read_source
from gatewright.compiler.readers.table_reader import column_name, read_table
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code, Location, closest, suggest
from gatewright.spec.evals import EvalManifest

_CASE_KEYS = tuple(CaseEntry.model_fields)
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".csv", ".tsv")


class Rows(NamedTuple):
    rows: list[Document]
    file: Path | None
    # One for each row, if they come from an `evals.json`.
    tasks: Sequence[Task] = ()


def read_rows(declared: Declared[EvalManifest]) -> Rows | None:
    """None if they could not be read."""
    read, paths, at = _own_rows(declared), declared.paths, declared.place / "added_cases"
    if not (read and declared.manifest.added_cases):
        return read
    file = paths.existing(declared.manifest.added_cases, at)
    source = file and read_source(file, at, paths.problems)
    added = (source and _file_rows(source, {}, paths.problems)) or []
    tasks = [*read.tasks, *(Task(row, ()) for row in added)] if read.tasks else ()
    return Rows([*read.rows, *added], read.file, tasks)


def _own_rows(declared: Declared[EvalManifest]) -> Rows | None:
    manifest, problems = declared.manifest, declared.paths.problems
    place = declared.place / "cases"
    if problems.is_explained(place) or problems.is_explained(declared.place / "fields"):
        return None
    fields = manifest.fields.model_dump(exclude_none=True) if manifest.fields else {}

    file, rows = None, None
    if not isinstance(manifest.cases, str):
        rows = _items(Document(declared.written["cases"], place))
    elif file := declared.paths.existing(manifest.cases, place):
        if file.suffix.lower() not in _SUFFIXES:
            hint = "save the cases as .jsonl, .json, .yaml, .csv or .tsv"
            problems.error(Code.BAD_VALUE, place, f"cannot read a `{file.suffix}` file", hint)
        elif source := read_source(file, place, problems):
            rows = _file_rows(source, fields, problems)
    if rows is None:
        return None
    if file and manifest.fields is None and (entries := task_entries(rows, file)) is not None:
        tasks = [read_task(entry, declared.paths.beside(file)) for entry in entries]
        return Rows([task.row for task in tasks], file, tasks)

    rows = [_without_nulls(row, bool(fields)) for row in rows]
    if manifest.fields is None:
        return Rows(rows, file)
    if not _fields_exist(rows, fields, declared.place / "fields", problems):
        return None
    _warn_of_near_misses(rows, fields, problems)
    return Rows([_renamed(row, fields) for row in rows], file)


def read_task_file(file: Path, problems: Problems) -> list[Document]:
    """The tasks of an `evals.json`, as they are written. Having none is an error."""
    if not file.is_file():
        hint = 'write one like `{"evals": [{"id": 1, "prompt": "…", "expected_output": "…"}]}`'
        problems.error(Code.MISSING_FILE, Location(file), "there is no such task file", hint)
    source = read_source(file, Location(file), problems) if file.is_file() else None
    rows = _file_rows(source, {}, problems) if source else None
    if rows is None:
        return []
    if (entries := task_entries(rows, file)) is None:
        entries = rows
    if not entries:
        message, hint = "the task file has no task", "add one with an `id` and a `prompt`"
        problems.error(Code.EMPTY_EVAL, Location(file), message, hint)
    for entry in entries:
        if isinstance(entry.value, dict):
            prompt_key(entry.value, entry.place, problems)
    return entries


def read_records(file: Path, columns: Sequence[str], problems: Problems) -> list[Document] | None:
    """The rows of a file that holds no cases. A table's header must name one of `columns`."""
    source = read_source(file, None, problems)
    fields = {f"column {n}": name for n, name in enumerate(columns)} | {"input": columns[0]}
    rows = _file_rows(source, fields, problems) if source else None
    if rows and not rows[1:] and isinstance(whole := rows[0].value, dict):
        lists = [
            k for k, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)
        ]
        if len(lists) == 1:
            return _items(Document(whole[lists[0]], rows[0].place / lists[0]))
    return rows


def _file_rows(
    source: SourceFile, fields: Mapping[str, str], problems: Problems
) -> list[Document] | None:
    suffix = source.path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        columns = {key: key for key in _CASE_KEYS if key not in fields.values()}
        return read_table(source, {"input": "input", **columns, **fields}, problems)
    if not source.text.strip():
        return []
    parsed: list[Document | None]
    if suffix in (".yaml", ".yml"):
        file = read_yaml(source, problems)
        parsed = [*file.documents, *(None for _ in file.broken)]
    elif suffix == ".json":
        parsed = [read_json(source, problems)]
    else:
        parsed = read_json_values(source, problems)
    rows = [row for document in parsed if document for row in _items(document)]
    return rows if rows or all(parsed) else None


def _items(document: Document) -> list[Document]:
    """A document is a list of cases, a mapping of `cases` to one, or a single case."""
    value, place = document.value, document.place
    if isinstance(value, dict):
        if len(value) > 1 or "cases" not in value:
            return [document]
        value, place = value["cases"], place / "cases"
    if isinstance(value, list):
        return [Document(item, place / index) for index, item in enumerate(value)]
    return [Document(value, place)]


def _without_nulls(row: Document, is_open: bool) -> Document:
    """Exporters write null for a field that a row lacks."""
    if not (isinstance(row.value, dict) and None in row.value.values()):
        return row
    items = row.value.items()
    kept = {k: v for k, v in items if v is not None or not (is_open or k in _CASE_KEYS)}
    return Document(kept, row.place)


def _find(row: object, field: str) -> tuple[KeyPath, object] | None:
    if not isinstance(row, dict):
        return None
    if field in row:
        return (field,), row[field]
    for key in row:
        if column_name(key) == column_name(field):
            return (key,), row[key]
    outer, _, rest = field.partition(".")
    inner = _find(row.get(outer), rest) if rest else None
    return ((outer, *inner[0]), inner[1]) if inner else None


def _fields_exist(
    rows: list[Document], fields: Mapping[str, str], place: Place, problems: Problems
) -> bool:
    missing = [key for key in fields if rows and not any(_find(r.value, fields[key]) for r in rows)]
    for key in missing:
        names = {name for row in rows if isinstance(row.value, dict) for name in row.value}
        message = f"no case has a field `{fields[key]}`"
        problems.error(Code.DANGLING_REFERENCE, place / key, message, suggest(fields[key], names))
    return not missing


def _warn_of_near_misses(
    rows: list[Document], fields: Mapping[str, str], problems: Problems
) -> None:
    """Unmapped names become metadata, where a misspelt one would take its check with it."""
    meant = {
        column_name(name) for name in ({key: key for key in _CASE_KEYS} | dict(fields)).values()
    }
    seen: set[str] = set()
    for row in rows:
        if isinstance(row.value, dict) and (new := row.value.keys() - seen):
            seen |= new
            absent = meant - {column_name(name) for name in row.value}
            for name in new:
                if column_name(name) not in meant and (near := closest(name, absent, alike=0.8)):
                    where, message = (
                        (row.place / name).key_location,
                        f"`{name}` is kept as metadata",
                    )
                    problems.warning(Code.UNKNOWN_KEY, where, message, f"did you mean `{near}`?")


def _renamed(row: Document, fields: Mapping[str, str]) -> Document:
    if not isinstance(row.value, dict):
        return row
    case: dict[str, object] = {}
    origins: dict[KeyPath, KeyPath] = {}
    for key, field in fields.items():
        if found := _find(row.value, field):
            origins[key,], case[key] = found

    mapped, unmapped = set(origins.values()), {}
    for name, value in row.value.items():
        if (name,) in mapped:
            continue
        if name in _CASE_KEYS and name not in fields:
            case[name] = value
        else:
            unmapped[name], origins["metadata", name] = value, (name,)
    if isinstance(metadata := case.get("metadata", {}), dict):
        case["metadata"] = unmapped | metadata

    return Document(case, row.place.rerouted(origins))
