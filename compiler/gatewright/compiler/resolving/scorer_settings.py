"""The settings of each built-in check, in the one shape that its scorer takes.

A new key of `Checks` needs nothing here. By default its scorer gets:

- for one text or several, the list of those that are not blank;
- for a model, a mapping of the fields that differ from their defaults;
- for `true`, an empty mapping;
- for any other value, such as a number, that value.

Add a function to `_READERS` only for another shape, or to check more than the model can.
These settings go into fingerprints, so the shape of an existing check must not change.
"""

from collections.abc import Callable
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.named_files import read_named_document
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.base import Model, as_list
from gatewright.spec.calls import read_expected_call
from gatewright.spec.cases import Negated, NumberCheck, Rubric
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.trajectories import (
    STEP_KEYS,
    STEP_KINDS,
    GroundingCheck,
    ProcessCheck,
    RetrievalCheck,
    TrajectoryCheck,
    TurnCheck,
)

# A step's kind is taken for a misspelling only if it is this much like a real one.
_MIN_KIND_SIMILARITY = 0.8


def scorer_settings(scorer: str, written: object, place: Place, paths: Paths) -> JsonValue:
    """Return the scorer's settings, or None if what was written checks nothing."""
    if scorer in _READERS:
        return _READERS[scorer](written, place, paths)
    return _default_settings(written)


def number_settings(written: NumberCheck | float) -> JsonValue:
    """Return one accepted number with its tolerances."""
    check = written if isinstance(written, NumberCheck) else NumberCheck(value=written)
    return {
        "value": check.value,
        "tolerance": float(check.tolerance),
        "relative_tolerance": float(check.relative_tolerance),
    }


def check_patterns(patterns: list[str], place: Place, problems: Problems) -> None:
    """Report each text that is no regular expression."""
    import regex

    for pattern in patterns:
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            hint = "escape characters such as `(` and `[` with a backslash"
            problems.error(Code.BAD_VALUE, place, f"invalid regular expression: {error}", hint)


def check_trajectory(check: TrajectoryCheck, place: Place, problems: Problems) -> None:
    """Report the calls and the pattern of a `trajectory` check that cannot be read."""
    check_expected_calls(check.expected_calls or [], place / "expected_calls", problems)
    if isinstance(check.ignore_rejected, str):
        check_patterns([check.ignore_rejected], place / "ignore_rejected", problems)


def check_expected_calls(calls: list[JsonValue], place: Place, problems: Problems) -> None:
    """Report each expected call that cannot be read."""
    for index, call in enumerate(calls):
        try:
            read_expected_call(call)
        except ValueError as error:
            hint = "write it like `{name: search, arguments: {city: {$one_of: [Oslo, OSL]}}}`"
            problems.error(Code.BAD_VALUE, place / index, str(error), hint)


def _default_settings(written: Any) -> JsonValue:
    if written is True:
        return {}
    if isinstance(written, Model):
        return _changed_fields(written) or None
    if isinstance(written, str | list):
        values = [_as_json(value) for value in as_list(written) if not _is_blank(value)]
        return values or None
    return cast(JsonValue, written)


def _as_json(value: Any) -> JsonValue:
    return _changed_fields(value) if isinstance(value, Model) else value


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _changed_fields(settings: Model) -> dict[str, JsonValue]:
    """Return the fields that are neither empty nor at their defaults. A text becomes a list."""
    fields: dict[str, JsonValue] = {}
    for key, value in settings.model_dump(exclude_defaults=True).items():
        if value not in ([], ""):
            fields[key] = [value] if isinstance(value, str) else value
    return fields


def _read_equals(written: object, place: Place, paths: Paths) -> JsonValue:
    return [written] if isinstance(written, dict) else _default_settings(written)


def _read_number(written: NumberCheck | float, place: Place, paths: Paths) -> JsonValue:
    return [number_settings(written)]


def _read_regex(written: str | list[str], place: Place, paths: Paths) -> JsonValue:
    patterns = [pattern for pattern in as_list(written) if pattern.strip()]
    check_patterns(patterns, place, paths.problems)
    return _default_settings(patterns)


def _read_rubric(written: Rubric, place: Place, paths: Paths) -> JsonValue:
    written_criteria = written if isinstance(written, list) else [written]
    criteria: list[JsonValue] = []
    for criterion in written_criteria:
        text = criterion.text if isinstance(criterion, Negated) else criterion
        if text.strip():
            criteria.append({"text": text, "holds": not isinstance(criterion, Negated)})
    return criteria or None


def _read_per_turn(written: list[TurnCheck], place: Place, paths: Paths) -> JsonValue:
    turns = [_changed_fields(turn) for turn in written]
    checked: list[JsonValue] = [turn for turn in turns if turn.keys() - {"turn"}]
    return checked or None


def _read_grounding(written: bool | GroundingCheck, place: Place, paths: Paths) -> JsonValue:
    # Its defaults are a check already.
    return _changed_fields(written) if isinstance(written, GroundingCheck) else {}


def _read_retrieval(written: RetrievalCheck, place: Place, paths: Paths) -> JsonValue:
    settings = _changed_fields(written)
    return settings if "relevant" in settings else None


def _read_process(written: ProcessCheck, place: Place, paths: Paths) -> JsonValue:
    for key in STEP_KEYS:
        for step in as_list(getattr(written, key)):
            _check_step_kind(step, place / key, paths.problems)
    return _default_settings(written)


def _check_step_kind(step: str, place: Place, problems: Problems) -> None:
    """Report a misspelt kind in `kind:name`, under which a forbidden step would go unseen."""
    kind, colon, _ = step.partition(":")
    if not colon or kind in STEP_KINDS:
        return
    near = closest(kind, STEP_KINDS, alike=_MIN_KIND_SIMILARITY)
    if near:
        message = f"no step is of the kind `{kind}`"
        problems.error(Code.BAD_VALUE, place, message, f"did you mean `{near}`?")


def _read_json_schema(written: object, place: Place, paths: Paths) -> JsonValue:
    document: Document | None = Document(written, place)
    if isinstance(written, str):
        document = read_named_document(written, place, paths, fallback=Document({}, place))
    if document is None:
        paths.problems.explain(place)
        return None
    _check_schema(document, paths.problems)
    schema = document.value
    return schema if isinstance(schema, dict) and schema else None


def _check_schema(document: Document, problems: Problems) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema: Any = document.value
    dialect: Any = Draft202012Validator
    try:
        if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
            dialect = validators.validator_for(schema, dialect)
        dialect.check_schema(schema)
    except SchemaError as error:
        place = document.place.at(tuple(error.absolute_path))
        hint = "see the keywords at json-schema.org"
        problems.error(Code.BAD_VALUE, place, f"invalid JSON Schema: {error.message}", hint)


_READERS: dict[str, Callable[[Any, Place, Paths], JsonValue]] = {
    "equals": _read_equals,
    "grounding": _read_grounding,
    "json_schema": _read_json_schema,
    "number": _read_number,
    "per_turn": _read_per_turn,
    "process": _read_process,
    "regex": _read_regex,
    "retrieval": _read_retrieval,
    "rubric": _read_rubric,
}
