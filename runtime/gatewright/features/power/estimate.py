"""What a gate can detect and what it costs, by simulating pull requests against its baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    VerdictRates,
    simulate,
)
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.stats.samples import Floats, Sample
from gatewright.runtime.records.arithmetic import PLACES, round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import Resource
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed
from gatewright.spec.gate import GateManifest

# Cases times pull requests for one figure, which keeps large suites quick.
_WORK_PER_FIGURE = 50_000
_FEWEST_PULL_REQUESTS = 100
_MOST_PULL_REQUESTS = 400
# A case is reliable if it passed at least this share of the baseline's trials.
_RELIABLE_PASS_RATE = 0.9
# A case is flaky if its scores have a greater variance than rounding errors give.
_LEAST_FLAKY_VARIANCE = 1e-12
# Beside the gate's `drop_to_catch`, these multiples of it are tried.
_OTHER_DROP_FACTORS = (0.5, 1.5, 2)
_FEWEST_SUGGESTED_STABILITY_RUNS = 4


class CatchRate(Record):
    """The share of pull requests that are blocked when the mean score falls by `drop`."""

    drop: float
    caught: float


class GateOption(Record):
    """The gate as it is, or with one thing changed. Figures are shares of pull requests.

    Where inconclusive checks block, they count as false alarms and as catches too.
    """

    name: str
    false_alarms: float
    inconclusive: float
    # Of `drop_to_catch`. Null when the score is too low to fall by that much.
    catches_drop: float | None
    # What a check of an unchanged agent spends. Null where the baseline has no such figure.
    trials: float
    tokens: float | None
    cost: float | None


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


def select_statistical_gates(plan: Plan, ids: Sequence[str]) -> list[Gate]:
    """Return the gates that are named, or else all statistical ones.

    Raise BadInput if a deterministic gate is named, or if the project has no other kind.
    """
    gates = plan.select_gates(ids)
    statistical = [gate for gate in gates if not gate.rules.deterministic]
    deterministic_ids = [gate.id for gate in gates if gate.rules.deterministic]
    if deterministic_ids and (ids or not statistical):
        message = f"{listed(deterministic_ids)}: a deterministic gate has no chances to work out"
        hint = "it runs each case once and fails on any fall above `tolerance`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return statistical


def estimate_power(
    plan: Plan, gate: Gate, baseline: Baseline, pull_requests: int | None = None
) -> Power:
    """Simulate the gate on an agent that behaves as its baseline did, and on worse ones."""
    observed = Sample.of(list(baseline.cases.values()))
    cases = len(baseline.cases)
    # The baseline may have been measured with another number than the rules now ask for.
    baseline_trials = int(np.median(observed.score.size))
    simulator = _GateSimulator(
        rules=gate.rules.model_copy(update={"baseline_trials": baseline_trials}),
        agent=SimulatedAgent(observed),
        pull_requests=pull_requests or _default_pull_requests(cases),
    )

    as_it_is = _measure_option("as it is", simulator, observed)
    alternatives = [
        _measure_option(name, alternative, observed)
        for name, alternative in _alternatives(simulator).items()
    ]
    return Power(
        id=gate.id,
        pull_requests=simulator.pull_requests,
        cases=cases,
        flaky_cases=int((observed.score.variance > _LEAST_FLAKY_VARIANCE).sum()),
        false_alarm_rate=gate.rules.false_alarm_rate,
        drop_to_catch=gate.rules.drop_to_catch,
        drops=_catch_rates(simulator, as_it_is.catches_drop),
        catches_broken_case=simulator.catches_broken_case(),
        options=[as_it_is, *alternatives],
        project=_project_budget(plan),
    )


def usual_trials(rules: GateManifest, baseline: Baseline) -> float:
    """Return the mean number of trials a case that the check of an unchanged agent takes."""
    agent = SimulatedAgent(Sample.of(list(baseline.cases.values())))
    rates = simulate(
        rules, agent, lambda _: SimulatedRequest(agent, agent), _FEWEST_PULL_REQUESTS, seed=0
    )
    return float(rates.trials.mean())


@dataclass(frozen=True)
class _GateSimulator:
    """A gate's rules and the agent that it guards, on which changes are tried."""

    rules: GateManifest
    agent: SimulatedAgent
    pull_requests: int

    def unchanged(self) -> VerdictRates:
        """Return how pull requests end that leave the agent as it is."""
        return self._rates(lambda _: self.agent)

    def catches_drop(self, drop: float) -> float | None:
        """Return how often a fall of the mean is blocked, or None if it cannot fall so far."""
        if drop <= self.agent.observed_mean:
            return self._rates(lambda _: self.agent.dropped(drop)).fail
        return None

    def catches_broken_case(self) -> float | None:
        """Return how often the break of one reliable case is blocked, or None if there is none."""
        reliable_rows = np.flatnonzero(self.agent.observed.passing.mean >= _RELIABLE_PASS_RATE)
        if not reliable_rows.size:
            return None
        return self._rates(lambda random: self.agent.with_broken(random.choice(reliable_rows))).fail

    def with_rules(self, **changes: int) -> "_GateSimulator":
        """Return the simulator with some keys of the gate changed."""
        return replace(self, rules=self.rules.model_copy(update=changes))

    def _rates(self, change: Callable[[np.random.Generator], SimulatedAgent]) -> VerdictRates:
        """Simulate a change. `fail` includes the inconclusive checks, if the gate blocks those."""
        rates = simulate(
            self.rules,
            self.agent,
            lambda random: SimulatedRequest(change(random), self.agent),
            self.pull_requests,
            seed=0,
        )
        if self.rules.on_inconclusive == "fail":
            return replace(rates, fail=rates.fail + rates.inconclusive)
        return rates


def _default_pull_requests(cases: int) -> int:
    affordable = _WORK_PER_FIGURE // cases
    return min(max(affordable, _FEWEST_PULL_REQUESTS), _MOST_PULL_REQUESTS)


def _alternatives(simulator: _GateSimulator) -> dict[str, _GateSimulator]:
    """Return the ways to make the gate more sensitive, by their names in the report."""
    rules = simulator.rules
    observed = simulator.agent.observed
    each_case_twice = Sample(np.tile(observed.scores, (2, 1)), np.tile(observed.passes, (2, 1)))
    baseline_trials = max((rules.baseline_trials or 10) * 2, 10)
    stability_runs = max(rules.first_trials * 2, _FEWEST_SUGGESTED_STABILITY_RUNS)

    more_cases = replace(simulator, agent=SimulatedAgent(each_case_twice))
    larger_baseline = simulator.with_rules(baseline_trials=baseline_trials)
    more_trials = simulator.with_rules(
        min_stability_runs=stability_runs, max_trials=max(rules.max_trials or 50, stability_runs)
    )
    return {
        "twice the cases": more_cases,
        f"baseline_trials: {baseline_trials}": larger_baseline,
        f"min_stability_runs: {stability_runs}": more_trials,
    }


def _measure_option(name: str, simulator: _GateSimulator, baseline: Sample) -> GateOption:
    unchanged = simulator.unchanged()
    return GateOption(
        name=name,
        false_alarms=unchanged.fail,
        inconclusive=unchanged.inconclusive,
        catches_drop=simulator.catches_drop(simulator.rules.drop_to_catch),
        trials=round(float(unchanged.trials.sum()), 1),
        tokens=_spent(baseline, "tokens", unchanged.trials),
        cost=_spent(baseline, "cost", unchanged.trials),
    )


def _spent(baseline: Sample, resource: Resource, trials: Floats) -> float | None:
    """Return what so many trials of each case would spend, if the baseline has the figure."""
    if resource not in baseline.usage:
        return None
    # With twice the cases, the baseline's figures are repeated.
    per_trial = np.resize(baseline.usage[resource].mean, trials.size)
    return round_significant(float(per_trial @ trials))


def _catch_rates(simulator: _GateSimulator, at_drop_to_catch: float | None) -> list[CatchRate]:
    """Return the catch rates of several drops. That of the gate's own is already known."""
    drop_to_catch = simulator.rules.drop_to_catch
    other_drops = [round(drop_to_catch * factor, PLACES) for factor in _OTHER_DROP_FACTORS]
    caught_by_drop = {drop: simulator.catches_drop(drop) for drop in other_drops}
    caught_by_drop[drop_to_catch] = at_drop_to_catch
    return [
        CatchRate(drop=drop, caught=caught)
        for drop, caught in sorted(caught_by_drop.items())
        if caught is not None
    ]


def _project_budget(plan: Plan) -> ProjectBudget:
    gates = [gate for gate in plan.gates.values() if not gate.rules.deterministic]
    chance_of_no_alarm = prod(1 - gate.rules.false_alarm_rate for gate in gates)
    return ProjectBudget(
        statistical_gates=len(gates), false_alarm_rate=round(1 - chance_of_no_alarm, PLACES)
    )
