"""How the trials of a run share the room on the page, so that a large run makes a usable one."""

import json
from collections.abc import Sequence

from gatewright.runtime.records.trial import Trial
from gatewright.spec.cuts import keep_both_ends

# All trials share this much room. One that did not pass gets several shares.
_RUN_CHARACTERS = 6_000_000
_SHARES_OF_A_FAILURE = 4
_LEAST_CHARACTERS = 160
_MOST_CHARACTERS = 200_000
# The trials that explain a broken case draw on this too, and the worst cases come first. None may
# take more than a part of what is left.
_RESERVE_CHARACTERS = 8_000_000
_PARTS_OF_THE_RESERVE = 20
_EXPLAINING_FAILURES = 3
# The words that are kept for a search may take this many times the room of their text.
_ROOMS_OF_WORDS = 2


class PageRoom:
    """The room of one run's trials, in characters for each part, such as an output or a log."""

    def __init__(self, trials: int) -> None:
        self._share = _RUN_CHARACTERS // max(trials, 1)
        self._reserve = _RESERVE_CHARACTERS

    @property
    def has_reserve(self) -> bool:
        """Return whether enough of the reserve is left to give a trial more than the least."""
        return self._reserve > _PARTS_OF_THE_RESERVE * _LEAST_CHARACTERS

    def of(self, trial: Trial, *, explains: bool) -> int:
        """Return the room of a trial, given whether it is one that explains a broken case."""
        room = self._share if trial.status == "passed" else self._share * _SHARES_OF_A_FAILURE
        if explains:
            room = max(room, self._reserve // _PARTS_OF_THE_RESERVE)
        return max(min(room, _MOST_CHARACTERS), _LEAST_CHARACTERS)

    def charge(self, shown: object) -> None:
        """Take from the reserve what a trial that explains a broken case has used."""
        if self.has_reserve:
            self._reserve -= len(json.dumps(shown, ensure_ascii=False))


def explaining_places(trials: Sequence[Trial], worst: int, *, is_changed: bool) -> set[int]:
    """Return the places of a broken case's worst trial, its first few failures, and one pass."""
    failures = [place for place, trial in enumerate(trials) if trial.status != "passed"]
    if not (failures or is_changed):
        return set()
    passes = [place for place, trial in enumerate(trials) if trial.status == "passed"]
    return {worst, *failures[:_EXPLAINING_FAILURES], *passes[:1]}


def words_left_out(text: str, room: int) -> str | None:
    """Return, for a search, the words that a text loses in this room. The longest go first."""
    if len(text) <= room:
        return None
    words = set(text.split()) - set(keep_both_ends(text, room).split())
    room *= _ROOMS_OF_WORDS
    kept = []
    for word in sorted(sorted(words), key=len, reverse=True):
        if len(word) < room:
            kept.append(word)
            room -= len(word) + 1
    return " ".join(kept)
