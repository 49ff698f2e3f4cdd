"""What a gate concludes, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ConfigDict

from gatewright.compiler.plan import Inspector, Plan
from gatewright.gates.baselines.baseline import Prefix
from gatewright.gates.comparing.comparison import Drift
from gatewright.runtime.records.results import CaseResult, Summary
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.records.tally import Behaviour
from gatewright.runtime.records.trial import Record, Source
from gatewright.spec.diagnostics import Location
from gatewright.spec.gate import Mode, Trigger

Verdict = Literal["pass", "fail", "inconclusive", "unknown"]
# `worse` and `flaky` are within what chance explains; `failing` breaks a rule of its own.
Change = Literal[
    "regressed", "failing", "worse", "unknown", "improved", "flaky", "edited", "added", "removed"
]

# The rules that compare two results, and hold neither to a fixed figure.
RELATIVE_RULES = ("tolerance", "drop_to_catch", "max_regressed_cases")
_GRAVEST_FIRST: tuple[Verdict, ...] = ("fail", "unknown", "inconclusive", "pass")


class Finding(Record):
    """What one rule has to say. With the verdict `pass` it is advice."""

    rule: str
    verdict: Verdict
    message: str


def finding(rule: str, verdict: Verdict, message: str) -> Finding:
    return Finding(rule=rule, verdict=verdict, message=message)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first. Nobody should be told to refresh a baseline that fails."""
    ordered = sorted(findings, key=lambda each: _GRAVEST_FIRST.index(each.verdict))
    return [each for each in ordered if each.rule != "gain" or ordered[0].verdict != "fail"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_GRAVEST_FIRST.index, default="pass")


class Evidence(Record):
    """The change in mean score over the cases that can be compared, with its 95% interval."""

    change: float
    low: float
    high: float
    # One-sided and exact, for a fall.
    p_value: float
    # A smaller drop would have left zero inside the interval.
    smallest_visible_drop: float


@dataclass
class Judgement:
    evidence: Evidence | None = None
    findings: list[Finding] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)

    def add(self, rule: str, verdict: Verdict, message: str) -> None:
        self.findings.append(finding(rule, verdict, message))

    def absorb(self, other: "Judgement", preface: str) -> None:
        """Take from a second judgement of the same run what is graver than this one's."""
        for each in other.findings:
            own = [mine.verdict for mine in self.findings if mine.rule == each.rule]
            if worst([each.verdict, *own]) != worst(own):
                self.add(each.rule, each.verdict, f"{preface}, {each.message}")
        self.changes |= {id: how for id, how in other.changes.items() if how == "regressed"}


class Figures(Record):
    """A case in brief."""

    passes: int
    # Those that were measured.
    trials: int
    score: float | None

    @classmethod
    def of(cls, case: CaseResult | None) -> "Figures | None":
        if case is None:
            return None
        score = round(case.score, 6) if case.measured else None
        return cls(passes=case.passes, trials=case.measured, score=score)


class Position(Record):
    # From the repository's root.
    file: str
    line: int

    @classmethod
    def of(cls, location: Location, plan: Plan) -> "Position":
        return cls(file=plan.name(location.file), line=location.line)


class CaseChange(Record):
    id: str
    change: Change
    before: Figures | None
    after: Figures | None
    # The start of the input, and of the worst trial's output and reason.
    input: str | None = None
    output: str | None = None
    reason: str | None = None
    position: Position | None = None


class Preflight(Record):
    """What the files alone say about a gate."""

    model_config = ConfigDict(title="Standing")

    id: str
    runs: bool
    # Why it runs, or does not.
    reason: str
    mode: Mode | None = None
    is_new: bool = False
    # The ways in which the change lowers the base commit's bar, and the reason that it gives.
    lowered: list[str] = []
    accepted: str | None = None
    # The surfaces that the change edits and that only a live eval can judge.
    owed: list[str] = []
    recordings: Drift | None = None
    prefix: Prefix | None = None
    findings: list[Finding] = []


class ControlResult(Record):
    """What the base commit's target did, run just after the change's."""

    model_config = ConfigDict(title="Control")

    fault: Literal["change", "baseline", "both", "unknown"]
    message: str
    trials: int = 0
    summary: Summary | None = None
    spent: Spent | None = None
    run: str | None = None


class GateResult(Preflight):
    model_config = ConfigDict(title="GateResult")

    verdict: Verdict
    # Whether the command exits with an error for it.
    blocks: bool = True
    # All the trials spent.
    trials: int = 0
    source: Source | None = None
    cases: list[CaseChange] = []
    # The ids of the other cases.
    unchanged: list[str] = []
    evidence: Evidence | None = None
    surfaces: Drift | None = None
    summary: Summary | None = None
    baseline: Summary | None = None
    spent: Spent | None = None
    helpers_spent: dict[str, Spent] = {}
    reused: int = 0
    behaviour: Behaviour | None = None
    control: ControlResult | None = None
    base: str | None = None
    run: str | None = None
    # Of its manifest.
    position: Position | None = None
    command: str | None = None


class StoredDiagnostic(Record):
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
    # The first of them, errors first.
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
        return any(s.owed for s in self.standings) or any(i.owed for i in self.inspections)

    @property
    def standings(self) -> list[Preflight]:
        return [*self.gates, *self.skipped]

    @property
    def blocking(self) -> Literal["fail", "unknown"] | None:
        verdicts = {result.verdict for result in self.gates if result.blocks}
        verdicts |= {each.verdict for each in self.inspections} - {"pass"}
        return "fail" if verdicts - {"unknown"} else "unknown" if verdicts else None
