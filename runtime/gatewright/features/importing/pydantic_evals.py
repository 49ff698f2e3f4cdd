"""Import a pydantic-evals dataset."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.cases import (
    CaseIds,
    inert_metadata,
    literal_criterion,
    rubric_and_checks,
)
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    ForeignFile,
    child,
    child_items,
    child_text,
    mapping_of,
    text_of,
)

_DATASET_KEYS = ("name", "cases", "evaluators", "$schema")
_CASE_KEYS = ("name", "inputs", "expected_output", "metadata", "evaluators")
_JUDGE_KEYS = ("rubric", "include_input", "include_expected_output")


class _EvaluatorSpec(NamedTuple):
    """An evaluator, written as `Name`, `{Name: value}` or `{Name: {value: ..., option: ...}}`."""

    name: object
    value: object
    options: Mapping[str, object]


def recognises(file: ForeignFile) -> bool:
    """Return whether the file is a dataset. A manifest has `cases` too, but also a `kind`."""
    dataset = mapping_of(file.document.value)
    return "cases" in dataset and "kind" not in dataset


def import_file(conversion: Conversion, file: ForeignFile) -> None:
    """Draft an Eval from the dataset."""
    dataset = file.document
    conversion.warn_of_other_keys(dataset, _DATASET_KEYS)
    shared_evaluators = child_items(dataset, "evaluators")

    case_ids = CaseIds()
    cases = []
    for number, source in enumerate(child_items(dataset, "cases"), start=1):
        case_id = case_ids.allocate(child_text(source, "name") or f"Case {number}")
        case = _convert_case(conversion, case_id, source, shared_evaluators)
        if case is not None:
            cases.append(case)

    name = child_text(dataset, "name")
    if name:
        eval_id = conversion.allocate_id("eval", name, dataset.place / "name")
    else:
        eval_id = as_id(file.name)
    conversion.add_eval(eval_id, cases, dataset.place)


def _convert_case(
    conversion: Conversion, case_id: str, source: Document, shared_evaluators: Sequence[Document]
) -> DraftMapping | None:
    conversion.warn_of_other_keys(source, _CASE_KEYS)
    values = mapping_of(source.value)
    inputs = values.get("inputs")
    expected_output = values.get("expected_output")

    checks = []
    for evaluator in [*child_items(source, "evaluators"), *shared_evaluators]:
        checks += _convert_evaluator(conversion, evaluator, expected_output)

    expected = None
    if not checks and _is_plain_text(expected_output):
        expected = text_of(expected_output)
        message = "no evaluator is left, so `expected_output` is looked for in the output"
        conversion.warn(source.place / "expected_output", message, "check that this is enough")

    if inputs is None or not (checks or expected):
        message = "this case is left out: it has no input, or no check that is carried over"
        conversion.warn(source.place, message)
        return None

    case = {
        "id": case_id,
        "input": inputs,
        "expected": expected,
        **rubric_and_checks(checks),
        "metadata": _convert_metadata(values.get("metadata"), expected_output),
    }
    # An empty input is still an input.
    return without_empty_values(case) | {"input": inputs}


def _is_plain_text(value: object) -> bool:
    return not isinstance(value, dict | list) and bool(text_of(value).strip())


def _convert_metadata(metadata: object, expected_output: object) -> Mapping[str, object]:
    notes = metadata if isinstance(metadata, dict) else {"metadata": metadata}
    return inert_metadata(without_empty_values({**notes, "expected_output": expected_output}))


def _convert_evaluator(
    conversion: Conversion, evaluator: Document, expected_output: object
) -> list[DraftMapping]:
    spec = _parse_evaluator(evaluator.value)
    match spec.name, spec.value:
        case "EqualsExpected", _:
            # In pydantic-evals too, it checks nothing where nothing is expected.
            return [] if expected_output is None else [_equality_check(expected_output)]
        case "Equals", value if value is not None:
            return [_equality_check(value)]
        case "Contains", str(text) if text:
            return [_containment_check(text, spec.options, expected_output)]
        case "LLMJudge", str(rubric):
            if spec.options:
                conversion.warn_of_other_keys(child(evaluator, "LLMJudge"), _JUDGE_KEYS)
            if spec.options.get("include_expected_output"):
                rubric += f" The reference is: {json.dumps(expected_output, ensure_ascii=False)}"
            return [{"rubric": literal_criterion(rubric)}]

    hint = "write a `json_schema` check, or a scorer of your own"
    conversion.warn(evaluator.place, f"the evaluator `{spec.name}` is not carried over", hint)
    return []


def _parse_evaluator(written: object) -> _EvaluatorSpec:
    if not mapping_of(written):
        return _EvaluatorSpec(written, value=None, options={})
    name, argument = next(iter(mapping_of(written).items()))
    options = mapping_of(argument)
    for key in ("value", "rubric"):
        if key in options:
            return _EvaluatorSpec(name, options[key], options)
    return _EvaluatorSpec(name, argument, options={})


def _equality_check(wanted: object) -> DraftMapping:
    if isinstance(wanted, str) and not wanted.strip():
        return {"regex": r"\A\s*\Z", "literal": True}
    if isinstance(wanted, str | dict) and wanted:
        return {"equals": wanted, "literal": True}
    return {"json_schema": {"const": wanted}}


def _containment_check(
    text: str, options: Mapping[str, object], expected_output: object
) -> DraftMapping:
    """Look for an item in a list, for a key in a mapping, and otherwise for a substring."""
    if not options.get("as_strings"):
        if isinstance(expected_output, list):
            return {"json_schema": {"type": "array", "contains": {"const": text}}}
        if isinstance(expected_output, dict):
            return {"json_schema": {"type": "object", "required": [text]}}
    flags = "(?i)" if options.get("case_sensitive") is False else ""
    return {"regex": flags + re.escape(text), "literal": True}
