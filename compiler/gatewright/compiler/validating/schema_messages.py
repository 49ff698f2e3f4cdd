"""Check a document against its schema in `schemas/`, and say what is wrong in plain words."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from typing import Any, TypeVar, cast

import pydantic
from jsonschema import Draft7Validator, ValidationError

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.spec.base import (
    ENTRYPOINT_PATTERN,
    ID_PATTERN,
    MODULE_PATTERN,
    PACK_PATTERN,
    PARTIAL,
    VARIABLE_PATTERN,
    Model,
    Numeral,
)
from gatewright.spec.cases import Checks
from gatewright.spec.ci import WORKFLOW_PATTERN
from gatewright.spec.diagnostics import Code, closest, listed, suggest
from gatewright.spec.models import URL_PATTERN
from gatewright.spec.resources import SCHEMAS

M = TypeVar("M", bound=Model)

_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}
_BOUND_WORDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
}
_PATTERN_HINTS = {
    ID_PATTERN: "use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
    VARIABLE_PATTERN: "give the name of an environment variable, such as `MY_API_KEY`",
    ENTRYPOINT_PATTERN: "write `module:function`, such as `app.agent:answer` for app/agent.py",
    MODULE_PATTERN: "write the name that is imported, such as `token_meter`",
    PACK_PATTERN: "write `pack/name`; `gatewright packs` lists them",
    URL_PATTERN: "write a URL such as `http://127.0.0.1:8080/v1`",
    WORKFLOW_PATTERN: "write a plain file name such as `evals.yml`",
}
# Stand-ins for required keys that are missing or wrong, so that the rest is still checked.
_STAND_INS = {"format": 1, "id": "x", "adapter": "python", "cases": [], "target": "x", "eval": "x"}


@cache
def _validator(name: str) -> Draft7Validator:
    return Draft7Validator(json.loads((SCHEMAS / f"{name}.json").read_bytes()))


def report_breaches(
    document: Document, model: type[M], schema: str, problems: Problems
) -> M | None:
    """Returns a model of the parts that are right."""
    value: Any = document.value
    errors = list(_specific(_validator(schema).iter_errors(value)))
    if numerals := [error for error in errors if _wants_a_number(error)]:
        value = deepcopy(value)
        for error in numerals:
            *parents, last = error.absolute_path
            reduce(getitem, parents, value)[last] = cast(Numeral, error.instance).number
        errors = list(_specific(_validator(schema).iter_errors(value)))
    # Unknown keys first: a misspelt key explains the missing one.
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        _report(error, document.place, problems)
    if not isinstance(value, dict):
        return None

    if errors:
        value = deepcopy(value)
        while spoiled := [path for error in errors for path in _spoiled(error)]:
            for path in spoiled:
                _remove(value, path)
                problems.explain(document.place.at(path))
            errors = list(_specific(_validator(schema).iter_errors(value)))
        for key, field in model.model_fields.items():
            if field.is_required() and key not in value:
                value[key] = _STAND_INS[key]
                problems.explain(document.place / key)
    try:
        return model.model_validate(value, context=PARTIAL)
    except pydantic.ValidationError as error:
        # The little that the schema lets through, such as `3.0` for a whole number.
        first = error.errors()[0]
        place = document.place.at(first["loc"])
        problems.error(Code.BAD_VALUE, place, first["msg"], "write it as a plain value")
        return None


def _specific(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Where a value may take several shapes, judge it by the shape that it has."""
    for error in errors:
        if error.validator != "anyOf":
            yield error
            continue
        mismatches = {e.relative_schema_path[0] for e in error.context if _is_mismatch(e)}
        inner = [e for e in error.context if e.relative_schema_path[0] not in mismatches]
        yield from _specific(inner) if inner else [error]


def _wants_a_number(error: ValidationError) -> bool:
    is_numeral = isinstance(error.instance, Numeral) and error.validator in ("type", "anyOf")
    return is_numeral and not {"number", "integer"}.isdisjoint(_wanted_types(error))


def _is_mismatch(error: ValidationError) -> bool:
    return error.validator == "type" and not error.relative_path


def _unknown_keys(error: Any) -> list[str]:
    return [key for key in error.instance if key not in error.schema["properties"]]


def _spoiled(error: ValidationError) -> list[KeyPath]:
    """The keys to leave out. List items stay, so that later positions hold."""
    path = tuple(error.absolute_path)
    if error.validator == "additionalProperties":
        return [(*path, key) for key in _unknown_keys(error)]
    if "propertyNames" in error.absolute_schema_path:
        return [(*path, cast(str, error.instance))]
    while path and isinstance(path[-1], int):
        path = path[:-1]
    return [path] if path else []


def _remove(value: Any, path: KeyPath) -> None:
    try:
        for step in path[:-1]:
            value = value[step]
        del value[path[-1]]
    except KeyError:
        pass  # It went with a mapping around it.


def _report(error: Any, root: Place, problems: Problems) -> None:
    place = root.at(tuple(error.absolute_path))
    rule, limit, found = error.validator, error.validator_value, error.instance
    key = next((step for step in reversed(place.path) if isinstance(step, str)), "case")
    subject = f"`{key}`" if place.path[-1:] == (key,) else f"an item of `{key}`"
    if not place.path:
        subject = "a case"
    if "propertyNames" in error.absolute_schema_path:
        subject = f"a key of `{key}`"

    if rule == "additionalProperties":
        for unknown in _unknown_keys(error):
            _report_unknown(unknown, error.schema["properties"], found, place, problems)
    elif rule == "required":
        for missing in limit:
            if missing not in found and not problems.is_explained(place / missing):
                about = error.schema.get("properties", {}).get(missing, {}).get("description")
                hint = f"add `{missing}`" + (f": {about[0].lower()}{about[1:-1]}" if about else "")
                problems.error(Code.MISSING_KEY, place, f"`{missing}` is missing", hint)
    elif rule in ("type", "anyOf"):
        wanted = _wanted_types(error)
        words = " or ".join(_TYPE_WORDS[name] for name in wanted)
        message = f"{subject} must be {words}, not {_describe(found)}"
        hint = _type_hint(key, wanted, found)
        if found is None and place.path[-2:-1] == ("handoff",):
            hint = f'YAML reads braces as a mapping, so quote the template: `"{{{key}}}"`'
        problems.error(Code.WRONG_TYPE, place, message, hint)
    elif rule in ("enum", "const"):
        hint = suggest(str(found), limit if rule == "enum" else [limit])
        if isinstance(found, str):
            problems.error(Code.BAD_VALUE, place, f"{subject} cannot be `{found}`", hint)
    elif rule in _BOUND_WORDS:
        message = f"{subject} must be {_BOUND_WORDS[rule]} {limit:g}, not {found}"
        share = error.schema.get("maximum") == 1 and 1 < found <= 100
        hint = f"for {found}%, write {found / 100:g}" if share else "change it, or leave it out"
        problems.error(Code.BAD_VALUE, place, message, hint)
    elif rule == "pattern":
        problems.error(Code.BAD_VALUE, place, f"{subject} is not valid", _PATTERN_HINTS[limit])
    else:
        problems.error(Code.BAD_VALUE, place, f"{subject} is empty", "fill it in, or leave it out")


def _report_unknown(
    key: str, known: Iterable[str], mapping: dict[str, object], place: Place, problems: Problems
) -> None:
    if problems.is_explained(place / key):
        return
    hint = f"the keys here are {listed(known, 30)}"
    if key in Checks.model_fields and "checks" in known:
        hint = f"move it under `checks`: `checks: [{{{key}: ...}}]`"
        problems.explain(place / "checks")
    elif near := closest(key, (name for name in known if name not in mapping)):
        hint = f"did you mean `{near}`?"
        problems.explain(place / near)
    elif "metadata" in known:
        hint += "; map other names with the eval's `fields`"
        for name in ("input", "expected"):
            if name not in mapping:
                problems.explain(place / name)
    problems.error(Code.UNKNOWN_KEY, (place / key).key_location, f"unknown key `{key}`", hint)


def _wanted_types(error: Any) -> list[str]:
    wanted: list[str] = []
    for mismatch in [e for e in error.context if _is_mismatch(e)] or [error]:
        names = mismatch.validator_value
        # A list of types is `Text`, which also takes numbers.
        wanted.append(names if isinstance(names, str) else "string")
    return [name for name in dict.fromkeys(wanted) if name != "null"]


def _describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return "text"
    return "empty" if value is None else json.dumps(value)


def _type_hint(key: str, wanted: list[str], found: object) -> str:
    if found is None:
        return "give it a value, or leave the key out"
    if key == "command":
        return "list the words: `command: [python, agent.py]`"
    if key == "expected" and isinstance(found, dict):
        return "put scorers under `checks`; to compare JSON, use `checks: [{equals: {...}}]`"
    if "array" in wanted and not isinstance(found, list):
        return "write a list: `[a, b]`, or one `- item` a line"
    if "string" in wanted and not isinstance(found, list):
        return "put the text in quotes"
    if "object" in wanted:
        return "write `key: value` pairs" + (", such as `{name: ...}`" if key == "model" else "")
    examples = {"boolean": "`true` or `false`", "integer": "digits, such as `3`"}
    examples |= {"number": "a number, such as `0.5`", "string": "one value"}
    return f"write {examples[wanted[0]]}, with no quotes"
