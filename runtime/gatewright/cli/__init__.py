"""The command line. Commands import what they need when they run, so that it starts fast."""

from gatewright.cli.app import main

__all__ = ["main"]
