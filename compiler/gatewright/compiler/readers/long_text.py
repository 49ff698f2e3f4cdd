"""The text of a very long file, which is kept out of memory since only a diagnostic needs it."""

import weakref
from array import array
from functools import cached_property
from itertools import accumulate
from tempfile import TemporaryFile

_CHARACTERS_AT_ONCE = 2**20


class LongText:
    """A text in a temporary file, so that it stays as it was read whatever becomes of its own."""

    def __init__(self, text: str) -> None:
        """Store the text. Raises OSError."""
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for start in range(0, len(text), _CHARACTERS_AT_ONCE):
            self._file.write(text[start : start + _CHARACTERS_AT_ONCE].encode())
        self._file.flush()
        self.line_count = text.count("\n") + 1

    def whole(self) -> str:
        """Return all the text."""
        self._file.seek(0)
        return self._file.read().decode()

    def line(self, number: int) -> str:
        """Return a line, counted from 0, without its end."""
        self._file.seek(self._line_starts[number])
        return self._file.readline().decode().removesuffix("\n")

    @cached_property
    def _line_starts(self) -> "array[int]":
        self._file.seek(0)
        return array("q", accumulate(map(len, self._file), initial=0))
