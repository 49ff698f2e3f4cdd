"""What small changes cost an incremental gate, and changes that touch only a part of each case."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from incremental import Touching, shortened
from means import DROP, RULES, rates
from measures import Bench, Measure, Row
from numpy.random import Generator
from suites import Suite, fitted, graded, with_pass_rates

from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedEdit,
    SimulatedRequest,
    SimulatedSupply,
    VerdictRates,
    verdict_rates,
)
from gatewright.gates.rules.sequential.rule import SequentialRule

_CASES = 100
_TOUCHED_CASES = 3
# A change breaks one of the cases that pass at least this often.
_RELIABLE_RATE = 0.8
# The share of the failing trials that take the path which a harmless edit is on.
_REACH_AMONG_FAILURES = 0.5

LARGE_SUITES: dict[str, Suite] = {
    "steady": partial(with_pass_rates, np.ones(_CASES)),
    "all at 0.9": partial(with_pass_rates, np.full(_CASES, 0.9)),
    "all at 0.8": partial(with_pass_rates, np.full(_CASES, 0.8)),
    "mostly passing": partial(fitted, _CASES, 3.48, 0.32),
    "as tau-bench": partial(fitted, _CASES, 0.66, 0.91),
    "graded": partial(graded, _CASES),
}


def report_small_changes(bench: Bench, suites: Mapping[str, Suite]) -> bool:
    """Print both tables, and return whether all their targets are met."""
    large_suites = LARGE_SUITES
    if bench.is_quick:
        large_suites = {"mostly passing": LARGE_SUITES["mostly passing"]}
        bench, suites = shortened(bench, suites)
    are_met = [
        bench.report(f"Small changes, on {_CASES} cases", _COST_MEASURES, large_suites),
        bench.report("Changes to a part of every case", _PARTLY_TOUCHED_MEASURES, suites),
    ]
    return all(are_met)


def refactor(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often a change that touches nothing is blocked, and its most trials."""
    ended = rates(agent, SimulatedRequest(agent, agent, edit=SimulatedEdit(0)), count, seed=0)
    return [ended.blocked, max(ended.totals)]


def harmless_edit(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often a harmless edit of a few cases is blocked, and what it costs and saves."""
    touching = Touching(_TOUCHED_CASES / agent.cases, agent, count)
    ended = touching.harmless(agent, seed=1)
    in_full = rates(agent, SimulatedRequest(agent, agent), count, seed=1)
    return [ended.blocked, *_cost(ended, 30), 1 - ended.trials.sum() / in_full.trials.sum()]


def edit_after_a_refresh(agent: SimulatedAgent, count: int) -> list[float]:
    """Return the same where the bar holds other trials of the same agent than the recorded ones."""
    touching = Touching(_TOUCHED_CASES / agent.cases, agent, count)
    random = np.random.default_rng(2)
    checks = []
    for _ in range(count):
        request = SimulatedRequest(agent, agent, edit=SimulatedEdit(touching.pick(random)))
        supply = SimulatedSupply(request, random, agent.baseline_trials(RULES, random))
        held = agent.sized_baseline(RULES, random)
        checks.append(supply.check(SequentialRule(RULES, held, replays=supply.replays)))
    ended = verdict_rates(checks)
    return [ended.blocked, *_cost(ended, 30)]


def breaking_edit(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an edit of a few cases is blocked if it breaks one, and what that costs."""
    touching = Touching(_TOUCHED_CASES / agent.cases, agent, count)
    reliable_rows = np.flatnonzero(agent.observed.passing.mean >= _RELIABLE_RATE)

    def request(random: Generator) -> SimulatedRequest:
        row = int(random.choice(reliable_rows))
        edit = SimulatedEdit(touching.pick(random, including=row))
        return SimulatedRequest(agent.with_broken(row), agent, edit=edit)

    ended = touching.rates(request, seed=3)
    return [ended.blocked, *_cost(ended, 50)]


def broken_path(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often the drop passes if it lies in a rare path, with an old agent and without."""
    edit = SimulatedEdit(DROP / agent.observed_mean, continued=replace(agent, damage=1))
    request = SimulatedRequest(agent.dropped(DROP), agent, edit=edit)
    alone = rates(agent, replace(request, old=None), count, seed=5)
    return [1 - rates(agent, request, count, seed=4).blocked, 1 - alone.blocked]


def harmless_on_a_path(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often a harmless edit of a rare path is blocked, and its trials."""
    edit = SimulatedEdit(DROP / agent.observed_mean)
    ended = rates(agent, SimulatedRequest(agent, agent, edit=edit), count, seed=6)
    return [ended.blocked, ended.trials.sum()]


def harmless_on_a_failing_path(agent: SimulatedAgent, count: int) -> list[float | None]:
    """Return how often an edit is blocked whose trials fail as they did, and its trials."""
    if agent.observed.is_graded:
        return [None, None]
    failing = replace(agent, damage=1)
    edit = SimulatedEdit(_REACH_AMONG_FAILURES, is_on_failing_path=True, continued=failing)
    ended = rates(agent, SimulatedRequest(agent, agent, edit=edit), count, seed=7)
    return [ended.blocked, ended.trials.sum()]


def noisy_code(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how an agent fares whose noise all lies in its own code, unchanged and dropped."""
    edit = SimulatedEdit(0, has_noisy_code=True)
    unchanged = rates(agent, SimulatedRequest(agent, agent, edit=edit), count, seed=8)
    dropped = rates(agent, SimulatedRequest(agent.dropped(DROP), agent, edit=edit), count, seed=9)
    return [unchanged.blocked, unchanged.trials.sum(), 1 - dropped.blocked]


def _cost(ended: VerdictRates, target: int) -> list[float]:
    """Return the mean trials, their 95th percentile, and the share of checks within the target."""
    totals = np.array(ended.totals)
    return [totals.mean(), np.percentile(totals, 95), (totals <= target).mean()]


def _cost_rows(target: int) -> list[Row]:
    return [
        _TRIALS._replace(at_most=target),
        Row("  95th percentile", number_format=",.0f"),
        Row(f"  checks with at most {target}"),
    ]


def _passes_a_drop(label: str) -> Row:
    return Row(label, at_most=0.05, at_most_in_small_suites=0.08)


_TRIALS = Row("  live trials", number_format=",.0f")
_COST_MEASURES = [
    Measure(
        refactor,
        [Row("A refactor is blocked", 0), Row("  most live trials", 0, number_format=".0f")],
    ),
    Measure(
        harmless_edit,
        [
            Row("A harmless edit of 3 cases is blocked", 0.01),
            *_cost_rows(30),
            Row("  saved", number_format=".0%"),
        ],
    ),
    Measure(edit_after_a_refresh, [Row("The same, after a refresh", 0.01), *_cost_rows(30)]),
    Measure(breaking_edit, [Row("One that breaks one of them is blocked"), *_cost_rows(50)]),
]
_PARTLY_TOUCHED_MEASURES = [
    Measure(
        broken_path,
        [
            _passes_a_drop("A drop of 0.10 in a rare path exits 0"),
            _passes_a_drop("  with no old agent"),
        ],
    ),
    Measure(harmless_on_a_path, [Row("A harmless edit of that path is blocked", 0.01), _TRIALS]),
    Measure(
        harmless_on_a_failing_path,
        [Row("A harmless edit of a failing path is blocked", 0.01), _TRIALS],
    ),
    Measure(
        noisy_code,
        [
            Row("A refactor of noisy code is blocked", 0.01),
            _TRIALS,
            _passes_a_drop("A drop of 0.10 in noisy code exits 0"),
        ],
    ),
]
