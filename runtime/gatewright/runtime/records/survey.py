"""What an incremental check found when it replayed the baseline's trials."""

from typing import NamedTuple

from pydantic import Field

from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.replay import RequestDifference

# Noise is widespread if it shows in several cases, which are at least one in so many.
_CASES_FOR_EACH_NOISY_ONE = 10
# Against fewer trials a case, further replays of all cases often leave an unchanged agent in doubt.
_RECORDINGS_TO_REPEAT_ALL = 10


class RecordedTrial(NamedTuple):
    """What one of the baseline's trials was given, and what it earned."""

    number: int
    seed: int
    score: float
    passed: bool


class SurveyedCase(SparseRecord):
    """The recorded trials of one case, and which of them replayed to their end.

    A replay is stored as the trial whose number is its place in `recorded`. A second replay has
    that number plus the length of the list, and is stored only if the agent's own code is noisy.
    The case's live trials come after both.
    """

    left_out_at_default = (
        "recorded",
        "replays",
        "is_rescored",
        "is_steady",
        "unstored_live_calls",
        "difference",
        "differs_in",
        "unusable",
    )

    recorded: list[RecordedTrial] = []
    replays: list[int] = Field([], description="The numbers of the trials that are replays.")
    is_rescored: bool = Field(False, description="Whether a replay's score or pass changed.")
    is_steady: bool = Field(False, description="Whether second replays scored as the first.")
    unstored_live_calls: int = Field(0, description="A judge's, in replays that were not stored.")
    difference: RequestDifference | None = Field(
        None, description="Where the first touched recording differs."
    )
    differs_in: int = Field(0, description="The number of that recording.")
    unusable: str | None = Field(None, description="Why it has no recordings to replay.")

    @property
    def touched(self) -> list[RecordedTrial]:
        """Return the recorded trials that did not replay to their end."""
        replayed = set(self.replays)
        return [trial for place, trial in enumerate(self.recorded) if place not in replayed]

    @property
    def is_touched(self) -> bool:
        """Return whether the case needs live trials."""
        return not self.recorded or bool(self.touched)

    @property
    def is_partly_touched(self) -> bool:
        """Return whether only some recordings are touched. Its live trials continue those."""
        return bool(self.replays and self.touched)

    @property
    def has_second_replays(self) -> bool:
        """Return whether second replays are stored, as they are where the agent's code is noisy."""
        return self.first_live_number > len(self.recorded)

    @property
    def differs_at_once(self) -> bool:
        """Return whether its very first request differs, so that the other trials went untried."""
        return not self.replays and self.difference is not None and self.difference.call == 0

    @property
    def first_live_number(self) -> int:
        """Return the number of its first trial after the survey's replays."""
        return max(self.replays, default=-1) + 1


# By the id of each case.
SurveyedCases = dict[str, SurveyedCase]


def should_repeat_all(*, noisy_cases: int, replayed_cases: int, recordings: int) -> bool:
    """Return whether noise is so widespread that every case needs a second replay.

    A case may then have scored as recorded by luck. To take it as unchanged would hide a part of
    any fall. `recordings` are the most that a case has.
    """
    is_widespread = noisy_cases > 1 and noisy_cases * _CASES_FOR_EACH_NOISY_ONE >= replayed_cases
    return is_widespread and recordings >= _RECORDINGS_TO_REPEAT_ALL
