"""Commands that show and keep stored runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, Run, RunsDir, examine, open_any, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured, counted, suggest

_Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Where to write it.")
]


def report(
    sides: Annotated[
        list[str] | None,
        Argument(metavar="[A] [RUN]", help="A run or a gate, and what to compare it with."),
    ] = None,
    file: _Output = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Write a run, a comparison or a gate as one HTML file."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.features.artifacts.page import page
    from gatewright.output.text import shown_path

    *against, name = sides or ["latest"]
    if against[1:]:
        raise BadParameter("give one run, or A and the run to compare with it")
    examined = examine(name, runs_dir, next(iter(against), None))
    file = file or examined.plan.scratch("report.html")
    write_output(file, page(examined), b"<title>Gatewright report</title>")
    output.say(f"wrote {shown_path(file)}")
    verdict = examined.result.verdict if examined.result else None
    output.document({"file": str(file), "run": examined.run.id, "verdict": verdict})


def list_(runs_dir: RunsDir = None, json: Json = False) -> None:
    """List the stored runs, the latest first."""
    from gatewright.features.artifacts.listing import artifacts
    from gatewright.features.artifacts.report import artifact_lines

    plan = open_any()
    if not (found := artifacts(runs_dir or plan.runs_dir)):
        output.say("No run is stored.")
    output.show(artifact_lines(found))
    output.document({"runs": [each.model_dump(mode="json") for each in found]})


def show(
    run: Run = "latest",
    case: Annotated[str | None, Option(metavar="ID", help="Show this case's trials.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Show a stored run, or the trials of one case."""
    from json import loads

    from gatewright.features.artifacts.report import trial_lines
    from gatewright.features.measuring.report import run_json, run_lines
    from gatewright.gates.stored.stored_trials import StoredTrials
    from gatewright.runtime.records.runs import read_trials
    from gatewright.runtime.records.trial import trial_json

    found = examine(run, runs_dir)
    if case is None:
        outcome = StoredTrials(found.folder, found.run, found.cases).stored_outcome()
        output.show(run_lines(outcome))
        output.document(
            run_json(outcome) | {"verdict": found.result.verdict if found.result else None}
        )
        return
    if case not in found.run.cases:
        message, hint = f"run {found.run.id} has no case `{case}`", suggest(case, found.run.cases)
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    trials = sorted(
        (t for t in read_trials(found.folder) if t.case == case), key=lambda t: t.number
    )
    output.show(line for trial in trials for line in trial_lines(trial))
    output.document({"run": found.run.id, "trials": [loads(trial_json(each)) for each in trials]})


def export(
    run: Run = "latest", file: _Output = None, runs_dir: RunsDir = None, json: Json = False
) -> None:
    """Write a run as one zip file, with all that is needed to judge it again."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.features.release.evidence import bundle_of
    from gatewright.output.text import shown_path

    found = examine(run, runs_dir)
    write_output(file := file or Path(f"{found.run.id}.zip"), bundle_of(found), b"run.json")
    output.say(f"wrote {shown_path(file)}")
    verdict = found.result.verdict if found.result else None
    output.document({"file": str(file), "run": found.run.id, "verdict": verdict})


def judge(run: Run = "latest", runs_dir: RunsDir = None, json: Json = False) -> Exit:
    """Judge a bundle or a stored run again, from its trials and by the bar that it had."""
    from gatewright.features.gating.publishing import publish
    from gatewright.features.gating.report import gate_lines
    from gatewright.gates.stored.rejudging import rejudge
    from gatewright.gates.verdict import Verdicts

    found = examine(run, runs_dir)
    if found.judged is None:
        raise NotMeasured(f"no gate has judged run {found.run.id}, so it has no bar")
    result = rejudge(found.folder, found.run, found.judged, found.cases)
    result = result.model_copy(update={"run": run})
    output.show(gate_lines(result))
    if result.verdict != (stored := found.judged.result.verdict):
        output.say(f"warning: the verdict that is stored with it is {stored}")
    verdicts = Verdicts(format=1, trigger=None, base=result.base, gates=[result], skipped=[])
    return publish(verdicts, None, None, None)


def prune(
    keep: Annotated[int, Option(min=0, metavar="N", help="Keep the latest N runs.")] = 20,
    days: Annotated[
        int, Option(min=0, max=36_500, metavar="N", help="Also keep those of the last N days.")
    ] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Delete old runs, but none that a baseline came from."""
    from gatewright.features.artifacts import listing as artifacts
    from gatewright.features.artifacts.report import artifact_lines, size

    plan = open_any()
    found = artifacts.prunable(plan, runs_dir or plan.runs_dir, keep, days)
    if not dry_run:
        artifacts.prune(found)
    output.show(artifact_lines(found))
    freed = sum(each.bytes for each in found)
    output.say(
        f"{'Would delete' if dry_run else 'Deleted'} {counted(len(found), 'run')}, {size(freed)}"
    )
    output.document({"pruned": [each.id for each in found], "bytes": freed, "dry_run": dry_run})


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
    from gatewright.features.artifacts.report import difference_lines
    from gatewright.gates.differences import differences
    from gatewright.gates.stored.lookup import LATEST, best_run, find_stored

    names = sides or [LATEST]
    if len(names) != (1 if best else 2):
        raise BadParameter("give A and B, or --best and at most B")
    plan = open_project()
    folder = runs_dir or plan.runs_dir
    found = [find_stored(plan, folder, name) for name in names]
    result = differences(best_run(folder, found[0]) if best else found[0], found[-1])
    output.show(difference_lines(result, best))
    output.document(result.model_dump(mode="json"))
    return Exit.UNKNOWN if result.unknown else Exit.DONE
