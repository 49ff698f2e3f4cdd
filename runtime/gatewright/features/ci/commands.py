"""The `ci` commands: steps of the generated workflows, which nobody needs to type."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatewright.commands.options import Base, Junit, Results, Summary, Triggers, open_project
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult
from gatewright.output.blocks import Block, Line
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, counted

_GateList = Annotated[str, Option(metavar="IDS", help="Parted by spaces or commas.")]
_Outputs = Annotated[
    Path,
    Option(
        metavar="FILE",
        envvar=["GATEWRIGHT_OUTPUTS", "GITHUB_OUTPUT"],
        help="Append the step's outputs here.",
    ),
]
_Folder = Annotated[Path, Argument(metavar="FOLDER", help="What the jobs of the matrix handed on.")]

_RERUN_HINT = "run all the workflow's jobs again"


def fetch(
    base: Annotated[str, Argument(metavar="COMMIT", help="The base commit.")],
    lfs: Annotated[bool, Option("--lfs", help="Fetch its files in Git LFS too.")] = False,
    gates: _GateList = "",
    no_history: Annotated[
        bool, Option("--no-history", help="Leave out the commits of the gates' old agents.")
    ] = False,
) -> CommandResult:
    """Fetch what the checkout lacks of the base commit, and of the old agents in its history."""
    from gatewright.compiler.repository.paths import find_repository
    from gatewright.compiler.resolving.resolve import load_plan
    from gatewright.features.ci.fetching import fetch_commit, fetch_old_agents

    output.diagnose(fetch_commit(find_repository(Path.cwd()), base, has_lfs=lfs))
    if no_history:
        return CommandResult()
    # What is wrong with the project, or that there is none here, is for the gate to say.
    with suppress(BadInput):
        project = load_plan(Path.cwd())
        ids = _split_ids(gates)
        chosen = [gate for gate in project.gates.values() if gate.id in ids or not ids]
        output.diagnose(fetch_old_agents(project, chosen, base, has_lfs=lfs))
    return CommandResult()


def plan(
    outputs: _Outputs,
    base: Base = None,
    trigger: Triggers = None,
    gates: _GateList = "",
    results: Results = None,
) -> CommandResult:
    """Inspect the files, choose the gates to run, and share them out among jobs."""
    from gatewright.features.ci.inspections import inspect_files
    from gatewright.features.ci.jobs import gate_outputs
    from gatewright.features.gating.pending import pending_verdicts
    from gatewright.features.gating.report import gate_plan_blocks, inspection_blocks
    from gatewright.features.gating.saving import (
        append_text,
        reporting_even_on_error,
        write_document,
    )
    from gatewright.gates.planning import plan_gates

    _choose_github_format()
    project = open_project()
    has_inspections = bool(base and project.inspections)
    gate_plan = plan_gates(project, _split_ids(gates), base, trigger, may_be_none=has_inspections)
    verdicts = pending_verdicts(project, gate_plan, "its job left no result; see that job's log")
    if gate_plan.base:
        inspections = inspect_files(project, gate_plan.base)
        verdicts = verdicts.model_copy(update={"inspections": inspections})

    blocks: list[Block] = []
    if gate_plan.preflights:
        blocks.extend(gate_plan_blocks(gate_plan.preflights))
    for inspection in verdicts.inspections:
        blocks.extend(inspection_blocks(inspection))
    result = CommandResult(blocks)
    with reporting_even_on_error(result):
        if results:
            write_document(results, verdicts)
        append_text(outputs, gate_outputs(project, gate_plan.gates_to_run, gate_plan.base_commit))
    return result


def prepare(base: Base = None, gates: _GateList = "") -> CommandResult:
    """Build the environments of earlier locks that these gates may need."""
    from gatewright.gates.check import prepare_gate
    from gatewright.gates.planning import plan_gates
    from gatewright.runtime.running.copies import NotBuilt

    project = open_project()
    gate_plan = plan_gates(project, _split_ids(gates), base, None)
    for planned in gate_plan.gates_to_run:
        try:
            prepare_gate(project, gate_plan, planned)
        except NotBuilt as error:
            # The gate may pass without it, and says so itself if it does not.
            output.show([Line(f"{planned.gate.id}: {error}")])
    return CommandResult()


def keep(
    runs: Annotated[Path, Argument(metavar="RUNS", help="The folder of this job's runs.")],
    store: Annotated[Path, Argument(metavar="FOLDER", help="That for `gate --earlier-runs`.")],
) -> CommandResult:
    """Gather the runs whose evidence a later attempt may continue."""
    from gatewright.gates.reruns.keeping import keep_attempts

    kept = keep_attempts(runs, store)
    return CommandResult([Line(f"Kept {counted(kept, 'run')} for a later attempt.")])


def plan_refresh(outputs: _Outputs, gates: _GateList = "") -> CommandResult:
    """Share out the baselines to record among jobs."""
    from gatewright.features.ci.jobs import refresh_outputs
    from gatewright.features.gating.saving import append_text

    _choose_github_format()
    project = open_project()
    chosen_gates = project.select_gates(_split_ids(gates))
    append_text(outputs, refresh_outputs(project, chosen_gates))
    return CommandResult()


def verdict(
    plan: Annotated[Path, Argument(metavar="PLAN", help="The results of `ci plan`.")],
    folder: _Folder,
    summary: Summary = None,
    junit: Junit = None,
    results: Results = None,
) -> CommandResult:
    """Join the jobs' results into one verdict."""
    from gatewright.features.ci.documents import join_job_results, read_document
    from gatewright.features.gating.publishing import publish_verdicts
    from gatewright.features.gating.report import gate_blocks
    from gatewright.gates.verdict import Verdicts

    _choose_github_format()
    pending = read_document(plan, Verdicts)
    if pending is None:
        message = "cannot read the plan"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, _RERUN_HINT, Location(plan)))
    verdicts = join_job_results(pending, folder)
    # As in `gate`, these are shown before any file is written, since that may fail.
    for gate_result in verdicts.gates:
        if gate_result.runs:
            output.show(gate_blocks(gate_result))
    return publish_verdicts(verdicts, summary=summary, junit=junit, results=results)


def report(
    verdicts: Annotated[Path, Argument(metavar="FILE", help="The results of `ci verdict`.")],
    runs: Annotated[Path, Argument(metavar="RUNS", help="The folder with the runs of all jobs.")],
    page: Annotated[Path, Argument(metavar="PAGE", help="The HTML file to write.")],
) -> CommandResult:
    """Write one HTML report of the jobs' verdicts and runs."""
    from gatewright.compiler.resolving.resolve import empty_plan
    from gatewright.features.artifacts.page import page_of_check, write_page
    from gatewright.features.ci.documents import read_document
    from gatewright.gates.verdict import Verdicts
    from gatewright.output.hiding import hide_secrets_of

    # This job has not installed the project, and the runs hold all that is shown.
    project = empty_plan(Path.cwd())
    hide_secrets_of(project)
    joined = read_document(verdicts, Verdicts)
    if joined is None:
        message = "cannot read the verdicts"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, _RERUN_HINT, Location(verdicts)))
    write_page(page, page_of_check(project, runs, joined))
    return CommandResult([Line(f"wrote {page}")])


def comment(
    verdicts: Annotated[Path, Argument(metavar="FILE", help="The results of `ci verdict`.")],
    key: Annotated[
        str | None, Option(envvar="GATEWRIGHT_COMMENT", help="Keep the comment with this key.")
    ] = None,
    label: Annotated[
        str | None, Option(envvar="GATEWRIGHT_LABEL", help="Set this while a live eval is owed.")
    ] = None,
) -> CommandResult:
    """Update the comment and label of the pull request that a run checked."""
    from gatewright.features.ci.comment import update_pull_requests

    # Each step is shown once it is done, since GitHub may refuse the next.
    for step in update_pull_requests(verdicts, key, label):
        output.show([Line(step)])
    return CommandResult()


def propose(folder: _Folder, summary: Summary = None) -> CommandResult:
    """Open a pull request with the refreshed baselines."""
    from gatewright.features.ci.proposal import propose_refresh, read_diffs
    from gatewright.features.ci.refresh_summary import render_refresh_summary
    from gatewright.features.gating.saving import append_text, reporting_even_on_error
    from gatewright.output.markdown import COMMENT_BYTES

    diffs = read_diffs(folder)
    if not diffs:
        raise BadInput(Diagnostic(Code.BAD_RUN, "no job handed on a baseline", _RERUN_HINT))
    text = render_refresh_summary(diffs, COMMENT_BYTES)
    if summary:
        append_text(summary, text)

    url = propose_refresh(Path.cwd(), folder, diffs, text)
    outcome = f"Opened {url}" if url else "Nothing changed, so no pull request is needed."
    result = CommandResult([Line(outcome)])
    if summary:
        with reporting_even_on_error(result):
            append_text(summary, f"\n{outcome}\n")
    return result


def _choose_github_format() -> None:
    """Print as `--format github` does, so that diagnostics and verdicts become annotations."""
    output.choose(as_json=False, format="github")


def _split_ids(gates: str) -> list[str]:
    return gates.replace(",", " ").split()
