"""Telling the user that a check was corrected after the baseline was written.

A correction leaves the scorer's fingerprint alone, since most answers keep their grades and their
baselines should not go stale. Where an unchanged agent's results do move, the gate says why.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from gatewright.compiler.plan import Case
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.rules.judgement import Judgement
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.examples import ExampleTrial
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.spec.corrections import CORRECTIONS
from gatewright.spec.diagnostics import listed

_RULE = "corrected_check"

_NO_REASONING = "leaves out a model's reasoning"
# These read only the steps, which reasoning never was a part of.
_UNCORRECTED = ("forbidden_tools", "process", "required_tools")


def explain_corrections(
    allowance: Allowance,
    run: Results,
    cases: Mapping[str, Case],
    outcome: Outcome | None,
    judgement: Judgement,
) -> None:
    """Add a note if corrected checks give an unchanged agent other results than its baseline."""
    baseline = allowance.baseline
    if not (baseline and _is_graded_anew(allowance, run)):
        return
    comparison = Comparison(baseline, allowance.view(run))
    if not _has_noticed_a_change(comparison, judgement):
        return
    examples = outcome.samples if outcome else {}
    case_ids_by_change = defaultdict(list)
    for case_id in _cases_to_explain(comparison, judgement):
        if case_id in cases:
            for change in _changes_that_count(comparison, cases[case_id], examples.get(case_id)):
                case_ids_by_change[change].append(case_id)
    if not case_ids_by_change:
        return

    for change, case_ids in case_ids_by_change.items():
        note = f"corrected since release 0.1.0 wrote the baseline, {change}"
        judgement.add(_RULE, "pass", f"{note}; that may explain {listed(case_ids)}")
    remedy = f"refresh the baseline with `gatewright baseline update {allowance.rules.id}`"
    if judgement.verdict == "fail":
        remedy += '; on a pull request, add `--accept "A check was corrected"`'
    premise = "the agent is unchanged, so if"
    if allowance.may_be_bumped:
        premise = "the agent's packages may have changed, so rule that out first; then if"
    judgement.add(_RULE, "pass", f"{premise} its new grades are right, {remedy}")


def _is_graded_anew(allowance: Allowance, run: Results) -> bool:
    """Return whether the agent is unchanged, and today's checks graded it against old grades."""
    baseline = allowance.baseline
    if allowance.is_granted:
        return True
    # A run that took up trials of release 0.1.0 counts as one of that release.
    has_old_trials = isinstance(run, Run) and run.is_from_0_1 and run.reused > 0
    if not (has_old_trials and baseline and baseline.is_from_0_1):
        return False
    return run.has_surfaces_of(baseline)


def _has_noticed_a_change(comparison: Comparison, judgement: Judgement) -> bool:
    """Return whether the rules found more than noise."""
    has_gained = any(finding.rule == "gain" for finding in judgement.findings)
    has_moved = any(_is_steady(comparison, case_id) for case_id in judgement.changes)
    return has_gained or has_moved or judgement.verdict in ("fail", "inconclusive")


def _is_steady(comparison: Comparison, case_id: str) -> bool:
    """Return whether a case scored alike in all its trials, on each side of the comparison."""
    return all(len(case.scores) == 1 for case in comparison.pairs.get(case_id, ()))


def _cases_to_explain(comparison: Comparison, judgement: Judgement) -> list[str]:
    """Return the cases that the rules name, or all where only a mean has moved."""
    named = [case_id for case_id in judgement.changes if case_id in comparison.pairs]
    return named or list(comparison.pairs)


def _changes_that_count(
    comparison: Comparison, case: Case, worst_trial: ExampleTrial | None
) -> Iterator[str]:
    """Describe each correction that may have moved the case's result."""
    before, after = comparison.pairs[case.id]
    if worst_trial and worst_trial.has_only_thoughts and before.answered:
        yield "every check now leaves out a model's reasoning, so thoughts alone are no answer"
    # A trial in which the agent broke down was not graded at all.
    if not (before.answered and after.answered):
        return
    scorers = {check.metric: check.scorer for check in case.checks}
    for metric, scorer in scorers.items():
        if scorer in _UNCORRECTED or metric in comparison.scorers.edited:
            continue
        if abs(before.metrics.get(metric, 0) - after.metrics.get(metric, 0)) > EPSILON:
            yield _describe_correction(metric, scorer)


def _describe_correction(metric: str, scorer: str) -> str:
    name = f"`{metric}`" if scorer == metric else f"`{metric}` ({scorer})"
    changes = filter(None, [CORRECTIONS.get(scorer), _NO_REASONING])
    return f"the check {name} now {', and '.join(changes)}"
