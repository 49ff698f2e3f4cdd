"""The `baseline` commands."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from gatewright.cli.options import Concurrency, Gates, Json, RunsDir, open_project, running
from gatewright.cli.output import Exit, output

if TYPE_CHECKING:
    from gatewright.gates.refresh import BaselineDiff


def update(
    gates: Gates = None,
    accept: Annotated[
        str | None, Option(metavar="REASON", help="Record why a lower bar is intended.")
    ] = None,
    base: Annotated[
        str | None,
        Option(
            metavar="REF",
            help="The commit whose bar --accept replaces. "
            "By default, the merge base with the default branch.",
        ),
    ] = None,
    new_cases: Annotated[
        bool,
        Option(
            "--new-cases", help="Run only added and edited cases. The target must be unchanged."
        ),
    ] = False,
    add_trials: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            metavar="N",
            help="Add N trials a case to the baseline. The target must be unchanged.",
        ),
    ] = None,
    concurrency: Concurrency = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Run gates' targets and write baselines/GATE.json."""
    from gatewright.gates.base_commit import BaseCommit
    from gatewright.gates.baseline import read_baseline
    from gatewright.gates.recording import Extension, kept_cases
    from gatewright.gates.refresh import update_baseline

    if accept is not None and not accept.strip():
        raise BadParameter("give a reason", param_hint="--accept")
    plan = open_project(json)
    chosen = plan.select_gates(gates or ())
    acceptance = (accept.strip(), BaseCommit(plan, base)) if accept else None
    extension = Extension(add_trials or 0) if new_cases or add_trials else None
    for gate in chosen if extension else ():
        # Refuse before any trial is paid for.
        kept_cases(plan, gate, read_baseline(gate.baseline_file))
    with running(concurrency, runs_dir) as settings:
        diffs = [update_baseline(plan, gate, settings, acceptance, extension) for gate in chosen]
    return _report(diffs)


def diff(
    gates: Gates = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Run nothing; compare the files with those of this commit."),
    ] = None,
    concurrency: Concurrency = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Run gates' targets and show what `update` would change."""
    from gatewright.gates.base_commit import BaseCommit
    from gatewright.gates.refresh import diff_baseline

    plan = open_project(json)
    chosen = plan.select_gates(gates or ())
    commit = None if base is None else BaseCommit(plan, base)
    with running(concurrency, runs_dir) as settings:
        diffs = [diff_baseline(plan, gate, settings, commit) for gate in chosen]
    return _report(diffs)


def _report(diffs: "list[BaselineDiff]") -> Exit:
    from gatewright.reports.baselines import diff_lines

    output.show(line for each in diffs for line in diff_lines(each))
    output.document({"baselines": [each.model_dump(mode="json") for each in diffs]})
    return Exit.UNKNOWN if any(each.unknown for each in diffs) else Exit.DONE


def show(gates: Gates = None, json: Json = False) -> Exit:
    """Print baselines."""
    from gatewright.gates.baseline import how_to_record, read_baseline
    from gatewright.reports.baselines import baseline_lines

    chosen = open_project(json).select_gates(gates or ())
    found = {gate.id: read_baseline(gate.baseline_file) for gate in chosen}
    for id, baseline in found.items():
        if baseline:
            output.show(baseline_lines(baseline))
        else:
            output.say(f"Baseline {id}: {how_to_record(id)}")
    missing = [id for id, baseline in found.items() if baseline is None]
    baselines = [baseline.model_dump(mode="json") for baseline in found.values() if baseline]
    output.document({"baselines": baselines, "missing": missing})
    return Exit.UNKNOWN if missing else Exit.DONE
