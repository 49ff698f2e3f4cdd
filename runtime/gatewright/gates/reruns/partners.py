"""The old agent's side of an earlier attempt's pairs. A large eval has too many for memory."""

import io
import json
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import IO, NamedTuple

from gatewright.gates.rules.supply import Kind
from gatewright.runtime.records.trial import Trial, trial_json


class Partner(NamedTuple):
    """The old agent's trial of a pair."""

    kind: Kind
    score: float | None
    json: bytes


class Partners:
    """Partners by the case and the number of their trial, kept in a temporary file."""

    def __init__(self) -> None:
        self._lines = SpilledLines()
        # Where each starts, by its number and then its case, since there are few numbers.
        self._offsets: dict[int, dict[str, int]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._offsets)

    def add(self, kind: Kind, old: Trial) -> None:
        """Keep a trial of the old agent."""
        line = b"\t".join([json.dumps([kind, old.score]).encode(), trial_json(old)])
        self._offsets[old.number][sys.intern(old.case)] = self._lines.append(line)

    def of(self, new: Trial) -> Partner | None:
        """Return the partner of a trial of the new agent. A pair that lacks a side has none."""
        offset = self._offsets.get(new.number, {}).get(new.case)
        if offset is None:
            return None
        heading, _, trial = self._lines.at(offset).partition(b"\t")
        kind, score = json.loads(heading)
        return Partner(kind, score, trial)


class SpilledLines:
    """Lines in a temporary file, which is made for the first of them."""

    def __init__(self) -> None:
        self.count = 0

    def append(self, line: bytes) -> int:
        """Add a line that has no end yet, and return where it starts."""
        offset = self._file.seek(0, io.SEEK_END)
        self._file.write(line + b"\n")
        self.count += 1
        return offset

    def at(self, offset: int) -> bytes:
        """Return the line that starts here, with its end."""
        self._file.seek(offset)
        return self._file.readline()

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(self._file)

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
