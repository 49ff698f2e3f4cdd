"""Say in plain words how a value breaks its schema, and how to mend it."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.validating.schema_errors import (
    TYPE_KEYWORDS,
    is_about_a_key,
    unknown_keys,
    wanted_types,
)
from gatewright.spec.base import (
    ENTRYPOINT_PATTERN,
    ID_PATTERN,
    MODULE_PATTERN,
    PACK_PATTERN,
    VARIABLE_PATTERN,
)
from gatewright.spec.cases import Checks
from gatewright.spec.ci import WORKFLOW_PATTERN
from gatewright.spec.diagnostics import Code, closest, listed, suggest
from gatewright.spec.models import URL_PATTERN
from gatewright.spec.sandbox import HOST_PATTERN
from gatewright.spec.service import REPLY_PATH_PATTERN, SERVICE_URL_PATTERN

_MOST_KEYS_LISTED = 30
# By their spelling, these are nearer to `contains` or to `forbidden_tools`.
_NAMES_FOR_FORBIDDEN_TERMS = ("not_contains", "not-contains", "does_not_contain", "forbidden")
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
    HOST_PATTERN: "write a host with no scheme or path, such as `example.com` or `*.example.com`",
    MODULE_PATTERN: "write the name that is imported, such as `token_meter`",
    PACK_PATTERN: "write `pack/name`; `gatewright packs` lists them",
    SERVICE_URL_PATTERN: "write a URL such as `http://127.0.0.1:{port}/chat`",
    REPLY_PATH_PATTERN: "write a path such as `answer` or `choices[0].message.content`",
    URL_PATTERN: "write a URL such as `http://127.0.0.1:8080/v1`",
    WORKFLOW_PATTERN: "write a plain file name such as `evals.yml`",
}
_EXAMPLES_OF_CHECKS = {
    "command": "command: {run: [python, -m, pytest]}",
    "run": "run: [python, -m, pytest]",
    "file": "file: {path: src/calc.py, exists: true}",
}
_SCALAR_EXAMPLES = {
    "boolean": "`true` or `false`",
    "integer": "digits, such as `3`",
    "number": "a number, such as `0.5`",
    "string": "one value",
}


@dataclass(frozen=True)
class _SchemaViolation:
    """An error of `jsonschema`, with the place of the value that it is about."""

    error: Any
    place: Place

    @property
    def key(self) -> str:
        """Return the nearest key at or above the value."""
        keys = [step for step in self.place.path if isinstance(step, str)]
        return keys[-1] if keys else "case"

    @property
    def subject(self) -> str:
        """Return how a message names the value."""
        if is_about_a_key(self.error):
            return f"a key of `{self.key}`"
        if not self.place.path:
            return "a case"
        if isinstance(self.place.path[-1], str):
            return f"`{self.key}`"
        return f"an item of `{self.key}`"


def report_schema_error(error: Any, root: Place, problems: Problems) -> None:
    """Report one error of `jsonschema` in the document at `root`."""
    violation = _SchemaViolation(error, root.at(tuple(error.absolute_path)))
    # The keywords that have no reporter of their own all set a least length.
    report = _REPORTERS.get(error.validator, _report_empty_value)
    report(violation, problems)


def _report_unknown_keys(violation: _SchemaViolation, problems: Problems) -> None:
    error = violation.error
    for key in unknown_keys(error):
        place = violation.place / key
        if problems.is_explained(place):
            continue
        hint, missing_keys = _explain_unknown_key(key, error.schema["properties"], error.instance)
        for missing in missing_keys:
            problems.explain(violation.place / missing)
        problems.error(Code.UNKNOWN_KEY, place.key_location, f"unknown key `{key}`", hint)


def _explain_unknown_key(
    key: str, known: Collection[str], written: Collection[str]
) -> tuple[str, list[str]]:
    """Return a hint for an unknown key, and the keys that its author may have meant by it."""
    if key in Checks.model_fields and "checks" in known:
        return f"move it under `checks`: `checks: [{{{key}: ...}}]`", ["checks"]
    if key in ("from", "setup", "teardown") and "workspace" in known:
        return f"move it under `workspace`: `workspace: {{{key}: ...}}`", []
    if key == "workspace" and "adapter" in known:
        return "move it to the Eval, or to a case", []
    if key in _NAMES_FOR_FORBIDDEN_TERMS and "forbidden_terms" in known:
        return "did you mean `forbidden_terms`?", ["forbidden_terms"]
    meant = closest(key, (name for name in known if name not in written))
    if meant:
        return f"did you mean `{meant}`?", [meant]

    hint = f"the keys here are {listed(known, _MOST_KEYS_LISTED)}"
    is_case = "metadata" in known
    if is_case:
        absent = [name for name in ("input", "expected") if name not in written]
        return f"{hint}; map other names with the eval's `fields`", absent
    return hint, []


def _report_missing_keys(violation: _SchemaViolation, problems: Problems) -> None:
    error = violation.error
    for key in error.validator_value:
        if key in error.instance or problems.is_explained(violation.place / key):
            continue
        hint = f"add `{key}`"
        description = error.schema.get("properties", {}).get(key, {}).get("description")
        if description:
            hint += f": {_as_clause(description)}"
        problems.error(Code.MISSING_KEY, violation.place, f"`{key}` is missing", hint)


def _as_clause(sentence: str) -> str:
    """Return a sentence without its capital and its full stop."""
    return sentence[0].lower() + sentence[1:-1]


def _report_wrong_type(violation: _SchemaViolation, problems: Problems) -> None:
    value = violation.error.instance
    wanted = wanted_types(violation.error)
    words = " or ".join(_TYPE_WORDS[name] for name in wanted)
    message = f"{violation.subject} must be {words}, not {_describe(value)}"
    hint = _hint_for_key(violation) or _hint_for_type(violation.key, wanted, value)
    problems.error(Code.WRONG_TYPE, violation.place, message, hint)


def _describe(value: object) -> str:
    match value:
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case str():
            return "text"
        case None:
            return "empty"
        case _:
            return json.dumps(value)


def _hint_for_key(violation: _SchemaViolation) -> str | None:
    """Return a hint for an empty value, or for a mistake that is common at one key."""
    key = violation.key
    value = violation.error.instance
    path = violation.place.path
    if value is None:
        if len(path) > 1 and path[-2] == "handoff":
            return f'YAML reads braces as a mapping, so quote the template: `"{{{key}}}"`'
        return "give it a value, or leave the key out"
    if "checks" in path and key in _EXAMPLES_OF_CHECKS:
        return f"write `{_EXAMPLES_OF_CHECKS[key]}`"
    if key == "command":
        return "list the words: `command: [python, agent.py]`"
    if key == "start":
        return 'list the words: `start: [uvicorn, "app:app", --port, "{port}"]`'
    if key == "expected" and isinstance(value, dict):
        return "put scorers under `checks`; to compare JSON, use `checks: [{equals: {...}}]`"
    return None


def _hint_for_type(key: str, wanted: list[str], value: object) -> str:
    if not isinstance(value, list):
        if "array" in wanted:
            return "write a list: `[a, b]`, or one `- item` a line"
        if "string" in wanted:
            return "put the text in quotes"
    if "object" in wanted:
        example = ", such as `{name: ...}`" if key == "model" else ""
        return f"write `key: value` pairs{example}"
    return f"write {_SCALAR_EXAMPLES[wanted[0]]}, with no quotes"


def _report_wrong_choice(violation: _SchemaViolation, problems: Problems) -> None:
    error = violation.error
    # Any other value is reported as having the wrong type.
    if isinstance(error.instance, str):
        choices = error.validator_value if error.validator == "enum" else [error.validator_value]
        message = f"{violation.subject} cannot be `{error.instance}`"
        problems.error(Code.BAD_VALUE, violation.place, message, suggest(error.instance, choices))


def _report_out_of_bounds(violation: _SchemaViolation, problems: Problems) -> None:
    error = violation.error
    number = error.instance
    bound = f"{_BOUND_WORDS[error.validator]} {error.validator_value:g}"
    message = f"{violation.subject} must be {bound}, not {number}"
    hint = "change it, or leave it out"
    looks_like_percentage = error.schema.get("maximum") == 1 and 1 < number <= 100
    if looks_like_percentage:
        hint = f"for {number}%, write {number / 100:g}"
    problems.error(Code.BAD_VALUE, violation.place, message, hint)


def _report_wrong_pattern(violation: _SchemaViolation, problems: Problems) -> None:
    hint = _PATTERN_HINTS[violation.error.validator_value]
    problems.error(Code.BAD_VALUE, violation.place, f"{violation.subject} is not valid", hint)


def _report_empty_value(violation: _SchemaViolation, problems: Problems) -> None:
    message = f"{violation.subject} is empty"
    problems.error(Code.BAD_VALUE, violation.place, message, "fill it in, or leave it out")


# The reporter for each keyword of a schema.
_REPORTERS: dict[str, Callable[[_SchemaViolation, Problems], None]] = {
    "additionalProperties": _report_unknown_keys,
    "required": _report_missing_keys,
    "enum": _report_wrong_choice,
    "const": _report_wrong_choice,
    "pattern": _report_wrong_pattern,
    **dict.fromkeys(TYPE_KEYWORDS, _report_wrong_type),
    **dict.fromkeys(_BOUND_WORDS, _report_out_of_bounds),
}
