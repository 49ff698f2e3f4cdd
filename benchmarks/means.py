"""The simulations of a gate's mean and its single cases, at default settings."""

from functools import partial

import numpy as np
from measures import Measure, Row
from suites import improved, with_best_case_at

from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    SimulatedSupply,
    VerdictRates,
    simulate,
    simulate_check,
)
from gatewright.gates.rules.refreshes import judge_refresh
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.spec.gate import GateManifest

RULES = GateManifest(kind="Gate", id="default", target="agent", eval="suite")
DROP = RULES.drop_to_catch
# How far the provider moves the mean score of both agents.
DRIFT = 0.05
# The rate of the case that breaks, before it does.
RELIABLE_RATE = 0.95
SMALL_DROP = 0.02
SMALL_DROPS = 10
ATTEMPTS = 3


def rates(base: SimulatedAgent, request: SimulatedRequest, count: int, seed: int) -> VerdictRates:
    """Return how so many pull requests that are all alike end, each with a baseline of its own."""
    return simulate(RULES, base, lambda _: request, count, seed)


def unchanged(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an unchanged agent is blocked, its trials, and how often it is confirmed."""
    ended = rates(agent, SimulatedRequest(agent, agent), count, seed=0)
    return [ended.blocked, ended.trials.sum(), ended.confirmed]


def unchanged_without_old_agent(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an unchanged agent is blocked against the stored baseline alone."""
    return [rates(agent, SimulatedRequest(agent, None), count, seed=1).blocked]


def worse_provider(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an unchanged agent is blocked by a worse provider, and its trials."""
    today = agent.dropped(DRIFT)
    ended = rates(agent, SimulatedRequest(today, today), count, seed=2)
    return [ended.blocked, ended.trials.sum()]


def flipped_case(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an unchanged agent is blocked when the provider broke its best case."""
    today = with_best_case_at(agent, 0)
    return [rates(agent, SimulatedRequest(today, today), count, seed=3).blocked]


def real_drop(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often the drop passes, what two re-runs add, and the first attempt's trials."""
    random = np.random.default_rng(4)
    request = SimulatedRequest(agent.dropped(DROP), agent)
    passes_by_attempt = np.zeros(ATTEMPTS)
    trials = 0
    for _ in range(count):
        rule = SequentialRule(RULES, agent.sized_baseline(RULES, random))
        supply = SimulatedSupply(request, random)
        for attempt in range(ATTEMPTS):
            supply.carried = supply.drawn
            verdict = rule.decide(supply).verdict
            if attempt == 0:
                trials += supply.drawn.trials.sum()
            if verdict == "pass":
                passes_by_attempt[attempt] += 1
                break
    return [passes_by_attempt[0] / count, passes_by_attempt[1:].sum() / count, trials / count]


def real_drop_without_old_agent(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often the drop passes against the stored baseline alone."""
    return [1 - rates(agent, SimulatedRequest(agent.dropped(DROP), None), count, seed=5).blocked]


def tolerated_drop(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often a drop of `tolerance` is blocked."""
    request = SimulatedRequest(agent.dropped(RULES.tolerance), agent)
    return [rates(agent, request, count, seed=6).blocked]


def broken_case(rate: float, agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often it is caught that a reliable case falls to this rate."""
    base = with_best_case_at(agent, 1)
    row = np.arange(base.cases) == base.observed.score.mean.argmax()
    reliable = SimulatedAgent(base.observed, row * (1 - RELIABLE_RATE))
    broken = SimulatedAgent(base.observed, row * (1 - rate))
    return [rates(reliable, SimulatedRequest(broken, reliable), count, seed=7).blocked]


def better_provider(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often the drop passes when the provider got better since the baseline."""
    today = improved(agent, DRIFT)
    return [1 - rates(agent, SimulatedRequest(today.dropped(DROP), today), count, seed=8).blocked]


def erosion(agent: SimulatedAgent, count: int) -> list[float]:
    """Return the mean loss that is merged from a series of small drops, each with a refresh."""
    random = np.random.default_rng(9)
    series = max(count // SMALL_DROPS, 1)
    return [float(np.mean([_merged_loss(agent, random) for _ in range(series)]))]


def _merged_loss(agent: SimulatedAgent, random: np.random.Generator) -> float:
    held = agent.sized_baseline(RULES, random)
    old_agent = agent
    loss = 0.0
    for _ in range(SMALL_DROPS):
        changed = agent.dropped(loss + SMALL_DROP)
        refreshed = changed.sized_baseline(RULES, random)
        rule = SequentialRule(RULES, held)
        if rule.decide_once(refreshed).verdict == "fail":
            continue
        if simulate_check(rule, SimulatedRequest(changed, old_agent), random).verdict != "pass":
            continue
        loss += SMALL_DROP
        if judge_refresh(RULES, held, held, refreshed).moves_bar:
            held = refreshed
            old_agent = changed
    return loss


def baseline_size(agent: SimulatedAgent, count: int) -> list[float]:
    """Return the mean number of trials in a baseline."""
    random = np.random.default_rng(10)
    sizes = [agent.sized_baseline(RULES, random).score.size.sum() for _ in range(count)]
    return [float(np.mean(sizes))]


def _trials(label: str, at_most: float | None = None) -> Row:
    return Row(label, at_most, number_format=",.0f")


def _passes_a_drop(label: str) -> Row:
    return Row(label, at_most=0.05, at_most_in_small_suites=0.08)


_BLOCKS_UNCHANGED = Row("Unchanged is blocked", 0.01)
_RUNS_OLD_AGENT = Row("  runs the old agent")
_BLOCKS_WITHOUT_OLD_AGENT = Row("Unchanged is blocked, with no old agent", 0.03)
_REAL_DROP = Measure(
    real_drop,
    [
        _passes_a_drop("A drop of 0.10 exits 0"),
        Row("  more, after two re-runs", 0.02),
        _trials("  trials"),
    ],
)
_DROP_WITHOUT_OLD_AGENT = Measure(
    real_drop_without_old_agent, [_passes_a_drop("A drop of 0.10 exits 0, with no old agent")]
)
_BASELINE_SIZE = Measure(baseline_size, [_trials("Trials in the baseline")])

MAIN_MEASURES = [
    Measure(unchanged, [_BLOCKS_UNCHANGED, _trials("  trials", 200), _RUNS_OLD_AGENT]),
    Measure(unchanged_without_old_agent, [_BLOCKS_WITHOUT_OLD_AGENT]),
    Measure(
        worse_provider, [Row("Blocked, as the provider is 0.05 worse", 0.02), _trials("  trials")]
    ),
    Measure(flipped_case, [Row("Blocked, as the provider flips a case", 0.02)]),
    Measure(tolerated_drop, [Row("A drop of 0.02 is blocked", RULES.false_alarm_rate)]),
    _REAL_DROP,
    _DROP_WITHOUT_OLD_AGENT,
    Measure(better_provider, [Row("A drop of 0.10 exits 0, as the provider is 0.05 better")]),
    Measure(partial(broken_case, 0), [Row("A case falling from 0.95 to 0 is caught", None, 0.99)]),
    Measure(partial(broken_case, 0.2), [Row("  to 0.2", at_least=0.8)]),
    Measure(erosion, [Row("Loss merged from ten drops of 0.02", 0.1, number_format=".3f")]),
    _BASELINE_SIZE,
]
# Extreme suites keep the error rates, whatever that costs.
EXTREME_MEASURES = [
    Measure(unchanged, [_BLOCKS_UNCHANGED, _trials("  trials"), _RUNS_OLD_AGENT]),
    Measure(unchanged_without_old_agent, [_BLOCKS_WITHOUT_OLD_AGENT]),
    _REAL_DROP,
    _DROP_WITHOUT_OLD_AGENT,
    _BASELINE_SIZE,
]
