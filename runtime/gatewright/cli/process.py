"""Spare the process the work that Python and pydantic would do for nothing at its start and end."""

import atexit
import gc
import os
import sys
from types import ModuleType
from typing import NoReturn

_PLUGIN_LOADER = "pydantic.plugin._loader"


def prepare() -> None:
    """Set the process up. This comes before any other import."""
    # Imports and runs build many small objects and few cycles, so collections only cost time.
    gc.set_threshold(500_000, 20, 100)
    _skip_pydantic_plugins()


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


def _has_working_threads() -> bool:
    """Return whether there is a thread that Python would wait for."""
    import threading

    return sum(not thread.daemon for thread in threading.enumerate()) > 1
