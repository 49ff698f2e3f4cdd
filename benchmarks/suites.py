"""The suites that the gate is measured on, each given by its cases' true behaviour."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import betaincinv

from gatewright.features.power.simulation import SimulatedAgent
from gatewright.gates.stats.samples import Floats, Sample

# Builds a suite's agent. It is sent to other processes in place of the agent's large arrays.
Suite = Callable[[], SimulatedAgent]

# A case's true behaviour is a list of this many outcomes, from which its trials are drawn.
_OUTCOMES = 1000
# How closely a graded case's scores gather round their mean: the sum of the two parameters of
# their beta distribution.
_CONCENTRATION = 4
_PASS_MARK = 0.7


def with_pass_rates(rates: Floats) -> SimulatedAgent:
    """Return an agent whose cases pass or fail, at these true rates."""
    passes = _outcomes(rates)
    return SimulatedAgent(Sample(passes, passes))


def fitted(cases: int, alpha: float, beta: float) -> SimulatedAgent:
    """Return an agent whose true pass rates are evenly spaced quantiles of a beta distribution."""
    return with_pass_rates(betaincinv(alpha, beta, (np.arange(cases) + 0.5) / cases))


def graded(cases: int) -> SimulatedAgent:
    """Return an agent whose scores vary widely about each case's own mean."""
    random = np.random.default_rng(0)
    means = np.linspace(0.3, 0.95, cases)[:, None]
    shape = (cases, _OUTCOMES)
    scores = random.beta(_CONCENTRATION * means, _CONCENTRATION * (1 - means), shape).round(2)
    return SimulatedAgent(Sample(scores, (scores >= _PASS_MARK).astype(float)))


def on_the_pass_mark(cases: int) -> SimulatedAgent:
    """Return an agent that scores 0.80, give or take 0.02, where 0.80 is the pass mark."""
    scores = np.random.default_rng(0).normal(0.8, 0.02, (cases, _OUTCOMES)).round(3)
    return SimulatedAgent(Sample(scores, (scores >= 0.8).astype(float)))


# The first is a beta-binomial fit to the results of gpt-4o on the airline tasks, which
# sierra-research/tau-bench publishes. The others are made up to resemble smaller real suites.
MAIN_SUITES: dict[str, Suite] = {
    "tau-bench, 50": partial(fitted, 50, 0.66, 0.91),
    "8, noisy": partial(fitted, 8, 2.07, 1.34),
    "8, mostly passing": partial(fitted, 8, 2.74, 0.26),
    "15, mixed": partial(fitted, 15, 0.49, 0.17),
    "30, mostly passing": partial(fitted, 30, 3.48, 0.32),
    "12, graded": partial(graded, 12),
    "50, graded": partial(graded, 50),
}
# Suites at the extremes of size and flakiness.
EXTREME_SUITES: dict[str, Suite] = {
    "1 at 0.8": partial(with_pass_rates, np.array([0.8])),
    "5, steady": partial(with_pass_rates, np.array([1, 1, 1, 1, 0])),
    "5 at 0.5": partial(with_pass_rates, np.full(5, 0.5)),
    "50, steady": partial(with_pass_rates, np.repeat([1, 0], [45, 5])),
    "50 at 0.15": partial(with_pass_rates, np.full(50, 0.15)),
    "20 on the pass mark": partial(on_the_pass_mark, 20),
    "500, from 0.05 to 0.95": partial(with_pass_rates, np.linspace(0.05, 0.95, 500)),
}


def suites_in(file: Path) -> dict[str, Suite]:
    """Return the suites of a JSON file that lists the true pass rates under each one's name."""
    rates_by_name = json.loads(file.read_text())
    return {
        name: partial(with_pass_rates, np.array(rates)) for name, rates in rates_by_name.items()
    }


def with_best_case_at(agent: SimulatedAgent, rate: float) -> SimulatedAgent:
    """Return the agent with its best case passing at this rate, and else scoring 0."""
    observed = agent.observed
    row = observed.score.mean.argmax()
    scores = observed.scores.copy()
    passes = observed.passes.copy() if observed.is_graded else scores
    scores[row] = _outcomes(np.array([rate]))[0]
    passes[row] = scores[row]
    return SimulatedAgent(Sample(scores, passes))


def improved(agent: SimulatedAgent, gain: float) -> SimulatedAgent:
    """Return the agent with enough perfect outcomes added to each case to raise the mean so far."""
    observed = agent.observed
    added = round(_OUTCOMES * gain / (1 - agent.observed_mean - gain))
    perfect = np.ones((agent.cases, added))
    scores = np.hstack([observed.scores, perfect])
    passes = np.hstack([observed.passes, perfect]) if observed.is_graded else scores
    return SimulatedAgent(Sample(scores, passes))


def _outcomes(rates: Floats) -> Floats:
    return (np.arange(_OUTCOMES) < np.rint(rates[:, None] * _OUTCOMES)).astype(float)
