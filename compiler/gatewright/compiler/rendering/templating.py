"""Fill templates, which accept only values that are quoted for the language that they write."""

import json
import re
from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gatewright.spec.base import VARIABLE_PATTERN
from gatewright.spec.ci import ACTION_PATTERN, COMMIT_PATTERN, VERSION_PATTERN, Pin
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.resources import TEMPLATES


class Safe(str):
    """Text that cannot change the structure of what it is written into."""


def fill(template: str, **values: object) -> str:
    """Render a file of `templates/`. Every value that it prints must be `Safe`."""
    return _environment().get_template(template).render(values)


def quoted(text: str) -> Safe:
    """Return a string literal that means the same in Python and in YAML."""
    has_control_character = not re.sub("[\n\t]", "", text).isprintable()
    # GitHub evaluates an expression even inside quotes.
    if "${{" in text or has_control_character:
        message = f"cannot write {text!r} into a generated file"
        hint = "rename it without `${{` and control characters"
        raise BadInput(Diagnostic(Code.UNSAFE_OUTPUT, message, hint))
    return Safe(json.dumps(text, ensure_ascii=False))


def quoted_or_none(text: str | None) -> Safe | None:
    """Return a string literal, or None for a text that is absent or empty."""
    return quoted(text) if text else None


def quoted_list(texts: Iterable[str]) -> Safe:
    """Return string literals with commas between them, and no brackets."""
    return Safe(", ".join(quoted(text) for text in texts))


def identifier(text: str) -> Safe:
    """Return the name of a variable, which needs no quotes."""
    if not re.fullmatch(VARIABLE_PATTERN, text):
        raise ValueError(f"{text!r} is not an identifier")
    return Safe(text)


def pinned(action: str, pin: Pin) -> Safe:
    """Return an action at its commit, with the comment that Dependabot keeps up to date."""
    text = f"{action}@{pin.commit} # {pin.version}"
    if not re.fullmatch(f"{ACTION_PATTERN}@{COMMIT_PATTERN} # {VERSION_PATTERN}", text):
        raise ValueError(f"{text!r} is not a pinned action")
    return Safe(text)


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        # GitHub's expressions use the usual braces.
        variable_start_string="{=",
        variable_end_string="=}",
        undefined=StrictUndefined,
        finalize=_require_safe,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def _require_safe(value: object) -> Safe:
    if not isinstance(value, Safe):
        raise TypeError(f"a template was given the unquoted value {value!r}")
    return value
