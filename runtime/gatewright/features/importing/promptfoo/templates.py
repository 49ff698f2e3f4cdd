"""promptfoo's templates. Only a plain `{{variable}}` is understood, and no filter or tag."""

import json
import re
from collections.abc import Collection, Iterable, Mapping

from gatewright.features.importing.documents import text_of

VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# The inside of any `{{ ... }}` or `{% ... %}`.
_EXPRESSION = re.compile(r"\{[{%]([^{}]*)")


def fill_variables(template: str, variables: Mapping[str, object]) -> str:
    """Return the template with the variables filled in. One that has no value stays as it is."""
    return VARIABLE.sub(lambda match: _rendered(variables.get(match[1], match[0])), template)


def can_be_filled(template: str, names: Collection[str]) -> bool:
    """Return whether the template has no filter, no tag, and no variable beside `names`."""
    remainder = fill_variables(template, dict.fromkeys(names, ""))
    return _EXPRESSION.search(remainder) is None


def mentioned_names(templates: Iterable[object]) -> set[str]:
    """Return every word in the expressions of these templates, which may be lists or mappings."""
    names: set[str] = set()
    for template in templates:
        for expression in _EXPRESSION.findall(_rendered(template)):
            names.update(re.findall(r"\w+", expression))
    return names


def _rendered(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return text_of(value)
