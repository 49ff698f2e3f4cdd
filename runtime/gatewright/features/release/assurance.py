"""The record of an evidence pack, as `assurance.json` stores it."""

from typing import Literal, get_args

from pydantic import ConfigDict, Field

from gatewright.features.redteam.results import RedteamReport
from gatewright.gates.differences import Difference
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.trial import Source

# From the lowest to the highest.
Readiness = Literal["blocked", "needs_review", "ready"]

_NOTICE = "This pack records evidence. It certifies nothing."


class AssuranceControl(Record):
    """One condition for a release, with how far the evidence meets it."""

    model_config = ConfigDict(title="Control")

    id: str
    readiness: Readiness
    detail: str
    next_action: str | None = None


class ExposedSurface(Record):
    """A surface that the target had in the run."""

    model_config = ConfigDict(title="Exposed")

    surface: str
    fingerprint: str
    # Whether it was added or edited since the baseline.
    changed: bool
    # How often it was called, if it is a tool.
    calls: int | None = None


class BaselineComparison(Record):
    """How the run differs from its gate's baseline."""

    model_config = ConfigDict(title="Compared")

    against: str
    verdict: Verdict | None
    differences: list[Difference]
    regressed: list[str]


class Assurance(Record):
    """An evidence pack."""

    format: Literal[1] = 1
    notice: str = _NOTICE
    readiness: Readiness
    run: str
    target: str
    eval: str
    source: Source
    commit: str | None
    uncommitted_changes: bool
    summary: Summary
    surfaces: list[ExposedSurface]
    comparison: BaselineComparison | None
    redteam: RedteamReport | None
    controls: list[AssuranceControl]
    residual_risks: list[str]
    next_actions: list[str]
    files: dict[str, str] = Field({}, description="The SHA-256 of each file of evidence.")


def readiness_rank(readiness: Readiness) -> int:
    """Return a number that is higher the readier a release is."""
    return get_args(Readiness).index(readiness)
