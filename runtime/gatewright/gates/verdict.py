"""What a gate concludes, and why. These records make up the JSON that `gate` prints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, SerializerFunctionWrapHandler, model_serializer

from gatewright.compiler.plan import Inspector, Plan
from gatewright.gates.baselines.baseline import Prefix
from gatewright.gates.cause_result import CheckCause, FirstRequest
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.earlier_answer import EarlierAnswer
from gatewright.gates.incremental_result import IncrementalResult
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.base import Record, SparseRecord
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.failure_details import (
    Detail,
)
from gatewright.runtime.records.keeping import Spillable
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.trial import Source
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.spec.diagnostics import Location
from gatewright.spec.gate import Trigger
from gatewright.spec.models import Mode

Verdict = Literal["pass", "fail", "inconclusive", "unknown"]
# In the order in which reports list them. `worse` and `flaky` are within what chance explains,
# and `failing` breaks a rule of its own.
Change = Literal[
    "regressed", "failing", "worse", "unknown", "improved", "flaky", "edited", "added", "removed"
]
# What explains that the stored baseline did not pass a run.
Fault = Literal["change", "baseline", "both", "unknown"]

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unknown", "inconclusive", "pass")


class Finding(Record):
    """What one rule has to say. With the verdict `pass` it is advice."""

    rule: str
    verdict: Verdict
    message: str


def finding(rule: str, verdict: Verdict, message: str) -> Finding:
    """Return a Finding from positional arguments."""
    return Finding(rule=rule, verdict=verdict, message=message)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst of the verdicts, or `pass` if there is none."""
    return min(verdicts, key=_WORST_FIRST.index, default="pass")


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    """Return the verdict of the worst finding, or `pass` if there is none."""
    return worst(finding.verdict for finding in findings)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings in the order in which they are reported.

    The advice to keep a gain is left out of a failure, since nobody should refresh that baseline.
    """
    ordered = sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.verdict))
    if verdict_of(ordered) == "fail":
        return [finding for finding in ordered if finding.rule != "gain"]
    return ordered


class Evidence(SparseRecord):
    """The change in mean score over the cases that can be compared, with its 95% interval."""

    left_out_at_default = ("is_paired",)

    change: float
    low: float
    high: float
    # One-sided, for a fall. It is exact, unless replays stand in for live trials.
    p_value: float
    # A smaller drop would have left zero inside the interval.
    smallest_visible_drop: float
    # Whether it is the change from the old agent in the pairs, and not from the baseline.
    is_paired: bool = False


@dataclass(frozen=True, slots=True)
class Figures:
    """The result of a case in brief."""

    passes: int
    # Only the trials that were measured.
    trials: int
    score: float | None

    @classmethod
    def of(cls, case: CaseResult | None) -> "Figures | None":
        """Return the figures of a case, or None for a case that is absent."""
        if case is None:
            return None
        score = round(case.score, PLACES) if case.measured else None
        return _shared_figures(case.passes, case.measured, score)


# Many cases of a large eval have the same.
_shared_figures = lru_cache(maxsize=1024, typed=True)(Figures)


class Position(Record):
    """A line of a file, which is named from the repository's root."""

    file: str
    line: int

    @classmethod
    def of(cls, location: Location, plan: Plan) -> "Position":
        """Return the position of a location in the plan's repository."""
        return cls(file=plan.name(location.file), line=location.line)


# The texts of further changed cases wait in the spill file.
_MOST_TEXTS_IN_MEMORY = 500


# It is no model, since every case of a large eval may have changed.
@dataclass(frozen=True, slots=True, kw_only=True)
class CaseChange(Spillable):
    """How one case differs from the baseline."""

    spilled_fields = ("input", "output", "reason", "files")

    id: str
    change: Change
    before: Figures | None
    after: Figures | None
    # The start of the input, and of the worst trial's output and reason.
    input: str | None = None
    output: str | None = None
    reason: str | None = None
    # The files that this trial changed, if it had a workspace.
    files: str | None = None
    # For the first cases: labelled lines to show in place of a reason that does not fit on one.
    details: Sequence[Detail] | None = None
    position: Position | None = None
    # What the old agent did, for the first broken cases of a check that did not pass.
    earlier: EarlierAnswer | None = None
    # Where the model requests of those two trials first differ.
    request: FirstRequest | None = None

    def __post_init__(self) -> None:
        if self.input is not None:
            self.spill_if_many(_MOST_TEXTS_IN_MEMORY)

    @model_serializer(mode="wrap")
    def _serialize(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Leave out the fields that few cases have, where they are empty."""
        written = serialize(self)
        for name in ("files", "details", "earlier", "request"):
            if getattr(self, name) is None:
                written.pop(name, None)
        return written


class LoweredResults(Record):
    """How an accepted baseline falls short of the base commit's, which it replaces."""

    before: Summary
    after: Summary
    # The first of the cases that broke, and how many did.
    cases: list[CaseChange]
    broken: int


class Preflight(SparseRecord):
    """What the files alone say about a gate."""

    model_config = ConfigDict(title="Standing")
    left_out_at_default: ClassVar[tuple[str, ...]] = ("locks", "lowered_results")

    id: str
    runs: bool
    # Why it runs, or does not.
    reason: str
    mode: Mode | None = None
    is_new: bool = False
    # The ways in which the change lowers the base commit's bar, and the reason that it gives.
    lowered: list[str] = []
    accepted: str | None = None
    lowered_results: LoweredResults | None = None
    # The surfaces that the change edits and that only a live eval can judge.
    owed: list[str] = []
    recordings: Drift | None = None
    # How the change alters the target's locks, from those of the base commit.
    locks: Drift | None = None
    prefix: Prefix | None = None
    findings: list[Finding] = []

    @property
    def locks_to_report(self) -> Drift | None:
        """Return the change's own edits of locks, unless a report shows those otherwise."""
        return self.locks


class ControlResult(SparseRecord):
    """What the old agent did beside the new one or, in a deterministic gate, the base commit's."""

    model_config = ConfigDict(title="Control")
    left_out_at_default = ("commit",)

    fault: Fault
    message: str
    # That of the old agent, if it was run beside the new one.
    commit: str | None = None
    trials: int = 0
    summary: Summary | None = None
    spent: Spent | None = None
    run: str | None = None


class Carried(Record):
    """The evidence that a check took over from earlier attempts at it."""

    # Those of the old agent included.
    trials: int
    pairs: int
    runs: list[str]


class GateResult(Preflight, SparseRecord):
    """The verdict of one gate, with the findings and figures behind it."""

    model_config = ConfigDict(title="GateResult")
    left_out_at_default = (
        "seconds",
        "interpreters",
        "paired_baseline",
        "carried",
        "incremental",
        "cause",
        "lowered_results",
        "given_up",
    )

    verdict: Verdict
    # Whether the command exits with an error for it.
    blocks: bool = True
    # All the trials spent, those of the control and the audit included.
    trials: int = 0
    source: Source | None = None
    cases: list[CaseChange] = []
    # The first cases that an accepted baseline has given up and that still fail, with their texts.
    given_up: list[CaseChange] = []
    # The ids of the other cases.
    unchanged: list[str] = []
    # How long the target took over the answers to each case, where that was measured.
    seconds: dict[str, float] = {}
    evidence: Evidence | None = None
    surfaces: Drift | None = None
    # What has changed since the baseline, where the trials did not pass.
    cause: CheckCause | None = None
    summary: Summary | None = None
    baseline: Summary | None = None
    # The same, with the old agent's results of this check in the cases that it confirmed.
    paired_baseline: Summary | None = None
    spent: Spent | None = None
    helpers_spent: dict[str, Spent] = {}
    reused: int = 0
    # These trials count for the verdict, and not for `trials`.
    carried: Carried | None = None
    # Set where the check replayed the baseline's trials.
    incremental: IncrementalResult | None = None
    behaviour: Behaviour | None = None
    interpreters: list[UsedInterpreter] = []
    control: ControlResult | None = None
    base: str | None = None
    run: str | None = None
    # Where the gate's manifest is.
    position: Position | None = None
    # A command that repeats the check.
    command: str | None = None

    @property
    def before(self) -> Summary | None:
        """Return the figures that the run was compared with, or those before a lower bar."""
        if self.lowered_results:
            return self.lowered_results.before
        return self.paired_baseline or self.baseline

    @property
    def control_to_report(self) -> ControlResult | None:
        """Return the control, unless a finding says already that the old agent could not run."""
        is_refused = any(finding.rule == "control" for finding in self.findings)
        is_said = is_refused and self.control and self.control.fault == "unknown"
        return None if is_said else self.control

    @property
    def locks_to_report(self) -> Drift | None:
        """Return the change's own edits of locks, unless they are just those since the baseline."""
        if self.locks and self.surfaces and self.locks.packages == self.surfaces.packages:
            is_shown = set(self.locks.names).issubset(self.surfaces.names)
            return None if is_shown else self.locks
        return self.locks


class StoredDiagnostic(Record):
    """A diagnostic in the form in which one CI job hands it to another."""

    model_config = ConfigDict(title="Problem")

    code: str
    severity: Literal["error", "warning"]
    message: str
    hint: str
    position: Position | None = None


class Inspection(Record):
    """What a command that reads only files has found."""

    id: Inspector
    verdict: Verdict
    # The number of files or contracts.
    examined: int
    errors: int
    warnings: int
    # The first few of the errors and warnings, errors first.
    problems: list[StoredDiagnostic]
    # The skills and agents whose prose was edited, and that no live gate runs.
    owed: list[str] = []


class Verdicts(Record):
    """The outcome of `gatewright gate`. A gate that did not run is never said to have passed."""

    format: Literal[1]
    trigger: Trigger | None
    base: str | None
    gates: list[GateResult]
    skipped: list[Preflight]
    inspections: list[Inspection] = []

    @property
    def is_eval_owed(self) -> bool:
        """Return whether the change edits something that no live eval has judged."""
        if any(preflight.owed for preflight in self.preflights):
            return True
        return any(inspection.owed for inspection in self.inspections)

    @property
    def preflights(self) -> list[Preflight]:
        """Return what the files say about every gate, whether it ran or not."""
        return [*self.gates, *self.skipped]

    @property
    def verdict(self) -> Verdict:
        """Return the worst verdict of any gate or inspection."""
        of_gates = worst(result.verdict for result in self.gates)
        return worst([of_gates, *(inspection.verdict for inspection in self.inspections)])

    @property
    def gates_worst_first(self) -> list[GateResult]:
        """Return the gates in the order in which a reviewer needs them."""
        return sorted(self.gates, key=lambda result: _WORST_FIRST.index(result.verdict))

    @property
    def blocking(self) -> Literal["fail", "unknown"] | None:
        """Return the verdict that stops the merge, or None if nothing does."""
        verdicts = {result.verdict for result in self.gates if result.blocks}
        verdicts |= {inspection.verdict for inspection in self.inspections} - {"pass"}
        if not verdicts:
            return None
        return "unknown" if verdicts == {"unknown"} else "fail"
