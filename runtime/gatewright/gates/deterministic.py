"""The rules of a deterministic gate: what was measured is taken as the truth."""

from gatewright.gates.comparison import Comparison
from gatewright.gates.verdict import Judgement
from gatewright.runtime.results import EPSILON, CaseResult, Results, mean, metric_means
from gatewright.spec.diagnostics import counted, listed
from gatewright.spec.gate import GateManifest


def judge_deterministic(rules: GateManifest, baseline: Results | None, run: Results) -> Judgement:
    judgement = Judgement()
    if baseline and (comparison := Comparison(baseline, run)).pairs:
        _judge_cases(rules, comparison, judgement)
        _judge_means(rules, comparison, judgement)
    _judge_floor(rules, run, judgement)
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

    delta = sum(after.pass_rate - before.pass_rate for before, after in comparison.pairs.values())
    wanted = rules.min_passed_case_delta
    if wanted is not None and delta < wanted - EPSILON:
        message = f"the number of passing cases changed by {delta:+g}, less than {wanted:+}"
        judgement.add("min_passed_case_delta", "fail", message)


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


def _judge_floor(rules: GateManifest, run: Results, judgement: Judgement) -> None:
    floor, cases = rules.min_average_score, list(run.cases.values())
    if floor is None:
        return
    # What was not measured could be anything, so the mean is only known to lie in a range.
    lowest = mean(case.score if case.measured else 0 for case in cases)
    highest = mean(case.score if case.measured else 1 for case in cases)
    if highest < floor - EPSILON:
        bound = "" if lowest == highest else "at most "
        message = f"the mean score is {bound}{highest:.3f}, below {floor:g}"
        judgement.add("min_average_score", "fail", message)
    elif lowest < floor - EPSILON:
        message = f"whether the mean score reaches {floor:g} depends on the unknown cases"
        judgement.add("min_average_score", "unknown", message)
