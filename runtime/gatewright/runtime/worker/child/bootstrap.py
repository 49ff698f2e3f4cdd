"""The script that starts a worker, under an interpreter that need not have Gatewright installed."""

import os
import sys


def _make_gatewright_importable() -> None:
    """Install the hook that finds the package, and leave the import path to the environment."""
    folder = os.path.dirname(os.path.realpath(__file__))
    # Python has put the script's folder there, where its modules would shadow the project's.
    if os.path.realpath(sys.path[0]) == folder:
        del sys.path[0]
    runtime = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    sys.path.insert(0, os.path.join(runtime, "hooks"))
    # Another Gatewright's module of this name is loaded where its agent runs this one.
    sys.modules.pop("gatewright_package", None)
    __import__("gatewright_package").install()
    del sys.path[0]


if __name__ == "__main__":
    _make_gatewright_importable()
    from gatewright.runtime.worker.child.main import main

    main()
