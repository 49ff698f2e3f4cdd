"""How often the default gate blocks simulated pull requests. Exits 1 if it misses its target.

Every figure for Gatewright comes from the `Judge` that real gates use.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr
from suites import OTHER_SUITES, PROFILES, flaky_only_drop, suite
from tables import print_table

from gatewright.features.power.simulation import (
    SimulatedAgent,
    VerdictRates,
    check,
    rates,
    simulate,
)
from gatewright.gates.rules.sequential import SequentialRule
from gatewright.spec.gate import GateManifest

RULES = GateManifest(kind="Gate", id="default", target="agent", eval="suite")
DROP = 0.10
CURVE = (0, 0.025, 0.05, 0.075, 0.10, 0.125, 0.15)
BASELINES, REQUESTS_EACH = 100, 400


class Row(NamedTuple):
    blocks_unchanged: float
    catches_drop: float
    catches_break: float | None
    trials: float
    inconclusive: float = 0

    def cells(self) -> list[str]:
        shares = self.blocks_unchanged, self.catches_drop, self.catches_break
        shown = ["-" if share is None else f"{share:.1%}" for share in shares]
        return [*shown, f"{self.trials:.2f}", f"{self.inconclusive:.1%}"]

    def meets_target(self) -> bool:
        return (
            self.blocks_unchanged <= 0.03
            and self.catches_drop >= 0.93
            and (self.catches_break or 0) >= 0.98
            and self.trials <= 3
            and self.inconclusive <= 0.05
        )


COLUMNS = ["Blocks unchanged", "Catches a 0.10 drop", "Catches one break", "Trials a case"]
COLUMNS += ["Inconclusive"]


def changes(agent: SimulatedAgent) -> list[SimulatedAgent | None]:
    """Unchanged, dropped, and with its best case broken if that case is reliable."""
    means = agent.seen.score.mean
    broken = agent.with_broken(int(means.argmax())) if means.max() >= 0.9 else None
    return [agent, agent.dropped(DROP), broken]


def judged(base: SimulatedAgent, changed: SimulatedAgent, requests: int, seed: int) -> VerdictRates:
    return simulate(RULES, base, lambda _: changed, requests, seed)


def gate_row(requests: int, name: str) -> Row:
    agent = suite(name)
    same, drop, broke = (
        judged(agent, changed, requests, seed) if changed else None
        for seed, changed in enumerate(changes(agent))
    )
    trials = float(same.trials.mean())
    return Row(same.fail, drop.fail, broke.fail if broke else None, trials, same.inconclusive)


def mean_fell(differences: np.ndarray) -> bool:
    return differences.mean() < -0.02 - 1e-9


def any_case_fell(differences: np.ndarray) -> bool:
    return (differences < 0).any()


def paired_t_test(differences: np.ndarray) -> bool:
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return error > 0 and stdtr(len(differences) - 1, differences.mean() / error) < 0.05


# Each with the trials a case that it gets on both sides.
NAIVE_RULES = [
    ("mean below baseline - 0.02", mean_fell, 1),
    ("no case may regress", any_case_fell, 1),
    ("paired t-test", paired_t_test, 1),
    ("paired t-test", paired_t_test, 10),
]


def naive_rate(
    rule, trials: int, base: SimulatedAgent, changed: SimulatedAgent, requests: int
) -> float:
    random = np.random.default_rng(0)

    def means(agent: SimulatedAgent) -> np.ndarray:
        return agent.trials(trials, random).scores.mean(axis=1)

    return float(np.mean([rule(means(changed) - means(base)) for _ in range(requests)]))


def curve_point(requests: int, name: str, drop: float) -> float:
    agent = suite(name)
    return judged(agent, agent.dropped(drop), requests, seed=1 if drop else 0).fail


def false_alarms_of_one_baseline(name: str, trials: int, seed: int) -> float:
    agent, random = suite(name), np.random.default_rng(seed)
    judge = SequentialRule(RULES, agent.baseline(trials, random))
    return rates(check(judge, agent, random) for _ in range(REQUESTS_EACH)).fail


def real_profiles(pool: ProcessPoolExecutor, requests: int) -> bool:
    found = list(pool.map(partial(gate_row, requests), PROFILES))
    for name, ours in zip(PROFILES, found, strict=True):
        agent, rows = suite(name), []
        for label, rule, trials in NAIVE_RULES:
            shares = (naive_rate(rule, trials, agent, each, requests) for each in changes(agent))
            rows.append([label, *Row(*shares, trials).cells()])
        rows.append(["Gatewright", *ours.cells()])
        rows.append(["Target", "<= 3%", ">= 93%", ">= 98%", "<= 3", "<= 5%"])
        print_table(name, ["Rule", *COLUMNS], rows)
    return all(row.meets_target() for row in found)


def other_suites(pool: ProcessPoolExecutor, requests: int) -> bool:
    found = list(pool.map(partial(gate_row, requests), OTHER_SUITES))
    rows = [[name, *row.cells()] for name, row in zip(OTHER_SUITES, found, strict=True)]
    print_table("Other suites", ["Suite", *COLUMNS], rows)
    name = next(iter(PROFILES))
    caught = judged(suite(name), flaky_only_drop(suite(name), DROP), requests, seed=3).fail
    print(f"\nA drop of {DROP:.2f} that falls only on the flaky cases of {name}: {caught:.1%}")
    return all(
        row.blocks_unchanged <= RULES.false_alarm_rate
        and (row.catches_break is None or row.catches_break >= 0.98)
        for row in found
    )


def luck_of_the_baseline(pool: ProcessPoolExecutor) -> None:
    name, rows = next(iter(PROFILES)), []
    for trials in (10, 20, 40):
        each = partial(false_alarms_of_one_baseline, name, trials)
        found = list(pool.map(each, range(BASELINES)))
        shares = np.mean(found), *np.quantile(found, [0.5, 0.9, 1])
        rows.append([str(trials), *(f"{share:.1%}" for share in shares)])
    title = f"False alarms against each of {BASELINES} baselines ({REQUESTS_EACH} each), {name}"
    print_table(title, ["Baseline trials", "Mean", "Median", "9th decile", "Worst"], rows)


def plot(pool: ProcessPoolExecutor, requests: int, file: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot, ticker

    figure, panels = pyplot.subplots(1, 2, figsize=(10, 3.9), sharey=True, layout="constrained")
    for panel, name in zip(panels, PROFILES, strict=True):
        agent, ours = suite(name), list(pool.map(partial(curve_point, requests, name), CURVE))
        for label, rule, trials in NAIVE_RULES:
            found = [naive_rate(rule, trials, agent, agent.dropped(d), requests) for d in CURVE]
            panel.plot(CURVE, found, "--", linewidth=1.2, label=f"{label}, {trials} a case")
        panel.plot(CURVE, ours, "o-", color="black", label="Gatewright")
        panel.set(title=name, xlabel="True drop in the mean score", xticks=CURVE[::2])
        panel.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("Pull requests blocked")
    panels[1].legend(loc="lower right", fontsize=8)
    figure.savefig(file, dpi=100)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000, help="pull requests a cell")
    parser.add_argument("--luck", action="store_true", help="also measure the baseline's luck")
    parser.add_argument("--plot", type=Path, help="also draw the power curves into this file")
    arguments = parser.parse_args()
    print(f"{arguments.requests:,} simulated pull requests a cell, at default settings.")
    with ProcessPoolExecutor() as pool:
        met = [real_profiles(pool, arguments.requests), other_suites(pool, arguments.requests)]
        if arguments.luck:
            luck_of_the_baseline(pool)
        if arguments.plot:
            plot(pool, arguments.requests, arguments.plot)
    print("\nThe target is met." if all(met) else "\nThe target is MISSED.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
