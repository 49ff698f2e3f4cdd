"""What a failed check expected, beside what it got."""

import json
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import commonprefix

# Stands for a key or an argument that is not there, which is not the same as a null one.
NOTHING = "nothing"


@dataclass(frozen=True, slots=True)
class Mismatch:
    """One thing that a check found wrong. A value is written as JSON, so `"1"` is not `1`."""

    # Where it is, such as a path into a structure, or what is wrong.
    about: str = ""
    expected: str | None = None
    actual: str | None = None
    # The number of the tool call, counted from 1.
    step: int | None = None
    # The end of what a command printed.
    log: str | None = None
    # The start of the agent's changes to a checked file.
    diff: str | None = None

    @property
    def values(self) -> str:
        """Return the values with their labels, as in `expected 1, got "1"`."""
        labelled = {"expected": self.expected, "got": self.actual}
        return ", ".join(f"{label} {text}" for label, text in labelled.items() if text is not None)

    def __str__(self) -> str:
        if not (self.about and self.values):
            return self.about or self.values
        separator = "; " if self.expected is None else ": "
        return self.about + separator + self.values


def mismatch_of(about: str, expected: object, actual: object) -> Mismatch:
    """Return the mismatch of two JSON values, written so that a reader can tell them apart."""
    expected_text = as_json(expected)
    actual_text = as_json(actual)
    if expected_text.isascii() and actual_text.isascii():
        return Mismatch(about, expected_text, actual_text)
    escapes = _escapes_for(expected_text, actual_text)
    return Mismatch(about, expected_text.translate(escapes), actual_text.translate(escapes))


def at_step(what: str, step: int | None) -> Mismatch:
    """Return what the agent should not have done, with the step at which it did."""
    return Mismatch(what if step is None else f"{what} at step {step}", step=step)


def describe(mismatches: Iterable[Mismatch]) -> str:
    """Return the mismatches on one line, as the reason for a grade."""
    return "; ".join(map(str, mismatches))


def as_json(value: object) -> str:
    """Return a value as JSON that can be stored, even if it has half of a surrogate pair."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=str)
    except (RecursionError, ValueError):
        return "a value that is too large to show"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _escapes_for(first: str, second: str) -> dict[int, str]:
    """Return an escape for each character at the first difference that is blank or a mere mark."""
    start = len(commonprefix([first, second]))
    return {
        ord(character): json.dumps(character).strip('"')
        for character in first[start : start + 2] + second[start : start + 2]
        if not character.isprintable() or unicodedata.combining(character)
    }
