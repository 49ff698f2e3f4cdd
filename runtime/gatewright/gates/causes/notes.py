"""The notes that speak of drift. Each thing is said once, and only where it is known."""

from collections.abc import Sequence

from gatewright.gates.cause_result import CheckCause
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.evaluation.evaluate import Evaluation
from gatewright.gates.evaluation.held_results import held_note
from gatewright.gates.verdict import ControlResult, Finding, finding
from gatewright.runtime.records.runs import Run


def first_broken_case(evaluation: Evaluation) -> str | None:
    """Return the id of a case that does worse than in the baseline, if there is one."""
    changes = evaluation.judgement.changes
    return next((id for id in changes if changes[id] in ("regressed", "worse")), None)


def drift_notes(
    evaluation: Evaluation, run: Run, cause: CheckCause | None, control: ControlResult | None
) -> list[Finding]:
    """Return a note if a live run has failed though nothing has changed, and no other says why."""
    baseline = evaluation.bars[0].baseline_with_locks
    has_failed_live = run.mode == "live" and evaluation.judgement.verdict == "fail"
    is_explained = run.out_of_sync or (control and control.fault != "unknown")
    if not (baseline and cause and has_failed_live) or is_explained or baseline.held:
        return []
    comparison = Comparison(baseline, run)
    has_changed = cause.edits or cause.unused_edits or comparison.surfaces or comparison.scorers
    # A floor or a cap that the baseline itself breaks is no drift.
    has_moved = first_broken_case(evaluation) is not None
    if has_changed or not has_moved:
        return []
    if cause.not_compared:
        unseen = " or ".join(cause.not_compared)
        note = f"no edit was found, but {unseen} may have changed unseen"
        return [finding("cause", "pass", note)]
    note = "nothing has changed since the baseline, so this is drift or luck"
    return [finding("drift", "pass", note)]


def is_cleared(cause: CheckCause | None, control: ControlResult | None) -> bool:
    """Return whether an agent without the edits was run and did as badly."""
    if cause is None or control is None or control.fault != "baseline":
        return False
    # The base commit's agent, unlike the one that measured the baseline, has the merged edits.
    return bool(control.commit) or not any(edit.is_merged for edit in cause.edits)


def with_one_reset(findings: Sequence[Finding], evaluation: Evaluation) -> list[Finding]:
    """Return the findings of the files, without a command that a finding on drift gives too."""
    if not any(found.rule == "drift" for found in evaluation.judgement.findings):
        return list(findings)
    bar = evaluation.bars[0]
    repeating = held_note(bar)
    others = [found for found in findings if found not in repeating]
    if len(others) == len(findings):
        return others
    return [*others, *held_note(bar, says_how_to_reset=False)]
