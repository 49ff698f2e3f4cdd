"""How `optimize` shares its budget of trials among candidates and rounds."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil

from gatewright.compiler.plan import Experiment, Levels
from gatewright.features.experiments.grid import grid_levels, surfaces_switched_off
from gatewright.runtime.running.selection import Selection
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted

_FINALISTS = 2
_DEFAULT_TRIALS_A_CASE = 60
# Fewer say too little about a candidate to drop it.
_FEWEST_TRIALS_IN_A_ROUND = 4


@dataclass(frozen=True)
class SearchRound:
    """A round in which some arms all run the same trials."""

    arms: int
    # The trials that each arm gets of each case, by the case's id.
    trials: dict[str, int]

    @property
    def total_trials(self) -> int:
        """Return the trials of all the arms together."""
        return self.arms * sum(self.trials.values())


@dataclass(frozen=True)
class SearchPlan:
    """The candidates of a search, and the rounds in which they are tried."""

    candidates: list[Levels]
    # How many there were to choose those from.
    possible_candidates: int
    rounds: list[SearchRound]
    # The round of the finalists and the control.
    final: SearchRound


def search_plan_of(experiment: Experiment, seed: int) -> SearchPlan:
    """Return the plan of an experiment whose design is `optimize`."""
    manifest = experiment.manifest
    all_cases = [case.id for case in experiment.eval.cases]
    search_cases = [case.id for case in Selection(manifest.split).apply(experiment.eval)]
    budget = manifest.budget or _DEFAULT_TRIALS_A_CASE * len(all_cases)
    return plan_search(_candidates(experiment), search_cases, all_cases, budget, seed)


def plan_search(
    candidates: Sequence[Levels],
    search_cases: Sequence[str],
    all_cases: Sequence[str],
    budget: int,
    seed: int,
) -> SearchPlan:
    """Give half of the budget to the search, equally to each round, and the rest to the final."""
    finalists = min(_FINALISTS, len(candidates))
    final_arms = finalists + 1
    smallest_final = final_arms * len(all_cases)
    if budget < smallest_final:
        message = f"a budget of {counted(budget, 'trial')} cannot try the finalists on every case"
        hint = f"it counts trials; give {smallest_final:,} or more"
        raise BadInput(Diagnostic(Code.BAD_VALUE, message, hint))

    search_budget = min(budget // 2, budget - smallest_final)
    count = _affordable_candidates(len(candidates), finalists, search_budget)
    generator = random.Random(seed)
    shuffled_cases = generator.sample(search_cases, len(search_cases))
    rounds = _plan_rounds(count, shuffled_cases, search_budget)

    final_budget = budget - sum(search_round.total_trials for search_round in rounds)
    final = SearchRound(final_arms, dict.fromkeys(all_cases, final_budget // smallest_final))
    return SearchPlan(generator.sample(candidates, count), len(candidates), rounds, final)


def survivor_count(arms: int) -> int:
    """Return how many of a round's arms go on to the next."""
    return max(ceil(arms / 2), _FINALISTS)


def _candidates(experiment: Experiment) -> list[Levels]:
    """Return every combination of levels, or with no factor, each variant and each ablation."""
    if experiment.manifest.vary:
        return grid_levels(experiment)
    variants: list[Levels] = [
        {"prompt_variant": name} for name in experiment.target.prompt_variants
    ]
    return variants + surfaces_switched_off(experiment)


def _affordable_candidates(possible: int, finalists: int, search_budget: int) -> int:
    """Return the most candidates that can each get enough trials in the first round."""
    most = min(possible, search_budget // _FEWEST_TRIALS_IN_A_ROUND)
    for count in range(most, finalists, -1):
        round_budget = search_budget // len(_round_sizes(count))
        if round_budget // count >= _FEWEST_TRIALS_IN_A_ROUND:
            return count
    return finalists


def _plan_rounds(candidates: int, cases: Sequence[str], search_budget: int) -> list[SearchRound]:
    """Return the rounds, each of which takes up the cases where the one before left off."""
    sizes = _round_sizes(candidates)
    next_cases = cycle(cases)
    rounds = []
    for arms in sizes:
        trials_an_arm = search_budget // len(sizes) // arms
        trials = Counter(islice(next_cases, trials_an_arm))
        rounds.append(SearchRound(arms, dict(trials)))
    return rounds


def _round_sizes(candidates: int) -> list[int]:
    """Return the number of arms in each round before the final."""
    sizes = []
    arms = candidates
    while arms > _FINALISTS:
        sizes.append(arms)
        arms = survivor_count(arms)
    return sizes
