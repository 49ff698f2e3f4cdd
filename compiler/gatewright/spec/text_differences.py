"""Excerpts of two texts that show where they differ."""

from os.path import commonprefix

# The equal text ahead of a difference gets one part in so many of an excerpt.
_PARTS_FOR_LEAD_IN = 3
_CUT = "…"


def around_difference(before: str, after: str, most: int) -> tuple[str, str]:
    """Return an excerpt of each text, of at most `most` characters, with their first difference.

    Both start at the same place, and an ellipsis marks each cut. Hide secrets first, since a cut
    can leave too little of one to know it by.
    """
    start = _excerpt_start(before, after, most)
    return _excerpt(before, start, most), _excerpt(after, start, most)


def _excerpt_start(before: str, after: str, most: int) -> int:
    """Return 0 if the difference shows from there, or else a place a few words ahead of it."""
    if before == after or max(len(before), len(after)) <= most:
        return 0
    difference = len(commonprefix([before, after]))
    lead_in = most // _PARTS_FOR_LEAD_IN
    if difference <= most - lead_in:
        return 0
    start = difference - lead_in
    space = before.find(" ", start, start + lead_in // 2)
    return start if space < 0 else space + 1


def _excerpt(text: str, start: int, most: int) -> str:
    shown = text[start : start + most + 1]
    if start:
        shown = _CUT + shown
    if len(shown) > most:
        return shown[: most - len(_CUT)] + _CUT
    return shown
