"""A resolved case and its checks.

These are named tuples because an eval may have 100,000 cases, and tuples are the cheapest to make.
"""

from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan.inspections import Inspection
from gatewright.compiler.plan.workspaces import WorkspacePlan
from gatewright.compiler.problems import Place
from gatewright.spec.cases import ToolFault, ToolReply
from gatewright.spec.diagnostics import Diagnostic
from gatewright.spec.dialogues import Dialogue


class Check(NamedTuple):
    """One use of a scorer. Its value is reported under `metric`."""

    metric: str
    scorer: str
    config: JsonValue
    weight: float = 1
    # A cap weighs nothing, yet a trial that fails it cannot score more than the cap's value.
    is_cap: bool = False
    # Where it is written, if that is not the case as a whole.
    place: Place | None = None
    # A literal check compares text exactly as it is written.
    is_literal: bool = False
    # What it has the runner look at in the workspace.
    inspection: Inspection | None = None


class CaseFile(NamedTuple):
    """A file that a case gives the agent."""

    # Its path inside the trial's scratch folder.
    name: str
    path: Path
    fingerprint: str


class CaseFixture(NamedTuple):
    """What a case puts around the agent: files, a workspace, faked tools and a user."""

    files: tuple[CaseFile, ...]
    tool_replies: list[ToolReply]
    dialogue: Dialogue | None
    tool_faults: tuple[ToolFault, ...] = ()
    workspace: WorkspacePlan | None = None
    inspections: tuple[Inspection, ...] = ()


class Case(NamedTuple):
    """One input for the agent, with the checks that its answer is held to."""

    id: str
    input: JsonValue
    turns: list[JsonValue]
    tags: tuple[str, ...]
    # These include the eval's checks, and have their final weights.
    checks: tuple[Check, ...]
    fingerprint: str
    # This covers only what the agent is given: the input, the turns and the fixture.
    input_fingerprint: str
    min_trials: int
    place: Place
    # These two are as written, for the judge and for scorers of the user's own.
    expected: str | list[str] | None = None
    metadata: dict[str, JsonValue] | None = None
    fixture: CaseFixture | None = None
    # Why it cannot be run, though it could be read.
    obstacles: tuple[Diagnostic, ...] = ()

    @property
    def workspace(self) -> WorkspacePlan | None:
        """Return the workspace that it has with any target."""
        return self.fixture.workspace if self.fixture else None

    @property
    def inspections(self) -> tuple[Inspection, ...]:
        """Return what its checks read and run in that workspace."""
        return self.fixture.inspections if self.fixture else ()


def conversation(turns: list[JsonValue], input: JsonValue) -> list[JsonValue]:
    """Return the messages that the agent is given: the earlier turns, and then the input."""
    if isinstance(input, list) and is_list_of(input, "role"):
        return [*turns, *input]
    message: JsonValue = {"role": "user", "content": input}
    if turns and turns[-1] == message:
        return turns
    return [*turns, message]


def is_list_of(value: JsonValue, key: str) -> bool:
    """Return whether the value is a list of one or more mappings that all have this key."""
    if not (isinstance(value, list) and value):
        return False
    return all(isinstance(item, dict) and key in item for item in value)
