"""Spare the process the work that Python and pydantic would do for nothing at its start and end."""

import atexit
import dataclasses
import gc
import os
import sys
from collections.abc import Callable
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

_PLUGIN_LOADER = "pydantic.plugin._loader"
# Every command imports these, so any test would show it if they could not wait for their methods.
_START_UP_PACKAGES = {"gatewright", "annotated_types", "pydantic", "typer"}


def prepare() -> None:
    """Set the process up. This comes before the import of any library."""
    # Imports and runs build many small objects and few cycles, so collections only cost time.
    gc.set_threshold(500_000, 20, 100)
    _skip_pydantic_plugins()
    _put_off_dataclass_methods()


def leave(exit_code: int) -> NoReturn:
    """Exit as Python does, but without freeing every object first."""
    gc.freeze()
    if _has_working_threads():
        sys.exit(exit_code)
    atexit._run_exitfuncs()
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except (OSError, ValueError):
        sys.exit(exit_code)
    os._exit(exit_code)


def _skip_pydantic_plugins() -> None:
    """Keep pydantic from searching every installed package for plugins, and importing them.

    Its own switch is a variable, which agents would inherit. Their plugins are theirs to keep.
    """
    loader = ModuleType(_PLUGIN_LOADER)
    vars(loader)["get_plugins"] = list
    sys.modules.setdefault(_PLUGIN_LOADER, loader)


def _put_off_dataclass_methods() -> None:
    """Have `dataclasses` compile each method when it is first used.

    Up to Python 3.12 it compiles them one by one on import, hundreds that no command ever calls.
    The classes of other libraries, such as Dask, are left as Python makes them.
    """
    if sys.version_info >= (3, 13):
        return
    compile_method = vars(dataclasses)["_create_fn"]

    def put_off(name: str, *source: object, **options: Any) -> object:
        module = (options.get("globals") or {}).get("__name__", "")
        if module.partition(".")[0] not in _START_UP_PACKAGES:
            return compile_method(name, *source, **options)
        return _LateMethod(name, partial(compile_method, name, *source, **options))

    vars(dataclasses)["_create_fn"] = put_off


class _LateMethod:
    """A stand-in for a method, which puts the real one in its place when it is looked up."""

    def __init__(self, name: str, compile_method: Callable[[], FunctionType]) -> None:
        self.__name__ = name
        self._compile = compile_method

    @cached_property
    def _method(self) -> FunctionType:
        return self._compile()

    def __get__(self, instance: object, owner: type) -> object:
        for base in owner.__mro__:
            if vars(base).get(self.__name__) is self:
                self._method.__qualname__ = f"{base.__qualname__}.{self.__name__}"
                setattr(base, self.__name__, self._method)
        return self._method if instance is None else MethodType(self._method, instance)

    def __call__(self, *arguments: object) -> object:
        # `__repr__` is wrapped in another function, which calls this.
        return self._method(*arguments)


def _has_working_threads() -> bool:
    """Return whether there is a thread that Python would wait for."""
    import threading

    return sum(not thread.daemon for thread in threading.enumerate()) > 1
