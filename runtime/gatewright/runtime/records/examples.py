"""The trial of each case that reports show."""

import io
import json
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import IO, NamedTuple

from gatewright.runtime.records.failure_details import Detail
from gatewright.runtime.records.trial import Status

MOST_IN_MEMORY = 10_000
# Their reasons and details make these several times as large.
_MOST_FAILURES_IN_MEMORY = 500


class ExampleTrial(NamedTuple):
    """The start of a case's worst trial, to show in reports."""

    status: Status
    output: str | None
    reason: str
    has_only_thoughts: bool
    has_sighting: bool = False
    # The files that it changed, if it had a workspace.
    files: str | None = None
    # Lines to show in place of `reason`, where one line cannot say why it failed.
    details: Sequence[Detail] | None = None
    # Whether a check failed for what the output is, and `reason` does not quote that.
    needs_output: bool = False


class Examples(Mapping[str, ExampleTrial]):
    """The examples by case. Few of a large eval are shown, so most wait in a temporary file."""

    def __init__(self) -> None:
        # Each example, or else where its line starts in that file.
        self._entries: dict[str, ExampleTrial | int] = {}
        self._file_size = 0
        self._is_at_end = True

    def __setitem__(self, case_id: str, example: ExampleTrial) -> None:
        most = MOST_IN_MEMORY if example.status == "passed" else _MOST_FAILURES_IN_MEMORY
        if len(self._entries) <= most:
            self._entries[case_id] = example
            return
        if not self._is_at_end:
            self._file.seek(0, io.SEEK_END)
            self._is_at_end = True
        self._entries[case_id] = self._file_size
        self._file_size += self._file.write(json.dumps(example).encode() + b"\n")

    def __getitem__(self, case_id: str) -> ExampleTrial:
        entry = self._entries[case_id]
        if not isinstance(entry, int):
            return entry
        self._file.seek(entry)
        self._is_at_end = False
        example = ExampleTrial(*json.loads(self._file.readline()))
        if example.details is None:
            return example
        return example._replace(details=[(label, text) for label, text in example.details])

    def __contains__(self, case_id: object) -> bool:
        return case_id in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
