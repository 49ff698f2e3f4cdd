"""The `ci` commands: steps of the generated workflows, which nobody needs to type."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatewright.cli.options import Base, Junit, Results, Summary, Triggers, open_project
from gatewright.cli.output import Exit, output
from gatewright.cli.publishing import append, publish
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

GateList = Annotated[str, Option(metavar="IDS", help="Parted by spaces or commas.")]
Outputs = Annotated[
    Path, Option(metavar="FILE", envvar="GITHUB_OUTPUT", help="Append the step's outputs here.")
]
Folder = Annotated[Path, Argument(metavar="FOLDER", help="What the jobs of the matrix handed on.")]


def plan(
    outputs: Outputs,
    base: Base = None,
    trigger: Triggers = None,
    gates: GateList = "",
    results: Results = None,
) -> None:
    """Inspect the files, choose the gates to run, and share them out among jobs."""
    from gatewright.gates.pull_requests.standing import draw_up
    from gatewright.github.inspections import inspections
    from gatewright.github.jobs import gate_outputs
    from gatewright.github.results import awaited
    from gatewright.reports.gates import agenda_lines, inspection_lines

    project = open_project(False, "github")
    ids, inspects = gates.replace(",", " ").split(), bool(base and project.inspections)
    agenda = draw_up(project, ids, base, trigger, may_be_none=inspects)
    verdicts = awaited(project, agenda)
    if agenda.base:
        found = [*inspections(project, agenda.base.commit)]
        verdicts = verdicts.model_copy(update={"inspections": found})
    output.show(agenda_lines(agenda.standings) if agenda.standings else ())
    output.show(line for each in verdicts.inspections for line in inspection_lines(each))
    output.document(verdicts.model_dump(mode="json"), results)
    append(outputs, gate_outputs(project, agenda.due))


def plan_refresh(outputs: Outputs, gates: GateList = "") -> None:
    """Share out the baselines to record among jobs."""
    from gatewright.github.jobs import refresh_outputs

    project = open_project(False, "github")
    append(outputs, refresh_outputs(project, project.select_gates(gates.replace(",", " ").split())))


def verdict(
    plan: Annotated[Path, Argument(metavar="PLAN", help="The results of `ci plan`.")],
    folder: Folder,
    summary: Summary = None,
    junit: Junit = None,
    results: Results = None,
) -> Exit:
    """Join the jobs' results into one verdict."""
    from gatewright.gates.verdict import Verdicts
    from gatewright.github.results import completed, read_document
    from gatewright.reports.gates import gate_lines

    output.choose(False, "github")
    if (planned := read_document(plan, Verdicts)) is None:
        hint = "run all the workflow's jobs again"
        raise BadInput(Diagnostic(Code.BAD_RUN, "cannot read the plan", hint, Location(plan)))
    verdicts = completed(planned, folder)
    output.show(line for result in verdicts.gates if result.runs for line in gate_lines(result))
    return publish(verdicts, summary, junit, results)


def comment(
    verdicts: Annotated[Path, Argument(metavar="FILE", help="The results of `ci verdict`.")],
    key: Annotated[
        str | None, Option(envvar="GATEWRIGHT_COMMENT", help="Keep the comment with this key.")
    ] = None,
    label: Annotated[
        str | None, Option(envvar="GATEWRIGHT_LABEL", help="Set this while a live eval is owed.")
    ] = None,
) -> None:
    """Update the comment and label of the pull request that a run checked."""
    from gatewright.github.comment import update_pull_requests

    for done in update_pull_requests(verdicts, key, label):
        output.say(done)


def propose(folder: Folder, summary: Summary = None) -> None:
    """Open a pull request with the refreshed baselines."""
    from gatewright.github import proposal
    from gatewright.reports.markdown import COMMENT_BYTES
    from gatewright.reports.summary import refresh_summary

    if not (diffs := proposal.read_diffs(folder)):
        message, hint = "no job handed on a baseline", "run all the workflow's jobs again"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint))
    text = refresh_summary(diffs, COMMENT_BYTES)
    append(summary, text)
    url = proposal.propose(Path.cwd(), folder, diffs, text)
    output.say(done := f"Opened {url}" if url else "Nothing changed, so no pull request is needed.")
    append(summary, f"\n{done}\n")
