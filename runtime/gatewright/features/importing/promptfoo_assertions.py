"""Turn promptfoo's assertions into checks of the same meaning."""

import csv
import json
import re

import regex
from jsonschema import Draft202012Validator, SchemaError

from gatewright.compiler.drafts import Written
from gatewright.features.importing.carrying import criterion, mapping, text
from gatewright.spec.base import as_list

_IN_A_CELL = re.compile(r"(?s)((?:not-)?[a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::\s*(.*))?")
_ALONE = ("moderation", "guardrails", "perplexity")

_RUBRICS = ("llm-rubric", "model-graded-closedqa", "g-eval", "grade")
# The kinds of assertion that a cell may name.
_KNOWN = re.compile(
    r"(not-)?(i?contains(-\w+)?|is-[a-z-]+|equals|regex|starts-with|similar|javascript|python|ruby"
    r"|fn|eval|cost|latency|levenshtein|rouge-n|bleu|gleu|meteor|webhook|moderation|classifier"
    r"|word-count|finish-reason|perplexity(-score)?|answer-relevance|context-[a-z]+|guardrails"
    rf"|(model-graded-)?factuality|select-best|{'|'.join(_RUBRICS)})"
)

_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}


def in_a_cell(cell: str) -> Written:
    """With no known prefix, a cell is what the output must equal."""
    found = _IN_A_CELL.fullmatch(cell)
    if not (found and _KNOWN.fullmatch(found[1]) and (found[2] or "-" in cell or cell in _ALONE)):
        return {"type": "equals", "value": cell}
    return {"type": found[1], "value": found[2]}


def checks_for(kind: str, value: object) -> list[Written]:
    """None for an assertion that has no like, or whose pattern or schema is broken."""
    try:
        checks = _checks(kind, value)
        for check in checks:
            regex.compile(text(check.get("regex")))
            Draft202012Validator.check_schema(mapping(check.get("json_schema")))
    except (regex.error, SchemaError, csv.Error, ValueError, RecursionError, OverflowError):
        return []
    return checks


def _checks(kind: str, value: object) -> list[Written]:
    """promptfoo matches plain substrings, which here takes a pattern."""
    is_negated, kind = kind.startswith("not-"), kind.removeprefix("not-")
    if kind in _RUBRICS and isinstance(value, str):
        return [{"rubric": {"not": criterion(value)} if is_negated else criterion(value)}]
    if kind == "factuality" and value and not is_negated:
        return [{"rubric": criterion(f"The answer agrees in its facts with: {value}")}]
    if kind == "is-json" and not is_negated:
        schema = json.loads(value) if value and isinstance(value, str) else value or _ANY_JSON
        return [{"json_schema": schema}] if isinstance(schema, dict) else []
    if kind == "equals" and isinstance(value, list):
        return [] if is_negated else [{"json_schema": {"const": value}}]
    if kind == "equals" and not is_negated:
        return (
            [{"equals": value if isinstance(value, dict) else text(value)}] if text(value) else []
        )
    if any(isinstance(each, dict | list) for each in as_list(value)):
        return []
    texts = [text(each) for each in as_list(value)]
    if kind.endswith(("-any", "-all")) and isinstance(value, str):
        texts = [each.strip() for each in next(csv.reader([value], skipinitialspace=True), [])]
    escaped = [re.escape(each).replace("\\ ", " ") for each in texts if each]
    patterns = {
        **dict.fromkeys(("contains", "contains-any"), ["|".join(escaped)]),
        "contains-all": ["".join(f"(?=.*{each})" for each in escaped).join(("\\A(?s:", ")"))]
        if is_negated
        else escaped,
        "starts-with": [rf"\A{each}" for each in escaped],
        "equals": [rf"\A{each}\Z" for each in escaped],
        "regex": texts,
    }.get(kind.removeprefix("i") if kind.startswith("icontains") else kind, [])
    flags = "(?i)" * kind.startswith("icontains")
    form = r"\A(?![\s\S]*(?:{}))" if is_negated else "{}"
    return [{"regex": flags + form.format(each)} for each in patterns if escaped]
