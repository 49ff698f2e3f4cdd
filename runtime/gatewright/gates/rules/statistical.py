"""The rules of a statistical gate: the sequential test's decision, put into findings."""

from collections.abc import Sequence

from gatewright.gates.case_changes import moved_cases
from gatewright.gates.comparing.comparison import Comparison, case_fingerprints
from gatewright.gates.rules.bounds import Limit
from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.rules.regressions import report_gain, report_regressed
from gatewright.gates.rules.sequential import Decision, SequentialRule
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import SHOWN_TAIL, measured_in_both, share_change_interval
from gatewright.gates.stats.samples import Sample, baseline_sample
from gatewright.gates.verdict import Change, Evidence
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


def judge_statistical(
    rules: GateManifest,
    baseline: Results | None,
    run: Results,
    decision: Decision | None,
    more_limits: Sequence[Limit] = (),
) -> Judgement:
    """Return the findings of a statistical gate on a run.

    `decision` is where the sequential test stopped, if it chose the run's trials. Results that it
    did not choose are tested once, as they are.
    """
    before = baseline_sample(baseline, case_fingerprints(run))
    if decision is None:
        test = SequentialRule(rules, before, more_limits=more_limits)
        decision = test.decide_once(Sample.of(list(run.cases.values())))

    evidence = _evidence(rules, before, decision.sample)
    judgement = Judgement(evidence)
    if baseline:
        judgement.changes = _case_changes(Comparison(baseline, run), decision)
    _judge_cases(rules, baseline, list(run.cases), decision, judgement)
    if evidence:
        _judge_suite(rules, baseline, evidence, decision, judgement)
    judgement.findings += decision.limits
    return judgement


def _evidence(rules: GateManifest, before: Sample, after: Sample) -> Evidence | None:
    if not measured_in_both(before.score, after.score).any():
        return None
    change = share_change_interval(before.score, after.score, SHOWN_TAIL)
    # Measured at an unchanged agent, since after a collapse there is no room left to fall.
    unchanged = before.score._replace(size=after.score.size * (before.score.size > 0))
    hidden_by_noise = -share_change_interval(before.score, unchanged, SHOWN_TAIL).low
    smallest_visible_drop = max(change.value - change.low, hidden_by_noise, rules.ignored_drop)
    return Evidence(
        change=_rounded(change.value),
        low=_rounded(change.low),
        high=_rounded(change.high),
        p_value=suite_p_value(before.scores, after.scores),
        smallest_visible_drop=round(smallest_visible_drop, PLACES),
    )


def _rounded(value: float) -> float:
    """Round a figure. Adding 0 turns a negative zero into a plain one."""
    return round(value, PLACES) + 0


def _case_changes(comparison: Comparison, decision: Decision) -> dict[str, Change]:
    """Return how the cases moved, short of those that are proven to have broken."""
    changes: dict[str, Change] = {}
    for case_id, pair in comparison.pairs.items():
        if any(0 < case.passes < case.measured for case in pair):
            changes[case_id] = "flaky"
    changes |= moved_cases(comparison)
    if decision.suite == "fail":
        for case_id, pair in comparison.pairs.items():
            if pair.after.score < pair.before.score:
                changes[case_id] = "worse"
    return changes


def _judge_cases(
    rules: GateManifest,
    baseline: Results | None,
    case_ids: list[str],
    decision: Decision,
    judgement: Judgement,
) -> None:
    report_regressed(rules, sorted(case_ids[row] for row in decision.breaks.broken), judgement)
    if not decision.unsettled_rows or decision.verdict == "fail":
        return
    names = listed(sorted(case_ids[row] for row in decision.unsettled_rows))
    problem = f"{names} used to pass and now did not, in too few trials to rule out chance"
    remedy = _thin_baseline_remedy(rules, baseline) or "raise `baseline_trials` or `max_trials`"
    judgement.add("max_regressed_cases", "inconclusive", f"{problem}: {remedy}")


def _judge_suite(
    rules: GateManifest,
    baseline: Results | None,
    evidence: Evidence,
    decision: Decision,
    judgement: Judgement,
) -> None:
    if decision.suite == "fail":
        message = f"{decision.measure} fell by more than chance explains"
        judgement.add("drop_to_catch", "fail", message)
        return
    if decision.verdict == "fail":
        return

    drop = _describe_drop(rules, decision.sample)
    if decision.suite == "inconclusive":
        problem = f"no regression was shown, but {drop} in {decision.measure} is not ruled out"
        if evidence.high < 0:
            problem += " (the gate asks for more certainty than the 95% interval has)"
        remedy = _thin_baseline_remedy(rules, baseline) or (
            f"see what more cases or trials would buy with `gatewright power {rules.id}`"
        )
        judgement.add("drop_to_catch", "inconclusive", f"{problem}: {remedy}")
    elif evidence.low > 0 or set(judgement.changes.values()) == {"improved"}:
        report_gain(rules, "the score improved", judgement)
    elif evidence.high < 0:
        is_ignored = -evidence.change <= rules.ignored_drop
        movement = "is lower, within `tolerance`" if is_ignored else "seems lower"
        judgement.add("drop_to_catch", "pass", f"the score {movement}, and {drop} is ruled out")
    else:
        judgement.add("drop_to_catch", "pass", f"{drop} lies outside the interval: ruled out")


def _describe_drop(rules: GateManifest, sample: Sample) -> str:
    drop = f"a drop of {rules.drop_to_catch:g}"
    is_measured = sample.score.size > 0
    if is_measured.all():
        return drop
    return f"{drop} over the {counted(int(is_measured.sum()), 'case')} measured"


def _thin_baseline_remedy(rules: GateManifest, baseline: Results | None) -> str | None:
    """Return the advice to record the baseline again, if it has fewer trials than it should."""
    usual = rules.baseline_trials or 10
    if baseline and any(case.trials < usual for case in baseline.cases.values()):
        return f"the baseline has too few trials; run `gatewright baseline update {rules.id}`"
    return None
