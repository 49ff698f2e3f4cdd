"""What a gate can detect and what it costs, by simulating pull requests against its baseline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.power.simulation import Random, SimulatedAgent, VerdictRates, simulate
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.stats.samples import Floats, Sample
from gatewright.runtime.records.results import Resource, significant
from gatewright.runtime.records.trial import Record
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed
from gatewright.spec.gate import GateManifest

# Cases times pull requests for one figure, which keeps large suites quick.
_WORK = 50_000
_REQUESTS = range(100, 401)
_RELIABLE = 0.9


class Catch(Record):
    drop: float
    caught: float


class Option(Record):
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
    statistical_gates: int
    # The most that their false alarms add up to, if they are independent.
    false_alarm_rate: float


class Power(Record):
    id: str
    # Every figure is computed from the baseline file; no trial is run.
    source: str = "static"
    pull_requests: int
    cases: int
    flaky_cases: int
    false_alarm_rate: float
    drop_to_catch: float
    drops: list[Catch]
    catches_broken_case: float | None
    options: list[Option]
    project: ProjectBudget


def statistical_gates(plan: Plan, ids: Sequence[str]) -> list[Gate]:
    gates = plan.select_gates(ids)
    exact = [gate.id for gate in gates if gate.rules.deterministic]
    if exact and (ids or len(exact) == len(gates)):
        message = f"{listed(exact)}: a deterministic gate has no chances to work out"
        hint = "it runs each case once and fails on any fall above `tolerance`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return [gate for gate in gates if not gate.rules.deterministic]


def power_of(plan: Plan, gate: Gate, baseline: Baseline, requests: int | None = None) -> Power:
    seen = Sample.of(list(baseline.cases.values()))
    agent, rules, cases = SimulatedAgent(seen), gate.rules, len(baseline.cases)
    rules = rules.model_copy(update={"baseline_trials": int(np.median(seen.score.size))})
    requests = requests or min(max(_WORK // cases, _REQUESTS[0]), _REQUESTS[-1])

    def rates(
        rules: GateManifest, base: SimulatedAgent, change: Callable[[Random], SimulatedAgent]
    ) -> VerdictRates:
        found = simulate(rules, base, change, requests, seed=0)
        is_strict = rules.on_inconclusive == "fail"
        return replace(found, fail=found.fail + found.inconclusive) if is_strict else found

    def caught(rules: GateManifest, base: SimulatedAgent, drop: float) -> float | None:
        is_possible = drop <= base.seen.score.mean.mean()
        return rates(rules, base, lambda _: base.dropped(drop)).fail if is_possible else None

    def option(name: str, rules: GateManifest, base: SimulatedAgent) -> Option:
        unchanged = rates(rules, base, lambda _: base)
        return Option(
            name=name,
            false_alarms=unchanged.fail,
            inconclusive=unchanged.inconclusive,
            catches_drop=caught(rules, base, rules.drop_to_catch),
            trials=round(float(unchanged.trials.sum()), 1),
            tokens=_spent(seen, "tokens", unchanged.trials),
            cost=_spent(seen, "cost", unchanged.trials),
        )

    options = [option(*each) for each in _options(rules, agent)]
    drops = {drop: caught(rules, agent, drop) for drop in _other_drops(rules.drop_to_catch)}
    drops[rules.drop_to_catch] = options[0].catches_drop
    reliable = np.flatnonzero(seen.passing.mean >= _RELIABLE)
    breaking = None
    if reliable.size:
        breaking = rates(rules, agent, lambda random: agent.with_broken(random.choice(reliable)))
    return Power(
        id=gate.id,
        pull_requests=requests,
        cases=cases,
        flaky_cases=int((seen.score.variance > 1e-12).sum()),
        false_alarm_rate=rules.false_alarm_rate,
        drop_to_catch=rules.drop_to_catch,
        drops=[Catch(drop=d, caught=c) for d, c in sorted(drops.items()) if c is not None],
        catches_broken_case=breaking.fail if breaking else None,
        options=options,
        project=_project_budget(plan),
    )


def usual_trials(rules: GateManifest, baseline: Baseline) -> float:
    """The mean number a case that a check of an unchanged agent takes."""
    agent = SimulatedAgent(Sample.of(list(baseline.cases.values())))
    return float(simulate(rules, agent, lambda _: agent, _REQUESTS[0], seed=0).trials.mean())


def _other_drops(drop: float) -> list[float]:
    return [round(drop * factor, 6) for factor in (0.5, 1.5, 2)]


def _options(
    rules: GateManifest, agent: SimulatedAgent
) -> Iterator[tuple[str, GateManifest, SimulatedAgent]]:
    yield "as it is", rules, agent
    seen = agent.seen
    doubled = SimulatedAgent(Sample(np.tile(seen.scores, (2, 1)), np.tile(seen.passes, (2, 1))))
    yield "twice the cases", rules, doubled
    trials = max(rules.baseline_trials * 2, GateManifest.model_fields["baseline_trials"].default)
    yield f"baseline_trials: {trials}", rules.model_copy(update={"baseline_trials": trials}), agent
    trials = max(rules.first_trials * 2, 4)
    more = {"min_stability_runs": trials, "max_trials": max(rules.max_trials, trials)}
    yield f"min_stability_runs: {trials}", rules.model_copy(update=more), agent


def _spent(seen: Sample, resource: Resource, trials: Floats) -> float | None:
    if resource not in seen.usage:
        return None
    return significant(float(np.resize(seen.usage[resource].mean, trials.size) @ trials))


def _project_budget(plan: Plan) -> ProjectBudget:
    rates = [g.rules.false_alarm_rate for g in plan.gates.values() if not g.rules.deterministic]
    together = round(1 - prod(1 - rate for rate in rates), 6)
    return ProjectBudget(statistical_gates=len(rates), false_alarm_rate=together)
