"""The filling of a rubric's `{{placeholders}}` with the values of its case."""

import json
import re
from collections.abc import Mapping

from pydantic import JsonValue

from gatewright.compiler.plan import Check
from gatewright.compiler.problems import Place, Problems
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code, closest, listed

_PLACEHOLDER = re.compile(r"\\(?P<escaped>\{\{)|\{\{\s*(?P<name>[^\W\d]\w*(?:\.\w+)*)\s*\}\}")
_MAX_LISTED_NAMES = 10


def fill_rubric(
    check: Check, entry: CaseEntry, input: JsonValue, case_place: Place, problems: Problems
) -> Check:
    """Return a `rubric` check with its placeholders filled in, and any other check as it is.

    It is one pass over the author's text, so that what is put in is never read as a template.
    """
    if check.scorer != "rubric" or not isinstance(check.config, list):
        return check
    values = _placeholder_values(entry, input)
    place = case_place / "rubric" if entry.rubric else case_place

    def fill(placeholder: re.Match[str]) -> str:
        if placeholder["escaped"]:
            return placeholder["escaped"]
        value: object = values
        for key in placeholder["name"].split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
            if value is None:
                case = f"case `{entry.id}`" if entry.id else "this case"
                message = f"the rubric's `{placeholder[0]}` has no value in {case}"
                problems.error(Code.DANGLING_REFERENCE, place, message, _hint(key, values, case))
                return placeholder[0]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    criteria: list[JsonValue] = [
        {**criterion, "text": _PLACEHOLDER.sub(fill, str(criterion["text"]))}
        for criterion in check.config
        if isinstance(criterion, dict)
    ]
    return check._replace(config=criteria)


def _placeholder_values(entry: CaseEntry, input: JsonValue) -> dict[str, JsonValue]:
    values = dict(entry.metadata)
    if isinstance(input, dict):
        values |= input
    values["input"] = input
    values["expected"] = " or ".join(as_list(entry.expected)) or None
    return values


def _hint(key: str, values: Mapping[str, object], case: str) -> str:
    near = closest(key, values)
    hint = f"did you mean `{near}`?" if near else f"{case} has {listed(values, _MAX_LISTED_NAMES)}"
    return hint + "; for the braces themselves, write `\\{{`"
