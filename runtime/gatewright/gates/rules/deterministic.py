"""The rules of a deterministic gate, which takes what was measured as the truth."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.rules.regressions import report_gain, report_regressed
from gatewright.runtime.records.arithmetic import EPSILON, mean
from gatewright.runtime.records.case_results import CaseResult, metric_means
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import counted
from gatewright.spec.gate import GateManifest

if TYPE_CHECKING:
    from gatewright.gates.rules.limits.bounds import Limit


def judge_deterministic(
    rules: GateManifest,
    baseline: Results | None,
    run: Results,
    more_limits: "Sequence[Limit]" = (),
    protected: Results | None = None,
) -> Judgement:
    """Hold each case and each mean to the baseline within `tolerance`, and apply the limits.

    Single cases are held to `protected`, by default the baseline.
    """
    judgement = Judgement()
    if baseline:
        comparison = Comparison(baseline, run)
        if comparison.pairs:
            _judge_cases(rules, Comparison(protected, run) if protected else comparison, judgement)
            _judge_means(rules, comparison, judgement)
    if rules.has_limits:
        # Imported late, since numpy and scipy take longer than many a deterministic gate.
        from gatewright.gates.rules.limits.gate_limits import judge_limits_exactly

        judgement.findings += judge_limits_exactly(rules, baseline, run, more_limits)
    return judgement


def _judge_cases(rules: GateManifest, comparison: Comparison, judgement: Judgement) -> None:
    regressed = []
    improved = []
    # A higher score under another scorer is no gain.
    has_same_scorers = not comparison.scorers
    for case_id, (before, after) in comparison.pairs.items():
        if _has_fallen(before, after, rules.tolerance):
            regressed.append(case_id)
        elif has_same_scorers and _has_fallen(after, before, rules.tolerance):
            improved.append(case_id)
            judgement.changes[case_id] = "improved"
    report_regressed(rules, regressed, judgement)
    if improved:
        report_gain(rules, f"{counted(len(improved), 'case')} improved", judgement)


def _has_fallen(start: CaseResult, end: CaseResult, tolerance: float) -> bool:
    """Return whether the case stopped passing, however little its score moved, or lost more."""
    if end.pass_rate < start.pass_rate:
        return True
    return start.score - end.score > tolerance + EPSILON


def _judge_means(rules: GateManifest, comparison: Comparison, judgement: Judgement) -> None:
    """Report a fall in the mean score, or else each fall in the mean of a metric."""
    pairs = comparison.pairs.values()
    old_means = _means([pair.before for pair in pairs])
    new_means = _means([pair.after for pair in pairs])
    for name, old in old_means.items():
        new = new_means.get(name, old)
        if new >= old - rules.tolerance - EPSILON:
            continue
        label = "the mean score" if name == "score" else f"the mean of `{name}`"
        message = f"{label} fell from {old:.3f} to {new:.3f}, by more than {rules.tolerance:g}"
        judgement.add("tolerance", "fail", message)
        if name == "score":
            return


def _means(cases: list[CaseResult]) -> dict[str, float]:
    return {"score": mean(case.score for case in cases)} | metric_means(cases)
