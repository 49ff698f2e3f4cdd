"""How often the default gate blocks simulated pull requests. Exits 1 if it misses its target.

Every figure for Gatewright comes from the `SequentialRule` that real gates use.
"""

import argparse
import sys
from collections.abc import Callable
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
    simulate,
    simulate_check,
    verdict_rates,
)
from gatewright.gates.rules.sequential import SequentialRule
from gatewright.spec.gate import GateManifest

RULES = GateManifest(kind="Gate", id="default", target="agent", eval="suite")
# The fall of the mean score that the tables ask a rule to catch.
DROP = 0.10
# The falls that the plot shows.
PLOTTED_DROPS = (0, 0.025, 0.05, 0.075, 0.10, 0.125, 0.15)
# Only a case with at least this mean score is broken on purpose.
RELIABLE_SCORE = 0.9
# The measurements that take just one suite take this one.
MAIN_PROFILE = next(iter(PROFILES))
# For `--luck`: so many baselines, and so many pull requests against each.
BASELINES = 100
REQUESTS_PER_BASELINE = 400

COLUMNS = [
    "Blocks unchanged",
    "Catches a 0.10 drop",
    "Catches one break",
    "Trials a case",
    "Inconclusive",
]
TARGET_CELLS = ["<= 3%", ">= 93%", ">= 98%", "<= 3", "<= 5%"]


class Performance(NamedTuple):
    """How one rule does on one suite. All but `trials` are shares of pull requests."""

    blocks_unchanged: float
    catches_drop: float
    # None if the suite has no reliable case to break.
    catches_break: float | None
    trials: float
    inconclusive: float = 0

    def cells(self) -> list[str]:
        """Return the figures as text, in the order of `COLUMNS`."""
        return [
            f"{self.blocks_unchanged:.1%}",
            f"{self.catches_drop:.1%}",
            "-" if self.catches_break is None else f"{self.catches_break:.1%}",
            f"{self.trials:.2f}",
            f"{self.inconclusive:.1%}",
        ]


# What the gate must reach on the real profiles.
TARGET = Performance(
    blocks_unchanged=0.03, catches_drop=0.93, catches_break=0.98, trials=3, inconclusive=0.05
)


class NaiveRule(NamedTuple):
    """A rule that people often write themselves, to compare the gate with."""

    label: str
    # Is given each case's new mean minus its old one.
    blocks: Callable[[np.ndarray], bool]
    # The trials a case that it gets on both sides.
    trials: int


def mean_fell(differences: np.ndarray) -> bool:
    """Block if the mean fell by more than 0.02."""
    return differences.mean() < -0.02 - 1e-9


def any_case_fell(differences: np.ndarray) -> bool:
    """Block if any case did worse."""
    return (differences < 0).any()


def paired_t_test(differences: np.ndarray) -> bool:
    """Block if a one-sided paired t-test finds a fall at the 5% level."""
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    if standard_error == 0:
        return False
    return stdtr(len(differences) - 1, differences.mean() / standard_error) < 0.05


NAIVE_RULES = [
    NaiveRule("mean below baseline - 0.02", mean_fell, trials=1),
    NaiveRule("no case may regress", any_case_fell, trials=1),
    NaiveRule("paired t-test", paired_t_test, trials=1),
    NaiveRule("paired t-test", paired_t_test, trials=10),
]


def main() -> int:
    """Print the tables, and return the exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000, help="pull requests a cell")
    parser.add_argument("--luck", action="store_true", help="also measure the baseline's luck")
    parser.add_argument("--plot", type=Path, help="also draw the power curves into this file")
    arguments = parser.parse_args()

    print(f"{arguments.requests:,} simulated pull requests a cell, at default settings.")
    with ProcessPoolExecutor() as pool:
        profiles_meet_target = report_real_profiles(pool, arguments.requests)
        others_keep_promises = report_other_suites(pool, arguments.requests)
        if arguments.luck:
            report_luck_of_the_baseline(pool)
        if arguments.plot:
            plot_power_curves(pool, arguments.requests, arguments.plot)
    if profiles_meet_target and others_keep_promises:
        print("\nThe target is met.")
        return 0
    print("\nThe target is MISSED.")
    return 1


def report_real_profiles(pool: ProcessPoolExecutor, requests: int) -> bool:
    """Print the gate beside the naive rules, and return whether it meets its target."""
    performances = list(pool.map(partial(gate_performance, requests), PROFILES))
    for name, performance in zip(PROFILES, performances, strict=True):
        agent = suite(name)
        rows = [
            [rule.label, *naive_performance(rule, agent, requests).cells()] for rule in NAIVE_RULES
        ]
        rows.append(["Gatewright", *performance.cells()])
        rows.append(["Target", *TARGET_CELLS])
        print_table(name, ["Rule", *COLUMNS], rows)
    return all(meets_target(performance) for performance in performances)


def report_other_suites(pool: ProcessPoolExecutor, requests: int) -> bool:
    """Print the gate's figures on made-up suites, and return whether it keeps its promises."""
    performances = list(pool.map(partial(gate_performance, requests), OTHER_SUITES))
    rows = [
        [name, *performance.cells()]
        for name, performance in zip(OTHER_SUITES, performances, strict=True)
    ]
    print_table("Other suites", ["Suite", *COLUMNS], rows)

    agent = suite(MAIN_PROFILE)
    caught = gate_rates(agent, flaky_only_drop(agent, DROP), requests, seed=3).fail
    change = f"A drop of {DROP:.2f} that falls only on the flaky cases of {MAIN_PROFILE}"
    print(f"\n{change}: {caught:.1%}")
    return all(keeps_promises(performance) for performance in performances)


def report_luck_of_the_baseline(pool: ProcessPoolExecutor) -> None:
    """Print how much the rate of false alarms depends on the one baseline that was committed."""
    rows = []
    for trials in (10, 20, 40):
        false_alarms = partial(false_alarms_of_one_baseline, MAIN_PROFILE, trials)
        rates = list(pool.map(false_alarms, range(BASELINES)))
        shares = [np.mean(rates), *np.quantile(rates, [0.5, 0.9, 1])]
        rows.append([str(trials), *(f"{share:.1%}" for share in shares)])
    baselines = f"{BASELINES} baselines ({REQUESTS_PER_BASELINE} each)"
    title = f"False alarms against each of {baselines}, {MAIN_PROFILE}"
    print_table(title, ["Baseline trials", "Mean", "Median", "9th decile", "Worst"], rows)


def plot_power_curves(pool: ProcessPoolExecutor, requests: int, file: Path) -> None:
    """Draw how often each rule blocks each size of drop, with a panel for each real profile."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot, ticker

    figure, panels = pyplot.subplots(1, 2, figsize=(10, 3.9), sharey=True, layout="constrained")
    for panel, name in zip(panels, PROFILES, strict=True):
        agent = suite(name)
        for rule in NAIVE_RULES:
            curve = [
                naive_rate(rule, agent, agent.dropped(drop), requests) for drop in PLOTTED_DROPS
            ]
            label = f"{rule.label}, {rule.trials} a case"
            panel.plot(PLOTTED_DROPS, curve, "--", linewidth=1.2, label=label)
        curve = list(pool.map(partial(gate_rate_at_drop, requests, name), PLOTTED_DROPS))
        panel.plot(PLOTTED_DROPS, curve, "o-", color="black", label="Gatewright")
        panel.set(title=name, xlabel="True drop in the mean score", xticks=PLOTTED_DROPS[::2])
        panel.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("Pull requests blocked")
    panels[1].legend(loc="lower right", fontsize=8)
    figure.savefig(file, dpi=100)


def meets_target(performance: Performance) -> bool:
    """Return whether every figure is at least as good as that of `TARGET`."""
    return (
        performance.blocks_unchanged <= TARGET.blocks_unchanged
        and performance.catches_drop >= TARGET.catches_drop
        and (performance.catches_break or 0) >= TARGET.catches_break
        and performance.trials <= TARGET.trials
        and performance.inconclusive <= TARGET.inconclusive
    )


def keeps_promises(performance: Performance) -> bool:
    """Return whether the gate does what it must on any suite: few false alarms, no missed break."""
    if performance.blocks_unchanged > RULES.false_alarm_rate:
        return False
    return performance.catches_break is None or performance.catches_break >= TARGET.catches_break


def gate_performance(requests: int, name: str) -> Performance:
    """Measure the default gate on one suite."""
    agent = suite(name)
    unchanged = gate_rates(agent, agent, requests, seed=0)
    dropped = gate_rates(agent, agent.dropped(DROP), requests, seed=1)
    broken = with_best_case_broken(agent)
    return Performance(
        blocks_unchanged=unchanged.fail,
        catches_drop=dropped.fail,
        catches_break=gate_rates(agent, broken, requests, seed=2).fail if broken else None,
        trials=float(unchanged.trials.mean()),
        inconclusive=unchanged.inconclusive,
    )


def naive_performance(rule: NaiveRule, agent: SimulatedAgent, requests: int) -> Performance:
    """Measure a naive rule on one suite."""
    broken = with_best_case_broken(agent)
    return Performance(
        blocks_unchanged=naive_rate(rule, agent, agent, requests),
        catches_drop=naive_rate(rule, agent, agent.dropped(DROP), requests),
        catches_break=naive_rate(rule, agent, broken, requests) if broken else None,
        trials=rule.trials,
    )


def with_best_case_broken(agent: SimulatedAgent) -> SimulatedAgent | None:
    """Return the agent with its best case broken, or None if not even that case is reliable."""
    means = agent.observed.score.mean
    if means.max() < RELIABLE_SCORE:
        return None
    return agent.with_broken(int(means.argmax()))


def gate_rates(
    base: SimulatedAgent, changed: SimulatedAgent, requests: int, seed: int
) -> VerdictRates:
    """Return how the default gate judges pull requests that turn `base` into `changed`."""
    return simulate(RULES, base, lambda _: changed, requests, seed)


def gate_rate_at_drop(requests: int, name: str, drop: float) -> float:
    """Return how often the gate blocks a drop. The seeds are the tables', so the figures agree."""
    agent = suite(name)
    return gate_rates(agent, agent.dropped(drop), requests, seed=1 if drop else 0).fail


def naive_rate(
    rule: NaiveRule, base: SimulatedAgent, changed: SimulatedAgent, requests: int
) -> float:
    """Return how often a naive rule blocks pull requests that turn `base` into `changed`."""
    random = np.random.default_rng(0)
    blocked = []
    for _ in range(requests):
        new_means = changed.trials(rule.trials, random).scores.mean(axis=1)
        old_means = base.trials(rule.trials, random).scores.mean(axis=1)
        blocked.append(rule.blocks(new_means - old_means))
    return float(np.mean(blocked))


def false_alarms_of_one_baseline(name: str, trials: int, seed: int) -> float:
    """Draw one baseline, and return how often an unchanged agent fails against it."""
    agent = suite(name)
    random = np.random.default_rng(seed)
    rule = SequentialRule(RULES, agent.baseline(trials, random))
    checks = (simulate_check(rule, agent, random) for _ in range(REQUESTS_PER_BASELINE))
    return verdict_rates(checks).fail


if __name__ == "__main__":
    sys.exit(main())
