"""Where the trials of each case lie in a stored run, so that only those in use are in memory."""

import sys
import weakref
from array import array
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from pydantic import ValidationError

from gatewright.runtime.records.long_json import codec_of
from gatewright.runtime.records.repeated_texts import PackedTrials
from gatewright.runtime.records.runs import TRIALS_FILE, unreadable_trial
from gatewright.runtime.records.trial import Trial

_NO_LINE = -1


@dataclass(slots=True)
class _TrialName:
    case: str
    number: int


class TrialIndex:
    """The lines of a finished run's `trials.jsonl`, counted from 0, by their cases."""

    def __init__(self, folder: Path, only: Container[str] | None = None) -> None:
        """Go through the file once. Raise BadInput at a line that names no trial.

        With `only`, the lines of all other cases are left out, and are not counted.
        """
        self._file = folder / TRIALS_FILE
        # A run may have a million lines. For each, these hold where it starts, its trial's number,
        # and the line of the same case before it.
        self._offsets = array("q")
        self._numbers = array("q")
        self._previous = array("i")
        self._last_lines: dict[str, int] = {}
        self._packed = PackedTrials(self._file)
        self._stream = self._file.open("rb")
        weakref.finalize(self, self._stream.close)
        self._add(self._stream, only)

    def lines_of(self, case_id: str) -> list[int]:
        """Return the lines of a case's trials, in the order of the trials' numbers."""
        lines = []
        line = self._last_lines.get(case_id, _NO_LINE)
        while line != _NO_LINE:
            lines.append(line)
            line = self._previous[line]
        lines.reverse()
        return sorted(lines, key=self._numbers.__getitem__)

    def read(self, lines: Iterable[int]) -> Iterator[Trial]:
        """Yield the trials on these lines. Raise BadInput at one that is not a whole trial."""
        for line in lines:
            self._stream.seek(self._offsets[line])
            try:
                yield self._packed.read(self._stream.readline())
            except ValidationError:
                raise unreadable_trial(self._file, self._line_in_file(line)) from None

    def __len__(self) -> int:
        return len(self._offsets)

    def _line_in_file(self, line: int) -> int:
        """Return the number that an editor shows for a line."""
        self._stream.seek(0)
        ends = accumulate(map(len, self._stream))
        return 1 + sum(end <= self._offsets[line] for end in ends)

    def _add(self, lines: Iterable[bytes], only: Container[str] | None) -> None:
        read_name = codec_of(_TrialName).validate_json
        offset = 0
        for line_in_file, content in enumerate(lines, start=1):
            try:
                name = read_name(content)
                if only is None or name.case in only:
                    self._add_line(name, offset)
            except (ValidationError, OverflowError):
                raise unreadable_trial(self._file, line_in_file) from None
            offset += len(content)

    def _add_line(self, name: _TrialName, offset: int) -> None:
        self._numbers.append(name.number)
        self._previous.append(self._last_lines.get(name.case, _NO_LINE))
        self._last_lines[sys.intern(name.case)] = len(self._offsets)
        self._offsets.append(offset)
