"""Install the hooks in a Python process that has this folder first on its PYTHONPATH."""

import importlib
import os
import sys
from contextlib import suppress


def _run_shadowed_sitecustomize() -> None:
    """Run the environment's own module of this name, since Python runs only the first."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this_module = sys.modules.pop(__name__)
    with suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    importlib.import_module("gatewright_package").install()
    importlib.import_module("gatewright_variables").install()
    importlib.import_module("gatewright_sockets").install()
    if "GATEWRIGHT_SOURCES" in os.environ:
        is_own = importlib.import_module("gatewright_imports").install()
        importlib.import_module("gatewright_bytecode").install(is_own)
    if "GATEWRIGHT_LENDING" in os.environ:
        importlib.import_module("gatewright_lending").install()
    importlib.import_module("gatewright_files").install()
    _run_shadowed_sitecustomize()
