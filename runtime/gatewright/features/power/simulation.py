"""Simulated pull requests, judged by the gate's own decision code."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gatewright.gates.rules.sequential import SequentialRule
from gatewright.gates.stats.samples import Counts, Floats, Sample, Trials
from gatewright.gates.verdict import Verdict
from gatewright.spec.gate import GateManifest

Random = np.random.Generator


@dataclass(frozen=True)
class SimulatedAgent:
    """Each trial is drawn from what its case was seen to do, or with some chance scores 0."""

    seen: Sample
    spoiled: Floats | float = 0

    def trials(self, count: int, random: Random) -> Trials:
        seen, cases = self.seen, len(self.seen.scores)
        picks = (random.random((cases, count)) * seen.score.size[:, None]).astype(np.int64)
        works = random.random((cases, count)) >= np.reshape(self.spoiled, (-1, 1))
        scores = np.take_along_axis(seen.scores, picks, axis=1) * works
        if not seen.is_graded:
            return Trials(scores, scores)
        return Trials(scores, np.take_along_axis(seen.passes, picks, axis=1) * works)

    def baseline(self, count: int, random: Random) -> Sample:
        trials = self.trials(count, random)
        return Sample(trials.scores, trials.passes)

    def dropped(self, drop: float) -> "SimulatedAgent":
        """Every case scaled down alike, so that the mean falls by `drop`."""
        return SimulatedAgent(self.seen, drop / float(self.seen.score.mean.mean()))

    def with_broken(self, row: int) -> "SimulatedAgent":
        return SimulatedAgent(self.seen, 1.0 * (np.arange(len(self.seen.scores)) == row))


@dataclass(frozen=True)
class VerdictRates:
    """Shares of pull requests, and what they spent."""

    fail: float
    inconclusive: float
    # The mean number of trials for each case.
    trials: Floats


def check(judge: SequentialRule, agent: SimulatedAgent, random: Random) -> tuple[Verdict, Counts]:
    """One pull request: its verdict, and the trials that each case took."""
    drawn, spent = agent.trials(1, random), np.zeros(len(agent.seen.scores), np.int64)

    def draw(wanted: Counts) -> Trials:
        nonlocal drawn, spent
        if (missing := int(wanted.max()) - drawn.scores.shape[1]) > 0:
            more = agent.trials(missing + 2, random)
            scores = np.hstack([drawn.scores, more.scores])
            is_graded = agent.seen.is_graded
            drawn = Trials(scores, np.hstack([drawn.passes, more.passes]) if is_graded else scores)
        spent = wanted
        return drawn

    return judge.decide(draw).verdict, spent


def rates(checks: Iterable[tuple[Verdict, Counts]]) -> VerdictRates:
    verdicts, total = Counter[Verdict](), np.zeros(1)
    for verdict, spent in checks:
        verdicts[verdict] += 1
        total = total + spent
    number = verdicts.total()
    return VerdictRates(
        verdicts["fail"] / number, verdicts["inconclusive"] / number, total / number
    )


def simulate(
    rules: GateManifest,
    base: SimulatedAgent,
    change: Callable[[Random], SimulatedAgent],
    requests: int,
    seed: int,
) -> VerdictRates:
    """Each pull request meets a baseline of its own, so the rates average over their luck."""
    random = np.random.default_rng(seed)

    def checks() -> Iterator[tuple[Verdict, Counts]]:
        for _ in range(requests):
            judge = SequentialRule(
                rules, base.baseline(rules.baseline_trials, random), check_limits=False
            )
            yield check(judge, change(random), random)

    return rates(checks())
