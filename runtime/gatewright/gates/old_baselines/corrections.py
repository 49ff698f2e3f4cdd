"""Telling the user that a check was corrected after the baseline was written.

A correction leaves the scorer's fingerprint alone, since most answers keep their grades and their
baselines should not go stale. Where an unchanged agent's results do move, the gate says why.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatewright.compiler.plan import Case
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.rules.judgement import Judgement
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import listed

_RULE = "corrected_check"

_PROSE = (
    "reads past Markdown emphasis and invisible characters, and takes numbers and letters whole"
)
_FOLDED = "folds invisible characters, and variants of spaces and hyphens"
_NO_REASONING = "leaves out a model's reasoning"

# What each scorer does that it did not in release 0.1.0, beside leaving out reasoning.
_CORRECTIONS = {
    "contains": _PROSE,
    "dialogue": _PROSE,
    "equals": _FOLDED,
    "forbidden_terms": _PROSE,
    "grounding": _PROSE,
    "number": "reads a number whole",
    "per_turn": _PROSE,
    "regex": _FOLDED,
    "required_terms": _PROSE,
    "rubric": "shows the judge tool results and structured output",
    "trajectory": "compares text in arguments by value, unless it has `text: loose`",
}
# These read only the steps, which reasoning never was a part of.
_UNCORRECTED = ("forbidden_tools", "process", "required_tools")


class _CorrectedCheck(NamedTuple):
    metric: str
    scorer: str

    def describe(self) -> str:
        name = f"`{self.metric}`"
        if self.scorer != self.metric:
            name += f" ({self.scorer})"
        changes = filter(None, [_CORRECTIONS.get(self.scorer), _NO_REASONING])
        return f"the check {name} now {', and '.join(changes)}"


def explain_corrections(
    allowance: Allowance, run: Results, cases: Mapping[str, Case], judgement: Judgement
) -> None:
    """Add a note if corrected checks give an unchanged agent other results than its baseline."""
    if not (allowance.baseline and allowance.is_granted and _has_noticed_a_change(judgement)):
        return
    comparison = Comparison(allowance.baseline, allowance.view(run))
    case_ids_by_check = defaultdict(list)
    for case_id in _cases_to_explain(comparison, judgement):
        if case_id in cases:
            for check in _checks_that_moved(comparison, cases[case_id]):
                case_ids_by_check[check].append(case_id)
    if not case_ids_by_check:
        return

    for check, case_ids in case_ids_by_check.items():
        change = f"corrected since release 0.1.0 wrote the baseline, {check.describe()}"
        judgement.add(_RULE, "pass", f"{change}; that may explain {listed(case_ids)}")
    remedy = f"refresh the baseline with `gatewright baseline update {allowance.rules.id}`"
    if judgement.verdict == "fail":
        remedy += '; on a pull request, add `--accept "A check was corrected"`'
    judgement.add(
        _RULE, "pass", f"the agent is unchanged, so if its new grades are right, {remedy}"
    )


def _has_noticed_a_change(judgement: Judgement) -> bool:
    """Return whether the rules found more than noise."""
    has_gained = any(finding.rule == "gain" for finding in judgement.findings)
    return has_gained or bool(judgement.changes) or judgement.verdict in ("fail", "inconclusive")


def _cases_to_explain(comparison: Comparison, judgement: Judgement) -> list[str]:
    """Return the cases that the rules name, or all where only a mean has moved."""
    named = [case_id for case_id in judgement.changes if case_id in comparison.pairs]
    return named or list(comparison.pairs)


def _checks_that_moved(comparison: Comparison, case: Case) -> Iterator[_CorrectedCheck]:
    before, after = comparison.pairs[case.id]
    # A trial in which the agent broke down was not graded at all.
    if not (before.answered and after.answered):
        return
    scorers = {check.metric: check.scorer for check in case.checks}
    for metric, scorer in scorers.items():
        if scorer in _UNCORRECTED or metric in comparison.scorers.edited:
            continue
        if abs(before.metrics.get(metric, 0) - after.metrics.get(metric, 0)) > EPSILON:
            yield _CorrectedCheck(metric, scorer)
