"""Turn a rubric into the criteria that a judge is asked about."""

import json
import re
from collections.abc import Mapping

from pydantic import JsonValue

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, closest, listed

_PLACEHOLDER = re.compile(r"\\(\{\{)|\{\{\s*([^\W\d]\w*(?:\.\w+)*)\s*\}\}")


def filled(
    criteria: JsonValue, values: Mapping[str, object], case: str, place: Place, problems: Problems
) -> JsonValue:
    """In one pass over the author's text, so that what is put in is never read as a template."""

    def fill(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        value: object = values
        for key in found[2].split("."):
            if not (isinstance(value, Mapping) and value.get(key) is not None):
                near = closest(key, values)
                hint = f"did you mean `{near}`?" if near else f"{case} has {listed(values, 10)}"
                message = f"the rubric's `{found[0]}` has no value in {case}"
                hint += "; for the braces themselves, write `\\{{`"
                problems.error(Code.DANGLING_REFERENCE, place, message, hint)
                return found[0]
            value = value[key]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    assert isinstance(criteria, list)
    return [
        {**each, "text": _PLACEHOLDER.sub(fill, str(each["text"]))}
        for each in criteria
        if isinstance(each, dict)
    ]
