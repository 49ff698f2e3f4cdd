"""Findings about a project's upkeep: its gates, baselines, approvals and open reviews."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.rendering.pipeline import pending_changes
from gatewright.features.health.findings import CheckCode
from gatewright.features.health.status import GateStatus, gate_statuses
from gatewright.features.reviews.answers import read_answers
from gatewright.gates.approval import why_unapproved
from gatewright.spec.diagnostics import BadInput, Diagnostic, Location, listed


def project_findings(plan: Plan) -> Iterator[Diagnostic]:
    """Yield the findings that belong to no single gate."""
    yield from _missing_gates(plan)
    yield from _ungated_drafts(plan)
    yield from _stale_generated_files(plan)


def review_findings(plan: Plan) -> Iterator[Diagnostic]:
    """Yield a finding if a reviewer's answers still wait to be applied."""
    checkpoints = [answer.checkpoint for answer in read_answers(plan)]
    if checkpoints:
        message = f"the answers to {listed(checkpoints)} are not applied"
        hint = "run `gatewright human-review apply`"
        yield Diagnostic(CheckCode.OPEN_REVIEW, message, hint, severity="warning")


def gate_findings(plan: Plan, gates: Sequence[Gate], runs_dir: Path) -> Iterator[Diagnostic]:
    """Yield what the status of each gate shows to be amiss, at that gate's manifest."""
    for gate, status in zip(gates, gate_statuses(plan, gates, runs_dir), strict=True):
        findings = [*_unapproved_eval(status), *_baseline_findings(status), *_run_findings(status)]
        for finding in findings:
            yield replace(finding, location=gate.place.location)


def _missing_gates(plan: Plan) -> Iterator[Diagnostic]:
    if not plan.gates:
        message = "the project has no gate, so nothing is enforced"
        hint = "add a manifest with `kind: Gate`"
        yield Diagnostic(CheckCode.NO_GATE, message, hint, severity="warning")
        return
    ungated = set(plan.targets)
    for gate in plan.gates.values():
        ungated -= {part.id for part in gate.target.parts}
    if ungated:
        message = f"no gate runs {listed(sorted(ungated))}"
        yield Diagnostic(CheckCode.UNGATED_TARGET, message, "add one for each", severity="info")


def _ungated_drafts(plan: Plan) -> Iterator[Diagnostic]:
    gated = {gate.eval.id for gate in plan.gates.values()}
    for eval in plan.evals.values():
        if eval.id in gated:
            continue
        reason = why_unapproved(plan, eval)
        if reason:
            yield Diagnostic(CheckCode.DRAFT, reason, "no gate uses it yet", severity="info")


def _stale_generated_files(plan: Plan) -> Iterator[Diagnostic]:
    try:
        changes = pending_changes(plan)
    except BadInput:
        # It is for `gatewright compile` to say why the files cannot be generated.
        return
    if changes:
        first = changes[0]
        location = Location(first.path) if first.before else None
        message = "the generated files are absent or out of date"
        hint = "run `gatewright compile`"
        yield Diagnostic(CheckCode.STALE_WORKFLOW, message, hint, location, "warning")


def _unapproved_eval(status: GateStatus) -> Iterator[Diagnostic]:
    if status.unapproved:
        hint = f"gate `{status.id}` refuses it until then"
        yield Diagnostic(CheckCode.DRAFT, status.unapproved, hint)


def _baseline_findings(status: GateStatus) -> Iterator[Diagnostic]:
    update_hint = f"run `gatewright baseline update {status.id}`"
    if status.baseline in ("missing", "damaged"):
        message = f"gate `{status.id}` has no readable baseline"
        yield Diagnostic(CheckCode.MISSING_BASELINE, message, update_hint, severity="warning")
    if status.stale:
        message = f"the baseline of `{status.id}` is stale: {'; '.join(status.stale)}"
        yield Diagnostic(CheckCode.STALE_BASELINE, message, update_hint, severity="warning")
    if status.surfaces:
        changes = "; ".join(status.surfaces.describe("surface"))
        message = f"since the baseline of `{status.id}`: {changes}"
        hint = f"run `gatewright gate {status.id}`, and then `promote`"
        yield Diagnostic(CheckCode.DRIFT, message, hint, severity="info")
    if status.summary and not status.summary.passes:
        message = f"no case passes in the baseline of `{status.id}`, so it guards little"
        hint = "mend the target or the cases first"
        yield Diagnostic(CheckCode.IDLE_BASELINE, message, hint, severity="warning")


def _run_findings(status: GateStatus) -> Iterator[Diagnostic]:
    run = status.current_run
    if run and run.smoke and status.surfaces and not status.is_measured:
        message = f"the changes to `{status.target}` have had only a smoke run"
        hint = f"decide on `gatewright gate {status.id}`"
        yield Diagnostic(CheckCode.SMOKE_RUN, message, hint, severity="warning")
    if status.novel_routes:
        message = f"{listed(status.novel_routes)} took a novel route that nobody has reviewed"
        hint = "see `gatewright path-compare`"
        yield Diagnostic(CheckCode.OPEN_REVIEW, message, hint, severity="warning")
