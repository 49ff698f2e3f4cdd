"""What an agent left in its workspace, as a trial stores it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from gatewright.runtime.records.hidden_values import KeptGrade

ChangeKind = Literal["added", "changed", "removed"]


@dataclass(slots=True)
class ChangedFile:
    """A file that the agent added, changed or removed."""

    path: str
    kind: ChangeKind
    diff: Annotated[str, Field(description="The hunks of a unified diff.")] = ""
    note: Annotated[str | None, Field(description="What the diff leaves out, and why.")] = None


@dataclass(slots=True)
class Observation:
    """What was seen of one file or one command, for the checks that grade it."""

    key: Annotated[str, Field(description="A fingerprint of what was read or run, and how.")]
    is_absent: Annotated[bool, Field(description="Nothing was at the file's path.")] = False
    status: Annotated[int | None, Field(description="The command's exit status.")] = None
    text: Annotated[
        str | None, Field(description="The file's text or the command's output, if that is graded.")
    ] = None
    log: Annotated[str, Field(description="The end of all that the command printed.")] = ""
    undone: Annotated[
        list[str], Field(description="The tests and settings that it ran without changes to.")
    ] = field(default_factory=list)
    failure: Annotated[str | None, Field(description="Why no check of it can pass.")] = None
    why_unknown: Annotated[str | None, Field(description="Why the command could not run.")] = None
    kept_grades: Annotated[
        dict[str, KeptGrade] | None,
        Field(description="If only the end of `text` is stored: what each check made of it all."),
    ] = None


@dataclass(slots=True)
class EndState:
    """A workspace as the agent left it."""

    changes: list[ChangedFile] = field(default_factory=list)
    unlisted: Annotated[int, Field(description="How many further files changed.")] = 0
    teardown_fault: Annotated[str | None, Field(description="How its tear-down failed.")] = None
    observations: list[Observation] = field(default_factory=list)

    def observation(self, key: str) -> Observation | None:
        """Return what the inspection with this key saw, if it was carried out."""
        return next((seen for seen in self.observations if seen.key == key), None)


def end_of(text: str, most: int) -> str:
    """Return the end of a text. It starts at a line or a word, so that no secret is cut in two."""
    if len(text) <= most:
        return text
    end = text[-most:].rstrip()
    return end.partition("\n" if "\n" in end else " ")[2]
