"""Gates that no wrong answer could fail, and that therefore never pass."""

from collections.abc import Iterator, Sequence

from gatewright.gates.bars import Bar
from gatewright.gates.rules.prefix import limits_prefix
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.records.arithmetic import EPSILON, mean
from gatewright.runtime.records.case_results import metric_means
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.sightings import may_forbid
from gatewright.spec.gate import GateManifest


def judge_vacuous(bars: Sequence[Bar]) -> Iterator[Finding]:
    """Yield an unknown unless one of the bars could fail a run. The last is the gate's own."""
    reasons = [why_vacuous(bar.rules, bar.baseline) for bar in bars]
    if all(reasons) and reasons[-1]:
        yield finding("baseline", "unknown", reasons[-1])


def why_vacuous(rules: GateManifest, baseline: Results | None) -> str | None:
    """Return why a gate with this baseline cannot fail, with the remedy, or None if it can."""
    if baseline is None or _demands_right_answers(rules):
        return None
    if not any(case.score or case.passes for case in baseline.cases.values()):
        return (
            "no case passes in the baseline, so no wrong answer can fail this gate: mend the "
            f"target or the cases, and then run `gatewright baseline update {rules.id}`"
        )
    # A statistical gate always rules out that the mean has vanished.
    if rules.deterministic and not (_can_fall(rules, baseline) or _has_other_rules(rules)):
        return (
            "`tolerance` and `max_regressed_cases` allow the loss of all that the baseline scores, "
            "so this gate cannot fail: lower them, or set a floor such as `min_average_score`"
        )
    return None


def _demands_right_answers(rules: GateManifest) -> bool:
    """Return whether a rule fails a target that gets everything wrong, whatever the baseline."""
    floors = [
        rules.min_average_score or 0,
        rules.min_passed_case_delta or 0,
        *rules.min_metrics.values(),
        *rules.min_pass_at_k.values(),
        *rules.min_pass_hat_k.values(),
    ]
    return bool(rules.must_pass_tags) or max(floors) > 0


def _can_fall(rules: GateManifest, baseline: Results) -> bool:
    """Return whether a deterministic gate would fail the worst of runs."""
    cases = baseline.cases.values()
    allowed = rules.tolerance + EPSILON
    if any(map(may_forbid, baseline.scorers)):
        # No tolerance covers a prohibition.
        return True
    at_stake = [case for case in cases if case.passes or case.score > allowed]
    means = [mean(case.score for case in cases), *metric_means(cases).values()]
    return len(at_stake) > rules.max_regressed_cases or max(means) > allowed


def _has_other_rules(rules: GateManifest) -> bool:
    """Return whether the gate guards something besides its scores, such as what a trial costs."""
    # A floor of zero guards nothing.
    limits = rules.model_copy(
        update={
            "min_average_score": None,
            "min_metrics": {},
            "min_pass_at_k": {},
            "min_pass_hat_k": {},
        }
    )
    guards_files = limits_prefix(rules) or bool(rules.forbid_imports)
    return limits.has_limits or guards_files or rules.attachment is not None
