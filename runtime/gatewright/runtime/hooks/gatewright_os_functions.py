"""Put a wrapper in the place of one of Python's functions for files."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


class Wrapper:
    """What stands for a built-in function.

    It is an object, since a function would become a method where a class holds it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__name__ = function.__name__
        self.__qualname__ = function.__name__
        self.__module__ = "io" if function.__name__ == "open" else "os"
        self.__wrapped__ = function

    def __reduce__(self) -> str:
        return self.__name__


def replace(module: ModuleType, name: str, wrapper: Wrapper) -> None:
    """Have a wrapper take a function's place, also in the sets that say what it supports."""
    supports: tuple[set[Any], ...] = (
        os.supports_fd,
        os.supports_dir_fd,
        os.supports_follow_symlinks,
        os.supports_effective_ids,
    )
    for functions in supports:
        if wrapper.__wrapped__ in functions:
            functions.add(wrapper)
    setattr(module, name, wrapper)
    # In some versions, a `pathlib` or a `glob` that is imported already has kept the function.
    for keeper, holder_name in (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber")):
        holder = getattr(sys.modules.get(keeper), holder_name, None)
        if getattr(holder, name, None) is wrapper.__wrapped__:
            setattr(holder, name, wrapper)
