"""The simulations of an incremental gate, at default settings. Only live trials are counted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from limits import TOKENS
from means import ATTEMPTS, DRIFT, DROP, RELIABLE_RATE, RULES, SMALL_DROP, SMALL_DROPS
from measures import Bench, Measure, Row
from numpy.random import Generator
from suites import Suite, improved, with_best_case_at

from gatewright.features.power.simulation import (
    SimulatedAgent,
    SimulatedEdit,
    SimulatedRequest,
    SimulatedSupply,
    VerdictRates,
    simulate,
)
from gatewright.gates.rules.refreshes import judge_refresh
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.stats.samples import Flags, Floats

# The shares of the cases that are touched. A share of 0 still touches one case.
SOME_CASES = {"One case": 0, "A third of the cases": 1 / 3}
ALL_CASES = {"Every case": 1}
_CEILING = RULES.model_copy(update={"max_tokens_growth": 0.2})
_GROWTH = 0.5


def report_incremental(
    bench: Bench, suites: Mapping[str, Suite], shares: Mapping[str, float]
) -> bool:
    """Print a table for each share of touched cases, and return whether all targets are met."""
    if bench.is_quick:
        bench, suites = shortened(bench, suites)
    are_met = [
        bench.report(f"{name} touched", _measures(share), suites) for name, share in shares.items()
    ]
    return all(are_met)


def shortened(bench: Bench, suites: Mapping[str, Suite]) -> tuple[Bench, dict[str, Suite]]:
    """Return what a quick run measures: half the pull requests, on the smallest suite."""
    name = min(suites, key=lambda name: suites[name]().cases)
    return replace(bench, requests=max(bench.requests // 2, 1)), {name: suites[name]}


@dataclass(frozen=True)
class Touching:
    """Pull requests that each touch a random share of an agent's cases."""

    share: float
    agent: SimulatedAgent
    count: int

    @property
    def cases(self) -> int:
        """Return how many cases each one touches."""
        return max(round(self.share * self.agent.cases), 1)

    def pick(self, random: Generator, including: int | None = None) -> Flags:
        """Return the cases that one of them touches."""
        order = random.spawn(1)[0].random(self.agent.cases)
        if including is not None:
            order[including] = -1
        return order <= np.sort(order)[self.cases - 1]

    def can_lose(self, drop: float) -> bool:
        """Return whether so few cases can lower the mean this far."""
        return np.sort(_means(self.agent))[-self.cases :].sum() >= drop * self.agent.cases

    def dropping(self, today: SimulatedAgent, drop: float, random: Generator) -> SimulatedRequest:
        """Return one that scales its cases down alike, so that the mean falls by `drop`."""
        while True:
            is_touched = self.pick(random)
            at_stake = (_means(today) * is_touched).mean()
            if at_stake >= drop:
                kept = (1 - today.damage) * (1 - is_touched * drop / at_stake)
                new = replace(today, damage=1 - kept)
                return SimulatedRequest(new, today, edit=SimulatedEdit(is_touched))

    def rates(self, request: Callable[[Generator], SimulatedRequest], seed: int) -> VerdictRates:
        """Return how they end."""
        return simulate(RULES, self.agent, request, self.count, seed)

    def harmless(
        self, today: SimulatedAgent, seed: int, *, has_old_agent: bool = True
    ) -> VerdictRates:
        """Return how they end if they change nothing, and both agents now behave as `today`."""
        old = today if has_old_agent else None
        return self.rates(
            lambda random: SimulatedRequest(today, old, edit=SimulatedEdit(self.pick(random))), seed
        )

    def with_best_case(
        self, new: SimulatedAgent, old: SimulatedAgent | None, seed: int
    ) -> VerdictRates:
        """Return how they end if the best case is among those that they touch."""
        best = int(self.agent.observed.score.mean.argmax())
        return self.rates(
            lambda random: SimulatedRequest(new, old, edit=SimulatedEdit(self.pick(random, best))),
            seed,
        )


def unchanged(touching: Touching) -> list[float]:
    """Return how often a harmless edit is blocked, its trials, and the share that it saves."""
    agent = touching.agent
    ended = touching.harmless(agent, seed=0)
    in_full = touching.rates(lambda _: SimulatedRequest(agent, agent), seed=0)
    alone = touching.harmless(agent, seed=1, has_old_agent=False)
    trials = ended.trials.sum()
    return [ended.blocked, trials, 1 - trials / in_full.trials.sum(), alone.blocked]


def drift(touching: Touching) -> list[float]:
    """Return how often a harmless edit is blocked by a worse provider, or by a flipped case."""
    worse = touching.harmless(touching.agent.dropped(DRIFT), seed=2)
    today = with_best_case_at(touching.agent, 0)
    return [worse.blocked, worse.trials.sum(), touching.with_best_case(today, today, 3).blocked]


def real_drop(touching: Touching) -> list[float | None]:
    """Return how often the drop passes, what two re-runs add, and the first attempt's trials."""
    if not touching.can_lose(DROP):
        return [None] * 3
    random = np.random.default_rng(4)
    passes_by_attempt = np.zeros(ATTEMPTS)
    trials = 0
    for _ in range(touching.count):
        recorded = touching.agent.baseline_trials(RULES, random)
        supply = SimulatedSupply(touching.dropping(touching.agent, DROP, random), random, recorded)
        rule = SequentialRule(RULES, recorded.whole(), replays=supply.replays)
        for attempt in range(ATTEMPTS):
            check = supply.check(rule)
            if attempt == 0:
                trials += check.trials.sum()
            if check.verdict == "pass":
                passes_by_attempt[attempt] += 1
                break
    shares = passes_by_attempt / touching.count
    return [shares[0], shares[1:].sum(), trials / touching.count]


def harder_drops(touching: Touching) -> list[float | None]:
    """Return how often the drop passes with no old agent, and under a provider that got better."""
    if not touching.can_lose(DROP):
        return [None] * 2
    agent = touching.agent
    alone = touching.rates(
        lambda random: replace(touching.dropping(agent, DROP, random), old=None), seed=5
    )
    hidden = touching.rates(partial(touching.dropping, improved(agent, DRIFT), DROP), seed=8)
    return [1 - alone.blocked, 1 - hidden.blocked]


def broken_case(touching: Touching) -> list[float]:
    """Return how often it is caught that a reliable case falls to 0, and to 0.2."""
    observed = with_best_case_at(touching.agent, 1).observed
    is_best = np.arange(touching.agent.cases) == observed.score.mean.argmax()
    reliable = SimulatedAgent(observed, is_best * (1 - RELIABLE_RATE))
    of_reliable = replace(touching, agent=reliable)
    broken = [SimulatedAgent(observed, is_best * (1 - rate)) for rate in (0, 0.2)]
    return [of_reliable.with_best_case(new, reliable, seed=7).blocked for new in broken]


def ceiling(touching: Touching) -> list[float]:
    """Return how often a large growth in tokens passes, and a harmless edit is blocked."""
    agent = replace(touching.agent, draw_tokens=TOKENS[0])
    usual = TOKENS[0](np.random.default_rng(0), (agent.cases, 1000)).mean(axis=1)

    def ended(growth: float) -> VerdictRates:
        def request(random: Generator) -> SimulatedRequest:
            is_touched = touching.pick(random)
            factors = 1 + is_touched * growth * usual.sum() / usual[is_touched].sum()
            new = replace(agent, draw_tokens=lambda *draw: TOKENS[0](*draw) * factors[:, None])
            return SimulatedRequest(new, agent, edit=SimulatedEdit(is_touched))

        return simulate(_CEILING, agent, request, touching.count, seed=0, check_limits=True)

    harmless = ended(0)
    return [1 - ended(_GROWTH).blocked, harmless.blocked, harmless.trials.sum()]


def erosion(touching: Touching) -> list[float]:
    """Return the mean loss that is merged from a series of small drops, each with a refresh."""
    random = np.random.default_rng(9)
    series = max(touching.count // SMALL_DROPS, 1)
    return [float(np.mean([_merged_loss(touching, random) for _ in range(series)]))]


def _merged_loss(touching: Touching, random: Generator) -> float:
    merged = touching.agent
    old_agent = merged
    recorded = merged.baseline_trials(RULES, random)
    held = recorded.whole()
    for _ in range(SMALL_DROPS):
        # One case of many has less than that to lose.
        drop = min(SMALL_DROP, 0.9 * _means(merged).max() * touching.cases / merged.cases)
        request = replace(touching.dropping(merged, drop, random), old=old_agent)
        refreshed = request.new.baseline_trials(RULES, random)
        if SequentialRule(RULES, held).decide_once(refreshed.whole()).verdict == "fail":
            continue
        supply = SimulatedSupply(request, random, recorded)
        if supply.check(SequentialRule(RULES, held, replays=supply.replays)).verdict != "pass":
            continue
        merged = request.new
        recorded = refreshed
        if judge_refresh(RULES, held, held, recorded.whole()).moves_bar:
            held = recorded.whole()
            old_agent = merged
    return touching.agent.observed_mean - float(_means(merged).mean())


def _means(agent: SimulatedAgent) -> Floats:
    return agent.observed.score.mean * (1 - agent.damage)


def _simulate(
    simulation: Callable[[Touching], list[float]], share: float, agent: SimulatedAgent, count: int
) -> list[float]:
    return simulation(Touching(share, agent, count))


def _measures(share: float) -> list[Measure]:
    return [
        Measure(partial(_simulate, simulation, share), rows) for simulation, rows in _ROWS.items()
    ]


_TRIALS = Row("  live trials", number_format=",.0f")
_ROWS = {
    unchanged: [
        Row("Unchanged is blocked", 0.01),
        _TRIALS._replace(at_most=200),
        Row("  saved", number_format="z.0%"),
        Row("Unchanged is blocked, with no old agent", 0.03),
    ],
    drift: [
        Row("Blocked, as the provider is 0.05 worse", 0.02),
        _TRIALS,
        Row("Blocked, as the provider flips a touched case", 0.02),
    ],
    real_drop: [
        Row("A drop of 0.10 exits 0", 0.05, at_most_in_small_suites=0.08),
        Row("  more, after two re-runs", 0.02),
        _TRIALS,
    ],
    harder_drops: [
        Row("A drop of 0.10 exits 0, with no old agent", 0.05, at_most_in_small_suites=0.08),
        Row("A drop of 0.10 exits 0, as the provider is 0.05 better"),
    ],
    broken_case: [
        Row("A case falling from 0.95 to 0 is caught", at_least=0.99),
        Row("  to 0.2", at_least=0.8),
    ],
    ceiling: [
        Row("Tokens grow by 50% under a ceiling of 20%, and it exits 0", 0.08),
        Row("Unchanged is blocked under that ceiling", 0.01),
        _TRIALS,
    ],
    erosion: [Row("Loss merged from ten drops of 0.02", 0.1, number_format=".3f")],
}
