"""The simulations of a gate's floors and ceilings, at default settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np
from measures import Bench, Measure, Row
from suites import Suite

from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedRequest,
    VerdictRates,
    simulate,
)
from gatewright.spec.gate import GateManifest

# A floor is set this far from a suite's true mean.
FLOOR_DISTANCE = 0.05


@dataclass(frozen=True)
class Tokens:
    """Tokens that are lognormal within a case. The dearest case spends 10 times the cheapest's."""

    sigma: float
    # The share of trials that retry, and so spend 10 times as much.
    retries: float = 0
    growth: float = 0

    def __call__(self, random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        sizes = np.geomspace(500, 5000, shape[0])[:, None] * (1 + self.growth)
        tries = np.where(random.random(shape) < self.retries, 10, 1)
        return sizes * tries * random.lognormal(0, self.sigma, shape)

    def __str__(self) -> str:
        noise = f"sigma {self.sigma:g}"
        return f"{noise}, {self.retries:.0%} retries" if self.retries else noise


TOKENS = [Tokens(0.3), Tokens(1), Tokens(0.3, retries=0.02)]
# Under a ceiling of 0, noisier tokens would take more trials than a check may run.
TOKENS_FOR_NO_GROWTH = [Tokens(0.3)]


def report_limits(bench: Bench, suites: Mapping[str, Suite]) -> bool:
    """Print the tables of floors and ceilings, and return whether all their targets are met."""
    every_third = dict(list(suites.items())[::3])
    are_met = [
        report_growth_on_every_suite(bench, suites),
        bench.report("A floor on the mean score", FLOOR_MEASURES, every_third),
        bench.report("Tokens may grow by 20%", CEILING_MEASURES, _spending(suites, TOKENS)),
        bench.report(
            "Tokens may not grow", NO_GROWTH_MEASURES, _spending(suites, TOKENS_FOR_NO_GROWTH)
        ),
    ]
    return all(are_met)


def report_growth_on_every_suite(bench: Bench, suites: Mapping[str, Suite]) -> bool:
    """Print how often a large growth passes on each suite, and return whether that is rare."""
    tokens = TOKENS[0]
    spending = {name: partial(_with_tokens, suite, tokens) for name, suite in suites.items()}
    return bench.report(f"Tokens with {tokens} may grow by 20%", LARGE_GROWTH_MEASURES, spending)


def cleared_floor(agent: SimulatedAgent, count: int) -> list[float]:
    """Return how often an agent above its floor is blocked, and its trials."""
    limit = {"min_average_score": max(agent.observed_mean - FLOOR_DISTANCE, 0)}
    ended = _rates(limit, agent, SimulatedRequest(agent, agent), count)
    return [ended.blocked, ended.trials.sum()]


def missed_floor(agent: SimulatedAgent, count: int) -> list[float | None]:
    """Return how often an agent below its floor passes, and its trials."""
    floor = agent.observed_mean + FLOOR_DISTANCE
    if floor > 1:
        return [None, None]
    ended = _rates({"min_average_score": floor}, agent, SimulatedRequest(agent, agent), count)
    return [1 - ended.blocked, ended.trials.sum()]


def token_growth(
    agent: SimulatedAgent, count: int, *, ceiling: float, growth: float, has_old_agent: bool
) -> list[float]:
    """Return how often growth passes, or an unchanged agent is blocked, and the trials."""
    new = replace(agent, draw_tokens=replace(agent.draw_tokens, growth=growth))
    request = SimulatedRequest(new, agent if has_old_agent else None)
    ended = _rates({"max_tokens_growth": ceiling}, agent, request, count)
    return [1 - ended.blocked if growth else ended.blocked, ended.trials.sum()]


def _rates(
    limit: dict[str, float], base: SimulatedAgent, request: SimulatedRequest, count: int
) -> VerdictRates:
    rules = GateManifest(kind="Gate", id="limits", target="agent", eval="suite", **limit)
    return simulate(rules, base, lambda _: request, count, seed=0, check_limits=True)


def _spending(suites: Mapping[str, Suite], kinds: Sequence[Tokens]) -> dict[str, Suite]:
    """Return a suite for each kind of tokens. The suites take turns, as they hardly matter."""
    return {
        f"{name}; {tokens}": partial(_with_tokens, suites[name], tokens)
        for tokens, name in zip(kinds, cycle(suites))
    }


def _with_tokens(suite: Suite, tokens: Tokens) -> SimulatedAgent:
    return replace(suite(), draw_tokens=tokens)


def _growth_measure(ceiling: float, growth: float, *, has_old_agent: bool = True) -> Measure:
    label = f"Growth of {growth:.0%} exits 0" if growth else "Unchanged is blocked"
    if not has_old_agent:
        label += ", with no old agent"
    most_blocked = 0.01 if has_old_agent else 0.03
    return Measure(
        partial(token_growth, ceiling=ceiling, growth=growth, has_old_agent=has_old_agent),
        [Row(label, 0.08 if growth else most_blocked), _TRIALS],
    )


_TRIALS = Row("  trials", number_format=",.0f")

FLOOR_MEASURES = [
    Measure(cleared_floor, [Row("Cleared by 0.05, it blocks", 0.01), _TRIALS]),
    Measure(missed_floor, [Row("Missed by 0.05, it exits 0", 0.08), _TRIALS]),
]
LARGE_GROWTH_MEASURES = [
    _growth_measure(0.2, 0.5),
    _growth_measure(0.2, 0.5, has_old_agent=False),
]
CEILING_MEASURES = [
    _growth_measure(0.2, 0),
    _growth_measure(0.2, 0, has_old_agent=False),
    _growth_measure(0.2, 0.5),
]
NO_GROWTH_MEASURES = [
    _growth_measure(0, 0),
    _growth_measure(0, 0.1),
]
