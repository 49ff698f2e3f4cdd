"""The useful end of what a program printed."""

import re

# The lines in which test runners and interpreters say what went wrong.
NAMES_A_FAILURE = re.compile(
    r"\s*(?:(?:--- )?FAIL|ERROR|not ok|✖|●|[\w.]*Error\b|[\w.]*Exception\b|panic:|.* panicked at )"
)
_MOST_EARLIER_FAILURES = 3
_LINE_CHARACTERS = 240


def tail_of(log: str, most_lines: int) -> str:
    """Return the last lines of a log, with each cut marked. Hide its secrets first.

    Warnings or a stack may follow the failure. If none of these lines names one, the last few
    that do are put before them.
    """
    lines = [line.rstrip() for line in log.splitlines() if line.strip()]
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
