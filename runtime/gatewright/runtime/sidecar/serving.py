"""The program of the sidecar, which reads pickled calls and writes their outcomes."""

import pickle
import signal
import sys
from typing import Any

from gatewright.spec import registry

# The newest that Python 3.10 reads.
PICKLE_PROTOCOL = 5

# What a function returned, and what it raised.
Outcome = tuple[Any, Exception | None]


def main() -> None:
    """Answer calls until the caller has gone."""
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr
    # Ctrl-C reaches the caller too, which then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        replies.write(pickle.dumps(carry_out(function, arguments), PICKLE_PROTOCOL))
        replies.flush()


def carry_out(function: str, arguments: tuple[object, ...]) -> Outcome:
    """Call `module:function`, and give any error a class that every Python has."""
    try:
        return registry.load(function)(*arguments), None
    except Exception as error:
        is_built_in = type(error).__module__ == "builtins"
        return None, error if is_built_in else ValueError(str(error))


def installed_version() -> str:
    """Return Gatewright's version."""
    from importlib.metadata import version

    return version("gatewright")
