"""The command line. Commands import what they need when they run, so that it starts fast."""

from gatewright.cli import process


def main() -> None:
    """Run the command that the arguments name, and exit with its code."""
    process.prepare()
    from gatewright.cli.app import run

    process.leave(run())
