"""What a gate concludes, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from gatewright.gates.comparison import Drift
from gatewright.runtime.results import CaseResult, Summary
from gatewright.runtime.runs import Spent
from gatewright.runtime.tally import Behaviour
from gatewright.runtime.trial import Record, Source

Verdict = Literal["pass", "fail", "inconclusive", "unknown"]
# `worse` and `flaky` are within what chance explains; `failing` breaks a rule of its own.
Change = Literal[
    "regressed", "failing", "worse", "unknown", "improved", "flaky", "edited", "added", "removed"
]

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


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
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
            if gravest([each.verdict, *own]) != gravest(own):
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


class CaseChange(Record):
    id: str
    change: Change
    before: Figures | None
    after: Figures | None
    # The start of the input, and of the worst trial's output and reason.
    input: str | None = None
    output: str | None = None
    reason: str | None = None


class GateResult(Record):
    id: str
    verdict: Verdict
    # Whether the command exits with an error for it.
    blocks: bool = True
    # All the trials spent.
    trials: int
    source: Source | None = None
    findings: list[Finding]
    cases: list[CaseChange] = []
    evidence: Evidence | None = None
    surfaces: Drift | None = None
    summary: Summary | None = None
    baseline: Summary | None = None
    spent: Spent | None = None
    reused: int = 0
    behaviour: Behaviour | None = None
    base: str | None = None
    accepted: str | None = None
    run: str | None = None
