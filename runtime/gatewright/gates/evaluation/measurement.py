"""What a gate is asked to judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Case
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results, summarise
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.gates.rules.sequential.decision import Decision

# Keeps a coverage that lies exactly on its floor from failing by rounding.
_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class SequentialStop:
    """Where the sequential test of one bar stopped, and what it left out of the trials."""

    decision: "Decision"
    allowance: Allowance


@dataclass(frozen=True)
class Measurement:
    """Results to be judged, with as much as is known of how they came about."""

    # A run, or a baseline that is held to an earlier one.
    results: Results
    # The eval's cases, by id. `must_pass_tags` applies only to those that are given here.
    cases: Mapping[str, Case] = field(default_factory=dict)
    # The outcome of the run, which knows why trials were not measured.
    outcome: Outcome | None = None
    # One for each bar, if sequential tests chose the trials.
    stops: Sequence[SequentialStop] = ()

    @classmethod
    def of(cls, outcome: Outcome, stops: Sequence[SequentialStop] = ()) -> "Measurement":
        """Return the measurement that a finished run gives."""
        return cls(outcome.run, outcome.cases, outcome, stops)

    @property
    def own_results(self) -> Results:
        """Return the results without any trials that were carried over from earlier attempts."""
        if self.outcome and self.outcome.own_cases is not None:
            return self.outcome.own_run
        return self.results

    def why_unknown(self, min_coverage: float) -> str | None:
        """Return why the results do not count as a measurement, or None if they do."""
        if self.outcome:
            return self.outcome.why_unknown(min_coverage)
        summary = summarise(self.results.cases)
        scored = summary.trials - summary.unknown
        if scored < summary.trials * min_coverage - _ROUNDING_ERROR:
            return f"{scored:,} of {counted(summary.trials, 'trial')} scored"
        if scored == summary.errors:
            return "no trial produced an answer"
        return None
