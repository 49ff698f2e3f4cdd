"""Tells whether a phrase that was found in a text is only a piece of a longer number."""

import re

# What makes digits part of another number: 4 is not in 4.5, 4,000, 0.4 or -4.
_NUMBER_CONTINUES = re.compile(r"\.\d|,\d{3}(?!\d)")
_NUMBER_BEGAN_EARLIER = re.compile(r"(?<=\d\.)|(?<=(?<![\w)%-])-)|(?<=\d,)(?=\d{3}(?!\d))")


def cuts_a_number(text: str, start: int, end: int, *, is_forbidden: bool = False) -> bool:
    """Return whether `text[start:end]` begins or ends inside a number.

    Where that is in doubt, a phrase that `is_forbidden` counts as standing by itself.
    """
    if text[start].isdigit() and _NUMBER_BEGAN_EARLIER.match(text, start):
        return True
    return text[end - 1].isdigit() and bool(_NUMBER_CONTINUES.match(text, end))
