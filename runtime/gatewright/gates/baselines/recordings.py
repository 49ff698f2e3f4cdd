"""The part of a baseline that vouches for the recordings of its trials."""

from pydantic import Field

from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.survey import RecordedTrial


class CaseRecordings(SparseRecord):
    """The recorded trials of one case."""

    left_out_at_default = ("other_files",)

    fingerprint: str = Field(description="Of the trials, the case's result and all their files.")
    trials: list[RecordedTrial] = Field(description="The number, seed, score and pass of each.")
    other_files: list[str] = Field(
        [], description="The recordings of its judge, its simulated user and a service's start."
    )
