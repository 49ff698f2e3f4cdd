"""The command line. Commands import what they need when they run, so that it starts fast."""

import gc
import sys


def main() -> None:
    """Run the command that the arguments name, and exit with its code."""
    # Imports and runs build many small objects and few cycles, so collections only cost time.
    gc.set_threshold(500_000, 20, 100)
    from gatewright.cli.app import run

    exit_code = run()
    gc.freeze()
    sys.exit(exit_code)
