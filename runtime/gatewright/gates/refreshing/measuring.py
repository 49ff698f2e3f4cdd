"""Measuring a gate's target for a baseline: afresh, or by adding to the one that it has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn

from gatewright.compiler.plan import Case, Gate, Plan
from gatewright.compiler.plan.services import describe_outside, outside_service
from gatewright.gates.baselines.baseline import Baseline, baseline_text, parse_baseline
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.evaluation.doubts import has_stopped_calling_a_model
from gatewright.gates.old_baselines.allowance import counted_as_in_0_1
from gatewright.gates.refreshing.progress import was_added
from gatewright.gates.refreshing.recordings import move_others_recordings_aside
from gatewright.gates.refreshing.rounds import BaselinePlan, run_rounds
from gatewright.gates.refreshing.same_tree import files_changed_since
from gatewright.gates.rules.baseline_size import too_few_trials_warning
from gatewright.gates.rules.prefix import count_prefix
from gatewright.gates.running.work import (
    GateWork,
    baseline_trials,
    replayable_trials,
    settings_for_baseline,
)
from gatewright.runtime.dependencies.loaded import changed_between
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.charges import Rates
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.results import Results, summarise
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

_SKIPPED_MODEL = (
    "the baseline's trials called a model, and the unchanged agent now calls none; give it its key "
    "and switch off any cache of its answers, or if it needs no model now, delete {file}"
)


@dataclass(frozen=True)
class Extension:
    """A request to keep the results that hold, run the cases without any, and add trials to all.

    Every trial that is run is kept, so no amount of extending can pick out the lucky ones.
    """

    more_trials: int = 0


class MeasuredBaseline(NamedTuple):
    """A baseline that is not yet written, and the run behind it."""

    # None if a trial is unknown.
    baseline: Baseline | None
    # None if nothing had to be run.
    outcome: Outcome | None
    # The cases that keep the old baseline's trials.
    kept_ids: Collection[str] = ()


def plan_baseline(
    plan: Plan, gate: Gate, settings: RunSettings, old: Baseline | None, extension: Extension | None
) -> BaselinePlan:
    """Return what measuring would keep and run. Raise BadInput if `old` cannot be extended."""
    settings = settings_for_baseline(gate, settings)
    kept = _reusable_cases(plan, gate, old, settings) if extension else {}
    more_trials = extension.more_trials if extension else 0
    if more_trials and settings.resume and was_added(plan, gate, more_trials):
        more_trials = 0

    first_round = baseline_trials(gate, replayable_trials(plan, gate, settings))
    trials = {}
    for case_id, usual_trials in first_round.items():
        count = more_trials if case_id in kept else usual_trials + more_trials
        if count:
            trials[case_id] = count
    # Added trials are numbered on from those that a case has.
    first_trials = {case_id: case.trials for case_id, case in kept.items() if case_id in trials}
    work = GateWork(gate, trials, replace(settings, first_trials=first_trials))
    return BaselinePlan(kept, work, more_trials)


def measure_baseline(
    plan: Plan,
    gate: Gate,
    settings: RunSettings,
    old: Baseline | None = None,
    extension: Extension | None = None,
) -> MeasuredBaseline:
    """Run the trials that a new baseline needs, and return it unwritten."""
    baseline_plan = plan_baseline(plan, gate, settings, old, extension)
    kept = baseline_plan.kept
    if old and not baseline_plan.work.trials:
        return MeasuredBaseline(build_baseline(plan, gate, old, kept), None, kept.keys())
    settings = baseline_plan.work.settings
    if settings.record and not (settings.records_in_run or settings.recordings):
        move_others_recordings_aside(plan, gate)
    outcome = run_rounds(plan, baseline_plan, old)
    if old and not outcome.why_unknown() and _has_skipped_its_model(old, outcome.run):
        reason = _SKIPPED_MODEL.format(file=plan.name(gate.baseline_file))
        outcome = replace(outcome, why_cut_short=reason)
    if outcome.why_unknown():
        return MeasuredBaseline(None, outcome)
    results = _joined(old, kept, outcome.run) if old and kept else outcome.run
    new = build_baseline(plan, gate, results, results.cases)
    if outcome.why_small:
        advice = too_few_trials_warning(gate.rules, new)
        outcome = replace(outcome, why_small=advice and f"{outcome.why_small}; {advice}")
    return MeasuredBaseline(new, outcome, kept.keys())


def build_baseline(
    plan: Plan, gate: Gate, origin: Results, cases: Mapping[str, CaseResult]
) -> Baseline:
    """Return the gate's baseline for these cases, which were measured as `origin` says."""
    # Timings never repeat, so they would change the file at every refresh.
    keeps_latency = gate.rules.max_latency_growth is not None
    if not keeps_latency:
        cases = {case_id: _without_latency(case) for case_id, case in cases.items()}
    summary = summarise(cases)
    if not keeps_latency:
        usage = {name: amount for name, amount in summary.usage.items() if name != "latency"}
        summary = summary.model_copy(update={"usage": usage})

    baseline = Baseline(
        format=1,
        gate=gate.id,
        target=gate.target.id,
        prompt_variant=gate.target.prompt_variant,
        eval=gate.eval.id,
        source=origin.source,
        surfaces=origin.surfaces,
        locks=origin.locks,
        scorers=scorer_fingerprints(gate.eval),
        summary=summary,
        cases=dict(cases),
        prices=_prices_used(cases.values(), origin.prices),
        metering=origin.metering,
        loaded=origin.loaded,
        loaded_is_complete=origin.loaded_is_complete and bool(gate.rules.watch),
        scorer_files=origin.scorer_files,
        prefix=None if gate.rules.max_prefix_growth is None else count_prefix(plan, gate.target),
    )
    # It goes through its text, so that it equals the same baseline read from a file.
    return parse_baseline(baseline_text(baseline).encode(), gate.baseline_file)


def _has_skipped_its_model(old: Baseline, run: Run) -> bool:
    """Return whether an unchanged target passes cases without the model that it needed before."""
    comparison = Comparison(old, run)
    if comparison.surfaces or changed_between(old.loaded, run.loaded) or not comparison.has_pairs:
        return False
    is_live = old.source == run.source == "live"
    has_passes = run.summary.passes > 0
    return is_live and has_passes and has_stopped_calling_a_model(old, run, run.behaviour)


def _reusable_cases(
    plan: Plan, gate: Gate, old: Baseline | None, settings: RunSettings
) -> dict[str, CaseResult]:
    """Return the results that still hold. Raise BadInput if the target or a scorer has changed."""
    if old is None:
        _refuse_extension(gate, ["there is none"])
    changes = staleness(old, Fingerprints.of_files(plan, gate))
    obstacles = changes.surfaces.describe("surface")
    obstacles += [f"scorer `{name}` edited" for name in changes.scorers.edited]
    changed_files = files_changed_since(plan, gate, old, settings)
    if changed_files:
        obstacles.append(f"{listed(changed_files)} changed")
    service = outside_service(gate.target)
    if service:
        obstacles.append(f"{describe_outside(service)}, so it may have changed")
    if (old.source == "stub") != (settings.mode == "stub"):
        obstacles.append(f"it is {old.source}, and the mode is {settings.mode}")
    if obstacles:
        _refuse_extension(gate, obstacles)

    changed_ids = {*changes.cases.added, *changes.cases.edited}
    return {
        case.id: old.cases[case.id]
        for case in gate.eval.cases
        if case.id not in changed_ids and _has_same_metrics(old.cases[case.id], case)
    }


def _refuse_extension(gate: Gate, obstacles: list[str]) -> NoReturn:
    message = f"cannot add to the baseline of `{gate.id}`: {'; '.join(obstacles)}"
    hint = f"record it whole, with `gatewright baseline update {gate.id}`"
    raise BadInput(Diagnostic(Code.STALE_BASELINE, message, hint))


def _has_same_metrics(result: CaseResult, case: Case) -> bool:
    recorded = {name.partition(".")[0] for name in result.metrics}
    return recorded == {check.metric for check in case.checks}


def _joined(old: Baseline, kept_ids: Collection[str], run: Results) -> Results:
    """Return the run together with the kept results, all counted and priced alike."""
    old = repriced(old, run)
    cases = {case_id: old.cases[case_id] for case_id in kept_ids}
    for case_id, added in run.cases.items():
        kept = cases.get(case_id)
        if old.is_from_0_1:
            added = counted_as_in_0_1(added)
            if kept and not kept.grades_in_0_1:
                # Trials that join those of release 0.1.0 are graded as they were.
                added = added.graded_as_in_0_1()
        cases[case_id] = pool_results(kept, added) if kept else added
    joined = {
        "cases": cases,
        "prices": old.prices | run.prices,
        "metering": old.metering,
        "loaded": old.loaded | run.loaded,
        "loaded_is_complete": run.loaded_is_complete
        and (old.loaded_is_complete or run.cases.keys() == cases.keys()),
        "scorer_files": old.scorer_files | run.scorer_files,
    }
    return run.model_copy(update=joined)


def _without_latency(case: CaseResult) -> CaseResult:
    usage = dict(case.usage)
    usage.pop("latency", None)
    return replace(case, usage=usage)


def _prices_used(cases: Collection[CaseResult], prices: Mapping[str, Rates]) -> dict[str, Rates]:
    used = {}
    for case in cases:
        for key in case.models or ():
            used[key] = prices[key]
    return used
