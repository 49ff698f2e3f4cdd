"""The look-up of a name that a user gave, such as one on the command line."""

from collections.abc import Mapping
from typing import TypeVar

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

T = TypeVar("T")


def get_by_name(noun: str, name: str, choices: Mapping[str, T]) -> T:
    """Return the choice of that name, or raise BadInput with a suggestion."""
    if name not in choices:
        message = f"there is no {noun} `{name}`"
        raise BadInput(Diagnostic(Code.DANGLING_REFERENCE, message, suggest(name, choices)))
    return choices[name]
