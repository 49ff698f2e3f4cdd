"""Find a recording of a question to a judge, whichever trial of the case asked it."""

from functools import cached_property
from pathlib import Path

from gatewright.runtime.gateway.recording.files import recording_file


class RecordedQuestions:
    """The trials in which each question to a judge was recorded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def trial_to_replay(self, name: str, number: int) -> int:
        """Return this number if the question was asked in that trial, or else one that asked it."""
        stem = recording_file(self._folder, name, number).stem.rpartition(".")[0]
        numbers = self._numbers.get(stem)
        if not numbers or number in numbers:
            return number
        return sorted(numbers)[number % len(numbers)]

    @cached_property
    def _numbers(self) -> dict[str, set[int]]:
        numbers: dict[str, set[int]] = {}
        for file in self._folder.glob("*.json"):
            stem, _, number = file.stem.rpartition(".")
            if number.isdecimal():
                numbers.setdefault(stem, set()).add(int(number))
        return numbers
