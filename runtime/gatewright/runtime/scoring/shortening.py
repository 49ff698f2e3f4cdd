"""Cut a failed grade's values down to where they differ, for storing and showing.

A scorer quotes each value whole. It is cut only here, once its secrets are hidden, since a cut
could leave too little of one to know it by.
"""

from collections.abc import Callable
from dataclasses import replace

from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import Mismatch
from gatewright.runtime.records.log_tails import both_ends, tail_of
from gatewright.runtime.records.redaction.json_texts import map_strings
from gatewright.spec.text_differences import around_difference

Hide = Callable[[str], str]

_VALUE_CHARACTERS = 160
_ABOUT_CHARACTERS = 400
_LOG_LINES = 12
_DIFF_LINES = 24
_DIFF_LINE_CHARACTERS = 240


def shortened(grade: Grade, hide: Hide) -> Grade:
    """Return the grade with short values, also where its reason and its details quote them."""
    mismatches = [_shortened(mismatch, hide) for mismatch in grade.mismatches]
    short_by_whole = {}
    for whole, short in zip(grade.mismatches, mismatches, strict=True):
        if short.values != whole.values:
            short_by_whole[whole.values] = short.values
        if short.about != whole.about:
            short_by_whole[whole.about] = short.about

    def shorten_quotes(text: str) -> str:
        for whole_text, short_text in short_by_whole.items():
            text = text.replace(whole_text, short_text)
        return text

    details = map_strings(grade.details, shorten_quotes) if short_by_whole else grade.details
    reason = shorten_quotes(grade.reason)
    return grade._replace(reason=reason, details=details, mismatches=mismatches)


def _shortened(mismatch: Mismatch, hide: Hide) -> Mismatch:
    expected = mismatch.expected or ""
    actual = mismatch.actual or ""
    if max(len(expected), len(actual)) > _VALUE_CHARACTERS:
        expected, actual = around_difference(hide(expected), hide(actual), _VALUE_CHARACTERS)
    about = mismatch.about
    if len(about) > _ABOUT_CHARACTERS:
        about = both_ends(hide(about), _ABOUT_CHARACTERS)
    return replace(
        mismatch,
        about=about,
        expected=expected or None,
        actual=actual or None,
        log=tail_of(hide(mismatch.log), _LOG_LINES) if mismatch.log else None,
        diff=_start_of_diff(hide(mismatch.diff)) if mismatch.diff else None,
    )


def _start_of_diff(diff: str) -> str:
    lines = diff.rstrip("\n").split("\n")
    shown = [both_ends(line, _DIFF_LINE_CHARACTERS) for line in lines[:_DIFF_LINES]]
    if len(lines) > _DIFF_LINES:
        shown.append(f"… and {len(lines) - _DIFF_LINES:,} more lines")
    return "\n".join(shown)
