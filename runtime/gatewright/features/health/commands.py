"""The commands that tell whether a project is in order: `check`, `status` and `doctor`."""

from typing import Annotated, Literal

from typer import Option

from gatewright.commands.options import Gates, Json, RunsDir, open_project
from gatewright.commands.result import CommandResult, Exit


def check(
    gates: Gates = None,
    fail_on: Annotated[
        Literal["info", "warning", "critical", "none"] | None,
        Option(help="The mildest severity that exits 3. By default, critical."),
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Look for what would make the results untrustworthy."""
    from gatewright.features.health.check import check_project
    from gatewright.features.health.findings import reaches_threshold
    from gatewright.features.health.report import check_blocks, check_json

    plan = open_project()
    named_gates = plan.select_gates(gates) if gates else None
    findings = check_project(plan, named_gates, runs_dir or plan.runs_dir)
    threshold = fail_on or plan.check.fail_on
    has_failed = any(reaches_threshold(finding, threshold) for finding in findings)
    return CommandResult(
        blocks=check_blocks(findings),
        document=check_json(findings, threshold, has_failed),
        exit_code=Exit.FAILED if has_failed else Exit.DONE,
    )


def status(gates: Gates = None, runs_dir: RunsDir = None, json: Json = False) -> CommandResult:
    """Show where each gate stands, and the next step."""
    from gatewright.features.health.report import status_blocks, status_json
    from gatewright.features.health.status import gate_statuses, steps_for_ci

    plan = open_project()
    selected = plan.select_gates(gates or ())
    statuses = gate_statuses(plan, selected, runs_dir or plan.runs_dir)
    ci_steps = steps_for_ci(plan, selected)
    return CommandResult(status_blocks(statuses, ci_steps), status_json(statuses, ci_steps))


def doctor(
    offline: Annotated[bool, Option("--offline", help="Ask no endpoint.")] = False,
    json: Json = False,
) -> CommandResult:
    """Check that the project can run on this machine."""
    from gatewright.features.health.doctor import examine_setup
    from gatewright.features.health.report import doctor_blocks, doctor_json

    diagnostics = examine_setup(open_project(), offline)
    has_failed = any(diagnostic.severity == "error" for diagnostic in diagnostics)
    return CommandResult(
        blocks=doctor_blocks(diagnostics),
        document=doctor_json(diagnostics, has_failed),
        exit_code=Exit.FAILED if has_failed else Exit.DONE,
    )
