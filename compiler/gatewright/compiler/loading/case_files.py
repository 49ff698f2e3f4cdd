"""Read the rows of an eval, from its manifest or from a file of any format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.case_fields import CASE_KEYS, rename_fields, without_nulls
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.loading.skill_tasks import (
    SkillTask,
    find_prompt_key,
    read_task,
    task_entries,
)
from gatewright.compiler.loading.skill_triggers import (
    SHOULD_TRIGGER,
    TriggerReader,
    can_be_judged,
    is_plain_case,
    is_trigger_row,
    skill_of,
    unwrapped,
)
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json, read_json_values
from gatewright.compiler.readers.source import Document, SourceFile, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.evals import EvalManifest

_TABLE_SUFFIXES = (".csv", ".tsv")
_YAML_SUFFIXES = (".yaml", ".yml")
_CASE_FILE_SUFFIXES = (".jsonl", ".ndjson", ".json", *_YAML_SUFFIXES, *_TABLE_SUFFIXES)


class EvalRows(NamedTuple):
    """The rows of an eval, which have the keys of a case but have not been validated."""

    rows: list[Document]
    # It is None for cases that stand in the manifest.
    file: Path | None
    # There is one for each row if they come from a skill's `evals.json`, and otherwise none.
    tasks: Sequence[SkillTask] = ()
    # The skill that they are about, if that is known.
    skill: str | None = None


def read_rows(declared: Declared[EvalManifest]) -> EvalRows | None:
    """Read an eval's `cases` and `added_cases`. Return None if its `cases` cannot be read."""
    cases = _read_cases(declared)
    if cases is None or not declared.manifest.added_cases:
        return cases

    paths = declared.paths
    place = declared.place / "added_cases"
    added: list[Document] = []
    file = paths.existing(declared.manifest.added_cases, place)
    if file:
        added = _read_file(file, place, {}, paths.problems) or []
    tasks = list(cases.tasks)
    if tasks:
        tasks += [SkillTask(row, missing_files=()) for row in added]
    return EvalRows(cases.rows + added, cases.file, tasks, cases.skill)


def read_task_file(file: Path, problems: Problems) -> list[Document]:
    """Return the tasks of an `evals.json` as they are written. Having none is an error."""
    location = Location(file)
    if not file.is_file():
        hint = 'write one like `{"evals": [{"id": 1, "prompt": "…", "expected_output": "…"}]}`'
        problems.error(Code.MISSING_FILE, location, "there is no such task file", hint)
        return []
    rows = _read_file(file, location, {}, problems)
    if rows is None:
        return []

    entries = task_entries(rows, file)
    if entries is None:
        entries = rows
    if not entries:
        hint = "add one with an `id` and a `prompt`"
        problems.error(Code.EMPTY_EVAL, location, "the task file has no task", hint)
    for entry in entries:
        if isinstance(entry.value, dict):
            find_prompt_key(entry.value, entry.place, problems)
    return entries


def read_records(file: Path, columns: Sequence[str], problems: Problems) -> list[Document] | None:
    """Read the rows of a file that holds no cases. A table's header must name one of `columns`."""
    fields = {f"column {index}": name for index, name in enumerate(columns)}
    fields["input"] = columns[0]
    rows = _read_file(file, None, fields, problems)
    if rows is None or len(rows) != 1:
        return rows

    # A lone mapping may be a wrapper around the records, such as `{"results": [...]}`.
    wrapper, place = rows[0]
    if isinstance(wrapper, dict):
        keys = [key for key, value in wrapper.items() if _is_list_of_records(value)]
        if len(keys) == 1:
            return _rows_in(Document(wrapper[keys[0]], place / keys[0]))
    return rows


def _read_cases(declared: Declared[EvalManifest]) -> EvalRows | None:
    manifest = declared.manifest
    problems = declared.paths.problems
    fields_place = declared.place / "fields"
    if problems.is_explained(declared.place / "cases") or problems.is_explained(fields_place):
        return None
    fields = manifest.fields.model_dump(exclude_none=True) if manifest.fields else {}
    written = _read_written_rows(declared, fields)
    if written is None:
        return None
    folder = written.file.parent if written.file else declared.paths.folder
    skill = manifest.skill or skill_of(written.rows, folder, declared.paths.repository)
    triggers = TriggerReader(skill, problems)
    if manifest.fields is None:
        return _with_default_fields(written, declared, triggers)._replace(skill=skill)

    rows = [without_nulls(row, any_key=bool(fields)) for row in written.rows]
    renamed = rename_fields(rows, fields, fields_place, problems)
    if renamed is None:
        return None
    if not (manifest.checks or manifest.scorer_file):
        renamed = [triggers.read_renamed(row) for row in renamed]
    return EvalRows(renamed, written.file, skill=skill)


def _read_written_rows(
    declared: Declared[EvalManifest], fields: Mapping[str, str]
) -> EvalRows | None:
    """Read the rows of `cases` with the keys that their author gave them."""
    problems = declared.paths.problems
    place = declared.place / "cases"
    if not isinstance(declared.manifest.cases, str):
        return EvalRows(_rows_in(Document(declared.written["cases"], place)), None)

    file = declared.paths.existing(declared.manifest.cases, place)
    if file is None:
        return None
    if file.suffix.lower() not in _CASE_FILE_SUFFIXES:
        hint = "save the cases as .jsonl, .json, .yaml, .csv or .tsv"
        problems.error(Code.BAD_VALUE, place, f"cannot read a `{file.suffix}` file", hint)
        return None
    rows = _read_file(file, place, fields, problems)
    return None if rows is None else EvalRows(rows, file)


def _with_default_fields(
    written: EvalRows, declared: Declared[EvalManifest], triggers: TriggerReader
) -> EvalRows:
    """Read the rows of an eval that has no `fields`: a skill's tasks, triggers, or cases."""
    file = written.file
    rows = unwrapped(written.rows)
    entries = task_entries(rows, file) if file else None
    if file is None or entries is None:
        has_triggers = any(map(is_trigger_row, rows))
        if has_triggers:
            rows = [row if is_plain_case(row) else triggers.read(row) for row in rows]
        return EvalRows([without_nulls(row, any_key=False) for row in rows], file)

    paths = declared.paths.beside(file)
    tasks = []
    for entry in entries:
        if is_trigger_row(entry) and not can_be_judged(entry):
            tasks.append(SkillTask(triggers.read(entry), missing_files=()))
        else:
            tasks.append(read_task(entry, paths))
    return EvalRows([task.row for task in tasks], file, tasks)


def _read_file(
    file: Path, named_at: Place | Location | None, fields: Mapping[str, str], problems: Problems
) -> list[Document] | None:
    """Read the rows of a file in the format that its suffix names, or None if all are broken."""
    source = read_source(file, named_at, problems)
    if source is None:
        return None
    if file.suffix.lower() in _TABLE_SUFFIXES:
        from gatewright.compiler.readers.table_reader import read_table

        return read_table(source, _table_columns(fields), problems)
    if _is_blank(source.text):
        return []

    documents = _parse_documents(source, problems)
    rows = []
    for document in documents:
        if document is not None:
            rows += _rows_in(document)
    if not rows and None in documents:
        return None
    return rows


def _is_blank(text: str) -> bool:
    # `strip` would copy a long text.
    return not text or text.isspace()


def _table_columns(fields: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each key of a case."""
    default_columns = {key: key for key in CASE_KEYS if key not in fields.values()}
    trigger_columns = {} if fields else {SHOULD_TRIGGER: SHOULD_TRIGGER}
    return {"input": "input", **default_columns, **trigger_columns, **fields}


def _parse_documents(source: SourceFile, problems: Problems) -> Sequence[Document | None]:
    """Parse YAML, JSON or JSON Lines. None stands for a document that is broken."""
    suffix = source.path.suffix.lower()
    if suffix in _YAML_SUFFIXES:
        parsed = read_yaml(source, problems)
        return [*parsed.documents, *(None for _ in parsed.broken)]
    if suffix == ".json":
        return [read_json(source, problems)]
    return read_json_values(source, problems)


def _rows_in(document: Document) -> list[Document]:
    """Return the rows of a list of cases, of a mapping of `cases` to one, or of a single case."""
    value, place = document
    if isinstance(value, dict):
        if len(value) > 1 or "cases" not in value:
            return [document]
        value = value["cases"]
        place = place / "cases"
    if isinstance(value, list):
        return [Document(item, place / index) for index, item in enumerate(value)]
    return [Document(value, place)]


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)
