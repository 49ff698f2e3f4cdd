"""Simulated pull requests, judged by the gate's own decision code."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gatewright.gates.rules.sequential import SequentialRule
from gatewright.gates.stats.samples import Counts, Floats, OrderedTrials, Sample
from gatewright.gates.verdict import Verdict
from gatewright.spec.gate import GateManifest

# Trials are drawn this far ahead of need, since a gate often asks for just one more.
_SPARE_TRIALS = 2


@dataclass(frozen=True)
class SimulatedAgent:
    """An agent that repeats, in each trial, a random one of the trials observed for that case."""

    observed: Sample
    # The chance that a trial fails and scores 0 instead: one for each case, or one for all.
    damage: Floats | float = 0

    @property
    def cases(self) -> int:
        """Return the number of cases in the suite."""
        return len(self.observed.scores)

    @property
    def observed_mean(self) -> float:
        """Return the suite's mean score, before any damage."""
        return float(self.observed.score.mean.mean())

    def trials(self, count: int, random: Generator) -> OrderedTrials:
        """Draw so many trials of every case."""
        observed = self.observed
        shape = (self.cases, count)
        columns = (random.random(shape) * observed.score.size[:, None]).astype(np.int64)
        is_undamaged = random.random(shape) >= np.reshape(self.damage, (-1, 1))
        scores = np.take_along_axis(observed.scores, columns, axis=1) * is_undamaged
        if not observed.is_graded:
            return OrderedTrials(scores, scores)
        passes = np.take_along_axis(observed.passes, columns, axis=1) * is_undamaged
        return OrderedTrials(scores, passes)

    def baseline(self, count: int, random: Generator) -> Sample:
        """Draw a baseline with so many trials of every case."""
        trials = self.trials(count, random)
        return Sample(trials.scores, trials.passes)

    def dropped(self, drop: float) -> "SimulatedAgent":
        """Return the agent with every case scaled down alike, so that the mean falls by `drop`."""
        return SimulatedAgent(self.observed, drop / self.observed_mean)

    def with_broken(self, row: int) -> "SimulatedAgent":
        """Return the agent with one case that always fails."""
        damage = np.zeros(self.cases)
        damage[row] = 1
        return SimulatedAgent(self.observed, damage)


# Gives the agent as one pull request has changed it.
AgentChange = Callable[[Generator], SimulatedAgent]


class SimulatedCheck(NamedTuple):
    """How the check of one pull request ended."""

    verdict: Verdict
    # The number that each case took.
    trials: Counts


@dataclass(frozen=True)
class VerdictRates:
    """The shares of pull requests that did not pass, and what a check spent."""

    fail: float
    inconclusive: float
    # The mean number of trials for each case.
    trials: Floats


def simulate(
    rules: GateManifest, base: SimulatedAgent, change: AgentChange, pull_requests: int, seed: int
) -> VerdictRates:
    """Check many pull requests that change the `base` agent, and return how they ended.

    Each meets a baseline of its own, so the rates average over lucky and unlucky baselines.
    """
    random = np.random.default_rng(seed)

    def checks() -> Iterator[SimulatedCheck]:
        for _ in range(pull_requests):
            baseline = base.baseline(rules.baseline_trials or 10, random)
            rule = SequentialRule(rules, baseline, check_limits=False)
            yield simulate_check(rule, change(random), random)

    return verdict_rates(checks())


def simulate_check(
    rule: SequentialRule, agent: SimulatedAgent, random: Generator
) -> SimulatedCheck:
    """Check one pull request, with trials drawn from the agent as the rule asks for them."""
    run = _SimulatedRun(agent, random)
    decision = rule.decide(run.draw)
    return SimulatedCheck(decision.verdict, run.spent)


def verdict_rates(checks: Iterable[SimulatedCheck]) -> VerdictRates:
    """Sum up at least one check."""
    verdicts: Counter[Verdict] = Counter()
    total_trials = np.zeros(1)
    for check in checks:
        verdicts[check.verdict] += 1
        total_trials = total_trials + check.trials
    count = verdicts.total()
    return VerdictRates(
        fail=verdicts["fail"] / count,
        inconclusive=verdicts["inconclusive"] / count,
        trials=total_trials / count,
    )


class _SimulatedRun:
    """The trials of one check. All cases are drawn together, but only those asked for are spent."""

    def __init__(self, agent: SimulatedAgent, random: Generator) -> None:
        self._agent = agent
        self._random = random
        self._drawn = agent.trials(1, random)
        self.spent: Counts = np.zeros(agent.cases, np.int64)

    def draw(self, wanted: Counts) -> OrderedTrials:
        """Return all trials so far, with at least as many of each case as are wanted."""
        missing = int(wanted.max()) - self._drawn.scores.shape[1]
        if missing > 0:
            self._draw_more(missing + _SPARE_TRIALS)
        self.spent = wanted
        return self._drawn

    def _draw_more(self, count: int) -> None:
        more = self._agent.trials(count, self._random)
        scores = np.hstack([self._drawn.scores, more.scores])
        if self._agent.observed.is_graded:
            self._drawn = OrderedTrials(scores, np.hstack([self._drawn.passes, more.passes]))
        else:
            self._drawn = OrderedTrials(scores, scores)
