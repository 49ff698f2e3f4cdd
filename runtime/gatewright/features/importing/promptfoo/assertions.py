"""Convert one assertion of a test, or warn that it would lose its meaning."""

import re
from collections.abc import Mapping

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.documents import child, child_text, mapping_of, text_of
from gatewright.features.importing.promptfoo.checks import checks_for
from gatewright.features.importing.promptfoo.config import FILE_PREFIX, PromptfooConfig
from gatewright.features.importing.promptfoo.templates import (
    can_be_filled,
    fill_variables,
    mentioned_names,
)
from gatewright.spec.base import as_list

_ASSERTION_KEYS = ("type", "value", "metric")
# The only JavaScript that is understood is one call such as `output.includes("Paris")`.
_JAVASCRIPT_CALL = re.compile(r"""output\.(startsWith|includes)\((["'])([^"'\\]+)\2\);?""")
_TYPES_BY_JAVASCRIPT_METHOD = {"includes": "contains", "startsWith": "starts-with"}


def convert_assertion(
    config: PromptfooConfig, assertion: Document, variables: Mapping[str, object]
) -> list[DraftMapping]:
    """Return the checks that mean the same as the assertion. Warn if there are none."""
    reference = child_text(assertion, "$ref")
    if reference and config.look_up(reference).value:
        assertion = config.look_up(reference)
    assertion_type, value = _type_and_value(assertion)

    checks = []
    if _can_be_filled(value, variables):
        hint = "see that its value is sound; or write a scorer of your own, or a `rubric`"
        value = _filled(value, variables)
        # A transform would change what is checked.
        has_transform = "transform" in mapping_of(assertion.value)
        if not has_transform and not text_of(value).startswith(FILE_PREFIX):
            checks = checks_for(assertion_type, value)
    else:
        hint = "it has a filter, or a variable with no value"

    if checks:
        config.conversion.warn_of_other_keys(assertion, _ASSERTION_KEYS)
    else:
        message = f"the assertion `{assertion_type or reference}` is not carried over"
        config.conversion.warn(assertion.place, message, hint)
    return checks


def _type_and_value(assertion: Document) -> tuple[str, object]:
    assertion_type = child_text(assertion, "type")
    value = child(assertion, "value").value
    if assertion_type == "javascript":
        call = _JAVASCRIPT_CALL.fullmatch(text_of(value).strip())
        if call:
            method, _quote, argument = call.groups()
            return _TYPES_BY_JAVASCRIPT_METHOD[method], argument
    return assertion_type, value


def _can_be_filled(value: object, variables: Mapping[str, object]) -> bool:
    """Return whether no template would be left. Only a text or a list of texts is filled in."""
    if _is_only_text(value):
        return all(can_be_filled(text_of(text), variables) for text in as_list(value))
    return not mentioned_names([value])


def _filled(value: object, variables: Mapping[str, object]) -> object:
    if isinstance(value, str):
        return fill_variables(value, variables)
    if isinstance(value, list) and _is_only_text(value):
        return [fill_variables(text, variables) for text in value]
    return value


def _is_only_text(value: object) -> bool:
    return all(isinstance(item, str) for item in as_list(value))
