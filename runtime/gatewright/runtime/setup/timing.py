"""Time an attempt apart from its waits, and end it when its time is up."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

# If this process was held up, an answer that came in time may still be waiting in a pipe.
_GRACE_SECONDS = 0.05
_SHORTEST_TIMER_SECONDS = 0.01

# Files are dated by a clock that moves in ticks, and so can lag this far behind `time.time`.
FILE_CLOCK_TICK_SECONDS = 0.02


class Stopwatch:
    """The time that an attempt has taken, less its waits for a rate limit or a retry."""

    __slots__ = ("_paused_at", "_pauses", "_start")

    def __init__(self) -> None:
        self._start = time.perf_counter()
        # Pauses may overlap. The watch stands still from the start of the first of them.
        self._pauses = 0
        self._paused_at = 0.0

    @property
    def elapsed(self) -> float:
        """Return the seconds on the watch."""
        now = self._paused_at if self._pauses else time.perf_counter()
        return now - self._start

    def restart(self, elapsed: float = 0) -> None:
        """Set the watch to this many seconds."""
        self._paused_at = time.perf_counter()
        self._start = self._paused_at - elapsed

    def rewind(self, seconds: float) -> None:
        """Take some seconds off the watch."""
        self._start += max(seconds, 0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the watch for the length of the block."""
        if not self._pauses:
            self._paused_at = time.perf_counter()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._start += time.perf_counter() - self._paused_at


class Alarm:
    """Calls `ring` with the limit when a stopwatch passes it.

    One timer serves many quick trials in a row, since a timer for each would slow them down.
    """

    def __init__(self, ring: Callable[[float], object]) -> None:
        self._ring = ring
        self._setting: tuple[Stopwatch, float] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_seconds = 0.0

    def set(self, watch: Stopwatch, seconds: float) -> None:
        """Ring once this watch shows this many seconds, in place of any earlier setting."""
        self._setting = (watch, seconds)
        if self._timer is None or seconds < self._timer_seconds:
            self._start_timer(seconds)

    def clear(self) -> None:
        """Ring for nothing until the alarm is set again."""
        self._setting = None

    def close(self) -> None:
        """Stop the timer."""
        if self._timer:
            self._timer.cancel()

    def _start_timer(self, seconds: float) -> None:
        self.close()
        self._timer_seconds = seconds
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self, overdue_setting: tuple[Stopwatch, float] | None = None) -> None:
        """Ring if the same setting is still overdue after a time of grace."""
        self._timer = None
        if self._setting is None:
            return
        watch, seconds = self._setting
        seconds_left = seconds - watch.elapsed
        if seconds_left > 0:
            self._start_timer(max(seconds_left, _SHORTEST_TIMER_SECONDS))
        elif overdue_setting is self._setting:
            self._ring(seconds)
        else:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_GRACE_SECONDS, self._check, self._setting)


@asynccontextmanager
async def time_limit(watch: Stopwatch, seconds: float) -> AsyncIterator[None]:
    """Cancel the block, and raise TimeoutError, once the watch shows this many seconds."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(None) as timeout:
        alarm = Alarm(lambda _: timeout.reschedule(loop.time()))
        alarm.set(watch, seconds)
        try:
            yield
        finally:
            alarm.close()
