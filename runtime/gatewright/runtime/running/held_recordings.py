"""Keep a run in which no trial gives an answer from replacing the recordings of one that did."""

from collections.abc import Callable

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.setup.run_setup import RunSetup


class HeldRecordings:
    """The recordings of errors, which replace earlier ones only once some trial has answered."""

    def __init__(self, setup: RunSetup) -> None:
        self._folder = setup.recordings
        self._is_holding = setup.record
        self._saves: list[Callable[[], None]] = []

    def save_or_hold(self, attempt: Attempt, has_answer: bool) -> None:
        """Save what a measured attempt has recorded, now or when that is safe."""
        if self._is_holding and has_answer:
            self._is_holding = False
            for save in self._saves:
                save()
            self._saves.clear()
        if self._is_holding and self._is_recorded(attempt):
            self._saves += attempt.gateway.on_measured
            return
        for save in attempt.gateway.on_measured:
            save()

    def _is_recorded(self, attempt: Attempt) -> bool:
        return recording_file(self._folder, attempt.case, attempt.request.trial).exists()
