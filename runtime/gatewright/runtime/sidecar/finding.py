"""How an agent's processes find the interpreter that has Gatewright's libraries."""

import json
import os
import sys
from functools import cache
from typing import Any

_VARIABLE = "GATEWRIGHT_SIDECAR"
# Several versions of Python can share one prefix, as they do /usr.
_IDENTITY = f"{sys.prefix} {sys.hexversion}"


def sidecar_variable() -> dict[str, str]:
    """Return the variable by which an agent's processes find this interpreter."""
    import_path = [os.path.abspath(entry) for entry in sys.path]
    settings = {"python": sys.executable, "identity": _IDENTITY, "path": import_path}
    return {_VARIABLE: json.dumps(settings)}


@cache
def is_own_interpreter() -> bool:
    """Return whether this process has Gatewright's libraries, as any that no run started must."""
    return not own_settings() or own_settings()["identity"] == _IDENTITY


def gatewright_path() -> list[str]:
    """Return the import path of Gatewright's own interpreter."""
    path: list[str] = sys.path if is_own_interpreter() else own_settings()["path"]
    return path


@cache
def own_settings() -> Any:
    """Return what that variable says of the interpreter, or None where it is not set."""
    return json.loads(os.environ.get(_VARIABLE) or "null")
