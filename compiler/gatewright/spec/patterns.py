"""Regular expressions that are compiled when they are first used.

A run imports hundreds of patterns and uses few, and compiling them all would slow every start.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, AnyStr


class _LazyPattern:
    """A stand-in for a compiled pattern, which takes over each attribute as it is asked for."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        attribute = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, attribute)
        return attribute


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return what `re.compile` would. Call its methods, since the functions of `re` refuse it."""
    stand_in: Any = _LazyPattern(pattern, flags)
    compiled: re.Pattern[AnyStr] = stand_in
    return compiled
