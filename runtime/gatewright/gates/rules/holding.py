"""Working out which earlier results still set the bar after a refresh that is not accepted."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from gatewright.compiler.plan.services import is_unseen_service
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.held import Held, HeldCase, with_figures
from gatewright.gates.baselines.references import Origin, Reference
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.rules.baseline_size import trials_for_noise
from gatewright.gates.rules.prohibitions.precedents import breaks_less, breaks_more
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.sightings import sightings_of
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.gate import GateManifest

if TYPE_CHECKING:
    from gatewright.gates.stats.samples import Sample

# Too few trials give way to this many times as many of the same agent.
_TRIALS_TO_REPLACE = 2


class MeasuredCase(NamedTuple):
    """A result of a case, and the agent that measured it."""

    result: CaseResult
    origin: Origin


@dataclass(frozen=True)
class CaseBars:
    """What the mean and single cases are held to, by the id of each case."""

    for_mean: dict[str, MeasuredCase]
    for_cases: dict[str, MeasuredCase]
    figures_apart: frozenset[str]


def held_after(
    rules: GateManifest,
    previous: Baseline,
    new: Baseline,
    added_trials: Mapping[str, CaseResult] | None = None,
) -> Held | None:
    """Return what `new` must hold to keep the bar of `previous`, or None if it sets the bar itself.

    `added_trials` are those by which `new` extends `previous`, by the id of each case.
    """
    if new.is_from_0_1:
        # What that release wrote counts as accepted, and so do trials that join it.
        return None
    held = Held()
    if _are_comparable(previous, new) and (previous.held or previous.cases != new.cases):
        carried = carried_bars(previous, new)
        if added_trials:
            carried = _with_added_trials(carried, previous, new, added_trials)
        if not _replaces_thin_results(rules, carried, new):
            held = _stored(rules, _after_refresh(rules, carried, new), previous, new)
    held = held.model_copy(update={"prefix": _held_prefix(previous, new)})
    return None if held == Held() else held


def carried_bars(previous: Baseline, new: Baseline) -> CaseBars:
    """Return the bars of `previous` for the cases that `new` still has, at the prices of `new`."""
    mean_reference = previous.mean_reference
    return CaseBars(
        _carried_cases(mean_reference, new),
        _carried_cases(previous.case_reference, new),
        mean_reference.figures_apart,
    )


def scores_alike(rules: GateManifest, first: MeasuredCase, second: MeasuredCase) -> bool:
    """Return whether two results have the same passes, scores and sightings, and the same agent."""
    if first.result.passes != second.result.passes or first.result.scores != second.result.scores:
        return False
    if sightings_of(first.result) != sightings_of(second.result):
        return False
    # A deterministic gate never runs an earlier agent.
    return rules.deterministic or first.origin.is_same_agent(second.origin)


def _are_comparable(previous: Baseline, new: Baseline) -> bool:
    """Return whether the earlier results can set a bar for the new ones."""
    comparison = Comparison(previous, new)
    is_same_mode = (previous.source == "stub") == (new.source == "stub")
    return is_same_mode and comparison.has_pairs and not comparison.scorers.without_added()


def _replaces_thin_results(rules: GateManifest, carried: CaseBars, new: Baseline) -> bool:
    """Return whether the agent that set the bar in too few trials now has far more."""
    if rules.deterministic or carried.figures_apart or any(map(is_unseen_service, new.surfaces)):
        return False
    agent = Origin.of(new)
    for case_id, case in (*carried.for_mean.items(), *carried.for_cases.items()):
        has_far_more = new.cases[case_id].trials >= _TRIALS_TO_REPLACE * case.result.trials
        if not (has_far_more and case.origin.is_same_agent(agent)):
            return False
    held = sample_of(carried.for_mean, new.cases)
    return bool(held.score.size.max() < trials_for_noise(rules, held))


def sample_of(cases: Mapping[str, MeasuredCase], case_ids: Iterable[str]) -> "Sample":
    """Return the results with a row for each of the ids, which is empty where there is none."""
    # Imported late, since numpy takes longer than many a deterministic gate.
    from gatewright.gates.stats.samples import Sample

    return Sample.of([cases[id].result if id in cases else None for id in case_ids])


def _carried_cases(reference: Reference, new: Baseline) -> dict[str, MeasuredCase]:
    results = reference.results
    if results.prices:
        # A model that is no longer used keeps its price, since the installed list may change.
        results = repriced(results, new.model_copy(update={"prices": results.prices | new.prices}))
    is_newly_metered = results.metering < new.metering
    recounted = _recounted_figures(new) if is_newly_metered else set()

    carried = {}
    for case_id, (before, after) in Comparison(results, new).pairs.items():
        if is_newly_metered and after.grades_in_0_1:
            # Its grades now count steps that release 0.1.0 could not see.
            continue
        result = with_figures(before, after, recounted)
        carried[case_id] = MeasuredCase(result, reference.origins[case_id])
    return carried


def _recounted_figures(new: Baseline) -> set[str]:
    """Return the figures that release 0.1.0 counted otherwise, or kept no prices for."""
    figures = {"usage.cost"} if new.prices else set()
    for case in new.cases.values():
        figures.update(f"usage.{name}" for name in case.usage_in_0_1 or ())
    return figures


def _with_added_trials(
    bars: CaseBars, previous: Baseline, new: Baseline, added_trials: Mapping[str, CaseResult]
) -> CaseBars:
    """Pool added trials into the results of the same agent."""
    agent = Origin.of(new)

    def pooled(case_id: str, case: MeasuredCase) -> MeasuredCase:
        added = added_trials.get(case_id)
        latest = previous.cases[case_id]
        was_pooled = added and new.cases[case_id].trials == latest.trials + added.trials
        if not (added and was_pooled and case.origin.is_same_agent(agent)):
            return case
        if case.result.grades == latest.grades:
            result = new.cases[case_id]
        else:
            result = pool_results(case.result, added)
        return MeasuredCase(with_figures(result, case.result, bars.figures_apart), case.origin)

    return CaseBars(
        {case_id: pooled(case_id, case) for case_id, case in bars.for_mean.items()},
        {case_id: pooled(case_id, case) for case_id, case in bars.for_cases.items()},
        bars.figures_apart,
    )


def _after_refresh(rules: GateManifest, carried: CaseBars, new: Baseline) -> CaseBars:
    """Return the bars with all that the new results gain."""
    # Imported late, since numpy and scipy take longer than many a deterministic gate.
    from gatewright.gates.rules.refreshes import judge_refresh, limited_figures

    agent = Origin.of(new)
    latest = {case_id: MeasuredCase(case, agent) for case_id, case in new.cases.items()}
    held = sample_of(carried.for_mean, latest)
    protected = sample_of(carried.for_cases, latest)
    new_sample = sample_of(latest, latest)
    refresh = judge_refresh(rules, held, protected, new_sample)
    limited = frozenset(limited_figures(rules, new_sample))

    if refresh.moves_bar:
        figures_apart = limited - refresh.renewed_figures
        for_mean = _with_figures_of(latest, carried.for_mean, figures_apart)
    else:
        for_mean = _with_figures_of(latest | carried.for_mean, latest, refresh.renewed_figures)
        figures_apart = carried.figures_apart & limited
        if not all(case.origin.is_same_agent(agent) for case in for_mean.values()):
            figures_apart |= refresh.renewed_figures
    for_cases = {
        case_id: _bar_of_case(rules, carried.for_cases.get(case_id), latest[case_id], is_renewed)
        for case_id, is_renewed in zip(new.cases, refresh.renewed_cases, strict=True)
    }
    return CaseBars(for_mean, for_cases, figures_apart)


def _bar_of_case(
    rules: GateManifest, earlier: MeasuredCase | None, latest: MeasuredCase, is_renewed: bool
) -> MeasuredCase:
    """Return the result that a case is held to. No gain in its score excuses a forbidden act."""
    if earlier is None:
        return latest
    if breaks_more(earlier.result, latest.result):
        return earlier
    passes_no_less = latest.result.pass_rate >= earlier.result.pass_rate
    is_mended = passes_no_less and breaks_less(rules, earlier.result, latest.result)
    return latest if is_renewed or is_mended else earlier


def _with_figures_of(
    cases: Mapping[str, MeasuredCase], sources: Mapping[str, MeasuredCase], figures: Collection[str]
) -> dict[str, MeasuredCase]:
    changed = dict(cases)
    for case_id, source in sources.items():
        result = with_figures(cases[case_id].result, source.result, figures)
        changed[case_id] = MeasuredCase(result, cases[case_id].origin)
    return changed


def _stored(rules: GateManifest, bars: CaseBars, previous: Baseline, new: Baseline) -> Held:
    """Return the bars as a file keeps them, without all that its latest results say too."""
    agent = Origin.of(new)
    keys: dict[Origin, str] = {}

    def held_case(case: MeasuredCase) -> HeldCase:
        if case.origin not in keys:
            keys[case.origin] = fingerprint(case.origin.model_dump(mode="json"))
        return HeldCase(origin=keys[case.origin], result=case.result)

    cases = {}
    protected = {}
    for case_id, latest in new.cases.items():
        unlimited = [name for name in latest.usage if getattr(rules, f"max_{name}_growth") is None]
        for_mean = _without_usage(bars.for_mean[case_id], unlimited)
        plain = _without_usage(MeasuredCase(latest, agent), unlimited)
        if for_mean.result != plain.result or not scores_alike(rules, for_mean, plain):
            cases[case_id] = held_case(for_mean)
        for_case = _without_usage(bars.for_cases[case_id], latest.usage)
        if not scores_alike(rules, for_case, for_mean):
            protected[case_id] = held_case(for_case)

    earlier_prices = previous.mean_reference.results.prices
    models: set[str] = set()
    for case in (*cases.values(), *protected.values()):
        models.update(case.result.models or ())
    return Held(
        cases=cases,
        protected=protected,
        origins={key: origin for origin, key in keys.items()},
        figures_apart=sorted(bars.figures_apart) if cases and not rules.deterministic else [],
        prices={key: earlier_prices[key] for key in models - new.prices.keys()},
    )


def _without_usage(case: MeasuredCase, resources: Collection[str]) -> MeasuredCase:
    """Return the case without these resources, and without what release 0.1.0 would have seen."""
    result = case.result
    usage = {name: spread for name, spread in result.usage.items() if name not in resources}
    models = result.models if "cost" in usage else None
    result = replace(result, usage=usage, models=models, usage_in_0_1=None, grades_in_0_1=None)
    return MeasuredCase(result, case.origin)


def _held_prefix(previous: Baseline, new: Baseline) -> int | None:
    before = previous.held_prefix
    if before is None or new.prefix is None or before.method != new.prefix.method:
        return None
    return before.tokens if before.tokens < new.prefix.tokens else None
