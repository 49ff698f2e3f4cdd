"""What the old agent did in a case that is now broken, in the short form that a verdict holds."""

from typing import Literal

from pydantic import Field

from gatewright.runtime.records.base import Record, SparseRecord
from gatewright.runtime.records.trial import Source, Status

# Of the note that says why an earlier answer is missing.
EARLIER_RULE = "before"

# The side-by-side confirmation, the control of a deterministic gate, a run that was stored
# earlier, or one that was made only to explain the check. A `stand_in` is such a run of another
# commit's agent, where git does not have the baseline's.
RunKind = Literal["paired", "control", "stored", "explaining", "stand_in"]
# `before` and `after` are calls of one trial, where those of the other are not known.
CallChange = Literal["same", "changed", "dropped", "added", "before", "after"]


class EarlierSource(Record):
    """Which trial is shown as the earlier one, and how typical it is."""

    kind: RunKind
    run: str
    commit: str | None = Field(description="Of the agent, if it is known to be of one.")
    source: Source
    trial: int = Field(description="Its place among the case's trials in that run, from 1.")
    status: Status
    passes: int
    trials: int = Field(description="The measured trials of the case that it was chosen from.")
    is_case_edited: bool = Field(
        description="Whether the case is not the baseline's. The trial had today's input anyway."
    )
    fails_too: bool = Field(description="Whether it was run now, and fails what it once passed.")


class AlignedCall(Record):
    """A tool call of the earlier trial beside its counterpart in the new one."""

    change: CallChange
    before: str | None
    after: str | None
    # Their numbers, counted from 1.
    step_before: int | None
    step_after: int | None


class EarlierAnswer(EarlierSource, SparseRecord):
    """The earlier trial beside the new one. Two long answers are cut around their difference."""

    left_out_at_default = ("error", "files", "steps", "more_steps")

    output: str | None
    error: str | None = Field(None, description="What ended the earlier trial, if it broke down.")
    files: str | None = Field(None, description="Those that it changed in its workspace.")
    new_trial: int = Field(description="The place of the new trial that is shown, from 1.")
    new_output: str | None
    steps: list[AlignedCall] = Field([], description="Those that differ are the last to be cut.")
    more_steps: int = Field(0, description="How many are left out.")
