"""`factorial`: the main effects of factors on the score, and their interactions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product

from pydantic import JsonValue

from gatewright.compiler.plan import Levels
from gatewright.features.experiments.grid import GridCell, why_incomplete
from gatewright.features.experiments.results import FALSE_ALARM_RATE, Analysis, Effect
from gatewright.gates.differences import score_difference
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import listed

_MOST_FACTORS_IN_AN_EFFECT = 3
_MOST_EFFECTS_NAMED = 10


def analyse_factorial(
    factors: Mapping[str, Sequence[JsonValue]], cells: Sequence[GridCell]
) -> Analysis:
    """Return the arms with every effect, or with none if an arm was not measured."""
    arms = [cell.result for cell in cells]
    unknown = why_incomplete(cells)
    if unknown:
        return Analysis(arms=arms, unknown=unknown)

    contrasts = list(_contrasts(factors))
    significance_level = FALSE_ALARM_RATE / len(contrasts)
    effects = [_effect(contrast, cells, significance_level) for contrast in contrasts]
    real = [effect.name for effect in effects if effect.is_real]
    conclusion = "no effect is more than noise"
    if real:
        conclusion = f"more than noise: {listed(real, _MOST_EFFECTS_NAMED)}"
    return Analysis(arms=arms, effects=effects, conclusion=conclusion)


def _contrasts(factors: Mapping[str, Sequence[JsonValue]]) -> Iterator[Levels]:
    """Yield each way of moving a few factors away from their first levels."""
    for size in range(1, _MOST_FACTORS_IN_AN_EFFECT + 1):
        for names in combinations(factors, size):
            later_levels = [factors[name][1:] for name in names]
            for levels in product(*later_levels):
                yield dict(zip(names, levels, strict=True))


def _effect(contrast: Levels, cells: Sequence[GridCell], significance_level: float) -> Effect:
    added, subtracted = _sides(contrast, cells)
    difference = score_difference(_pooled(subtracted), _pooled(added))
    # Each side is a mean over its terms, whereas the effect is their sum.
    terms_a_side = 2 ** (len(contrast) - 1)
    p_value = min(2 * (difference.p_value or 1), 1)
    return Effect(
        kind="main" if len(contrast) == 1 else "interaction",
        levels=dict(contrast),
        change=round_significant((difference.change or 0) * terms_a_side),
        low=_scaled(difference.low, terms_a_side),
        high=_scaled(difference.high, terms_a_side),
        p_value=p_value,
        is_real=p_value < significance_level,
    )


def _sides(contrast: Levels, cells: Sequence[GridCell]) -> tuple[list[Run], list[Run]]:
    """Return the runs that an effect adds, and those that it subtracts.

    An interaction is a difference of differences. So a run is subtracted if an odd number of the
    contrast's factors are at their first levels in it.
    """
    first_levels = cells[0].result.levels
    added: list[Run] = []
    subtracted: list[Run] = []
    for cell in cells:
        levels = cell.result.levels
        unmoved = [name for name in contrast if levels[name] == first_levels[name]]
        takes_part = all(name in unmoved or levels[name] == contrast[name] for name in contrast)
        if cell.run and takes_part:
            side = subtracted if len(unmoved) % 2 else added
            side.append(cell.run)
    return added, subtracted


def _pooled(runs: Sequence[Run]) -> Run:
    """Return the first run, with the trials of all the runs in each of its cases."""
    cases = {
        case_id: reduce(pool_results, [run.cases[case_id] for run in runs])
        for case_id in runs[0].cases
    }
    return runs[0].model_copy(update={"cases": cases})


def _scaled(bound: float | None, scale: int) -> float | None:
    return None if bound is None else round_significant(bound * scale)
