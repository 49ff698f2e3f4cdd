"""A statistical gate on a real target: feed its trials to the decision, and put that into words."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from gatewright.gates.bars import Bar
from gatewright.gates.comparing.changes import movements
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.comparing.old_baselines import Allowance
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.rules.deterministic import refresh_advice, report_regressed
from gatewright.gates.rules.sequential import Decision, SequentialRule
from gatewright.gates.stats.exact import suite_p_value
from gatewright.gates.stats.intervals import SHOWN_TAIL, paired, share_change
from gatewright.gates.stats.samples import Counts, Floats, Sample, Trials, baseline_sample
from gatewright.gates.verdict import Evidence, Judgement
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import PLACES, RESOURCES, Results
from gatewright.runtime.records.tally import CaseTally, Tally, metric_values
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


class TrialSource(Protocol):
    """An open run, or a stored one that stands in for it."""

    @property
    def tally(self) -> Tally: ...

    @property
    def run(self) -> Results: ...

    def measure(self, trials: Mapping[str, int]) -> None: ...

    def finish(self, planned: Mapping[str, int] | None = None) -> Outcome: ...


def judge_as_it_runs(
    run: TrialSource, bars: Sequence[Bar], most_trials: int
) -> tuple[Outcome, list[Judgement]]:
    """One run, held to each bar in turn. They share its trials and the false-alarm rate."""
    cases = run.tally.cases.values()
    ids, least = [case.id for case in cases], np.array([case.min_trials for case in cases])
    decided = []
    for bar in bars:
        changed = {
            "false_alarm_rate": bar.rules.false_alarm_rate / len(bars),
            "max_trials": min(bar.rules.max_trials, max(most_trials, bar.rules.first_trials)),
        }
        gated = {*bar.rules.min_metrics, *bar.rules.max_metric_drops}
        before = baseline_sample(bar.baseline, {case.id: case.fingerprint for case in cases})
        allowance = bar.allowance(run.run)
        rules = allowance.rules_in_force.model_copy(update=changed)
        for_limits = None if rules.max_cost_growth is None else partial(_repriced, run, allowance)
        judge = SequentialRule(rules, before, least=least, for_limits=for_limits)
        draw = partial(_draw, run, ids, gated, allowance)
        decided.append((allowance, before, judge.decide(draw)))
    outcome = run.finish(dict(zip(ids, decided[0][2].counted.tolist(), strict=True)))
    judgements = []
    for allowance, before, decision in decided:
        seen = allowance.view(outcome.run)
        judgement = _judgement(allowance.rules, allowance.baseline, seen, before, decision)
        allowance.explain(outcome.run, judgement)
        judgements.append(judgement)
    return outcome, judgements


def _repriced(source: TrialSource, allowance: Allowance) -> Sample:
    """Return the baseline at the prices that the run has met so far."""
    tally = source.tally
    so_far = source.run.model_copy(update={"cases": tally.results(), "prices": tally.prices})
    baseline = allowance.baseline and repriced(allowance.baseline, so_far, allowance.is_granted)
    return baseline_sample(baseline, {id: case.fingerprint for id, case in tally.cases.items()})


def judge_stored(rules: GateManifest, baseline: Results | None, results: Results) -> Judgement:
    before = baseline_sample(baseline, {id: case.fingerprint for id, case in results.cases.items()})
    decision = SequentialRule(rules, before).decide_once(Sample.of(list(results.cases.values())))
    return _judgement(rules, baseline, results, before, decision)


def _draw(
    run: TrialSource,
    ids: list[str],
    names: Collection[str],
    allowance: Allowance,
    wanted: Counts,
) -> Trials:
    """`names` are the metrics that rules name."""
    tally = run.tally
    missing = {id: count - tally.count(id) for id, count in zip(ids, wanted.tolist(), strict=True)}
    run.measure({id: count for id, count in missing.items() if count > 0})

    # Score, pass, then each resource.
    figures = np.full((2 + len(RESOURCES), len(ids), wanted.max()), np.nan)
    is_answered = np.zeros(figures.shape[1:], bool)
    entries = {id: _graded(tally, id, allowance)[: wanted[row]] for row, id in enumerate(ids)}
    for row, id in enumerate(ids):
        for column, entry in enumerate(entries[id]):
            if entry.score is not None:
                figures[:2, row, column] = round(entry.score, PLACES), entry.status == "passed"
            if entry.values:
                figures[2:, row, column], is_answered[row, column] = entry.usage, True
            if entry.values and entry.usage_in_0_1:
                for place in map(RESOURCES.index, allowance.narrowed):
                    figures[2 + place, row, column] = entry.usage_in_0_1[place]
    usage = {
        resource: values
        for resource, values in zip(RESOURCES, figures[2:], strict=True)
        if not np.isnan(values[is_answered]).any() and (resource != "steps" or tally.has_steps)
    }
    return Trials(figures[0], figures[1], usage, _metrics(tally, entries, wanted, names))


def _graded(tally: Tally, id: str, allowance: Allowance) -> list[CaseTally]:
    """Return the trials of a case, graded as its baseline was."""
    entries = tally.entries(id)
    if allowance.regrades(id, tally.cases[id].fingerprint):
        return [entry.graded_in_0_1 or entry for entry in entries]
    return entries


def _metrics(
    tally: Tally, entries: Mapping[str, list[CaseTally]], wanted: Counts, names: Collection[str]
) -> dict[str, Floats]:
    found = {name: np.full((len(entries), wanted.max()), np.nan) for name in names}
    for row, id in enumerate(entries if names else ()):
        for name, values in metric_values(tally.cases[id], entries[id]).items():
            if name in found:
                found[name][row, : len(values)] = np.array(values, float)
    return found


def _evidence(rules: GateManifest, before: Sample, after: Sample) -> Evidence | None:
    if not paired(before.score, after.score).any():
        return None
    change, low, high = share_change(before.score, after.score, SHOWN_TAIL)
    # Measured at an unchanged agent, since after a collapse there is no room left to fall.
    unchanged = before.score._replace(size=after.score.size * (before.score.size > 0))
    unseen = -share_change(before.score, unchanged, SHOWN_TAIL).low
    return Evidence(
        change=round(change, PLACES) + 0,
        low=round(low, PLACES) + 0,
        high=round(high, PLACES) + 0,
        p_value=suite_p_value(before.scores, after.scores),
        smallest_visible_drop=round(max(change - low, unseen, rules.ignored_drop), PLACES),
    )


def _judgement(
    rules: GateManifest, baseline: Results | None, run: Results, before: Sample, decision: Decision
) -> Judgement:
    ids = list(run.cases)
    judgement = Judgement(_evidence(rules, before, decision.sample))
    if baseline:
        comparison = Comparison(baseline, run)
        varying = [
            id
            for id, pair in comparison.pairs.items()
            if any(0 < case.passes < case.measured for case in pair)
        ]
        judgement.changes |= dict.fromkeys(varying, "flaky")
        judgement.changes |= movements(comparison)
        if decision.suite == "fail":
            fallen = (id for id, (was, now) in comparison.pairs.items() if now.score < was.score)
            judgement.changes |= dict.fromkeys(fallen, "worse")

    broken = sorted(ids[row] for row in decision.breaks.broken)
    judgement.changes |= dict.fromkeys(broken, "regressed")
    report_regressed(rules, broken, judgement)
    remedy = f"see what more cases or trials would buy with `gatewright power {rules.id}`"
    if baseline and any(case.trials < rules.baseline_trials for case in baseline.cases.values()):
        remedy = f"the baseline has too few trials; run `gatewright baseline update {rules.id}`"
    unsettled = decision.breaks.unproven | decision.breaks.suspect
    if unsettled and decision.verdict != "fail":
        names = listed(sorted(ids[row] for row in unsettled))
        message = f"{names} used to pass and now did not, in too few trials to rule out chance"
        advice = (
            remedy if "baseline update" in remedy else "raise `baseline_trials` or `max_trials`"
        )
        judgement.add("max_regressed_cases", "inconclusive", f"{message}: {advice}")
    if judgement.evidence:
        _describe_suite(rules, decision, judgement, judgement.evidence, remedy)
    judgement.findings += decision.limits
    return judgement


def _describe_suite(
    rules: GateManifest, decision: Decision, judgement: Judgement, evidence: Evidence, remedy: str
) -> None:
    drop, changes = f"a drop of {rules.drop_to_catch:g}", set(judgement.changes.values())
    if not (measured := decision.sample.score.size > 0).all():
        drop += f" over the {counted(int(measured.sum()), 'case')} measured"
    if decision.suite == "fail":
        message = f"{decision.measure} fell by more than chance explains"
        judgement.add("drop_to_catch", "fail", message)
    elif decision.verdict == "fail":
        return
    elif decision.suite == "inconclusive":
        message = f"no regression was shown, but {drop} in {decision.measure} is not ruled out"
        if evidence.high < 0:
            message += " (the gate asks for more certainty than the 95% interval has)"
        judgement.add("drop_to_catch", "inconclusive", f"{message}: {remedy}")
    elif evidence.low > 0 or changes == {"improved"}:
        judgement.add("gain", "pass", f"the score improved: {refresh_advice(rules)}")
    elif evidence.high < 0:
        is_ignored = -evidence.change <= rules.ignored_drop
        how = "is lower, within `tolerance`" if is_ignored else "seems lower"
        judgement.add("drop_to_catch", "pass", f"the score {how}, and {drop} is ruled out")
    else:
        judgement.add("drop_to_catch", "pass", f"{drop} lies outside the interval: ruled out")
