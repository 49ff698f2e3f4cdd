"""What the sequential test of a statistical gate concludes."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.gates.rules.prohibitions.rulings import Ruling
from gatewright.gates.rules.scopes.scope import Scope
from gatewright.gates.rules.sequential.drift import OldAgentFall
from gatewright.gates.rules.sequential.means import MEAN_SCORE, PASS_RATE
from gatewright.gates.rules.sequential.single_cases import CaseFindings
from gatewright.gates.stats.samples import Counts, Sample
from gatewright.gates.verdict import Finding, Verdict, verdict_of, worst


@dataclass(frozen=True)
class Confirmation:
    """The pairs on which the mean and the relative limits were decided."""

    old: Sample
    new: Sample
    old_agent_fall: OldAgentFall
    # Whether the old agent is still close enough to its baseline to compare with.
    drift_verdict: Verdict
    # What the pairs alone say, whatever the stored baseline said before: of each mean, and of
    # those and the relative limits together.
    means: dict[str, Verdict]
    verdict: Verdict
    # In an incremental check, the share of the cases that were paired. The rest did not change.
    touched_share: float = 1


class ReplayedFall(NamedTuple):
    """A fall in a mean that the same answers from the model now give."""

    measure: str
    size: float
    tolerated: float


@dataclass
class Decision:
    """The verdicts on the suite's means, its single cases and the limits."""

    # The trials alone that count for the suite's figures, without the reruns of doubtful cases.
    sample: Sample
    counted: Counts
    # The fall in the mean score that a pass rules out.
    drop: float
    most_regressed_cases: int
    # For the mean score and, in a graded suite, for the pass rate.
    means: dict[str, Verdict] = field(default_factory=dict)
    limits: list[Finding] = field(default_factory=list)
    cases: CaseFindings = field(default_factory=CaseFindings)
    prohibitions: list[Ruling] = field(default_factory=list)
    confirmation: Confirmation | None = None
    # Why the old agent could not confirm what the stored baseline did not pass.
    why_unconfirmed: str | None = None
    # Whether an outage or the budget ended the test.
    is_cut_short: bool = False
    # The cases that `sample` was drawn from, with the replays that stand in for the rest.
    scope: Scope | None = None
    replayed_fall: ReplayedFall | None = None
    # Whether an incremental check needed no trial, and no replayed one scored less.
    is_lossless_replay: bool = False

    @property
    def figures(self) -> Sample:
        """Return the sample of all cases that findings and reports quote."""
        return self.scope.figures(self.sample) if self.scope else self.sample

    @property
    def measure(self) -> str:
        """Return the figure that the verdict on the suite rests on."""
        if self.means.get(PASS_RATE) == "fail" and self.means[MEAN_SCORE] != "fail":
            return PASS_RATE
        return MEAN_SCORE

    @property
    def suite(self) -> Verdict:
        """Return the verdict on the means. The pass rate can fail it, but holds up no pass."""
        return self.means.get(self.measure, "pass")

    @property
    def single_cases(self) -> Verdict:
        """Return the verdict on the single cases."""
        broken = len(self.cases.broken)
        if broken > self.most_regressed_cases:
            return "fail"
        may_be_too_many = broken + len(self.cases.unsettled) > self.most_regressed_cases
        return "inconclusive" if may_be_too_many else "pass"

    @property
    def verdict(self) -> Verdict:
        """Return the worst of all the verdicts."""
        drift = self.confirmation.drift_verdict if self.confirmation else "pass"
        prohibitions = worst(ruling.verdict for ruling in self.prohibitions)
        limits = verdict_of(self.limits)
        return worst([self.suite, self.single_cases, limits, prohibitions, drift])
