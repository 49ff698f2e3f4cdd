"""Rules that people often write themselves, measured beside the gate."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from means import DRIFT, DROP, rates
from scipy.special import stdtr
from suites import Suite, with_best_case_at
from tables import print_table

from gatewright.features.power.simulation import SimulatedAgent, SimulatedRequest

_PLOTTED_DROPS = (0, 0.025, 0.05, 0.075, 0.10, 0.125, 0.15)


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


def report_naive_rules(name: str, suite: Suite, requests: int) -> None:
    """Print how the naive rules do on one suite."""
    agent = suite()
    changes = [agent, agent.dropped(DRIFT), agent.dropped(DROP), with_best_case_at(agent, 0)]
    rows = []
    for rule in NAIVE_RULES:
        shares = [naive_rate(rule, agent, changed, requests) for changed in changes]
        trials = f"{rule.trials * agent.cases:,}"
        rows.append([rule.label, *(f"{share:.1%}" for share in shares), trials])
    header = [
        "Rule",
        "Blocks unchanged",
        "Blocks drift of 0.05",
        "Catches a drop of 0.10",
        "Catches one break",
        "Trials",
    ]
    print_table(f"Naive rules on {name}", header, rows)


def plot_power_curves(pool: Executor, name: str, suite: Suite, requests: int, file: Path) -> None:
    """Draw how often each rule, and the gate, blocks each size of drop."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot, ticker

    agent = suite()
    figure, panel = pyplot.subplots(figsize=(7, 3.9), layout="constrained")
    for rule in NAIVE_RULES:
        curve = [naive_rate(rule, agent, agent.dropped(drop), requests) for drop in _PLOTTED_DROPS]
        panel.plot(_PLOTTED_DROPS, curve, "--", label=f"{rule.label}, {rule.trials} a case")
    curve = list(pool.map(partial(_gate_rate, suite, requests), _PLOTTED_DROPS))
    panel.plot(_PLOTTED_DROPS, curve, "o-", color="black", label="Gatewright")
    panel.set(title=name, xlabel="True drop in the mean score", ylabel="Pull requests blocked")
    panel.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    panel.grid(alpha=0.25)
    panel.legend(loc="lower right", fontsize=8)
    figure.savefig(file, dpi=100)


def _gate_rate(suite: Suite, requests: int, drop: float) -> float:
    agent = suite()
    return rates(agent, SimulatedRequest(agent.dropped(drop), agent), requests, seed=0).blocked
