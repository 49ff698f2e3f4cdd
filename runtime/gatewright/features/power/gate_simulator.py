"""Simulating pull requests to one gate, with the agent that lies behind its baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gatewright.compiler.plan import Gate
from gatewright.features.power.likely_agent import LikelyAgent, simulated_rules
from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    VerdictRates,
    simulate_check,
    simulate_touched,
    verdict_rates,
)
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import BarTerms, CheckTerms
from gatewright.gates.stats.samples import Counts, Floats, Sample
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.spec.gate import GateManifest

# Cases times pull requests for one figure, which keeps large suites quick.
_WORK_PER_FIGURE = 20_000
_FEWEST_PULL_REQUESTS = 20
_MOST_PULL_REQUESTS = 100
# A case is reliable if it passed at least this share of the baseline's trials.
_RELIABLE_PASS_RATE = 0.9


class UsualTrials(NamedTuple):
    """The mean trials of each case in a check, the old agent's included."""

    unchanged: Floats
    # None when the score is too low to fall by `drop_to_catch`.
    on_drop: Floats | None


def usual_trials(gate: Gate, baseline: Baseline) -> UsualTrials:
    """Return what checks against this very baseline take, for each of its cases."""
    simulator = replace(
        GateSimulator.of(gate, baseline),
        pull_requests=_FEWEST_PULL_REQUESTS,
        stored=_StoredBar.of(baseline, gate.rules),
    )
    on_drop = simulator.dropped(gate.rules.drop_to_catch)
    return UsualTrials(simulator.unchanged().trials, on_drop.trials if on_drop else None)


def touched_trials(gate: Gate, baseline: Baseline, touched_cases: int) -> Floats:
    """Return the mean live trials of each case in an incremental check of a harmless change."""
    simulator = GateSimulator.of(gate, baseline)
    share = min(touched_cases / len(baseline.cases), 1)
    return simulate_touched(simulator.rules, simulator.agent, share, _FEWEST_PULL_REQUESTS).trials


def few_touched_cases(case_count: int) -> list[int]:
    """Return the numbers of touched cases that reports show between none and all."""
    return sorted(count for count in {1, case_count // 3} if 0 < count < case_count)


class _StoredBar(NamedTuple):
    """The results that a baseline holds the mean and single cases to."""

    before: Sample
    protected: Sample
    # The agent behind `before`, unless that is the one behind the latest results.
    old_agent: SimulatedAgent | None

    @classmethod
    def of(cls, baseline: Baseline, rules: GateManifest) -> "_StoredBar":
        """Return the bar, with a row for each of the baseline's cases."""
        reference = baseline.mean_reference
        before = Sample.of(list(reference.results.cases.values()))
        protected = Sample.of(list(baseline.case_reference.results.cases.values()))
        if all(map(Origin.of(baseline).is_same_agent, reference.origins.values())):
            return cls(before, protected, None)
        return cls(before, protected, LikelyAgent.behind(before, rules))


@dataclass(frozen=True)
class GateSimulator:
    """A gate's rules and the agent that it guards, on which changes are tried."""

    rules: GateManifest
    # The trials of its baseline.
    observed: Sample
    agent: SimulatedAgent
    # The fewest trials that each case asks for.
    least: Counts
    pull_requests: int
    # Without it, each pull request meets a new baseline, so rates average over their luck.
    stored: _StoredBar | None = None

    @classmethod
    def of(cls, gate: Gate, baseline: Baseline) -> "GateSimulator":
        """Return the simulator of a gate on the cases that its baseline has."""
        observed = Sample.of(list(baseline.cases.values()))
        min_trials = {case.id: case.min_trials for case in gate.eval.cases}
        affordable = _WORK_PER_FIGURE // len(baseline.cases)
        return cls(
            rules=simulated_rules(gate.rules, observed),
            observed=observed,
            agent=LikelyAgent.behind(observed, gate.rules),
            least=np.array([min_trials.get(case_id, 1) for case_id in baseline.cases]),
            pull_requests=min(max(affordable, _FEWEST_PULL_REQUESTS), _MOST_PULL_REQUESTS),
        )

    def with_drop_to_catch(self, drop: float) -> "GateSimulator":
        """Return the simulator of the gate with another `drop_to_catch`."""
        return replace(self, rules=self.rules.model_copy(update={"drop_to_catch": drop}))

    def unchanged(self) -> VerdictRates:
        """Return how pull requests end that leave the agent as it is."""
        return self._rates(lambda _: self.agent)

    def dropped(self, drop: float) -> VerdictRates | None:
        """Return how pull requests end that lower the mean, or None if it cannot fall so far."""
        if drop > self.agent.observed_mean:
            return None
        return self._rates(lambda _: self.agent.dropped(drop))

    def catches_broken_case(self) -> float | None:
        """Return how often the break of one reliable case is blocked, or None if there is none."""
        rows = np.flatnonzero(self.observed.passing.mean >= _RELIABLE_PASS_RATE)
        if not rows.size:
            return None
        return self.blocked(self._rates(lambda random: self.agent.with_broken(random.choice(rows))))

    def blocked(self, rates: VerdictRates) -> float:
        """Return the share of pull requests that the gate stops."""
        share = rates.blocked if self.rules.on_inconclusive == "fail" else rates.fail
        return round(share, PLACES)

    def _rates(self, change: Callable[[Generator], SimulatedAgent]) -> VerdictRates:
        rules = self.rules
        random = np.random.default_rng(0)
        old = None
        if rules.mode == "live" and rules.confirms:
            old = (self.stored and self.stored.old_agent) or self.agent
        checks = []
        for _ in range(self.pull_requests):
            rule = self._rule(random)
            checks.append(simulate_check(rule, SimulatedRequest(change(random), old), random))
        return verdict_rates(checks)

    def _rule(self, random: Generator) -> SequentialRule:
        stored = self.stored
        if stored:
            return SequentialRule(
                self.rules,
                stored.before,
                bar=BarTerms(stored.protected),
                check=CheckTerms(self.least),
            )
        before = self.agent.sized_baseline(self.rules, random)
        return SequentialRule(self.rules, before, check=CheckTerms(self.least))
