"""The useful end of what a program printed."""

from pathlib import Path
from typing import NamedTuple

from gatewright.spec.patterns import lazy_regex

# The lines in which test runners and interpreters say what went wrong.
NAMES_A_FAILURE = lazy_regex(
    r"\s*(?:(?:--- )?FAIL|ERROR|not ok|✖|●|[\w.]*Error\b|[\w.]*Exception\b|panic:|.* panicked at )"
)
_MOST_EARLIER_FAILURES = 3
_LINE_CHARACTERS = 240
# The heading of the user's traceback would read as a crash of Gatewright's own.
_LEFT_OUT = ("", "Traceback (most recent call last):")
TRACEBACK_FRAME = lazy_regex(r'File "([^"\n]+)", line (\d+)(?:[^"\n]*\n    (.*))?')
_LIBRARY_FILE = lazy_regex(
    r"^<|[/\\](lib[/\\]python[\d.]*|site-packages|gatewright[/\\]runtime)[/\\]"
)


class Frame(NamedTuple):
    """A line of code in a Python traceback."""

    # As `file:line`.
    place: str
    code: str


def innermost_own_frame(log: str) -> Frame | None:
    """Return the last line of a traceback that is in the user's code."""
    for file, line, code in reversed(TRACEBACK_FRAME.findall(log)):
        if not _LIBRARY_FILE.search(file):
            return Frame(f"{Path(file).name}:{line}", code.strip())
    return None


def tail_of(log: str, most_lines: int) -> str:
    """Return the last lines of a log, with each cut marked. Hide its secrets first.

    Warnings or a stack may follow the failure. If none of these lines names one, the last few
    that do are put before them.
    """
    lines = [line.rstrip() for line in log.splitlines() if line.strip() not in _LEFT_OUT]
    tail = lines[-most_lines:]
    earlier = lines[:-most_lines]
    if earlier:
        is_named = any(map(NAMES_A_FAILURE.match, tail))
        failures = [] if is_named else list(filter(NAMES_A_FAILURE.match, earlier))
        tail = [*failures[-_MOST_EARLIER_FAILURES:], "…", *tail]
    return "\n".join(both_ends(line, _LINE_CHARACTERS) for line in tail)


def both_ends(text: str, most: int) -> str:
    """Return a text of at most so many characters, with an ellipsis in place of its middle."""
    if len(text) <= most:
        return text
    start = most // 2
    end = len(text) - (most - start - 1)
    return f"{text[:start]}…{text[end:]}"
