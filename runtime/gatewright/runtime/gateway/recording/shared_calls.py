"""Find a call that an agent makes once for many trials, as when it starts or fills a cache.

Such a call is recorded with whichever trial came first in a process. In a replay that may be
another.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gatewright.runtime.gateway.recording.reading import DamagedRecording, read_recording
from gatewright.runtime.gateway.recording.stored_calls import SUCCESS_STATUS, RecordedCall
from gatewright.spec.fingerprint import fingerprint


class SharedCalls:
    """The calls in a folder of recordings that may have served more than their own trial."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, path: str, body: object) -> RecordedCall | None:
        """Return a recorded call with exactly this request."""
        file = self._files.get(fingerprint([path, body]))
        for call in _calls_to_share(file) if file else ():
            if (call.path, call.request) == (path, body):
                return call
        return None

    @cached_property
    def _files(self) -> dict[str, Path]:
        """Return the first file that holds each request, by its fingerprint."""
        files: dict[str, Path] = {}
        for file in sorted(self._folder.glob("*.json")):
            for call in _calls_to_share(file):
                files.setdefault(fingerprint([call.path, call.request]), file)
        return files


def _calls_to_share(file: Path) -> Iterator[RecordedCall]:
    """Yield the answered calls that hide no secret. A trial's last call is its own work."""
    with suppress(DamagedRecording):
        recording = read_recording(file)
        for call in recording.calls[:-1]:
            is_whole = not any(value.mark in str(call.response) for value in recording.hidden)
            if call.status == SUCCESS_STATUS and is_whole:
                yield call
