"""What differs between versions of Python, for code that runs in an agent's interpreter."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from inspect import Signature

if sys.version_info >= (3, 11):
    from enum import StrEnum
else:
    from enum import Enum

    class StrEnum(str, Enum):
        """An enum whose members are text, and are printed as that text."""

        __str__ = str.__str__
        __format__ = str.__format__  # type: ignore[assignment]


def signature_of(function: Callable[..., object]) -> Signature:
    """Return a function's signature, even if an annotation names what was never imported."""
    import inspect

    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


__all__ = ["StrEnum", "signature_of"]
