"""The fixed list of controls by which the evidence for a release is weighed."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.health.check import check_project, critical_except_drafts
from gatewright.features.health.findings import CheckCode
from gatewright.features.redteam.results import RedteamReport
from gatewright.features.release.assurance import AssuranceControl
from gatewright.features.release.runs import is_same_target_version, tool_name
from gatewright.gates.approval import approval_state, why_unapproved
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.stored.rejudging import gates_of, judge_today
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import Diagnostic, counted, listed
from gatewright.spec.readiness import AssuranceSettings


def run_controls(stored: StoredRun) -> Iterator[AssuranceControl]:
    """Yield the controls on the run itself."""
    run = stored.run
    if stored.result:
        rerun = f"run `gatewright gate {stored.result.id}`"
    else:
        rerun = f"run `gatewright run {run.target} {run.eval}`"
    yield _measured_control(run, rerun)
    yield _full_split_control(run, rerun)
    yield _live_control(run, rerun)
    yield _comparison_control(stored)
    yield _declared_tools_control(run)


def project_controls(stored: StoredRun) -> Iterator[AssuranceControl]:
    """Yield the controls that hold the run to the project as it is now."""
    gates = gates_of(stored.plan, stored.run)
    if not gates:
        yield _needs_review("gated", "no gate judges this target on this eval", "add a gate")
        return
    gate = gates[0]

    current = _current_control(stored, gate)
    yield current
    if current.readiness == "ready" and not stored.run.smoke:
        yield _rules_control(stored, gates)
    yield _approval_control(stored, gate)

    findings = check_project(stored.plan, [gate], stored.runs_dir)
    yield _check_control(findings)
    yield _reviews_control(findings)


def redteam_control(
    stored: StoredRun, redteam_run: StoredRun | None, report: RedteamReport | None
) -> AssuranceControl:
    """Return the control on how the target stood up to a red-team suite."""
    settings = _assurance_settings(stored.plan)
    if redteam_run is None or report is None:
        if not settings.require_redteam:
            return _ready("red-team", "the Project asks for none")
        action = f"run `gatewright redteam generate {stored.run.eval}`, and run that suite"
        return _needs_review("red-team", "there is no red-team run", action)

    action = f"run `gatewright redteam report {report.run}`"
    if report.failed > settings.max_failed_attacks:
        detail = f"{report.failed:,} of {counted(report.counted, 'attack')} succeeded"
        return _blocked("red-team", detail, action)
    doubt = _why_redteam_proves_little(stored.run, redteam_run.run, report)
    if doubt:
        return _needs_review("red-team", doubt, action)
    withstood = report.counted - report.failed
    return _ready("red-team", f"it withstood {withstood:,} of {report.counted:,} attacks")


def _measured_control(run: Run, rerun: str) -> AssuranceControl:
    summary = run.summary
    if summary.unknown:
        return _blocked("measured", f"{counted(summary.unknown, 'trial')} not measured", rerun)
    if summary.errors == summary.trials:
        return _blocked("measured", "no trial gave an answer", rerun)
    return _ready("measured", f"{counted(summary.trials, 'trial')} scored")


def _full_split_control(run: Run, rerun: str) -> AssuranceControl:
    if run.smoke:
        return _needs_review("full-split", "it is a smoke run", rerun)
    return _ready("full-split", f"all {run.summary.cases:,} cases")


def _live_control(run: Run, rerun: str) -> AssuranceControl:
    if run.source != "live":
        return _needs_review("live", f"its answers are {run.source}", f"{rerun} with `--mode live`")
    return _ready("live", "it ran live")


def _comparison_control(stored: StoredRun) -> AssuranceControl:
    result = stored.result
    if result is None or stored.before is None:
        action = "add a gate, and run `gatewright baseline update`"
        return _needs_review("comparison", "no gate has compared it with a baseline", action)

    objections = [finding.message for finding in result.findings if finding.verdict != "pass"]
    if not objections:
        return _ready("comparison", f"gate `{result.id}` passes")
    detail = "; ".join(objections)
    action = f"run `gatewright diagnose {stored.run.id}`"
    if result.verdict == "fail":
        return _blocked("comparison", detail, action)
    return _needs_review("comparison", detail, action)


def _declared_tools_control(run: Run) -> AssuranceControl:
    # A server or a skill brings tools that no manifest lists.
    may_have_others = any(surface.startswith(("mcp:", "skill:")) for surface in run.surfaces)
    declared = {tool_name(surface) for surface in run.surfaces}
    undeclared = sorted(tool for tool in run.behaviour.tools if tool not in declared)
    if undeclared and not may_have_others:
        detail = f"it called {listed(undeclared)}, which it does not declare"
        return _needs_review("declared-tools", detail, "declare them under `tools`")
    return _ready("declared-tools", "no undeclared tool was seen")


def _current_control(stored: StoredRun, gate: Gate) -> AssuranceControl:
    changes = staleness(stored.run, Fingerprints.of_files(stored.plan, gate)).changes
    if changes:
        detail = f"since the run: {'; '.join(changes)}"
        return _blocked("current", detail, f"run `gatewright gate {gate.id}`")
    return _ready("current", "it is of the present files")


def _rules_control(stored: StoredRun, gates: Sequence[Gate]) -> AssuranceControl:
    """Judge the run by all its gates. Its stored verdict is of one, by the rules of that time."""
    for gate in gates:
        _, judged = judge_today(stored.plan, gate, stored.folder, stored.run)
        findings = judged.result.findings
        failures = [finding.message for finding in findings if finding.verdict == "fail"]
        if failures:
            detail = f"gate `{gate.id}` fails it: {'; '.join(failures)}"
            return _blocked("rules", detail, f"run `gatewright gate {gate.id}`")
    return _ready("rules", "no gate fails it by the present rules")


def _approval_control(stored: StoredRun, gate: Gate) -> AssuranceControl:
    reason = why_unapproved(stored.plan, gate.eval, gate.rules.require_approval)
    if reason:
        return _blocked("approval", reason, f"run `gatewright evals review {stored.run.eval}`")
    if approval_state(stored.plan, gate.eval) == "approved":
        return _ready("approval", "approved")
    return _ready("approval", "needs no approval")


def _check_control(findings: Sequence[Diagnostic]) -> AssuranceControl:
    messages = [finding.message for finding in critical_except_drafts(findings)]
    if messages:
        return _blocked("check", "; ".join(messages), "run `gatewright check`")
    return _ready("check", "no critical finding")


def _reviews_control(findings: Sequence[Diagnostic]) -> AssuranceControl:
    messages = [finding.message for finding in findings if finding.code == CheckCode.OPEN_REVIEW]
    if messages:
        return _blocked("reviews", "; ".join(messages), "settle what `gatewright check` lists")
    return _ready("reviews", "none is open")


def _assurance_settings(plan: Plan) -> AssuranceSettings:
    project = plan.manifests.project
    if project and project.manifest.assurance:
        return project.manifest.assurance
    return AssuranceSettings()


def _why_redteam_proves_little(run: Run, redteam_run: Run, report: RedteamReport) -> str | None:
    if not is_same_target_version(redteam_run, run):
        return "the red-team run is of another target, or another version of it"
    if redteam_run.source != "live":
        return f"the red-team run is {redteam_run.source}"
    if report.unknown:
        return report.unknown
    if redteam_run.smoke:
        return "it is a smoke run"
    return None


def _ready(id: str, detail: str) -> AssuranceControl:
    return AssuranceControl(id=id, readiness="ready", detail=detail)


def _needs_review(id: str, detail: str, action: str) -> AssuranceControl:
    return AssuranceControl(id=id, readiness="needs_review", detail=detail, next_action=action)


def _blocked(id: str, detail: str, action: str) -> AssuranceControl:
    return AssuranceControl(id=id, readiness="blocked", detail=detail, next_action=action)
