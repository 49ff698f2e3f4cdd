"""Commands that work from stored results and run no trial."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from gatewright.cli.options import Gates, Json, RunsDir, open_project
from gatewright.cli.output import Exit, output


def compare(
    sides: Annotated[
        list[str] | None,
        Argument(
            metavar="A B",
            help="Each is a gate's id (its baseline), a run's id, `latest`, or a path.",
        ),
    ] = None,
    best: Annotated[
        bool,
        Option("--best", help="Take as A the best run like B. B is `latest` unless it is given."),
    ] = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Show how B differs from A, for any two runs or baselines."""
    from gatewright.gates.comparing.differences import differences
    from gatewright.gates.stored.finding import LATEST, best_run, find_stored
    from gatewright.reports.analysis import difference_lines

    names = sides or [LATEST]
    if len(names) != (1 if best else 2):
        raise BadParameter("give A and B, or --best and at most B")
    plan = open_project(json)
    folder = runs_dir or plan.runs_dir
    found = [find_stored(plan, folder, name) for name in names]
    result = differences(best_run(folder, found[0]) if best else found[0], found[-1])
    output.show(difference_lines(result, best))
    output.document(result.model_dump(mode="json"))
    return Exit.UNKNOWN if result.unknown else Exit.DONE


def power(
    gates: Gates = None,
    pull_requests: Annotated[
        int | None,
        Option(min=1, max=100_000, metavar="N", help="How many to simulate for each figure."),
    ] = None,
    json: Json = False,
) -> None:
    """Show what gates can detect, and what a check costs."""
    from gatewright.gates.baselines.baseline import require_baseline
    from gatewright.gates.planning.power import power_of, statistical_gates
    from gatewright.reports.analysis import power_lines

    plan = open_project(json)
    chosen = statistical_gates(plan, gates or ())
    baselines = [require_baseline(gate.baseline_file) for gate in chosen]
    results = []
    for gate, baseline in zip(chosen, baselines, strict=True):
        results.append(power_of(plan, gate, baseline, pull_requests))
        output.show(power_lines(results[-1]))
    output.document({"gates": [result.model_dump(mode="json") for result in results]})
