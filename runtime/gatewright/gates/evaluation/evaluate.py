"""Whether a gate would fail some results. Every command that needs to know calls `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Origin
from gatewright.gates.comparing.comparison import case_fingerprints
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.evaluation.doubts import find_doubts
from gatewright.gates.evaluation.measurement import Measurement, SequentialStop
from gatewright.gates.old_baselines.advice import (
    RefreshAdvice,
    explain_allowance,
    must_pass_advice,
)
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.old_baselines.corrections import explain_corrections
from gatewright.gates.rules.deterministic import judge_deterministic
from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.rules.must_pass import judge_must_pass, must_pass_results
from gatewright.gates.rules.prohibitions.rulings import report_rulings
from gatewright.gates.rules.prohibitions.sightings import rule_on_results, with_overlooked
from gatewright.gates.rules.replays import (
    NO_LOSS,
    bars_for_replay,
    is_lossless_replay,
    judge_replayed_fall,
)
from gatewright.gates.verdict import Finding, Verdict, finding, verdict_of, worst_first
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run

if TYPE_CHECKING:
    from gatewright.gates.rules.limits.bounds import Limit

_RULES_ON_SCORES = ("drop_to_catch", "max_regressed_cases", "prohibition")


@dataclass(frozen=True)
class Evaluation:
    """A gate's verdict on some results, with all the findings behind it."""

    bars: Sequence[Bar]
    # What the bars' rules make of the results.
    judgement: Judgement
    # What makes the comparison itself unsound, such as a stale baseline or unmeasured trials.
    doubts: Sequence[Finding]
    refresh_advice: RefreshAdvice | None
    # The findings that came from the files or from other runs.
    outside_findings: Sequence[Finding] = ()

    @cached_property
    def findings(self) -> list[Finding]:
        """Return all the findings, the worst first."""
        findings = worst_first([*self.judgement.findings, *self.outside_findings, *self.doubts])
        if self.refresh_advice:
            return self.refresh_advice.apply(findings, self.judgement.allowance_caveat)
        return findings

    @property
    def failures(self) -> list[Finding]:
        """Return the findings that fail the gate."""
        return [finding for finding in self.findings if finding.verdict == "fail"]

    @property
    def verdict(self) -> Verdict:
        """Return the verdict of the worst finding."""
        return verdict_of(self.findings)

    @property
    def blocks(self) -> bool:
        """Return whether the verdict stops a merge."""
        if self.verdict == "inconclusive":
            return any(bar.rules.on_inconclusive == "fail" for bar in self.bars)
        return self.verdict != "pass"

    def including(self, findings: Sequence[Finding]) -> "Evaluation":
        """Return the evaluation with further findings from the files or from other runs."""
        return replace(self, outside_findings=[*self.outside_findings, *findings])


def evaluate(
    bars: Sequence[Bar], measurement: Measurement, own_bar: Bar | None = None
) -> Evaluation:
    """Hold measured results to one bar or two. This reads no file and runs nothing.

    The first bar is the one that is compared with: on a pull request, the base commit's. A second
    is the change's own, which it leaves behind for the next change. `own_bar` holds the baseline
    that must be current; by default it is the last of the bars.
    """
    own_bar = own_bar or bars[-1]
    judgement = _judge(bars, measurement)
    doubts = find_doubts(bars[0], own_bar.baseline, measurement)
    results = measurement.results
    if isinstance(results, Run) and results.is_incremental and verdict_of(doubts) == "unknown":
        # That the replays alone settle nothing is no news, where the live trials are missing.
        judgement.findings = [each for each in judgement.findings if each.verdict != "inconclusive"]
    return Evaluation(
        bars=bars,
        judgement=judgement,
        doubts=doubts,
        refresh_advice=RefreshAdvice.of(bars[0], own_bar, results),
    )


def _judge(bars: Sequence[Bar], measurement: Measurement) -> Judgement:
    """Return one judgement by all the bars, unless the results cannot be compared at all."""
    results = measurement.results
    baseline = bars[0].baseline
    if baseline and (baseline.source == "stub") != (results.source == "stub"):
        mismatch = f"the baseline is {baseline.source} and this run is {results.source}"
        return Judgement(
            findings=[finding("baseline", "unknown", f"{mismatch}: use the same --mode")]
        )
    has_answered = any(case.answered for case in measurement.own_results.cases.values())
    if isinstance(results, Run) and not has_answered:
        # An agent that never answers may be broken, or may only be set up wrongly here.
        judgement = Judgement(changes=dict.fromkeys(results.cases, "unknown"))
        _judge_prohibitions(bars[0], measurement, next(iter(measurement.stops), None), judgement)
        return judgement

    bars = bars_for_replay(bars, results)
    judgement, *others = [
        _judge_by_bar(bar, measurement, stop) for bar, stop in zip_longest(bars, measurement.stops)
    ]
    for other in others:
        judgement.merge(other, "by this change's own baseline and rules")
    return judgement


def _judge_by_bar(bar: Bar, measurement: Measurement, stop: SequentialStop | None) -> Judgement:
    """Apply the rules of one bar, with both sides counted and priced alike."""
    results = measurement.results
    if stop is None and isinstance(results, Run):
        # Only the test that asked for reruns of failing cases can allow for their bias.
        results = results.without_reruns()
    allowance = stop.allowance if stop else Allowance.of(bar, results)
    judgement = _compare(bar, allowance, results, stop)
    _excuse_doubt_of_own_baseline(bar, results, _is_spared(stop, measurement), judgement)
    _judge_prohibitions(bar, measurement, stop, judgement)
    explain_allowance(allowance, results, judgement)
    explain_corrections(allowance, results, measurement.cases, measurement.outcome, judgement)
    if bar.rules.must_pass_tags:
        _require_passes(bar, measurement, judgement)
    return judgement


def _compare(
    bar: Bar, allowance: Allowance, results: Results, stop: SequentialStop | None
) -> Judgement:
    """Apply the rules on scores and the limits, in the way that the kind of gate calls for."""
    rules = allowance.rules_in_force
    baseline = allowance.baseline
    if baseline:
        baseline = repriced(baseline, results, allowance.is_granted)
    more_limits = [] if stop else _undiluted_limits(bar, results)
    run = allowance.view(results)
    reference = bar.case_reference
    protected = reference.results if reference else None
    if rules.deterministic:
        return judge_deterministic(rules, baseline, run, more_limits, protected)
    if is_lossless_replay(baseline, run):
        judgement = judge_deterministic(rules, baseline, run, more_limits, protected)
        judgement.findings.insert(0, NO_LOSS)
        return judgement
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.rules.statistical import judge_statistical

    decision = stop.decision if stop else None
    judgement = judge_statistical(rules, baseline, run, decision, more_limits, protected)
    judgement.findings += judge_replayed_fall(rules, bar.baseline, run)
    return judgement


def _is_spared(stop: SequentialStop | None, measurement: Measurement) -> bool:
    """Return whether this is the stop of a second bar, for which replays stood in for cases."""
    if stop is None or stop is measurement.stops[0]:
        return False
    return stop.decision.scope is not None and stop.decision.scope.is_narrow


def _excuse_doubt_of_own_baseline(
    bar: Bar, results: Results, is_spared: bool, judgement: Judgement
) -> None:
    """Let doubt about the scores pass, where the change recorded the baseline with this very agent.

    No edit lies between the two, and no old agent could make up for too small a baseline. Nor
    does an incremental check run its untouched cases only to tell two baselines' luck apart.
    """
    if not (bar.is_recorded_by_change and bar.baseline):
        return
    if is_spared:
        note = "no fall was shown from the baseline that this change recorded"
    elif Origin.of(bar.baseline).is_same_agent(Origin.of(results)):
        note = (
            "this change recorded the baseline with this very agent, and no fall from it was "
            "shown; it has too few trials to rule one out"
        )
    else:
        return
    for index, found in enumerate(judgement.findings):
        if found.verdict == "inconclusive" and found.rule in _RULES_ON_SCORES:
            judgement.findings[index] = finding(found.rule, "pass", note)


def _judge_prohibitions(
    bar: Bar, measurement: Measurement, stop: SequentialStop | None, judgement: Judgement
) -> None:
    """Report what the trials did that is forbidden. Every trial counts, reruns too."""
    reference = bar.case_reference
    if reference is None:
        return
    results = measurement.results
    if stop is None:
        rulings = rule_on_results(bar.rules, reference.results, results)
    elif stop is measurement.stops[0] and stop.decision.verdict != "fail":
        rulings = with_overlooked(stop.decision.prohibitions, reference.results, results)
    else:
        rulings = stop.decision.prohibitions
    report_rulings(rulings, list(results.cases), judgement)


def _undiluted_limits(bar: Bar, results: Results) -> "list[Limit]":
    if not (bar.base_commit and bar.rules.has_limits):
        return []
    # Imported late, since numpy and scipy take longer than many a deterministic gate.
    from gatewright.gates.rules.limits.dilution import undiluted_limits

    return undiluted_limits(bar, case_fingerprints(results))


def _require_passes(bar: Bar, measurement: Measurement, judgement: Judgement) -> None:
    """Apply `must_pass_tags`, for which every trial counts, reruns too."""
    results = measurement.results
    allowed_results = Allowance.of(bar, results).view(results)
    tagged = must_pass_results(bar.rules, measurement.cases, allowed_results)
    if not judge_must_pass(tagged, judgement):
        return
    excused = [
        case_id for case_id, case in tagged.items() if results.cases[case_id].passes < case.passes
    ]
    if excused:
        judgement.findings.append(must_pass_advice(excused))
