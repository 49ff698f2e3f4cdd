"""The part of a baseline that keeps earlier results, for as long as they set the bar."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, replace
from itertools import chain
from typing import Annotated, Self

from pydantic import Field, model_validator

from gatewright.gates.baselines.references import Origin, Reference
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.charges import Rates, Tokens
from gatewright.runtime.records.results import Results, summarise
from gatewright.runtime.records.sightings import sightings_with_metrics


@dataclass(slots=True)
class HeldCase:
    """An earlier result of a case. A figure that it lacks is taken from the latest result."""

    origin: Annotated[str, Field(description="Its key in `origins`.")]
    result: CaseResult

    def __post_init__(self) -> None:
        self.origin = sys.intern(self.origin)


class Held(SparseRecord):
    """The results that set the bar, wherever they are not the latest ones."""

    left_out_at_default = (
        "cases",
        "protected",
        "origins",
        "figures_apart",
        "prices",
        "prefix",
        "fell_at_once",
    )

    cases: dict[str, HeldCase] = Field(
        {}, description="What the mean and the limits on change are held to."
    )
    protected: dict[str, HeldCase] = Field(
        {}, description="What a single case is held to, where that is more: it was mended since."
    )
    origins: dict[str, Origin] = Field({}, description="The agents that measured those results.")
    figures_apart: list[str] = Field(
        [], description="Figures in `cases` that another agent measured, such as `usage.tokens`."
    )
    prices: dict[str, Rates] = Field({}, description="Those that only the held results use.")
    prefix: int | None = Field(None, ge=0, description="The tokens of an earlier, shorter prefix.")
    fell_at_once: bool = Field(
        False, description="Whether the latest results fail these by the fall of a single refresh."
    )

    @model_validator(mode="after")
    def _check_cases(self) -> Self:
        for case in (*self.cases.values(), *self.protected.values()):
            if case.origin not in self.origins:
                raise ValueError("a case has an `origin` that is not among its `origins`")
            if case.result.unknown or not case.result.trials:
                raise ValueError("a case is not measured")
        return self

    def check_against(self, latest: Results) -> None:
        """Raise ValueError unless these can be earlier results of the same cases."""
        known_prices = self.prices.keys() | latest.prices.keys()
        for case_id, case in chain(self.cases.items(), self.protected.items()):
            latest_case = latest.cases.get(case_id)
            if latest_case is None or latest_case.fingerprint != case.result.fingerprint:
                raise ValueError("`held` has a case that is not among its `cases`")
            if not (case.result.models or {}).keys() <= known_prices:
                raise ValueError("`held` has a model that is not among its `prices`")

    def mean_reference(self, latest: Results) -> Reference:
        """Return what the mean and the limits on change are held to."""
        return self._reference(latest, self.cases)

    def case_reference(self, latest: Results) -> Reference:
        """Return what single cases are held to."""
        return self._reference(latest, self.cases | self.protected)

    def _reference(self, latest: Results, held_cases: Mapping[str, HeldCase]) -> Reference:
        cases = dict(latest.cases)
        origins = dict.fromkeys(cases, Origin.of(latest))
        figures_apart = set(self.figures_apart)
        for case_id, held in held_cases.items():
            lacking = figures_of(cases[case_id]) - figures_of(held.result)
            if held.result.answered:
                figures_apart |= lacking
            cases[case_id] = with_figures(held.result, cases[case_id], lacking)
            origins[case_id] = self.origins[held.origin]
        prices = self.prices | latest.prices
        changed = {"cases": cases, "summary": summarise(cases), "prices": prices}
        return Reference(latest.model_copy(update=changed), origins, frozenset(figures_apart))


def figures_of(case: CaseResult) -> set[str]:
    """Return the names of a result's figures, such as `usage.tokens` and `metrics.expected`."""
    return {f"usage.{name}" for name in case.usage} | {f"metrics.{name}" for name in case.metrics}


def with_figures(case: CaseResult, source: CaseResult, figures: Collection[str]) -> CaseResult:
    """Return a result that takes these figures from another of the same case, if that has them."""
    if not figures:
        return case
    metrics = {name: mean for name, mean in source.metrics.items() if f"metrics.{name}" in figures}
    sightings = sightings_with_metrics(case, source, metrics)
    case = replace(case, metrics=case.metrics | metrics, sightings=sightings)
    if not (case.answered and source.answered):
        return case
    usage = {name: spread for name, spread in source.usage.items() if f"usage.{name}" in figures}
    models = case.models
    if "cost" in usage:
        # These are totals over the answered trials.
        models = _scaled_models(source.models, case.answered / source.answered)
    return replace(case, usage=case.usage | usage, models=models)


def _scaled_models(models: Mapping[str, Tokens] | None, factor: float) -> dict[str, Tokens] | None:
    if not models:
        return None
    return {
        key: Tokens(*(round(count * factor) for count in astuple(tokens)))
        for key, tokens in models.items()
    }
