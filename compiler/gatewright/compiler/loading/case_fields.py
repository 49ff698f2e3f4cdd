"""Give the keys of a row the names of a case, as an eval's `fields` maps them."""

from collections.abc import Mapping

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document, column_name
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.workspaces import has_workspace_keys

CASE_KEYS = tuple(CaseEntry.model_fields)
# How alike a name must be to a known one to pass for a misspelling of it.
MISSPELLING_LIKENESS = 0.8


def rename_fields(
    rows: list[Document], fields: Mapping[str, str], place: Place, problems: Problems
) -> list[Document] | None:
    """Return the rows as cases, or None if no row has one of the `fields` written at `place`.

    `fields` gives the author's name for each key of a case. Unmapped names become metadata.
    """
    if not _check_fields_exist(rows, fields, place, problems):
        return None
    _warn_of_misspelt_names(rows, fields, problems)
    return [_renamed_row(row, fields) for row in rows]


def is_case_key(name: str, value: object) -> bool:
    """Return whether a field of a row that may have any fields is one of a case's keys."""
    # Data sets use this name for other things, such as a customer's account.
    return has_workspace_keys(value) if name == "workspace" else name in CASE_KEYS


def without_nulls(row: Document, any_key: bool) -> Document:
    """Drop the nulls that exporters write for a field that a row lacks.

    Unless `any_key` is set, only the keys of a case are dropped, so that others are reported.
    """
    if not isinstance(row.value, dict) or None not in row.value.values():
        return row
    kept = {}
    for key, value in row.value.items():
        is_dropped = value is None and (any_key or key in CASE_KEYS)
        if not is_dropped:
            kept[key] = value
    return Document(kept, row.place)


def _check_fields_exist(
    rows: list[Document], fields: Mapping[str, str], place: Place, problems: Problems
) -> bool:
    if not rows:
        return True
    all_exist = True
    for key, field in fields.items():
        if not any(_find_field(row.value, field) for row in rows):
            all_exist = False
            hint = suggest(field, _names_in(rows))
            message = f"no case has a field `{field}`"
            problems.error(Code.DANGLING_REFERENCE, place / key, message, hint)
    return all_exist


def _names_in(rows: list[Document]) -> set[str]:
    names: set[str] = set()
    for row in rows:
        if isinstance(row.value, dict):
            names.update(row.value)
    return names


def _warn_of_misspelt_names(
    rows: list[Document], fields: Mapping[str, str], problems: Problems
) -> None:
    """Warn once of each name that is nearly a known one, as its check would be lost in metadata."""
    known = {column_name(fields.get(key, key)) for key in (*CASE_KEYS, *fields)}
    seen: set[str] = set()
    for row in rows:
        if not isinstance(row.value, dict):
            continue
        new_names = row.value.keys() - seen
        if not new_names:
            continue
        seen |= new_names
        absent = known - {column_name(name) for name in row.value}
        for name in new_names:
            if column_name(name) not in known:
                meant = closest(name, absent, alike=MISSPELLING_LIKENESS)
                if meant:
                    warn_kept_as_metadata(name, meant, row.place, problems)


def warn_kept_as_metadata(name: str, meant: str, row: Place, problems: Problems) -> None:
    """Warn that a key of a row became metadata, though `meant` was probably intended."""
    location = (row / name).key_location
    message = f"`{name}` is kept as metadata"
    problems.warning(Code.UNKNOWN_KEY, location, message, f"did you mean `{meant}`?")


def _renamed_row(row: Document, fields: Mapping[str, str]) -> Document:
    if not isinstance(row.value, dict):
        return row
    case: dict[str, object] = {}
    origins: dict[KeyPath, KeyPath] = {}
    for key, field in fields.items():
        match = _find_field(row.value, field)
        if match:
            path, value = match
            case[key] = value
            origins[(key,)] = path

    mapped_paths = set(origins.values())
    unmapped = {}
    for name, value in row.value.items():
        if (name,) in mapped_paths:
            continue
        if is_case_key(name, value) and name not in fields:
            case[name] = value
        else:
            unmapped[name] = value
            origins[("metadata", name)] = (name,)

    metadata = case.get("metadata", {})
    if isinstance(metadata, dict):
        case["metadata"] = unmapped | metadata
    return Document(case, row.place.rerouted(origins))


def _find_field(row: object, field: str) -> tuple[KeyPath, object] | None:
    """Return the path and the value of a field, which may be a dotted path into the row."""
    if not isinstance(row, dict):
        return None
    if field in row:
        return (field,), row[field]
    for key in row:
        if column_name(key) == column_name(field):
            return (key,), row[key]

    outer_key, _, inner_field = field.partition(".")
    if not inner_field:
        return None
    match = _find_field(row.get(outer_key), inner_field)
    if match is None:
        return None
    inner_path, value = match
    return (outer_key, *inner_path), value
