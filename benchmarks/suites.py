"""The suites that the gate is measured on, each given by its cases' true behaviour."""

import numpy as np

from gatewright.features.power.simulation import SimulatedAgent
from gatewright.gates.stats.samples import Sample

# Tasks by their number of passes (0, 1, ...), from runs that sierra-research/tau-bench and
# allenhutchison/obsidian-gemini publish. A task's true rate is taken to be its observed rate.
PROFILES = {
    "tau-bench airline, gpt-4o": (14, 12, 10, 4, 10),
    "obsidian-gemini, gemini-3.1-flash-lite": (6, 1, 0, 3, 4, 40),
}
_DRAWS = 100


def _with_rates(rates: np.ndarray) -> SimulatedAgent:
    passes = 1.0 * (np.arange(_DRAWS) < np.rint(np.reshape(rates, (-1, 1)) * _DRAWS))
    return SimulatedAgent(Sample(passes, passes))


def _profile(tasks: tuple[int, ...]) -> SimulatedAgent:
    return _with_rates(np.repeat(np.linspace(0, 1, len(tasks)), tasks))


def _graded(cases: int, steps: int) -> SimulatedAgent:
    """Scores that vary about a mean of each case's own. Only a full score passes."""
    random = np.random.default_rng(0)
    means = np.linspace(0.3, 0.95, cases)[:, None]
    scores = np.rint(random.beta(4 * means, 4 * (1 - means), (cases, _DRAWS)) * steps) / steps
    return SimulatedAgent(Sample(scores, 1.0 * (scores == 1)))


OTHER_SUITES = {
    "5 cases, none flaky": lambda: _with_rates(np.array([1, 1, 1, 1, 0])),
    "5 cases, all at 0.5": lambda: _with_rates(np.full(5, 0.5)),
    "20 cases, all at 0.95": lambda: _with_rates(np.full(20, 0.95)),
    "50 cases, none flaky": lambda: _with_rates(np.arange(50) < 45),
    "50 cases, all at 0.15": lambda: _with_rates(np.full(50, 0.15)),
    "50 cases, all at 0.5": lambda: _with_rates(np.full(50, 0.5)),
    "50 cases, all at 0.95": lambda: _with_rates(np.full(50, 0.95)),
    "500 cases, from 0.05 to 0.95": lambda: _with_rates(np.linspace(0.05, 0.95, 500)),
    "5,000 cases, from 0.05 to 0.95": lambda: _with_rates(np.linspace(0.05, 0.95, 5000)),
    "10 graded cases, 5 levels": lambda: _graded(10, 4),
    "50 graded cases, continuous": lambda: _graded(50, 1000),
}


def suite(name: str) -> SimulatedAgent:
    return _profile(PROFILES[name]) if name in PROFILES else OTHER_SUITES[name]()


def flaky_only_drop(agent: SimulatedAgent, drop: float) -> SimulatedAgent:
    """The hardest drop to see: no reliable case gives it away."""
    means = agent.seen.score.mean
    is_flaky = means < 1
    return SimulatedAgent(agent.seen, is_flaky * drop / (means * is_flaky).mean())
