"""What makes a comparison unsound, whatever the rules say of its figures."""

from collections.abc import Iterator

from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.staleness import staleness
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.verdict import Finding, Verdict, finding
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.case_results import CaseResult, Resource
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.scoring.visibility import Observable
from gatewright.spec.diagnostics import counted
from gatewright.spec.gate import GateManifest


def find_doubts(bar: Bar, own_baseline: Results | None, measurement: Measurement) -> list[Finding]:
    """Return the doubts about holding a measurement to a bar. `own_baseline` must be current."""
    rules = bar.rules
    results = measurement.results
    behaviour = results.behaviour if isinstance(results, Run) else Behaviour()
    warnings = measurement.outcome.warnings if measurement.outcome else {}
    doubts = [finding(rule, "pass", warning) for rule, warning in warnings.items()]

    why_unknown = measurement.why_unknown(rules.min_coverage)
    if why_unknown:
        rule = "forbidden_tools" if why_unknown == behaviour.unseen else "min_coverage"
        if behaviour.faults.get("environment"):
            rule = "environment"
        doubts.append(finding(rule, "unknown", why_unknown))
    elif rules.max_average_steps is not None and not behaviour.steps_visible:
        doubts.append(finding("max_average_steps", "unknown", Observable.STEPS.why_unseen))

    if own_baseline:
        doubts += _stale_baseline(rules, own_baseline, results)
    if not why_unknown:
        doubts += _lost_evidence(bar, own_baseline, measurement, behaviour)
        doubts += _diluted_coverage(bar, measurement.own_results)
    return doubts


def _diluted_coverage(bar: Bar, results: Results) -> Iterator[Finding]:
    """Yield an unknown if `min_coverage` holds only with the cases that a change adds."""
    baseline = bar.baseline
    if not (bar.base_commit and baseline) or results.cases.keys() <= baseline.cases.keys():
        return
    known = [case for case_id, case in results.cases.items() if case_id in baseline.cases]
    trials = sum(case.trials for case in known)
    measured = sum(case.measured for case in known)
    if measured < trials * bar.rules.min_coverage - EPSILON:
        message = f"of the base commit's cases, {measured:,} of {counted(trials, 'trial')} scored"
        yield finding("min_coverage", "unknown", message)


def _stale_baseline(rules: GateManifest, baseline: Results, results: Results) -> Iterator[Finding]:
    reasons = staleness(baseline, results).reasons
    if reasons:
        remedy = f"refresh it with `gatewright baseline update {rules.id}`"
        message = f"the baseline is stale: {'; '.join(reasons)}; {remedy}"
        verdict: Verdict = "fail" if rules.require_clean_benchmark else "pass"
        yield finding("require_clean_benchmark", verdict, message)


def _lost_evidence(
    bar: Bar, own_baseline: Results | None, measurement: Measurement, behaviour: Behaviour
) -> Iterator[Finding]:
    """Yield an unknown for each thing that a baseline shows and the results do not."""
    results = measurement.results
    if bar.baseline and _has_stopped_reporting_tools(bar.baseline, results):
        message = "the agent no longer reports its tool calls, so none can be ruled out"
        yield finding("forbidden_tools", "unknown", message)
    # Trials that are carried over must not hide that the new ones called none.
    has_stopped_since = has_stopped_calling_a_model(results, measurement.own_results, Behaviour())
    if own_baseline and (
        has_stopped_since or has_stopped_calling_a_model(own_baseline, results, behaviour)
    ):
        message = (
            "the baseline's trials called a model, and none of this run's did; give the agent its "
            "key and switch off any cache of its answers, or if it needs no model now, run "
            f"`gatewright baseline update {bar.rules.id}`"
        )
        yield finding("baseline", "unknown", message)
    if bar.baseline and not Comparison(bar.baseline, results).has_pairs:
        yield finding("baseline", "unknown", "no case can be compared with the baseline")


def _has_stopped_reporting_tools(baseline: Results, results: Results) -> bool:
    """Return whether `forbidden_tools` saw nothing. Runs of release 0.1.0 passed it even so."""
    if "forbidden_tools" not in results.scorers:
        return False
    return _reports_steps(baseline) and not _reports_steps(results)


def _reports_steps(results: Results) -> bool:
    return any("steps" in case.usage for case in results.cases.values())


def has_stopped_calling_a_model(baseline: Results, results: Results, behaviour: Behaviour) -> bool:
    """Return whether the model calls are gone, as where an agent hides that it has no key.

    Its client then fails before any request, so the gateway meets no outage.
    """
    if behaviour.model_calls or any(_spends(case, "tokens") for case in results.cases.values()):
        return False
    recorded = (case for case_id, case in baseline.cases.items() if case_id in results.cases)
    return any(_spends(case, "tokens") and _spends(case, "steps") for case in recorded)


def _spends(case: CaseResult, resource: Resource) -> bool:
    return resource in case.usage and case.usage[resource].mean > 0
