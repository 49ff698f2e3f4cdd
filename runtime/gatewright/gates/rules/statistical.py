"""The rules of a statistical gate: the sequential test's decision, put into findings."""

from collections.abc import Sequence

from gatewright.gates.case_changes import moved_cases
from gatewright.gates.comparing.comparison import Comparison, case_fingerprints
from gatewright.gates.rules.baseline_size import is_too_small
from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.rules.limits.bounds import Limit
from gatewright.gates.rules.regressions import report_gain, report_regressed
from gatewright.gates.rules.replays import NO_LOSS, replayed_fall_message
from gatewright.gates.rules.sequential.decision import Confirmation, Decision
from gatewright.gates.rules.sequential.evidence import evidence_of
from gatewright.gates.rules.sequential.rule import SequentialRule
from gatewright.gates.rules.sequential.terms import BarTerms
from gatewright.gates.stats.intervals import (
    SHOWN_TAIL,
    measured_in_both,
    share_change_interval,
)
from gatewright.gates.stats.samples import Sample, baseline_sample
from gatewright.gates.verdict import Change, Evidence
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


def judge_statistical(
    rules: GateManifest,
    baseline: Results | None,
    run: Results,
    decision: Decision | None,
    more_limits: Sequence[Limit] = (),
    protected: Results | None = None,
) -> Judgement:
    """Return the findings of a statistical gate on a run.

    `decision` is where the sequential test stopped, if it chose the run's trials. Results that it
    did not choose are tested once, as they are. Single cases are held to `protected`, by default
    the baseline.
    """
    before = baseline_sample(baseline, case_fingerprints(run))
    is_fixed = decision is None
    protected = protected or baseline
    if decision is None:
        for_cases = baseline_sample(protected, case_fingerprints(run))
        test = SequentialRule(rules, before, bar=BarTerms(for_cases, more_limits=more_limits))
        decision = test.decide_once(Sample.of(list(run.cases.values())))

    evidence = evidence_of(rules, before, decision)
    judgement = Judgement(evidence)
    if protected:
        judgement.changes = _case_changes(Comparison(protected, run), decision)
    if is_fixed:
        remedy = _remedy_for_fixed_trials(rules, run)
    else:
        remedy = _remedy_for_doubt(rules, before, decision)
    _judge_cases(rules, list(run.cases), decision, remedy, judgement)
    _report_other_cases(before, decision, judgement)
    if evidence:
        _judge_suite(rules, evidence, decision, remedy, judgement)
    # A failure ends the trials, so the limits that it left open are not worth a finding.
    judgement.findings += [
        found
        for found in decision.limits
        if found.verdict != "inconclusive" or decision.verdict != "fail"
    ]
    _report_confirmation(rules, list(run.cases), decision, judgement)
    return judgement


def _case_changes(comparison: Comparison, decision: Decision) -> dict[str, Change]:
    """Return how the cases moved, short of those that are proven to have broken."""
    changes: dict[str, Change] = {}
    for case_id, pair in comparison.each_pair():
        if any(0 < case.passes < case.measured for case in pair):
            changes[case_id] = "flaky"
    changes |= moved_cases(comparison)
    if decision.suite == "fail":
        for case_id, pair in comparison.each_pair():
            if pair.after.score < pair.before.score:
                changes[case_id] = "worse"
    return changes


def _judge_cases(
    rules: GateManifest, case_ids: list[str], decision: Decision, remedy: str, judgement: Judgement
) -> None:
    report_regressed(rules, sorted(case_ids[row] for row in decision.cases.broken), judgement)
    if decision.single_cases != "inconclusive" or decision.verdict == "fail":
        return
    names = listed(sorted(case_ids[row] for row in decision.cases.unsettled))
    problem = f"{names} did much worse than in the baseline, in too few trials to rule out chance"
    judgement.add("max_regressed_cases", "inconclusive", f"{problem}: {remedy}")


def _report_other_cases(before: Sample, decision: Decision, judgement: Judgement) -> None:
    """Say so if broken cases ended the check, and are not all that has fallen."""
    if decision.suite == "pass" or not _is_left_unconfirmed(decision):
        return
    after = decision.figures.score
    is_other = measured_in_both(before.score, after)
    is_other[list(decision.cases.broken)] = False
    if not is_other.any():
        return
    others = after.where(is_other)
    change = share_change_interval(before.score.where(is_other), others, SHOWN_TAIL)
    if change.high < 0:
        fall = f"the other cases also score {-change.value:.2f} less than in the baseline"
        judgement.add("drop_to_catch", "pass", f"{fall}; no more trials were spent on that")


def _judge_suite(
    rules: GateManifest, evidence: Evidence, decision: Decision, remedy: str, judgement: Judgement
) -> None:
    if decision.replayed_fall:
        judgement.add("tolerance", "fail", replayed_fall_message(*decision.replayed_fall))
        return
    if decision.suite == "fail":
        if not _is_left_unconfirmed(decision):
            judgement.add("drop_to_catch", "fail", _describe_fall(decision))
        return
    if decision.verdict == "fail":
        return
    if not decision.means:
        # A baseline that scores nothing leaves no drop to rule out.
        if evidence.low > 0:
            report_gain(rules, "the score improved", judgement)
        return

    drop = _describe_drop(decision)
    if decision.suite == "inconclusive":
        seen = "the score seems lower, and" if evidence.high < 0 else "no regression was shown, but"
        problem = f"{seen} {drop} is not ruled out"
        judgement.add("drop_to_catch", "inconclusive", f"{problem}: {remedy}")
        return
    beside = " beside the old agent" if decision.confirmation else ""
    ruled_out = f"{drop} is ruled out{beside}"
    if evidence.high < 0:
        is_ignored = -evidence.change <= rules.ignored_drop
        movement = "is lower, within `tolerance`" if is_ignored else "seems lower"
        ruled_out = f"the score {movement}, but {ruled_out}"
    if decision.is_lossless_replay:
        ruled_out = NO_LOSS.message
    judgement.add("drop_to_catch", "pass", ruled_out)
    if evidence.low > 0 or set(judgement.changes.values()) == {"improved"}:
        report_gain(rules, "the score improved", judgement)


def _is_left_unconfirmed(decision: Decision) -> bool:
    """Return whether a broken case settled the verdict before the mean's fall was confirmed."""
    has_broken_case = decision.cases.is_confirmed and decision.single_cases == "fail"
    return has_broken_case and decision.confirmation is None


def _describe_fall(decision: Decision) -> str:
    fall = f"{decision.measure} fell by more than chance explains"
    if decision.confirmation is None:
        return fall
    if decision.confirmation.means[decision.measure] == "fail":
        return f"{fall} beside the old agent"
    return f"{fall} since the baseline, and the pairs were too few to show the old agent's fall"


def _describe_drop(decision: Decision) -> str:
    drop = f"a drop of {decision.drop:.3g} in the mean score"
    is_measured = decision.figures.score.size > 0
    if is_measured.all():
        return drop
    return f"{drop} over the {counted(int(is_measured.sum()), 'case')} measured"


def _remedy_for_fixed_trials(rules: GateManifest, run: Results) -> str:
    """Return what would settle a doubt about results to which no trial can be added."""
    if run.source != "replayed":
        return f"this run gets no more trials, so run `gatewright gate {rules.id}`"
    return (
        "a replay has only the trials that are recorded, so add some or check it live; if the "
        f'loss is chance or intended, run `gatewright baseline update {rules.id} --accept "WHY"`'
    )


def _remedy_for_doubt(rules: GateManifest, before: Sample, decision: Decision) -> str:
    """Return what would let a check settle that ended inconclusive."""
    if decision.is_cut_short:
        return "too many trials were not measured"
    if is_too_small(rules, before) and not decision.confirmation:
        refresh = f"run `gatewright baseline update {rules.id}`"
        if rules.baseline_trials:
            refresh = f"raise or remove `baseline_trials`, and {refresh}"
        return f"the baseline has too few trials; {refresh}"
    if rules.max_trials:
        return "run the check again to add trials, or raise or remove `max_trials`"
    return (
        "run the check again to add trials, or see what a larger `drop_to_catch` would save with "
        f"`gatewright power {rules.id}`"
    )


def _report_confirmation(
    rules: GateManifest, case_ids: list[str], decision: Decision, judgement: Judgement
) -> None:
    """Say what the old agent showed of drift, or why it could not be asked."""
    if decision.why_unconfirmed:
        judged = "the rest" if decision.confirmation else "this"
        message = (
            f"the old agent could not be run beside the new one ({decision.why_unconfirmed}), so "
            f"{judged} was judged against the stored baseline alone"
        )
        judgement.add("control", "pass", message)

    confirmation = decision.confirmation
    if confirmation and confirmation.drift_verdict != "pass":
        _report_fallen_old_agent(rules, confirmation, decision, judgement)
        return
    signs = []
    if confirmation and confirmation.old_agent_fall.is_evident:
        signs.append(f"scores {confirmation.old_agent_fall.size:.2f} less than in its baseline")
    if decision.cases.drifted:
        names = listed(sorted(case_ids[row] for row in decision.cases.drifted))
        signs.append(f"does as badly on {names}")
    if decision.verdict != "pass" or not (signs or confirmation):
        return
    cause = "the stored baseline could not settle this alone"
    advice = f"{cause}: if that keeps happening, it is due for a refresh"
    if signs:
        cause = f"the old agent now {' and '.join(signs)}, which is drift"
        advice = f"{cause}: the baseline is due for a refresh"
    # Only an accepted refresh lowers the bar.
    command = f'`gatewright baseline update {rules.id} --accept "WHY"`'
    judgement.add("drift", "pass", f"{advice}, with {command}")


def _report_fallen_old_agent(
    rules: GateManifest, confirmation: Confirmation, decision: Decision, judgement: Judgement
) -> None:
    fall = confirmation.old_agent_fall
    problem = f"the old agent itself scores {fall.size:.2f} less than it did"
    factor = "twice" if fall.limit > rules.drop_to_catch else "half of"
    most = f"{fall.limit:g}, {factor} `drop_to_catch`"
    if confirmation.drift_verdict != "fail":
        if decision.verdict != "fail":
            judgement.add("drift", "inconclusive", f"{problem}, which may be more than {most}")
        return
    if fall.size > fall.limit:
        problem += f", which is more than {most}"
    else:
        problem += ", and now scores nothing"
    remedy = (
        "look at the provider and the environment, and if this is the new normal, run "
        f'`gatewright baseline update {rules.id} --accept "WHY"`'
    )
    judgement.add("drift", "fail", f"{problem}: {remedy}")
