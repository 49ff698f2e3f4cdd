"""The `power` command."""

from typing import Annotated

from typer import Option

from gatewright.commands.options import Gates, Json, open_project
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult


def power(
    gates: Gates = None,
    pull_requests: Annotated[
        int | None,
        Option(min=1, max=100_000, metavar="N", help="How many to simulate for each figure."),
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Show what gates can detect, and what a check costs."""
    from gatewright.features.power.estimate import estimate_power, select_statistical_gates
    from gatewright.features.power.report import power_blocks
    from gatewright.gates.baselines.baseline import require_baseline

    plan = open_project()
    selected = select_statistical_gates(plan, gates or ())
    baselines = [require_baseline(gate.baseline_file) for gate in selected]
    documents = []
    for gate, baseline in zip(selected, baselines, strict=True):
        estimate = estimate_power(plan, gate, baseline, pull_requests)
        # A gate takes seconds to simulate, so each is shown as soon as it is done.
        output.show(power_blocks(estimate))
        documents.append(estimate.model_dump(mode="json"))
    return CommandResult(document={"gates": documents})
