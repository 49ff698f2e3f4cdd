"""Checking a verdict that an earlier method reached, and that cannot be reached again.

That method's test is gone. So the verdict stands, unless the trials contradict it under any method.
"""

from collections.abc import Iterator

from gatewright.gates.bars import Bar
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.evaluation.evaluate import evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.stored.judged import METHOD, Judged
from gatewright.gates.stored.stored_trials import StoredTrials
from gatewright.gates.verdict import Finding, GateResult, finding, verdict_of, worst_first
from gatewright.runtime.records.arithmetic import EPSILON, mean
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest

NOT_REACHED_AGAIN = (
    "the verdict is stored as one of release 0.1.0, and was not reached again: the trials were "
    "counted, and held to the stored figures and to the rules that have not changed, but that "
    "release's test was not repeated; `gatewright gate` gives a verdict that can be checked in full"
)

# The rules that every method has applied alike, in both kinds of gate.
_UNCHANGED_RULES = ("must_pass_tags", "require_clean_benchmark", "tolerance")


def is_by_earlier_method(run: Run, judged: Judged) -> bool:
    """Return whether a verdict is one of release 0.1.0, which can have judged only its own runs."""
    return judged.method < METHOD and run.is_from_0_1


def check_earlier_verdict(trials: StoredTrials, judged: Judged) -> GateResult:
    """Return the stored result, with a note that it is only that, and with what contradicts it."""
    stored = judged.result
    outcome = trials.recounted_outcome()
    findings = [*stored.findings, *_miscounts(trials.run, outcome.run, stored.summary)]
    if verdict_of(stored.findings) != "fail":
        findings += _certain_failures(outcome, judged)
    findings.append(finding("method", "pass", NOT_REACHED_AGAIN))

    verdict = verdict_of(findings)
    may_warn = not stored.blocks and all(bar.rules.on_inconclusive == "warn" for bar in judged.bars)
    blocks = not may_warn if verdict == "inconclusive" else verdict != "pass"
    changes = {"findings": worst_first(findings), "verdict": verdict, "blocks": blocks}
    return stored.model_copy(update=changes)


def miscount_of(result: GateResult) -> str | None:
    """Return how the trials of a checked result differ from its stored figures, if they do."""
    return next((each.message for each in result.findings if each.rule == "trials"), None)


def _miscounts(stored: Run, recounted: Run, judged_summary: Summary | None) -> Iterator[Finding]:
    """Yield a finding if the trials are not those on which the verdict was reached."""
    differing = [
        case_id
        for case_id, case in recounted.cases.items()
        if case_id not in stored.cases or _grades(case) != _grades(stored.cases[case_id])
    ]
    if differing:
        message = f"the trials of {listed(differing)} do not give the results that are stored"
        yield finding("trials", "unknown", message)
    elif judged_summary is None or _totals(judged_summary) != _totals(recounted.summary):
        yield finding("trials", "unknown", "the trials do not give the figures that were judged")


def _grades(case: CaseResult) -> tuple[int, list[tuple[float, int]]]:
    return case.passes, case.scores


def _totals(summary: Summary) -> tuple[float | None, ...]:
    return summary.trials, summary.passes, summary.errors, summary.unknown, summary.score


def _certain_failures(outcome: Outcome, judged: Judged) -> Iterator[Finding]:
    """Yield the failures that the earlier method would have found too."""
    yield from (given for given in judged.given if given.verdict == "fail")
    evaluation = evaluate(judged.bars, Measurement.of(outcome), judged.own)
    bar = judged.bars[0]
    rules = set(_UNCHANGED_RULES)
    if bar.rules.deterministic:
        rules.update(GateManifest.limit_keys())
    yield from (failure for failure in evaluation.failures if failure.rule in rules)
    if verdict_of(judged.result.findings) == "pass":
        yield from _falls_that_never_passed(bar, outcome.run.without_reruns())


def _falls_that_never_passed(bar: Bar, run: Run) -> Iterator[Finding]:
    rules = bar.rules
    pairs = Comparison(bar.baseline, run).pairs if bar.baseline else {}
    falls = {case_id: before.score - after.score for case_id, (before, after) in pairs.items()}
    if rules.deterministic:
        fallen = [case_id for case_id, fall in falls.items() if fall > rules.tolerance + EPSILON]
        if len(fallen) > rules.max_regressed_cases:
            yield finding("max_regressed_cases", "fail", f"{listed(fallen)} regressed")
    elif falls and mean(falls.values()) > rules.drop_to_catch + EPSILON:
        message = f"the mean score fell by {mean(falls.values()):.3f}, which no method has passed"
        yield finding("drop_to_catch", "fail", message)
