"""The time for which the first worker of a pool is its only one.

An agent that answers far sooner than its trials can be stored gains nothing from more workers.
They would only take the processor from the runner, and most of all as they start.
"""

import asyncio
from collections.abc import Callable

_REVIEW_SECONDS = 0.15
# One worker is enough while the agent's own code runs for less than this share of the time.
_BUSY_SHARE = 0.25


class HeadStart:
    """Lasts while answers keep coming at once, and leave the worker idle most of the time."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self.is_over = False
        self._on_end = on_end
        self._next_review: asyncio.TimerHandle | None = None
        # What the answers since the latest review took. None if there were none.
        self._busy_seconds: float | None = None

    def note_new_worker(self) -> None:
        """Start the clock, if this is the first worker."""
        if self._next_review is None:
            self._plan_review()

    def note_answers(self, seconds: float) -> None:
        """Count the time that the agent took for one or more answers."""
        self._busy_seconds = (self._busy_seconds or 0) + seconds

    def end(self) -> None:
        """Let the other workers start."""
        if not self.is_over:
            self.is_over = True
            self._on_end()

    def _plan_review(self) -> None:
        self._busy_seconds = None
        self._next_review = asyncio.get_running_loop().call_later(_REVIEW_SECONDS, self._review)

    def _review(self) -> None:
        if self._busy_seconds is None or self._busy_seconds > _BUSY_SHARE * _REVIEW_SECONDS:
            self.end()
        elif not self.is_over:
            self._plan_review()
