"""The checks that mean the same as each type of promptfoo's assertions."""

import csv
import json
import re

import regex
from jsonschema import Draft202012Validator, SchemaError

from gatewright.compiler.drafts import DraftMapping
from gatewright.features.importing.cases import literal_criterion
from gatewright.features.importing.documents import mapping_of, text_of, texts_of
from gatewright.spec.base import as_list

RUBRIC_TYPES = ("llm-rubric", "model-graded-closedqa", "g-eval", "grade")

_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}


def checks_for(assertion_type: str, value: object) -> list[DraftMapping]:
    """Return the checks for an assertion, with a criterion of a rubric as `{"rubric": ...}`.

    There are none if nothing here means the same, or if its pattern or its schema is broken.
    """
    try:
        if assertion_type.startswith("not-"):
            checks = _negated_checks(assertion_type.removeprefix("not-"), value)
        else:
            checks = _plain_checks(assertion_type, value)
        for check in checks:
            regex.compile(text_of(check.get("regex")))
            Draft202012Validator.check_schema(mapping_of(check.get("json_schema")))
    except (regex.error, SchemaError, csv.Error, ValueError, RecursionError, OverflowError):
        return []
    return checks


def _plain_checks(assertion_type: str, value: object) -> list[DraftMapping]:
    if assertion_type in RUBRIC_TYPES and isinstance(value, str):
        return [{"rubric": literal_criterion(value)}]
    if assertion_type == "factuality" and value:
        return [{"rubric": literal_criterion(f"The answer agrees in its facts with: {value}")}]
    if assertion_type == "is-json":
        return _schema_checks(value)
    if assertion_type == "equals":
        return _equality_checks(value)
    return _regex_checks(assertion_type, value, is_negated=False)


def _negated_checks(assertion_type: str, value: object) -> list[DraftMapping]:
    if assertion_type in RUBRIC_TYPES and isinstance(value, str):
        return [{"rubric": {"not": literal_criterion(value)}}]
    if assertion_type == "equals" and isinstance(value, list):
        return []
    return _regex_checks(assertion_type, value, is_negated=True)


def _schema_checks(value: object) -> list[DraftMapping]:
    if not value:
        return [{"json_schema": _ANY_JSON}]
    schema = json.loads(value) if isinstance(value, str) else value
    return [{"json_schema": schema}] if isinstance(schema, dict) else []


def _equality_checks(value: object) -> list[DraftMapping]:
    if isinstance(value, list):
        return [{"json_schema": {"const": value}}]
    if isinstance(value, dict):
        return [{"equals": value, "literal": True}]
    text = text_of(value)
    return [{"equals": text, "literal": True}] if text else []


def _regex_checks(assertion_type: str, value: object, is_negated: bool) -> list[DraftMapping]:
    """Match text by patterns, since promptfoo finds substrings and `contains` here whole words."""
    texts = _listed_texts(assertion_type, value)
    if not any(texts):
        return []
    flags = ""
    if assertion_type.startswith("icontains"):
        flags = "(?i)"
        assertion_type = assertion_type.removeprefix("i")

    patterns = _patterns(assertion_type, texts, is_negated)
    if is_negated:
        patterns = [rf"\A(?![\s\S]*(?:{pattern}))" for pattern in patterns]
    return [{"regex": flags + pattern, "literal": True} for pattern in patterns]


def _listed_texts(assertion_type: str, value: object) -> list[str]:
    """Return the texts to look for. `contains-any` and its like may list them with commas."""
    if any(isinstance(item, dict | list) for item in as_list(value)):
        return []
    if assertion_type.endswith(("-any", "-all")) and isinstance(value, str):
        cells = next(csv.reader([value], skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return texts_of(value)


def _patterns(assertion_type: str, texts: list[str], is_negated: bool) -> list[str]:
    """Return patterns that must all match or, for a negated assertion, that must all fail."""
    literals = [re.escape(text).replace("\\ ", " ") for text in texts if text]
    match assertion_type:
        case "contains" | "contains-any":
            return ["|".join(literals)]
        case "contains-all" if is_negated:
            # One missing text is enough, so they have to fail together, as one pattern.
            lookaheads = "".join(f"(?=.*{literal})" for literal in literals)
            return [rf"\A(?s:{lookaheads})"]
        case "contains-all":
            return literals
        case "starts-with":
            return [rf"\A{literal}" for literal in literals]
        case "equals":
            return [rf"\A{literal}\Z" for literal in literals]
        case "regex":
            return texts
    return []
