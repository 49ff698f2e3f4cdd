"""Import a pydantic-evals dataset."""

import json
import re
from collections.abc import Iterator

from gatewright.compiler.drafts import Written, as_id, said
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.carrying import (
    Carrier,
    Ids,
    criterion,
    inert,
    inner,
    items,
    mapping,
    text,
)


def import_pydantic(carrier: Carrier, name: str, dataset: Document) -> None:
    carrier.leave_others(dataset, ("name", "cases", "evaluators", "$schema"))
    cases, ids = list[Written](), Ids()
    for number, each in enumerate(items(inner(dataset, "cases")), 1):
        written = mapping(each.value)
        carrier.leave_others(each, ("name", "inputs", "expected_output", "metadata", "evaluators"))
        answer, notes = written.get("expected_output"), written.get("metadata")
        evaluators = [*items(inner(each, "evaluators")), *items(inner(dataset, "evaluators"))]
        found = [check for one in evaluators for check in _evaluator(carrier, one, answer)]
        checks = [check for check in found if "rubric" not in check]
        is_sought = not found and not isinstance(answer, dict | list) and text(answer).strip()
        if is_sought:
            told = "no evaluator is left, so `expected_output` is looked for in the output"
            carrier.leave(each.place / "expected_output", told, "check that this is enough")
        notes = notes if isinstance(notes, dict) else {"metadata": notes}
        case = {
            "id": ids.take(text(written.get("name")) or f"Case {number}"),
            "input": written.get("inputs"),
            "expected": text(answer) if is_sought else None,
            "rubric": [check["rubric"] for check in found if "rubric" in check],
            "checks": checks,
            "metadata": inert(said({**notes, "expected_output": answer})),
        }
        if (found or is_sought) and case["input"] is not None:
            cases.append(said(case) | {"input": case["input"]})
        else:
            carrier.leave(
                each.place,
                "this case is left out: it has no input, or no check that is carried over",
            )
    own = text(mapping(dataset.value).get("name"))
    id = carrier.new_id("eval", own, dataset.place / "name") if own else as_id(name)
    carrier.add_eval(id, cases, dataset.place)


def _evaluator(carrier: Carrier, evaluator: Document, answer: object) -> Iterator[Written]:
    kind, given = next(iter(mapping(evaluator.value).items()), (evaluator.value, None))
    options = mapping(given) if {"value", "rubric"} & mapping(given).keys() else {}
    value = options.get("value", options.get("rubric", given))
    if kind == "EqualsExpected":
        # There too, it checks nothing where nothing is expected.
        yield from [_equal(answer)] * (answer is not None)
    elif kind == "Equals" and value is not None:
        yield _equal(value)
    elif kind == "Contains" and isinstance(value, str) and value:
        if isinstance(answer, list | dict) and not options.get("as_strings"):
            # In a list it looks for an item, and in a mapping for a key.
            item = {"type": "array", "contains": {"const": value}}
            key = {"type": "object", "required": [value]}
            yield {"json_schema": item if isinstance(answer, list) else key}
        else:
            yield {"regex": "(?i)" * (options.get("case_sensitive") is False) + re.escape(value)}
    elif kind == "LLMJudge" and isinstance(value, str):
        reference = f" The reference is: {json.dumps(answer, ensure_ascii=False)}"
        yield {
            "rubric": criterion(value + reference * bool(options.get("include_expected_output")))
        }
        if options:
            carried = "rubric", "include_input", "include_expected_output"
            carrier.leave_others(inner(evaluator, "LLMJudge"), carried)
    else:
        hint = "write a `json_schema` check, or a scorer of your own"
        carrier.leave(evaluator.place, f"the evaluator `{kind}` is not carried over", hint)


def _equal(wanted: object) -> Written:
    if isinstance(wanted, str) and not wanted.strip():
        return {"regex": r"\A\s*\Z"}
    is_plain = isinstance(wanted, str | dict) and wanted
    return {"equals": wanted} if is_plain else {"json_schema": {"const": wanted}}
