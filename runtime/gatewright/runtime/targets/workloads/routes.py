"""Recognise a route in the ways that models spell it."""

import re
from collections.abc import Sequence

# The routes by which a supervisor says that the work is done.
END_WORDS = ("end", "done", "finish")
# A route that nothing takes may be a whole answer, so a message quotes only its start.
MAX_QUOTED_ROUTE = 200

_LABEL = re.compile(r"(?i)^\W{0,3}(?:next|route)\W{0,3}:")
_DECORATION = " \t\r\n.!*`'\""


def normalise_route(text: str) -> str:
    """Return a route in lower case, without what a model puts around a single word."""
    return text.strip(_DECORATION).casefold()


def without_label(text: str) -> str:
    """Return a text without a `Next:` or `Route:` at its start."""
    return _LABEL.sub("", text)


def match_route(text: str, routes: Sequence[str]) -> str:
    """Return the one of `routes` that a text names, or else the text itself.

    An instruction may follow the route after a colon, as in `search: look it up`.
    """
    if text in routes:
        return text
    before_colon, _, _ = text.partition(":")
    for spelling in (normalise_route(text), normalise_route(before_colon)):
        for route in routes:
            if normalise_route(route) == spelling:
                return route
    return text.strip()
