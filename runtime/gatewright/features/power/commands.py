"""Commands that work from stored results and run no trial."""

from typing import Annotated

from typer import Option

from gatewright.commands.options import Gates, Json, open_project
from gatewright.commands.output import output


def power(
    gates: Gates = None,
    pull_requests: Annotated[
        int | None,
        Option(min=1, max=100_000, metavar="N", help="How many to simulate for each figure."),
    ] = None,
    json: Json = False,
) -> None:
    """Show what gates can detect, and what a check costs."""
    from gatewright.features.power.power import power_of, statistical_gates
    from gatewright.features.power.report import power_lines
    from gatewright.gates.baselines.baseline import require_baseline

    plan = open_project()
    chosen = statistical_gates(plan, gates or ())
    baselines = [require_baseline(gate.baseline_file) for gate in chosen]
    results = []
    for gate, baseline in zip(chosen, baselines, strict=True):
        results.append(power_of(plan, gate, baseline, pull_requests))
        output.show(power_lines(results[-1]))
    output.document({"gates": [result.model_dump(mode="json") for result in results]})
