"""`optimize`: successive halving, and then a fair test of the finalists."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil

from gatewright.compiler.plan import Experiment, Levels, arm_name
from gatewright.features.experiments.arms import (
    FALSE_ALARM_RATE,
    ArmNotMeasured,
    ArmResult,
    Measure,
)
from gatewright.features.experiments.designs import grid
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.selection import Selection
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted

_FINALISTS = 2
_TRIALS_A_CASE = 60
# Fewer say too little about a candidate to drop it.
_LEAST_IN_A_ROUND = 4


@dataclass(frozen=True)
class Round:
    arms: int
    # For each arm.
    trials: dict[str, int]


@dataclass(frozen=True)
class Search:
    candidates: list[Levels]
    # How many there were to choose those from.
    possible: int
    rounds: list[Round]
    # Of the finalists and the control.
    final: Round

    @property
    def trials(self) -> int:
        return sum(each.arms * sum(each.trials.values()) for each in (*self.rounds, self.final))


def candidates_of(experiment: Experiment) -> list[Levels]:
    """With no factor: each prompt variant, and each surface switched off."""
    if experiment.manifest.vary:
        return grid(experiment)
    variants: list[Levels] = [
        {"prompt_variant": name} for name in experiment.target.prompt_variants
    ]
    return [*variants, *({surface: "off"} for surface in experiment.surfaces)]


def search_of(experiment: Experiment, seed: int) -> Search:
    manifest, every = experiment.manifest, [case.id for case in experiment.eval.cases]
    chosen = [case.id for case in Selection(manifest.split).apply(experiment.eval)]
    budget = manifest.budget or _TRIALS_A_CASE * len(every)
    return plan_search(candidates_of(experiment), chosen, every, budget, seed)


def plan_search(
    candidates: Sequence[Levels], cases: Sequence[str], every: Sequence[str], budget: int, seed: int
) -> Search:
    """Half of the budget goes to the search, equally to each round, and the rest to the final."""
    finalists, chance = min(_FINALISTS, len(candidates)), random.Random(seed)
    if budget < (least := (finalists + 1) * len(every)):
        message = f"a budget of {counted(budget, 'trial')} cannot try the finalists on every case"
        raise BadInput(
            Diagnostic(Code.BAD_VALUE, message, f"it counts trials; give {least:,} or more")
        )
    for_search = min(budget // 2, budget - least)
    count = max(min(len(candidates), for_search // _LEAST_IN_A_ROUND), finalists)
    while count > finalists and for_search // len(_sizes(count)) // count < _LEAST_IN_A_ROUND:
        count -= 1
    order, sizes = cycle(chance.sample(cases, len(cases))), _sizes(count)
    rounds = [Round(n, dict(Counter(islice(order, for_search // len(sizes) // n)))) for n in sizes]
    left = budget - sum(each.arms * sum(each.trials.values()) for each in rounds)
    final = Round(finalists + 1, dict.fromkeys(every, left // least))
    return Search(chance.sample(candidates, count), len(candidates), rounds, final)


def _sizes(count: int) -> list[int]:
    return [count, *_sizes(max(ceil(count / 2), _FINALISTS))] if count > _FINALISTS else []


@dataclass
class Searched:
    arms: list[ArmResult]
    recommended: str | None = None
    unknown: str | None = None


def run_search(
    search: Search,
    measure: Measure,
    objection: Callable[[Run, Run], str | None] = lambda control, run: None,
) -> Searched:
    """`objection` says why a finalist may not be recommended, however well it scores."""
    so_far: dict[str, Run] = {}
    alive, dropped, first = search.candidates, list[ArmResult](), 0
    try:
        for number, round in enumerate(search.rounds, 1):
            for levels in alive:
                run = measure(levels, round.trials, first, f"round-{number}")
                earlier = so_far.get(arm_name(levels))
                so_far[arm_name(levels)] = _pooled(earlier, run) if earlier else run
            first += max(round.trials.values())
            ranked = sorted(alive, key=lambda levels: _rank(so_far[arm_name(levels)]))
            alive = ranked[: max(ceil(len(ranked) / 2), _FINALISTS)]
            out = [
                ArmResult.of(each, so_far[arm_name(each)], None) for each in ranked[len(alive) :]
            ]
            dropped[:0] = (
                arm.model_copy(update={"state": f"out in round {number}"}) for arm in out
            )
        # Fresh trials, since those that chose the finalists flatter them.
        control, *finals = (
            measure(each, search.final.trials, first, "final") for each in ({}, *alive)
        )
    except ArmNotMeasured as reason:
        return Searched(dropped, unknown=str(reason))

    arms = [
        ArmResult.of(levels, run, control).model_copy(update={"note": objection(control, run)})
        for levels, run in zip(alive, finals, strict=True)
    ]
    arms.sort(key=lambda arm: -(arm.differences[0].change or 0))
    better = [
        arm.name
        for arm in arms
        if not arm.note
        and (arm.differences[0].change or 0) > 0
        and (arm.differences[0].p_value or 1) < FALSE_ALARM_RATE / len(arms)
    ]
    arms = [
        a.model_copy(update={"state": "better" if a.name in better else "finalist"}) for a in arms
    ]
    return Searched([ArmResult.of({}, control, None), *arms, *dropped], next(iter(better), None))


def _pooled(earlier: Run, run: Run) -> Run:
    both = {
        id: pool_results(earlier.cases[id], c) for id, c in run.cases.items() if id in earlier.cases
    }
    cases = earlier.cases | run.cases | both
    return run.model_copy(update={"cases": cases, "summary": summarise(cases)})


def _rank(run: Run) -> tuple[float, float]:
    """The best first, and of equals the cheapest. Not by time, which is mostly noise."""
    usage = run.summary.usage
    return -(run.summary.score or 0), usage.get("cost") or usage.get("tokens") or 0
