"""The suites that the gate is measured on, each given by its cases' true behaviour."""

import numpy as np

from gatewright.features.power.simulation import SimulatedAgent
from gatewright.gates.stats.samples import Sample

# The number of tasks that passed 0 times, once, and so on, in runs that sierra-research/tau-bench
# and allenhutchison/obsidian-gemini publish. A task's true rate is taken to be its observed rate.
PROFILES = {
    "tau-bench airline, gpt-4o": (14, 12, 10, 4, 10),
    "obsidian-gemini, gemini-3.1-flash-lite": (6, 1, 0, 3, 4, 40),
}
# Made-up suites at the extremes of size and flakiness. Each is built only when it is asked for.
OTHER_SUITES = {
    "5 cases, none flaky": lambda: _with_pass_rates(np.array([1, 1, 1, 1, 0])),
    "5 cases, all at 0.5": lambda: _with_pass_rates(np.full(5, 0.5)),
    "20 cases, all at 0.95": lambda: _with_pass_rates(np.full(20, 0.95)),
    "50 cases, none flaky": lambda: _with_pass_rates(np.repeat([1, 0], [45, 5])),
    "50 cases, all at 0.15": lambda: _with_pass_rates(np.full(50, 0.15)),
    "50 cases, all at 0.5": lambda: _with_pass_rates(np.full(50, 0.5)),
    "50 cases, all at 0.95": lambda: _with_pass_rates(np.full(50, 0.95)),
    "500 cases, from 0.05 to 0.95": lambda: _with_pass_rates(np.linspace(0.05, 0.95, 500)),
    "5,000 cases, from 0.05 to 0.95": lambda: _with_pass_rates(np.linspace(0.05, 0.95, 5000)),
    "10 graded cases, 5 levels": lambda: _graded(cases=10, steps=4),
    "50 graded cases, continuous": lambda: _graded(cases=50, steps=1000),
}

# A case's true behaviour is a list of this many outcomes, from which its trials are drawn.
_OUTCOMES = 100
# How closely a graded case's scores gather round their mean: the sum of the two parameters of
# their beta distribution.
_CONCENTRATION = 4


def suite(name: str) -> SimulatedAgent:
    """Return the agent of one of `PROFILES` or `OTHER_SUITES`."""
    if name not in PROFILES:
        return OTHER_SUITES[name]()
    tasks_by_passes = PROFILES[name]
    possible_rates = np.linspace(0, 1, len(tasks_by_passes))
    return _with_pass_rates(np.repeat(possible_rates, tasks_by_passes))


def flaky_only_drop(agent: SimulatedAgent, drop: float) -> SimulatedAgent:
    """Lower the mean by `drop` in the way that is hardest to see: no reliable case shows it."""
    means = agent.observed.score.mean
    is_flaky = means < 1
    mean_from_flaky_cases = np.where(is_flaky, means, 0).mean()
    return SimulatedAgent(agent.observed, np.where(is_flaky, drop / mean_from_flaky_cases, 0))


def _with_pass_rates(rates: np.ndarray) -> SimulatedAgent:
    passing_outcomes = np.rint(rates[:, None] * _OUTCOMES)
    passes = (np.arange(_OUTCOMES) < passing_outcomes).astype(float)
    return SimulatedAgent(Sample(passes, passes))


def _graded(cases: int, steps: int) -> SimulatedAgent:
    """Return an agent whose scores vary about each case's own mean. Only a full score passes."""
    random = np.random.default_rng(0)
    means = np.linspace(0.3, 0.95, cases)[:, None]
    shape = (cases, _OUTCOMES)
    exact_scores = random.beta(_CONCENTRATION * means, _CONCENTRATION * (1 - means), shape)
    scores = np.rint(exact_scores * steps) / steps
    passes = (scores == 1).astype(float)
    return SimulatedAgent(Sample(scores, passes))
