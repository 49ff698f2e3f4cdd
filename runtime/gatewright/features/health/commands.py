"""Commands that decide whether a result may be kept, or may ship."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from gatewright.commands.options import Json, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    pass

from typing import Literal

from gatewright.commands.options import Gates, RunsDir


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
    from gatewright.features.health.readiness import concerns, fails
    from gatewright.features.health.report import concern_json, concern_lines

    plan = open_project()
    found = concerns(plan, plan.select_gates(gates) if gates else None, runs_dir or plan.runs_dir)
    has_failed = fails(found, threshold := fail_on or plan.check.fail_on)
    output.show(concern_lines(found))
    told = {"verdict": "fail" if has_failed else "pass", "fail_on": threshold}
    output.document({**told, "findings": [*map(concern_json, found)]})
    return Exit.FAILED if has_failed else Exit.DONE


def status(gates: Gates = None, runs_dir: RunsDir = None, json: Json = False) -> None:
    """Show where each gate stands, and the next step."""
    from gatewright.features.health.report import status_lines
    from gatewright.features.health.status import project_steps, statuses

    plan = open_project()
    chosen = plan.select_gates(gates or ())
    found, steps = statuses(plan, chosen, runs_dir or plan.runs_dir), project_steps(plan, chosen)
    output.show(status_lines(found, steps))
    output.document({"gates": [e.model_dump(mode="json") for e in found], "next_steps": steps})


def doctor(
    offline: Annotated[bool, Option("--offline", help="Ask no endpoint.")] = False,
    json: Json = False,
) -> Exit:
    """Check that the project can run on this machine."""
    from gatewright.features.health.doctor import examine_setup
    from gatewright.output.lines import table
    from gatewright.output.text import excerpt

    found = examine_setup(open_project(), offline)
    rows = [(each.state, each.subject, excerpt(each.message, 400)) for each in found]
    output.show(table([("result", "of", ""), *rows], indent=""))
    has_failed = any(each.state == "fail" for each in found)
    checks = [each.model_dump() for each in found]
    output.document({"verdict": "fail" if has_failed else "pass", "checks": checks})
    return Exit.FAILED if has_failed else Exit.DONE
