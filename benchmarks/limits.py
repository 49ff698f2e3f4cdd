"""How often floors and ceilings block simulated pull requests, and how often a miss gets through.

Every figure comes from the `SequentialRule` that real gates use. `gates.py` prints the table.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
from suites import suite

from gatewright.features.power.simulation import SimulatedRequest, VerdictRates, simulate
from gatewright.spec.gate import GateManifest

COLUMNS = ["Limit", "Change", "Suite", "Tokens", "Old agent", "Blocked", "Target", "Trials"]
# The most that may be blocked of innocent changes, with the old agent and without, and the most
# that may pass of those that miss a limit.
BLOCKED_WITH_OLD_AGENT = 0.01
BLOCKED_WITHOUT = 0.03
MISS_PASSES = 0.08
# A floor is set this far from a suite's true mean.
FLOOR_DISTANCE = 0.05


@dataclass(frozen=True)
class Usage:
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
        noise = f"σ {self.sigma:g}" if self.sigma else "constant"
        return f"{noise}, {self.retries:.0%} retries" if self.retries else noise


# Each usage, and a ceiling on growth that its noise leaves room for.
CEILINGS = [
    (Usage(0), 0.2),
    (Usage(0.3), 0.2),
    (Usage(0.6), 0.2),
    (Usage(1), 0.2),
    (Usage(0.3, retries=0.02), 0.2),
    (Usage(0.3), 0.05),
    (Usage(0.3), 0),
]


class Cell(NamedTuple):
    """One kind of pull request against one limit."""

    suite: str
    key: str
    bound: float
    change: str
    is_innocent: bool
    has_old_agent: bool = True
    # That of the new agent. The old one has not grown.
    usage: Usage | None = None

    @property
    def most_errors(self) -> float:
        """Return the share of pull requests that may end wrongly."""
        if not self.is_innocent:
            return MISS_PASSES
        return BLOCKED_WITH_OLD_AGENT if self.has_old_agent else BLOCKED_WITHOUT


class LimitResults(NamedTuple):
    """The rows of the table, in the order of `COLUMNS`, and whether all meet their targets."""

    rows: list[list[str]]
    meets_targets: bool


def measure_limits(pool: Executor, suites: Sequence[str], requests: int) -> LimitResults:
    """Measure a floor on each of the suites, and each ceiling on one of them, in turn."""
    cells = [*floor_cells(suites), *ceiling_cells(suites)]
    rates = list(pool.map(partial(rates_of, requests), cells))
    results = list(zip(cells, rates, strict=True))
    return LimitResults(
        rows=[row(cell, found) for cell, found in results],
        meets_targets=all(meets_target(cell, found, requests) for cell, found in results),
    )


def floor_cells(suites: Sequence[str]) -> Iterator[Cell]:
    """Yield a floor below and one above each suite's mean. No old agent can excuse a floor."""
    for name in suites:
        mean = suite(name).observed_mean
        below = mean - FLOOR_DISTANCE
        above = min(mean + FLOOR_DISTANCE, 1)
        yield Cell(name, "min_average_score", below, f"clears it by {mean - below:.2f}", True)
        yield Cell(name, "min_average_score", above, f"misses it by {above - mean:.2f}", False)


def ceiling_cells(suites: Sequence[str]) -> Iterator[Cell]:
    """Yield an unchanged agent under each ceiling, and the growths that must not pass."""
    for (usage, ceiling), name in zip(CEILINGS, cycle(suites)):
        cell = partial(Cell, name, "max_tokens_growth", ceiling)
        yield cell("none", is_innocent=True, usage=usage)
        yield cell("none", is_innocent=True, has_old_agent=False, usage=usage)
        # Pairs give a miss a second chance, so one passes no more often without the old agent.
        for growth in [ceiling + 0.1, 0.5] if ceiling == 0.2 else [ceiling + 0.1]:
            yield cell(f"{growth:+.0%}", is_innocent=False, usage=replace(usage, growth=growth))


def rates_of(requests: int, cell: Cell) -> VerdictRates:
    """Return how a gate with default settings and the cell's limit judges its pull requests."""
    keys = {cell.key: cell.bound}
    rules = GateManifest(kind="Gate", id="limits", target="agent", eval="suite", **keys)
    new = replace(suite(cell.suite), draw_tokens=cell.usage)
    old = replace(new, draw_tokens=cell.usage and replace(cell.usage, growth=0))
    request = SimulatedRequest(new, old if cell.has_old_agent else None)
    return simulate(rules, old, lambda _: request, requests, seed=0, check_limits=True)


def meets_target(cell: Cell, rates: VerdictRates, requests: int) -> bool:
    """Return whether the errors are within the target, but for two standard errors of sampling."""
    errors = rates.blocked if cell.is_innocent else 1 - rates.blocked
    most = cell.most_errors
    return errors <= most + 2 * np.sqrt(most * (1 - most) / requests)


def row(cell: Cell, rates: VerdictRates) -> list[str]:
    """Return a cell's figures as text."""
    most = cell.most_errors
    return [
        f"`{cell.key}: {round(cell.bound, 3):g}`",
        cell.change,
        cell.suite,
        str(cell.usage or "-"),
        "yes" if cell.has_old_agent else "no",
        f"{rates.blocked:.1%}",
        f"<= {most:.0%}" if cell.is_innocent else f">= {1 - most:.0%}",
        f"{rates.trials.sum():.0f}",
    ]
