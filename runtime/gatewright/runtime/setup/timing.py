"""Time a trial, apart from its waits."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


_GRACE_SECONDS = 0.05


class Stopwatch:
    """The time an attempt has taken, less its waits for a rate limit or a retry."""

    __slots__ = ("_start", "_waiting", "_waiting_since")

    def __init__(self) -> None:
        self._start, self._waiting, self._waiting_since = time.perf_counter(), 0, 0.0

    def restart(self, elapsed: float = 0) -> None:
        self._waiting_since = time.perf_counter()
        self._start = self._waiting_since - elapsed

    def rewind(self, seconds: float) -> None:
        self._start += max(seconds, 0)

    @property
    def elapsed(self) -> float:
        return (self._waiting_since if self._waiting else time.perf_counter()) - self._start

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._waiting:
            self._waiting_since = time.perf_counter()
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._start += time.perf_counter() - self._waiting_since


class Alarm:
    """Rings when a stopwatch passes a limit. One timer serves many quick trials in a row."""

    def __init__(self, ring: Callable[[float], object]) -> None:
        self._ring = ring
        self._watching: tuple[Stopwatch, float] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._armed_for = 0.0

    def set(self, watch: Stopwatch, seconds: float) -> None:
        self._watching = watch, seconds
        if self._timer is None or seconds < self._armed_for:
            self._arm(seconds)

    def clear(self) -> None:
        self._watching = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _arm(self, seconds: float) -> None:
        self.close()
        self._armed_for = seconds
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self, overdue: object = None) -> None:
        self._timer = None
        if self._watching:
            watch, seconds = self._watching
            if (left := seconds - watch.elapsed) > 0:
                self._arm(max(left, 0.01))
            elif overdue is self._watching:
                self._ring(seconds)
            else:
                # If this process was held up, the answer may be waiting in a pipe.
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(_GRACE_SECONDS, self._check, self._watching)
