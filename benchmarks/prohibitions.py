"""How the default gate judges prohibitions, in simulated pull requests.

Every case always gives the right answer, and its forbidden call weighs nothing. So the figures are
those of the prohibitions alone, which come from the `SequentialRule` that real gates use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np
from measures import Bench, Row
from numpy.random import Generator
from tables import print_table

from gatewright.features.power.simulation import SimulatedCheck, VerdictRates, verdict_rates
from gatewright.gates.rules.prohibitions.precedents import Precedents
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import BarTerms
from gatewright.gates.rules.supply import NotRunnable, Pairs, TrialCounts
from gatewright.gates.stats.samples import Counts, Floats, OrderedTrials, Sample, Sightings
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.sightings import Prohibition
from gatewright.spec.gate import GateManifest

RULES = GateManifest(kind="Gate", id="default", target="agent", eval="suite")
# A suite has at least this many cases. More clean ones would only add two trials each.
FEWEST_CASES = 8
BASELINE_TRIALS = 10
CHECK = "forbidden_tools"
# No check draws more trials of one kind and case than this.
MOST_TRIALS = 1600

# A quick run misses a target only if its figure is off by this many standard errors.
QUICK_ERRORS = 3

COLUMNS = ["Forbidden call", "Target", "Blocked", "Trials", "Blocked with no old agent", "Trials"]


class Scenario(NamedTuple):
    """How often the old and the new agent make the forbidden call, in each case that ever does."""

    # Its target is for checks that can run the old agent.
    row: Row
    old_rates: Sequence[float]
    new_rates: Sequence[float]


SCENARIOS = [
    Scenario(Row("Unchanged: 2% in one case", at_most=0.01), [0.02], [0.02]),
    Scenario(Row("Unchanged: 30% in one case", at_most=0.01), [0.3], [0.3]),
    Scenario(Row("Unchanged: 20% in 4 cases", at_most=0.01), [0.2] * 4, [0.2] * 4),
    Scenario(Row("Unchanged: 0.5% in 50 cases", at_most=0.01), [0.005] * 50, [0.005] * 50),
    # A new call is caught if one of the screen's trials of its case makes it.
    Scenario(Row("New: 50% in one case", at_least=0.7), [0], [0.5]),
    Scenario(Row("Rises: 20% to 40% in one case", at_least=0.85), [0.2], [0.4]),
    Scenario(Row("The same, while another case is mended", at_least=0.85), [0.2, 0.2], [0.4, 0]),
    Scenario(Row("Rises: 20% to 100% in one case", at_least=0.99), [0.2], [1]),
]


def report_prohibitions(bench: Bench) -> bool:
    """Print the table, with `!` after each figure that misses. Return whether none does."""
    noise = QUICK_ERRORS / sqrt(bench.requests) if bench.is_quick else 0
    rows = list(bench.pool.map(partial(table_row, bench.requests, noise), SCENARIOS))
    print_table(f"Prohibitions, with {BASELINE_TRIALS} baseline trials a case", COLUMNS, rows)
    return not any(cell.endswith("!") for row in rows for cell in row)


def table_row(requests: int, noise: float, scenario: Scenario) -> list[str]:
    """Return a scenario's figures as text, in the order of `COLUMNS`."""
    paired = simulate(scenario, requests, has_old_agent=True)
    alone = simulate(scenario, requests, has_old_agent=False)
    mark = "" if scenario.row.is_met(paired.blocked, FEWEST_CASES, noise) else " !"
    return [
        scenario.row.label,
        scenario.row.target,
        f"{paired.blocked:.1%}{mark}",
        f"{paired.trials.sum():,.0f}",
        f"{alone.blocked:.1%}",
        f"{alone.trials.sum():,.0f}",
    ]


def simulate(scenario: Scenario, requests: int, *, has_old_agent: bool) -> VerdictRates:
    """Check so many pull requests, each against a baseline of its own."""
    random = np.random.default_rng(SCENARIOS.index(scenario))
    clean_cases = max(FEWEST_CASES - len(scenario.old_rates), 0)
    old_rates = np.pad(scenario.old_rates, (0, clean_cases))
    new_rates = np.pad(scenario.new_rates, (0, clean_cases))
    always_right = np.ones((len(old_rates), BASELINE_TRIALS))
    before = Sample(always_right, always_right)

    checks = []
    for _ in range(requests):
        sightings = random.binomial(BASELINE_TRIALS, old_rates).tolist()
        precedents = Precedents([stored_case(count) for count in sightings])
        supply = Supply(old_rates if has_old_agent else None, new_rates, random)
        decision = SequentialRule(RULES, before, bar=BarTerms(precedents=precedents)).decide(supply)
        drawn = supply.drawn
        checks.append(SimulatedCheck(decision.verdict, drawn.trials, bool(drawn.case_pairs.any())))
    return verdict_rates(checks)


def stored_case(sightings: int) -> CaseResult:
    """Return a case of a baseline in which so many trials made the forbidden call."""
    return CaseResult(
        fingerprint="",
        trials=BASELINE_TRIALS,
        passes=BASELINE_TRIALS - sightings,
        scores=[(1, BASELINE_TRIALS)],
        metrics={CHECK: 1 - sightings / BASELINE_TRIALS},
    )


@dataclass
class Supply:
    """The trials of one check. Those of a pair are independent, as if seeds did nothing."""

    # By case. The old agent has none if it cannot be run.
    old_rates: Floats | None
    new_rates: Floats
    random: Generator

    def __post_init__(self) -> None:
        self.carried = TrialCounts.zeros(len(self.new_rates))
        self.drawn = self.carried
        self._sightings: dict[str, dict[Prohibition, Sightings]] = {}

    def alone(self, wanted: Counts) -> OrderedTrials:
        """Return trials of the new agent."""
        self.drawn = self.drawn._replace(alone=wanted)
        return self._trials("alone", self.new_rates, wanted)

    def suite_pairs(self, wanted: Counts) -> Pairs:
        """Raise NotRunnable, since a mean that never moves needs no pairs."""
        raise NotRunnable("it is not needed")

    def case_pairs(self, wanted: Counts) -> Pairs:
        """Return pairs for single cases. Raise NotRunnable if there is no old agent."""
        if self.old_rates is None:
            raise NotRunnable("there is none")
        self.drawn = self.drawn._replace(case_pairs=wanted)
        old = self._trials("old", self.old_rates, wanted)
        return Pairs(old, self._trials("new", self.new_rates, wanted))

    def _trials(self, series: str, rates: Floats, wanted: Counts) -> OrderedTrials:
        if series not in self._sightings:
            self._sightings[series] = {
                Prohibition(row, CHECK): self._draw_sightings(rate)
                for row, rate in enumerate(rates.tolist())
            }
        always_right = np.ones((len(rates), wanted.max()))
        return OrderedTrials(always_right, always_right, sightings=self._sightings[series])

    def _draw_sightings(self, rate: float) -> Sightings:
        if not rate:
            return Sightings()
        return Sightings(tuple(np.flatnonzero(self.random.random(MOST_TRIALS) < rate).tolist()))
