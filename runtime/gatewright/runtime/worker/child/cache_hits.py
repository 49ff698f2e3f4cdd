"""Notice when an agent seems to answer a repeated request from its memory.

Giving the same answer is no sign of that, since a deterministic agent does so too. Giving it with
less work is. This is only a suspicion, which `agent_caches.repeats` puts to the test.
"""

from __future__ import annotations

import gc
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from gatewright.runtime.interface.context import Ask

# Counting stops after this many calls and lines, so that it adds no time to speak of.
_MOST_EVENTS = 1000
# A call within an import counts for this much, so that only a large import ends the counting.
_IMPORT_EVENT = 0.02
# So many requests are enough to show a cache, and watching takes longer than an instant answer.
_MOST_REQUESTS = 500
# A request is no longer watched after it got the same answer so often, with the same work.
_ENOUGH_REPEATS = 3
# Below this, the time of an answer says more of the machine than of the agent.
_SLOW_SECONDS = 0.02
# A cache answers in this share of the time.
_CACHED_SHARE = 0.25


class _Work:
    """What it took to answer a request once."""

    def __init__(self, value: object, lines: int | None, seconds: float) -> None:
        self.output = hash(_output_of(value))
        # The very object that was returned. It is kept only where the rest cannot tell.
        self.value = value
        # Of the repository's code. None if there were too many to count.
        self.lines = lines
        self.seconds = seconds
        # Whether the agent held on to the input, as a cache does with its key.
        self.has_kept_input = False
        # Whether it was the worker's first answer, for which an agent may set itself up.
        self.is_warm_up = False
        self.repeats = 0
        self.has_seemed_cached = False

    def may_be_set_up(self, input: object) -> bool:
        """Return whether its extra work may have been set-up, with no tie to the input."""
        return self.is_warm_up and not (self.has_kept_input or str(input) in _output_of(self.value))

    def may_be_kept_for(self, repeat: _Work) -> bool:
        """Return whether a repeat gave the very same object, for an input that the agent keeps."""
        is_kept_once = self.has_kept_input and not repeat.has_kept_input
        return is_kept_once and repeat.value is self.value and repeat.seconds <= _SLOW_SECONDS

    def seems_reused_by(self, repeat: _Work) -> bool:
        """Return whether a repeat with the same output did as little as a cache would."""
        is_much_faster = repeat.seconds < self.seconds * _CACHED_SHARE
        if repeat.seconds > _SLOW_SECONDS and not is_much_faster:
            return False
        if self.is_warm_up and repeat.value is not self.value:
            return False
        if repeat.lines is not None and (self.lines is None or repeat.lines < self.lines):
            return True
        # The cache may be in a library, whose lines are not counted.
        return is_much_faster and self.seconds > _SLOW_SECONDS and not repeat.lines


class CacheHits:
    """The work that each request has taken in this worker."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self._is_own = is_own
        self._own_files: dict[str, bool] = {}
        self._earlier: dict[int, _Work] = {}
        # The lines that each new request took, once the worker had given its first answer.
        self._usual_lines: set[int | None] = set()
        self._events = 0.0
        self._lines = 0
        self._is_importing = False
        self._tables: list[dict[object, object]] | None = None

    def is_watching(self, key: int) -> bool:
        """Return whether the request with this key is still to be answered through `watch`."""
        earlier = self._earlier.get(key)
        return earlier.repeats < _ENOUGH_REPEATS if earlier else len(self._earlier) < _MOST_REQUESTS

    def watch(self, key: int, input: object, answer: Callable[[], object], ask: Ask) -> object:
        """Return the agent's answer to a request, and tell the runner if it seems cached."""
        earlier = self._earlier.get(key)
        work = self._measure(input, answer)
        value = work.value
        if earlier and earlier.output == work.output:
            is_kept = earlier.may_be_kept_for(work) and self._is_in_a_table(input, value)
            # What only the first answer took was set-up, if a repeat takes what new requests do.
            was_set_up = earlier.is_warm_up and work.lines and self._usual_lines == {work.lines}
            if is_kept or (earlier.seems_reused_by(work) and not was_set_up):
                earlier.has_seemed_cached = True
                ask({"type": "cached", "may_be_set_up": earlier.may_be_set_up(input)})
            elif earlier.has_seemed_cached:
                # A cache would have saved the work again, so the work varies by itself.
                earlier.repeats = _ENOUGH_REPEATS
            else:
                earlier.repeats += 1
            return value
        work.is_warm_up = not self._earlier
        if earlier is None and not work.is_warm_up:
            self._usual_lines.add(work.lines)
        if not (work.is_warm_up or work.has_kept_input):
            work.value = None
        self._earlier[key] = work
        return value

    def _is_in_a_table(self, input: object, value: object) -> bool:
        """Return whether a dict has this value for this input. One that counts inputs has not."""
        if not isinstance(input, str):
            return False
        if self._tables is None:
            # The collector does not list a dict of plain values, only whatever holds it.
            objects = gc.get_referents(*gc.get_objects())
            tables = (each for each in objects if issubclass(type(each), dict))
            self._tables = [table for table in tables if dict.__contains__(table, input)]
        return any(dict.get(table, input) is value for table in self._tables)

    def _measure(self, input: object, answer: Callable[[], object]) -> _Work:
        self._events = 0
        self._lines = 0
        self._is_importing = False
        references = sys.getrefcount(input)
        # A debugger or a measure of coverage keeps its place.
        may_count = sys.gettrace() is None
        started = time.perf_counter()
        if may_count:
            sys.settrace(self._on_call)
        try:
            value = answer()
        finally:
            is_counted = sys.gettrace() == self._on_call
            if is_counted:
                sys.settrace(None)
        work = _Work(value, self._lines if is_counted else None, time.perf_counter() - started)
        # An echo is held twice here, as `value` and by `work`.
        work.has_kept_input = sys.getrefcount(input) > references + (2 if value is input else 0)
        return work

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._is_importing:
            self._count_event(_IMPORT_EVENT)
            return None
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib"):
            # An import is done once, so to leave it out later is no sign of a cache.
            self._is_importing = True
            frame.f_trace_lines = False
            return self._on_import_event
        self._count_event()
        if file not in self._own_files:
            self._own_files[file] = not file.startswith("<") and self._is_own(file)
        return self._on_line if self._own_files[file] else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self._lines += 1
        self._count_event()
        return self._on_line

    def _on_import_event(self, frame: FrameType, event: str, argument: object) -> Any:
        self._is_importing = event != "return"
        return self._on_import_event

    def _count_event(self, weight: float = 1) -> None:
        self._events += weight
        if self._events > _MOST_EVENTS:
            sys.settrace(None)


def _output_of(value: object) -> str:
    """Return the text by which two answers are compared."""
    try:
        return str(value.get("output", value) if isinstance(value, dict) else value)
    except Exception:
        return ""
