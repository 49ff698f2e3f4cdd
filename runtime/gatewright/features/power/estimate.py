"""What a gate can detect and what it costs, by simulating pull requests against its baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.power.likely_agent import LikelyAgent, simulated_rules
from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    VerdictRates,
    simulate_check,
    verdict_rates,
)
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.evaluation.held_results import describe_held
from gatewright.gates.rules.baseline_size import too_few_trials_warning, wanted_baseline_trials
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.stats.samples import Counts, Floats, Sample
from gatewright.runtime.records.arithmetic import PLACES, round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import Resource
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed
from gatewright.spec.gate import GateManifest

# Cases times pull requests for one figure, which keeps large suites quick.
_WORK_PER_FIGURE = 20_000
_FEWEST_PULL_REQUESTS = 20
_MOST_PULL_REQUESTS = 100
# A case is reliable if it passed at least this share of the baseline's trials.
_RELIABLE_PASS_RATE = 0.9
# A case is flaky if its scores have a greater variance than rounding errors give.
_LEAST_FLAKY_VARIANCE = 1e-12
# Beside the gate's `drop_to_catch`, these multiples of it are tried: as drops, and in its place.
_OTHER_DROP_FACTORS = (0.5, 1.5, 2)
_OTHER_CHOICE_FACTORS = (0.5, 1.5, 2, 3)
_ON_TRACES = "this gate has only its traces, so these rates need as many as the trials shown"


class CatchRate(Record):
    """The share of pull requests that are blocked when the mean score falls by `drop`."""

    drop: float
    caught: float


class GateOption(Record):
    """The gate with one choice of `drop_to_catch`. Rates are shares of pull requests.

    Where inconclusive checks block, they count as false alarms and as catches too. Trials include
    the old agent's. Tokens and costs are null where the baseline has no such figure.
    """

    name: str
    drop_to_catch: float
    # What recording its baseline spends.
    baseline_trials: int
    baseline_cost: float | None
    # How the check of an unchanged agent ends, and what it spends.
    false_alarms: float
    inconclusive: float
    trials: float
    tokens: float | None
    cost: float | None
    # The same for a fall by `drop_to_catch`. Null when the score is too low to fall by that much.
    catches_drop: float | None
    trials_on_drop: float | None
    cost_on_drop: float | None


class ProjectBudget(Record):
    """The false alarms that all of a project's statistical gates allow together."""

    statistical_gates: int
    # The most that their false alarms add up to, if they are independent.
    false_alarm_rate: float


class Power(Record):
    """What one gate can detect and what it costs, as `power --json` prints it."""

    id: str
    # Every figure is computed from the baseline file; no trial is run.
    source: str = "static"
    pull_requests: int
    cases: int
    flaky_cases: int
    false_alarm_rate: float
    drop_to_catch: float
    drops: list[CatchRate]
    # Null when no case is reliable.
    catches_broken_case: float | None
    # The first is the gate as it is.
    options: list[GateOption]
    project: ProjectBudget
    # Set if the gate has, or can get, fewer trials than were simulated.
    warning: str | None
    # Set if earlier results set the bar. The figures are those of a bar that has just been reset.
    held: str | None


class UsualTrials(NamedTuple):
    """The mean trials of each case in a check, the old agent's included."""

    unchanged: Floats
    # None when the score is too low to fall by `drop_to_catch`.
    on_drop: Floats | None


def select_statistical_gates(plan: Plan, ids: Sequence[str]) -> list[Gate]:
    """Return the gates that are named, or else all statistical ones.

    Raise BadInput if a deterministic gate is named, or if the project has no other kind.
    """
    gates = plan.select_gates(ids)
    statistical = [gate for gate in gates if not gate.rules.deterministic]
    deterministic_ids = [gate.id for gate in gates if gate.rules.deterministic]
    if deterministic_ids and (ids or not statistical):
        message = f"{listed(deterministic_ids)}: a deterministic gate has no chances to work out"
        hint = "it believes each trial, and fails on any fall above `tolerance`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return statistical


def estimate_power(
    plan: Plan, gate: Gate, baseline: Baseline, pull_requests: int | None = None
) -> Power:
    """Simulate the gate on the agent behind its baseline, and on worse ones."""
    simulator = _GateSimulator.of(gate, baseline)
    if pull_requests:
        simulator = replace(simulator, pull_requests=pull_requests)

    as_it_is = _measure_option("as it is", simulator)
    others = [
        _measure_option(f"drop_to_catch: {drop:g}", simulator.with_drop_to_catch(drop))
        for drop in _multiples(gate.rules.drop_to_catch, _OTHER_CHOICE_FACTORS)
        if drop <= simulator.agent.observed_mean
    ]
    return Power(
        id=gate.id,
        pull_requests=simulator.pull_requests,
        cases=len(baseline.cases),
        flaky_cases=int((simulator.observed.score.variance > _LEAST_FLAKY_VARIANCE).sum()),
        false_alarm_rate=gate.rules.false_alarm_rate,
        drop_to_catch=gate.rules.drop_to_catch,
        drops=_catch_rates(simulator, as_it_is.catches_drop),
        catches_broken_case=simulator.catches_broken_case(),
        options=[as_it_is, *others],
        project=_project_budget(plan),
        warning=_ON_TRACES if gate.target.traces else too_few_trials_warning(gate.rules, baseline),
        held=describe_held(baseline),
    )


def usual_trials(gate: Gate, baseline: Baseline) -> UsualTrials:
    """Return what checks against this very baseline take, for each of its cases."""
    simulator = replace(
        _GateSimulator.of(gate, baseline),
        pull_requests=_FEWEST_PULL_REQUESTS,
        stored=_StoredBar.of(baseline, gate.rules),
    )
    on_drop = simulator.dropped(gate.rules.drop_to_catch)
    return UsualTrials(simulator.unchanged().trials, on_drop.trials if on_drop else None)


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
class _GateSimulator:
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
    def of(cls, gate: Gate, baseline: Baseline) -> "_GateSimulator":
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

    def with_drop_to_catch(self, drop: float) -> "_GateSimulator":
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
        if rules.mode == "live" and rules.control is not False:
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
                self.rules, stored.before, protected=stored.protected, least=self.least
            )
        before = self.agent.sized_baseline(self.rules, random)
        return SequentialRule(self.rules, before, least=self.least)


def _multiples(drop: float, factors: Sequence[float]) -> list[float]:
    multiples = [round(drop * factor, PLACES) for factor in factors]
    return [multiple for multiple in multiples if multiple > 0]


def _measure_option(name: str, simulator: _GateSimulator) -> GateOption:
    rules = simulator.rules
    observed = simulator.observed
    in_baseline = np.maximum(simulator.least, wanted_baseline_trials(rules, observed))
    unchanged = simulator.unchanged()
    dropped = simulator.dropped(rules.drop_to_catch)
    return GateOption(
        name=name,
        drop_to_catch=rules.drop_to_catch,
        baseline_trials=int(in_baseline.sum()),
        baseline_cost=_spent(observed, "cost", in_baseline.astype(float)),
        false_alarms=simulator.blocked(unchanged),
        inconclusive=unchanged.inconclusive,
        trials=round(float(unchanged.trials.sum()), 1),
        tokens=_spent(observed, "tokens", unchanged.trials),
        cost=_spent(observed, "cost", unchanged.trials),
        catches_drop=simulator.blocked(dropped) if dropped else None,
        trials_on_drop=round(float(dropped.trials.sum()), 1) if dropped else None,
        cost_on_drop=_spent(observed, "cost", dropped.trials) if dropped else None,
    )


def _spent(baseline: Sample, resource: Resource, trials: Floats) -> float | None:
    """Return what so many trials of each case would spend, if the baseline has the figure."""
    if resource not in baseline.usage:
        return None
    return round_significant(float(baseline.usage[resource].mean @ trials))


def _catch_rates(simulator: _GateSimulator, at_drop_to_catch: float | None) -> list[CatchRate]:
    """Return the catch rates of several drops. That of the gate's own is already known."""
    drop_to_catch = simulator.rules.drop_to_catch
    catch_rates = []
    if at_drop_to_catch is not None:
        catch_rates.append(CatchRate(drop=drop_to_catch, caught=at_drop_to_catch))
    for drop in _multiples(drop_to_catch, _OTHER_DROP_FACTORS):
        rates = simulator.dropped(drop)
        if rates:
            catch_rates.append(CatchRate(drop=drop, caught=simulator.blocked(rates)))
    return sorted(catch_rates, key=lambda rate: rate.drop)


def _project_budget(plan: Plan) -> ProjectBudget:
    gates = [gate for gate in plan.gates.values() if not gate.rules.deterministic]
    chance_of_no_alarm = prod(1 - gate.rules.false_alarm_rate for gate in gates)
    return ProjectBudget(
        statistical_gates=len(gates), false_alarm_rate=round(1 - chance_of_no_alarm, PLACES)
    )
