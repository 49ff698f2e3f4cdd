"""Templates that accept only values quoted for the language they write."""

import json
import re
from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gatewright.spec.base import VARIABLE_PATTERN
from gatewright.spec.ci import ACTION, COMMIT, VERSION, Pin
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.resources import TEMPLATES


class Safe(str):
    """Text that cannot change the structure of what it is written into."""


def quoted(text: str) -> Safe:
    """A string literal that means the same in Python and in YAML."""
    if "${{" in text or not re.sub("[\n\t]", "", text).isprintable():
        message = f"cannot write {text!r} into a generated file"
        hint = "rename it without `${{` and control characters"
        raise BadInput(Diagnostic(Code.UNSAFE_OUTPUT, message, hint))
    return Safe(json.dumps(text, ensure_ascii=False))


def identifier(text: str) -> Safe:
    if not re.fullmatch(VARIABLE_PATTERN, text):
        raise ValueError(f"{text!r} is not an identifier")
    return Safe(text)


def pinned(action: str, pin: Pin) -> Safe:
    """With the comment that Dependabot keeps up to date."""
    text = f"{action}@{pin.commit} # {pin.version}"
    if not re.fullmatch(f"{ACTION}@{COMMIT} # {VERSION}", text):
        raise ValueError(f"{text!r} is not a pinned action")
    return Safe(text)


def _only_safe(value: object) -> Safe:
    if not isinstance(value, Safe):
        raise TypeError(f"a template was given the unquoted value {value!r}")
    return value


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        # GitHub's expressions use the usual braces.
        variable_start_string="{=",
        variable_end_string="=}",
        undefined=StrictUndefined,
        finalize=_only_safe,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
