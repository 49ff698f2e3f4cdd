"""The parts of a verdict that say what changed under a check that did not pass."""

from typing import Literal

from pydantic import Field

from gatewright.compiler.repository.submodules import FileChange
from gatewright.runtime.records.base import SparseRecord

# Whether the agent reads or names a file, could read it unseen, or is not known to do either.
FileUse = Literal["used", "possible", "unused"]


class Edit(SparseRecord):
    """A file that differs between the baseline's agent and the one that was checked."""

    left_out_at_default = ("renamed_from", "is_merged", "lines", "line")

    file: str = Field(description="From the repository's root.")
    change: FileChange
    use: FileUse
    renamed_from: str | None = None
    is_merged: bool = Field(False, description="Whether the base commit has this edit already.")
    lines: list[str] = Field([], description="The first changed lines, each after `-` or `+`.")
    line: int | None = Field(None, description="The number of the first of those.")


class CheckCause(SparseRecord):
    """What has changed since the baseline. That a file is listed does not prove it at fault."""

    left_out_at_default = (
        "since",
        "more_edits",
        "unused_edits",
        "unused_files",
        "not_compared",
        "command",
    )

    edits: list[Edit] = Field(description="The first few that may matter, the likeliest first.")
    since: str | None = Field(None, description="The commit that the files were compared with.")
    more_edits: int = Field(0, description="How many others may matter.")
    unused_edits: int = Field(0, description="How many the agent is not known to read.")
    unused_files: list[str] = Field([], description="The first few of those, if `edits` is empty.")
    not_compared: list[str] = Field([], description="What else may have changed unseen.")
    command: str | None = Field(None, description="It finds which of several is at fault.")


class FirstRequest(SparseRecord):
    """Where the model requests of a case's new trial first differ from those of the earlier one."""

    left_out_at_default = (
        "part",
        "before",
        "after",
        "other_reply",
        "other_turn",
        "has_fresh_values",
    )

    kind: Literal["changed", "added", "dropped", "follows", "same"] = Field(
        description="A call is `changed`, `added` or `dropped`. It `follows` if it differs only "
        "because the model or the user had spoken differently. With `same`, none differs."
    )
    call: int = Field(description="Counted from 1. With `same`, the number of calls.")
    part: str | None = Field(None, description="Such as `the system prompt`.")
    before: str | None = Field(None, description="That part, round the difference.")
    after: str | None = None
    other_reply: int | None = Field(
        None, description="The first call before that one which the model answered differently."
    )
    other_turn: int | None = Field(
        None, description="With `follows`, the turn in which a dialogue's user said something else."
    )
    has_fresh_values: bool = Field(
        False, description="Whether timestamps or random ids differed, which does not count."
    )
