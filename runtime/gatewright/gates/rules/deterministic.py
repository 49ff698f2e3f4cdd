"""The rules of a deterministic gate: what was measured is taken as the truth."""

from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.verdict import Judgement
from gatewright.runtime.records.results import EPSILON, CaseResult, Results, mean, metric_means
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


def judge_deterministic(rules: GateManifest, baseline: Results | None, run: Results) -> Judgement:
    judgement = Judgement()
    if baseline and (comparison := Comparison(baseline, run)).pairs:
        _judge_cases(rules, comparison, judgement)
        _judge_means(rules, comparison, judgement)
    if rules.has_limits:
        # Imported late, since numpy and scipy take longer than many a deterministic gate.
        from gatewright.gates.rules.limits import judge_exactly

        judgement.findings += judge_exactly(rules, baseline, run)
    return judgement


def _has_regressed(before: CaseResult, after: CaseResult, tolerance: float) -> bool:
    drops = [before.score - after.score]
    if after.pass_rate < before.pass_rate:
        # A check of little weight can fail the case and hardly move its score.
        drops += [value - after.metrics.get(name, value) for name, value in before.metrics.items()]
    return max(drops) > tolerance + EPSILON


def _judge_cases(rules: GateManifest, comparison: Comparison, judgement: Judgement) -> None:
    regressed, improved = [], []
    for id, (before, after) in comparison.pairs.items():
        if _has_regressed(before, after, rules.tolerance):
            regressed.append(id)
            judgement.changes[id] = "regressed"
        elif not comparison.scorers and _has_regressed(after, before, rules.tolerance):
            improved.append(id)
            judgement.changes[id] = "improved"
    report_regressed(rules, regressed, judgement)
    if improved:
        gain = f"{counted(len(improved), 'case')} improved"
        judgement.add("gain", "pass", f"{gain}: {refresh_advice(rules)}")


def report_regressed(rules: GateManifest, regressed: list[str], judgement: Judgement) -> None:
    if regressed:
        most = rules.max_regressed_cases
        allowed = f" ({most} allowed)" if most else ""
        message = f"{counted(len(regressed), 'case')} regressed{allowed}: {listed(regressed)}"
        judgement.add("max_regressed_cases", "fail" if len(regressed) > most else "pass", message)


def refresh_advice(rules: GateManifest) -> str:
    return f"refresh the baseline to keep the gain, with `gatewright baseline update {rules.id}`"


def _judge_means(rules: GateManifest, comparison: Comparison, judgement: Judgement) -> None:
    sides = list(zip(*comparison.pairs.values(), strict=True))
    before, after = ({"score": mean(c.score for c in s)} | metric_means(s) for s in sides)
    for name, old in before.items():
        if after.get(name, old) < old - rules.tolerance - EPSILON:
            label = "the mean score" if name == "score" else f"the mean of `{name}`"
            fall = f"{label} fell from {old:.3f} to {after[name]:.3f}"
            judgement.add("tolerance", "fail", f"{fall}, by more than {rules.tolerance:g}")
            if name == "score":
                return
