"""Tables of figures from simulated pull requests, with a column for each suite."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from suites import Suite
from tables import print_table

from gatewright.features.power.simulation import SimulatedAgent

# A quick run misses a target only if its figure is off by this many standard errors.
_ERRORS_ALLOWED_IN_A_QUICK_RUN = 3
# A suite of so many cases is held to the stricter of two targets.
_LARGE_SUITE = 30


class Row(NamedTuple):
    """A figure that is a share of pull requests, unless it has a `number_format`."""

    label: str
    at_most: float | None = None
    at_least: float | None = None
    # For suites of fewer than 30 cases, where that differs.
    at_most_in_small_suites: float | None = None
    number_format: str = ".1%"

    @property
    def target(self) -> str:
        """Return the target as text."""
        if self.at_least is not None:
            return f">= {self.at_least:.0%}"
        bounds = [each for each in (self.at_most, self.at_most_in_small_suites) if each is not None]
        target_format = self.number_format.replace(".1%", ".0%")
        return " or ".join(f"<= {bound:{target_format}}" for bound in bounds)

    def is_met(self, figure: float, cases: int, noise: float) -> bool:
        """Return whether a figure meets the target. `noise` is 0 where it must do so exactly."""
        if self.at_least is not None:
            return figure >= self.at_least - self._margin(self.at_least, noise)
        bound = self.at_most
        if cases < _LARGE_SUITE and self.at_most_in_small_suites:
            bound = self.at_most_in_small_suites
        return bound is None or figure <= bound + self._margin(bound, noise)

    def _margin(self, bound: float, noise: float) -> float:
        # One check's trials, or one series' loss, vary by about as much as their mean.
        spread = sqrt(bound * (1 - bound)) if self.number_format.endswith("%") else bound
        return spread * noise


class Measure(NamedTuple):
    """One simulation, and the rows of the figures that it returns."""

    # Is given the agent and the number of pull requests. A figure is None where it cannot apply.
    simulate: Callable[[SimulatedAgent, int], Sequence[float | None]]
    rows: Sequence[Row]


@dataclass(frozen=True)
class Bench:
    """How the tables are measured."""

    pool: Executor
    requests: int
    # Whether the targets allow for the noise of a short run.
    is_quick: bool

    def report(self, title: str, measures: Sequence[Measure], suites: Mapping[str, Suite]) -> bool:
        """Print one table, with `!` after each figure that misses. Return whether none does."""
        noise = _ERRORS_ALLOWED_IN_A_QUICK_RUN / sqrt(self.requests) if self.is_quick else 0
        pending = [
            [self.pool.submit(_run, measure, suite, self.requests) for suite in suites.values()]
            for measure in measures
        ]
        sizes = [suite().cases for suite in suites.values()]
        lines = []
        for measure, futures in zip(measures, pending, strict=True):
            by_row = zip(*(future.result() for future in futures), strict=True)
            for row, figures in zip(measure.rows, by_row, strict=True):
                cells = [
                    _cell(row, figure, cases, noise)
                    for figure, cases in zip(figures, sizes, strict=True)
                ]
                lines.append([row.label, row.target, *cells])
        print_table(title, ["", "Target", *suites], lines)
        return not any(cell.endswith("!") for line in lines for cell in line)


def _run(measure: Measure, suite: Suite, requests: int) -> Sequence[float | None]:
    return measure.simulate(suite(), requests)


def _cell(row: Row, figure: float | None, cases: int, noise: float) -> str:
    if figure is None:
        return "-"
    text = f"{figure:{row.number_format}}"
    return text if row.is_met(figure, cases, noise) else f"{text} !"
