"""The commands `report` and `compare`, and those of the group `artifacts`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, Run, RunsDir, examine, open_any, open_project
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Line, state
from gatewright.output.text import shown_path
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured, suggest

if TYPE_CHECKING:
    from gatewright.gates.stored.stored_run import StoredRun

_OutputFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Where to write it.")
]

_OUTDATED = ": the commit or the files have changed since this check; run `gatewright gate` again"


def report(
    sides: Annotated[
        list[str] | None,
        Argument(metavar="[A] [RUN]", help="A run or a gate, and what to compare it with."),
    ] = None,
    file: _OutputFile = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Write a check, a run or a comparison as one HTML file."""
    from gatewright.features.artifacts.page import page_of_check, page_of_run, write_page
    from gatewright.gates.stored.checks import is_outdated, latest_check
    from gatewright.gates.stored.lookup import LATEST
    from gatewright.gates.stored.stored_run import StoredRun

    *others, name = sides or [LATEST]
    if len(others) > 1:
        raise BadParameter("give one run, or A and the run to compare with it")
    plan = open_any()
    runs_dir = runs_dir.resolve() if runs_dir else plan.runs_dir
    verdicts = None if sides else latest_check(runs_dir)
    warnings = []
    if verdicts:
        if is_outdated(plan, runs_dir):
            warnings.append(Line(state("warning"), _OUTDATED))
        # The runs have their own cases, which need the memory of the project's.
        plan = plan.without_cases()
        page = page_of_check(plan, runs_dir, verdicts, warnings)
    else:
        stored = StoredRun.named(plan, runs_dir, name, *others).without_cases_of_project()
        plan = stored.plan
        page = page_of_run(stored)
    file = file or plan.scratch("report.html")
    write_page(file, page)
    result = _written_file_result(file, page.run, page.gate_verdict)
    return result._replace(blocks=[*result.blocks, *warnings])


def list_(runs_dir: RunsDir = None, json: Json = False) -> CommandResult:
    """List the stored runs, the latest first."""
    from gatewright.features.artifacts.listing import RunListing, list_runs
    from gatewright.features.artifacts.report import listing_report

    plan = open_any()
    runs = list_runs(runs_dir or plan.runs_dir)
    return CommandResult(listing_report(runs), RunListing(runs=runs))


def show(
    run: Run = "latest",
    case: Annotated[str | None, Option(metavar="ID", help="Show this case's trials.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Show a stored run, or the trials of one case."""
    stored = examine(run, runs_dir)
    if case is None:
        return _show_run(stored)
    return _show_case(stored, case)


def export(
    run: Run = "latest", file: _OutputFile = None, runs_dir: RunsDir = None, json: Json = False
) -> CommandResult:
    """Write a run as one zip file, with all that is needed to judge it again."""
    from gatewright.compiler.repository.files import write_output
    from gatewright.features.release.bundling import bundle_of

    stored = examine(run, runs_dir)
    file = file or Path(f"{stored.run.id}.zip")
    write_output(file, bundle_of(stored), mark=b"run.json")
    return _written_file_result(file, stored.run.id, _verdict_of(stored))


def judge(run: Run = "latest", runs_dir: RunsDir = None, json: Json = False) -> CommandResult:
    """Judge a bundle or a stored run again, from its trials and by the bar that it had."""
    from gatewright.features.gating.publishing import publish_verdicts
    from gatewright.features.gating.report import gate_blocks
    from gatewright.gates.stored.rejudging import rejudge
    from gatewright.gates.verdict import Verdicts

    stored = examine(run, runs_dir)
    if stored.judged is None:
        raise NotMeasured(f"no gate has judged run {stored.run.id}, so it has no bar")
    result = rejudge(stored.folder, stored.run, stored.judged, stored.cases)
    # The report points to the run by the user's name for it, which may be a bundle's path.
    result = result.model_copy(update={"run": run})

    blocks = list(gate_blocks(result))
    stored_verdict = stored.judged.result.verdict
    if result.verdict != stored_verdict:
        blocks.append(Line(f"warning: the verdict that is stored with it is {stored_verdict}"))
    verdicts = Verdicts(format=1, trigger=None, base=result.base, gates=[result], skipped=[])
    published = publish_verdicts(verdicts)
    return published._replace(blocks=[*blocks, *published.blocks])


def prune(
    keep: Annotated[int, Option(min=0, metavar="N", help="Keep the latest N runs.")] = 20,
    days: Annotated[
        int, Option(min=0, max=36_500, metavar="N", help="Also keep those of the last N days.")
    ] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Delete old runs, but none that a baseline came from, and old environments."""
    from gatewright.features.artifacts.pruning import (
        PruneResult,
        delete_runs,
        prunable_environments,
        prunable_runs,
    )
    from gatewright.features.artifacts.report import prune_report

    plan = open_any()
    runs_dir = runs_dir or plan.runs_dir
    runs = prunable_runs(plan, runs_dir, keep, days)
    environments = prunable_environments(plan, keep, days)
    result = PruneResult(
        pruned=[run.id for run in runs],
        bytes=sum(run.bytes for run in runs) + sum(each.bytes for each in environments),
        dry_run=dry_run,
        environments=[environment.folder.name for environment in environments],
    )
    if not dry_run:
        delete_runs(runs_dir, runs)
        for environment in environments:
            environment.delete_unless_in_use()
    return CommandResult(prune_report(runs, result), result)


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
) -> CommandResult:
    """Show how B differs from A, for any two runs or baselines."""
    from gatewright.features.artifacts.comparison_report import comparison_report
    from gatewright.gates.differences import differences
    from gatewright.gates.stored.lookup import LATEST, best_run, find_stored

    names = sides or [LATEST]
    if len(names) != (1 if best else 2):
        raise BadParameter("give A and B, or --best and at most B")
    plan = open_project()
    runs_dir = runs_dir or plan.runs_dir
    if best:
        after = find_stored(plan, runs_dir, names[0])
        before = best_run(runs_dir, after)
    else:
        before = find_stored(plan, runs_dir, names[0])
        after = find_stored(plan, runs_dir, names[1])

    result = differences(before, after)
    exit_code = Exit.UNKNOWN if result.unknown else Exit.DONE
    return CommandResult(comparison_report(result, is_against_best=best), result, exit_code)


def _show_run(stored: "StoredRun") -> CommandResult:
    from gatewright.features.measuring.report import run_blocks, run_document
    from gatewright.gates.stored.stored_trials import StoredTrials

    outcome = StoredTrials(stored.folder, stored.run, stored.cases).stored_outcome()
    document = {**run_document(outcome), "verdict": _verdict_of(stored)}
    return CommandResult(run_blocks(outcome), document)


def _show_case(stored: "StoredRun", case: str) -> CommandResult:
    from json import loads

    from gatewright.features.artifacts.trial_report import trials_report
    from gatewright.runtime.records.runs import read_trials
    from gatewright.runtime.records.trial import trial_json

    run = stored.run
    if case not in run.cases:
        message = f"run {run.id} has no case `{case}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, suggest(case, run.cases)))
    trials = [trial for trial in read_trials(stored.folder) if trial.case == case]
    trials.sort(key=lambda trial: trial.number)
    document = {"run": run.id, "trials": [loads(trial_json(trial)) for trial in trials]}
    return CommandResult(trials_report(trials, stored.cases.cases.get(case)), document)


def _written_file_result(file: Path, run_id: str | None, verdict: str | None) -> CommandResult:
    """Return the result of a command that has written a run to one file."""
    document = {"file": str(file), "run": run_id, "verdict": verdict}
    return CommandResult([Line(f"wrote {shown_path(file)}")], document)


def _verdict_of(stored: "StoredRun") -> str | None:
    return stored.result.verdict if stored.result else None
