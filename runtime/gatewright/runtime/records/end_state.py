"""What an agent left in its workspace, as a trial stores it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

ChangeKind = Literal["added", "changed", "removed"]


@dataclass(slots=True)
class ChangedFile:
    """A file that the agent added, changed or removed."""

    path: str
    kind: ChangeKind
    diff: Annotated[str, Field(description="The hunks of a unified diff.")] = ""
    note: Annotated[str | None, Field(description="What the diff leaves out, and why.")] = None


@dataclass(slots=True)
class EndState:
    """A workspace as the agent left it."""

    changes: list[ChangedFile] = field(default_factory=list)
    unlisted: Annotated[int, Field(description="How many further files changed.")] = 0
