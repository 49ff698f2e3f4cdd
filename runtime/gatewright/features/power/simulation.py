"""Simulated pull requests, judged by the gate's own decision code."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gatewright.gates.rules.baseline_size import first_baseline_trials, wanted_baseline_trials
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import CheckTerms
from gatewright.gates.rules.supply import NotRunnable, Pairs, Replays, TrialCounts
from gatewright.gates.stats.blending import joined
from gatewright.gates.stats.samples import Counts, Flags, Floats, OrderedTrials, Sample
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.survey import should_repeat_all
from gatewright.spec.gate import GateManifest

# So many times the trials that are needed are drawn, since a gate often asks for a few more.
_DRAWN_AHEAD = 3


@dataclass(frozen=True)
class SimulatedAgent:
    """An agent that repeats, in each trial, a random one of the trials observed for that case."""

    observed: Sample
    # The chance that a trial fails and scores 0 instead: one for each case, or one for all.
    damage: Floats | float = 0
    # Draws the tokens of so many cases and trials, for a gate that has a ceiling on them.
    draw_tokens: Callable[[Generator, tuple[int, int]], Floats] | None = None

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
        passes = scores
        if observed.is_graded:
            passes = np.take_along_axis(observed.passes, columns, axis=1) * is_undamaged
        if self.draw_tokens is None:
            return OrderedTrials(scores, passes)
        return OrderedTrials(scores, passes, {"tokens": self.draw_tokens(random, shape)})

    def baseline(self, count: int, random: Generator) -> Sample:
        """Draw a baseline with so many trials of every case."""
        return self.trials(count, random).first(np.full(self.cases, count))

    def sized_baseline(self, rules: GateManifest, random: Generator) -> Sample:
        """Draw a baseline with as many trials as `baseline update` would run."""
        return self.baseline_trials(rules, random).whole()

    def baseline_trials(self, rules: GateManifest, random: Generator) -> OrderedTrials:
        """Draw the single trials of such a baseline, as its recordings have them."""
        count = first_baseline_trials(rules)
        trials = self.trials(count, random)
        while True:
            wanted = wanted_baseline_trials(rules, trials.whole())
            if wanted <= count:
                return trials
            trials = joined(trials, self.trials(wanted - count, random))
            count = wanted

    def dropped(self, drop: float) -> "SimulatedAgent":
        """Return the agent with every case scaled down alike, so that the mean falls by `drop`."""
        return replace(self, damage=drop / self.observed_mean)

    def with_broken(self, row: int) -> "SimulatedAgent":
        """Return the agent with one case that always fails."""
        damage = np.zeros(self.cases)
        damage[row] = 1
        return replace(self, damage=damage)


@dataclass(frozen=True)
class SimulatedEdit:
    """How a change meets the recordings of an incremental gate."""

    # The chance that it touches a recording: one for each case, or one for all.
    reach: Floats | float
    # Whether the path that it edits is taken only by trials that fail.
    is_on_failing_path: bool = False
    # How trials go on from that path, if it is only one of several. By default as any new trial.
    continued: SimulatedAgent | None = None
    # Whether all noise lies in the agent's own code, so that each replay is a new draw.
    has_noisy_code: bool = False

    def replays(self, recorded: OrderedTrials, new: SimulatedAgent, random: Generator) -> Replays:
        """Replay the recordings with the new agent."""
        shape = recorded.scores.shape
        is_replayed = random.random(shape) >= np.reshape(self.reach, (-1, 1))
        if self.is_on_failing_path:
            is_replayed |= recorded.passes == 1
        first = new.trials(shape[1], random) if self.has_noisy_code else recorded
        second = new.trials(shape[1], random) if self.has_noisy_code else recorded
        is_rescored = (is_replayed & (first.scores != recorded.scores)).any(axis=1, keepdims=True)
        is_noisy = (is_replayed & is_rescored & (second.scores != first.scores)).any(axis=1)
        repeats_all = should_repeat_all(
            noisy_cases=int(is_noisy.sum()),
            replayed_cases=int(is_replayed.any(axis=1).sum()),
            recordings=shape[1],
        )
        repeated = _only(second, is_replayed & (is_rescored | repeats_all))
        return Replays(recorded.scores, recorded.passes, _only(first, is_replayed), repeated)


@dataclass(frozen=True)
class SimulatedRequest:
    """A pull request, and the state of the world on the day on which it is checked."""

    new: SimulatedAgent
    # The baseline's agent as it behaves on that day, or None if it cannot be run.
    old: SimulatedAgent | None
    # The check is run again while it blocks, until it has been run this often.
    attempts: int = 1
    # What it touches, if the gate is incremental.
    edit: SimulatedEdit | None = None


# Gives one pull request.
RequestMaker = Callable[[Generator], SimulatedRequest]


class SimulatedCheck(NamedTuple):
    """How the check of one pull request ended."""

    verdict: Verdict
    # The live ones that each case took in all attempts, those of the old agent included.
    trials: Counts
    has_run_old_agent: bool


@dataclass(frozen=True)
class VerdictRates:
    """The shares of pull requests that did not pass, and what a check spent."""

    fail: float
    inconclusive: float
    # The mean number of trials for each case.
    trials: Floats
    # The share of checks that ran the old agent.
    confirmed: float
    # The trials of each check.
    totals: tuple[int, ...] = ()

    @property
    def blocked(self) -> float:
        """Return the share of pull requests that a gate with default settings stops."""
        return self.fail + self.inconclusive


def simulate(
    rules: GateManifest,
    base: SimulatedAgent,
    request: RequestMaker,
    pull_requests: int,
    seed: int,
    *,
    check_limits: bool = False,
) -> VerdictRates:
    """Check many pull requests against baselines of the `base` agent, and return how they ended.

    Each meets a baseline of its own, so the rates average over lucky and unlucky baselines.
    """
    random = np.random.default_rng(seed)

    def checks() -> Iterator[SimulatedCheck]:
        for _ in range(pull_requests):
            recorded = base.baseline_trials(rules, random)
            supply = SimulatedSupply(request(random), random, recorded)
            rule = SequentialRule(
                rules,
                recorded.whole(),
                check=CheckTerms(check_limits=check_limits),
                replays=supply.replays,
            )
            yield supply.check(rule)

    return verdict_rates(checks())


def simulate_touched(
    rules: GateManifest, agent: SimulatedAgent, share_of_cases: float, pull_requests: int
) -> VerdictRates:
    """Return how an incremental gate checks harmless edits that touch this share of the cases.

    Each edit touches other cases, and at least one. Only live trials are counted.
    """
    touched_cases = max(round(share_of_cases * agent.cases), 1)
    old = agent if rules.confirms else None

    def request(random: Generator) -> SimulatedRequest:
        is_touched = random.permutation(agent.cases) < touched_cases
        return SimulatedRequest(agent, old, edit=SimulatedEdit(is_touched.astype(float)))

    return simulate(rules, agent, request, pull_requests, seed=0)


def simulate_check(
    rule: SequentialRule, request: SimulatedRequest, random: Generator
) -> SimulatedCheck:
    """Check one pull request, with trials drawn from its agents as the rule asks for them."""
    return SimulatedSupply(request, random).check(rule)


def verdict_rates(checks: Iterable[SimulatedCheck]) -> VerdictRates:
    """Sum up at least one check."""
    verdicts: Counter[Verdict] = Counter()
    total_trials = np.zeros(1)
    confirmed = 0
    totals = []
    for check in checks:
        verdicts[check.verdict] += 1
        total_trials = total_trials + check.trials
        confirmed += check.has_run_old_agent
        totals.append(int(check.trials.sum()))
    count = verdicts.total()
    return VerdictRates(
        fail=verdicts["fail"] / count,
        inconclusive=verdicts["inconclusive"] / count,
        trials=total_trials / count,
        confirmed=confirmed / count,
        totals=tuple(totals),
    )


class SimulatedSupply:
    """The trials of one check. Those of a pair are independent, as if seeds did nothing."""

    def __init__(
        self, request: SimulatedRequest, random: Generator, recorded: OrderedTrials | None = None
    ) -> None:
        """`recorded` are the trials that an incremental gate replays."""
        self.carried = TrialCounts.zeros(request.new.cases)
        # What has been asked for so far.
        self.drawn = self.carried
        self._request = request
        self._random = random
        self._trials: dict[str, OrderedTrials] = {}
        self.replays: Replays | None = None
        if request.edit and recorded:
            # With a generator of its own, an edit of everything meets the trials of a full check.
            self.replays = request.edit.replays(recorded, request.new, random.spawn(1)[0])

    @property
    def live_trials(self) -> Counts:
        """Return the trials of each case so far, without those that were further replays."""
        if self.replays is None:
            return self.drawn.trials
        is_replayed = ~np.isnan(self.replays.repeated.scores).any(axis=1)
        return self.drawn.trials - self.drawn.alone * is_replayed

    def check(self, rule: SequentialRule) -> SimulatedCheck:
        """Let the rule decide, and again while it blocks, as often as the request allows."""
        for _ in range(self._request.attempts):
            self.carried = self.drawn
            verdict = rule.decide(self).verdict
            if verdict == "pass":
                break
        has_run_old_agent = bool((self.drawn.trials > self.drawn.alone).any())
        return SimulatedCheck(verdict, self.live_trials, has_run_old_agent)

    def alone(self, wanted: Counts) -> OrderedTrials:
        """Return trials of the new agent."""
        self.drawn = self.drawn._replace(alone=wanted)
        fresh = self._at_least(wanted, "alone", self._request.new)
        edit = self._request.edit
        if not (self.replays and edit and edit.continued):
            return fresh
        continued = self._at_least(wanted, "continued", edit.continued)
        is_touched = np.isnan(self.replays.replayed.scores.sum(axis=1, keepdims=True))
        return _chosen(is_touched, continued, fresh)

    def suite_pairs(self, wanted: Counts) -> Pairs:
        """Return pairs for the mean. Raise NotRunnable if there is no old agent."""
        pairs = self._pairs(wanted, "suite")
        self.drawn = self.drawn._replace(suite_pairs=wanted)
        return pairs

    def case_pairs(self, wanted: Counts) -> Pairs:
        """Return pairs for single cases. Raise NotRunnable if there is no old agent."""
        pairs = self._pairs(wanted, "cases")
        self.drawn = self.drawn._replace(case_pairs=wanted)
        return pairs

    def _pairs(self, wanted: Counts, kind: str) -> Pairs:
        old = self._request.old
        if old is None:
            raise NotRunnable("there is none")
        return Pairs(
            old=self._at_least(wanted, f"old {kind}", old),
            new=self._at_least(wanted, f"new {kind}", self._request.new),
        )

    def _at_least(self, wanted: Counts, name: str, agent: SimulatedAgent) -> OrderedTrials:
        """Return one series of trials. All cases are drawn together, and ahead of need."""
        trials = self._trials.get(name)
        have = 0 if trials is None else trials.scores.shape[1]
        most = int(wanted.max())
        if trials is None or most > have:
            more = agent.trials(_DRAWN_AHEAD * most - have, self._random)
            trials = more if trials is None else joined(trials, more)
            self._trials[name] = trials
        return trials


def _chosen(is_first: Flags, first: OrderedTrials, second: OrderedTrials) -> OrderedTrials:
    """Return the trials of `first` where the flags are set, and else those of `second`."""
    return OrderedTrials(
        np.where(is_first, first.scores, second.scores),
        np.where(is_first, first.passes, second.passes),
        {name: np.where(is_first, first.usage[name], second.usage[name]) for name in first.usage},
    )


def _only(trials: OrderedTrials, is_kept: Flags) -> OrderedTrials:
    """Return the trials, with NaN in place of those that are not kept."""
    absent = np.full(is_kept.shape, np.nan)
    no_trials = OrderedTrials(absent, absent, dict.fromkeys(trials.usage, absent))
    return _chosen(is_kept, trials, no_trials)
