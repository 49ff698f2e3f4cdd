"""What a gate can detect and what it costs, by simulating pull requests against its baseline."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.power.gate_simulator import (
    GateSimulator,
    few_touched_cases,
    touched_trials,
)
from gatewright.features.power.incremental_advice import would_pay
from gatewright.gates.bars import accept_command
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.evaluation.held_results import describe_held
from gatewright.gates.rules.baseline_size import too_few_trials_warning, wanted_baseline_trials
from gatewright.gates.stats.samples import Floats, Sample
from gatewright.runtime.records.arithmetic import PLACES, round_significant
from gatewright.runtime.records.base import Record, SparseRecord
from gatewright.runtime.records.case_results import Resource
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

# A case is flaky if its scores have a greater variance than rounding errors give.
_LEAST_FLAKY_VARIANCE = 1e-12
# Beside the gate's `drop_to_catch`, these multiples of it are tried: as drops, and in its place.
_OTHER_DROP_FACTORS = (0.5, 1.5, 2)
_OTHER_CHOICE_FACTORS = (0.5, 1.5, 2, 3)
_ON_TRACES = "this gate has only its traces, so these rates need as many as the trials shown"
_SUGGESTION = "to pay only for the cases that a change touches, set `incremental: true` and run"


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


class TouchedCheck(Record):
    """What an incremental check of a harmless change spends live, if that touches so many cases."""

    cases: int
    trials: float
    tokens: float | None
    cost: float | None


class Power(SparseRecord):
    """What one gate can detect and what it costs, as `power --json` prints it."""

    left_out_at_default = ("touched", "suggestion")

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
    # Only for a gate that is incremental, or for which that would pay.
    touched: list[TouchedCheck] = []
    suggestion: str | None = None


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
    simulator = GateSimulator.of(gate, baseline)
    if pull_requests:
        simulator = replace(simulator, pull_requests=pull_requests)

    as_it_is = _measure_option("as it is", simulator)
    others = [
        _measure_option(f"drop_to_catch: {drop:g}", simulator.with_drop_to_catch(drop))
        for drop in _multiples(gate.rules.drop_to_catch, _OTHER_CHOICE_FACTORS)
        if drop <= simulator.agent.observed_mean
    ]
    is_suggested = would_pay(plan, gate, baseline)
    is_incremental = gate.rules.checks_incrementally and baseline.recordings
    touched = []
    if is_suggested or is_incremental:
        touched = _touched_checks(gate, baseline, simulator.observed, as_it_is)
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
        touched=touched,
        suggestion=f"{_SUGGESTION} `{accept_command(gate.id, 'REF')}`" if is_suggested else None,
    )


def _touched_checks(
    gate: Gate, baseline: Baseline, observed: Sample, usual: GateOption
) -> list[TouchedCheck]:
    """Return what checks spend, from one that touches no case to one that touches all."""
    case_count = len(baseline.cases)
    trials_by_count = {0: np.zeros(case_count)}
    for count in few_touched_cases(case_count):
        trials_by_count[count] = touched_trials(gate, baseline, count)
    checks = [
        TouchedCheck(
            cases=count,
            trials=round(float(trials.sum()), 1),
            tokens=_spent(observed, "tokens", trials),
            cost=_spent(observed, "cost", trials),
        )
        for count, trials in trials_by_count.items()
    ]
    whole = TouchedCheck(
        cases=case_count, trials=usual.trials, tokens=usual.tokens, cost=usual.cost
    )
    return [*checks, whole]


def _multiples(drop: float, factors: Sequence[float]) -> list[float]:
    multiples = [round(drop * factor, PLACES) for factor in factors]
    return [multiple for multiple in multiples if multiple > 0]


def _measure_option(name: str, simulator: GateSimulator) -> GateOption:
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


def _catch_rates(simulator: GateSimulator, at_drop_to_catch: float | None) -> list[CatchRate]:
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
