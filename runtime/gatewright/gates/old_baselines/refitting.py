"""Moving a gate's fixed limits by as much as release 0.1.0 could not see, and no further."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from gatewright.runtime.records.arithmetic import EPSILON, mean, round_significant
from gatewright.runtime.records.case_results import RESOURCES, metric_means, usage_mean
from gatewright.runtime.records.results import Results
from gatewright.spec.gate import GateManifest, Stricter

# A limit is rounded to this many digits, so that it is easy to write.
_DIGITS = 3


@dataclass(frozen=True)
class Refit:
    """The value at which a limit asks as much of the full figure as it did of the partial one."""

    key: str
    # Which entry, where the key is `min_metrics`.
    metric: str | None
    full_figure: float
    value: float

    def is_needed_by(self, rules: GateManifest) -> bool:
        """Return whether the full figure breaks the limit in `rules`, and this would mend it."""
        bound = self._bound_in(rules)
        if bound is None or self._is_beyond(self.full_figure, self.value):
            return False
        return self._is_beyond(self.full_figure, bound)

    def permits(self, rules: GateManifest) -> bool:
        """Return whether `rules` have this limit, and have moved it no further than this."""
        bound = self._bound_in(rules)
        return bound is not None and not self._is_beyond(bound, self.value)

    def copy_limit(self, source: GateManifest, into: GateManifest) -> GateManifest:
        """Return the rules `into`, with this limit as `source` has it."""
        bound = self._bound_in(source)
        if self.metric:
            return into.model_copy(update={self.key: {**into.min_metrics, self.metric: bound}})
        return into.model_copy(update={self.key: bound})

    def __str__(self) -> str:
        value = f"{self.value:.12f}".rstrip("0").rstrip(".")
        if self.metric:
            return f"{self.key}: {{{self.metric}: {value}}}"
        return f"{self.key}: {value}"

    def _bound_in(self, rules: GateManifest) -> float | None:
        if self.metric:
            return rules.min_metrics.get(self.metric)
        bound: float | None = getattr(rules, self.key)
        return bound

    def _is_beyond(self, figure: float, bound: float) -> bool:
        if GateManifest.stricter_way(self.key) is Stricter.LOWER:
            return figure > bound * (1 + EPSILON)
        return figure < bound - EPSILON


def refits(rules: GateManifest, partial: Results, full: Results) -> list[Refit]:
    """Return a refit of each limit on a figure that is worse when counted in full.

    `partial` is `full` without what release 0.1.0 could not see.
    """
    return [*_raised_ceilings(rules, partial, full), *_lowered_floors(rules, partial, full)]


def _raised_ceilings(rules: GateManifest, partial: Results, full: Results) -> Iterator[Refit]:
    for resource in RESOURCES:
        key = f"max_average_{resource}"
        ceiling = getattr(rules, key)
        partial_mean = usage_mean(partial.cases.values(), resource)
        full_mean = usage_mean(full.cases.values(), resource)
        if ceiling is None or partial_mean is None or full_mean is None:
            continue
        if full_mean > partial_mean:
            raised = ceiling * full_mean / partial_mean if partial_mean else ceiling + full_mean
            yield Refit(key, None, full_mean, _rounded(raised, ROUND_CEILING))


def _lowered_floors(rules: GateManifest, partial: Results, full: Results) -> Iterator[Refit]:
    if not all(case.measured for case in full.cases.values()):
        return
    partial_means = _means(partial)
    full_means = _means(full)
    for metric, floor in [(None, rules.min_average_score), *rules.min_metrics.items()]:
        if floor is None or metric not in full_means:
            continue
        fall = partial_means.get(metric, 0) - full_means[metric]
        if fall > 0:
            key = "min_metrics" if metric else "min_average_score"
            lowered = _rounded(max(floor - fall, 0), ROUND_FLOOR)
            yield Refit(key, metric, full_means[metric], lowered)


def _means(results: Results) -> dict[str | None, float]:
    """Return the mean of each metric, and that of the score under None."""
    cases = results.cases.values()
    means: dict[str | None, float] = {None: mean(case.score for case in cases)}
    means.update(metric_means(cases).items())
    return means


def _rounded(value: float, rounding: str) -> float:
    return float(Context(_DIGITS, rounding).create_decimal(str(round_significant(value))))
