"""Commands that decide whether a result may be kept, or may ship."""

from typing import Annotated, Literal

from typer import Option

from gatewright.cli.options import Gates, Json, Run, RunsDir, examine, open_project
from gatewright.cli.output import Exit, output


def check(
    gates: Gates = None,
    fail_on: Annotated[
        Literal["info", "warning", "critical", "none"] | None,
        Option(help="The mildest severity that exits 3. By default, critical."),
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Look for what would make the results untrustworthy."""
    from gatewright.release.readiness import concerns, fails
    from gatewright.reports.releases import concern_json, concern_lines

    plan = open_project(json)
    found = concerns(plan, plan.select_gates(gates) if gates else None, runs_dir or plan.runs_dir)
    has_failed = fails(found, threshold := fail_on or plan.check.fail_on)
    output.show(concern_lines(found))
    told = {"verdict": "fail" if has_failed else "pass", "fail_on": threshold}
    output.document({**told, "findings": [*map(concern_json, found)]})
    return Exit.FAILED if has_failed else Exit.DONE


def status(gates: Gates = None, runs_dir: RunsDir = None, json: Json = False) -> None:
    """Show where each gate stands, and the next step."""
    from gatewright.release.status import project_steps, statuses
    from gatewright.reports.releases import status_lines

    plan = open_project(json)
    chosen = plan.select_gates(gates or ())
    found, steps = statuses(plan, chosen, runs_dir or plan.runs_dir), project_steps(plan, chosen)
    output.show(status_lines(found, steps))
    output.document({"gates": [e.model_dump(mode="json") for e in found], "next_steps": steps})


def promote(
    run: Run = "latest",
    gate: Annotated[str | None, Option(metavar="ID", help="Where several could take it.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Make a stored run the baseline."""
    from gatewright.gates.stored.rejudging import only_gate
    from gatewright.release import promotion
    from gatewright.reports.releases import promotion_lines

    examined = examine(json, run, runs_dir)
    named = gate or (run if run in examined.plan.gates else None)
    found = promotion.promote(examined, only_gate(examined.plan, examined.run, named))
    output.show(promotion_lines(found))
    output.document(found.model_dump(mode="json"))
    verdicts = {each.verdict for each in found.refusals}
    return Exit.FAILED if "fail" in verdicts else Exit.UNKNOWN if verdicts else Exit.DONE
