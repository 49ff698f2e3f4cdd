"""The `ci` commands: steps of the generated workflows, which nobody needs to type."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatewright.commands.options import Base, Junit, Results, Summary, Triggers, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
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
    from gatewright.features.ci.inspections import inspections
    from gatewright.features.ci.jobs import gate_outputs
    from gatewright.features.ci.results import awaited
    from gatewright.features.gating.report import agenda_lines, inspection_lines
    from gatewright.features.gating.saving import append_text
    from gatewright.gates.planning import plan_gates

    output.choose(as_json=False, format="github")
    project = open_project()
    ids, inspects = gates.replace(",", " ").split(), bool(base and project.inspections)
    gate_plan = plan_gates(project, ids, base, trigger, may_be_none=inspects)
    verdicts = awaited(project, gate_plan)
    if gate_plan.base:
        found = [*inspections(project, gate_plan.base.commit)]
        verdicts = verdicts.model_copy(update={"inspections": found})
    output.show(agenda_lines(gate_plan.preflights) if gate_plan.preflights else ())
    output.show(line for each in verdicts.inspections for line in inspection_lines(each))
    output.document(verdicts.model_dump(mode="json"), results)
    append_text(outputs, gate_outputs(project, gate_plan.gates_to_run))


def plan_refresh(outputs: Outputs, gates: GateList = "") -> None:
    """Share out the baselines to record among jobs."""
    from gatewright.features.ci.jobs import refresh_outputs
    from gatewright.features.gating.saving import append_text

    output.choose(as_json=False, format="github")
    project = open_project()
    append_text(
        outputs, refresh_outputs(project, project.select_gates(gates.replace(",", " ").split()))
    )


def verdict(
    plan: Annotated[Path, Argument(metavar="PLAN", help="The results of `ci plan`.")],
    folder: Folder,
    summary: Summary = None,
    junit: Junit = None,
    results: Results = None,
) -> Exit:
    """Join the jobs' results into one verdict."""
    from gatewright.features.ci.results import completed, read_document
    from gatewright.features.gating.publishing import publish
    from gatewright.features.gating.report import gate_lines
    from gatewright.gates.verdict import Verdicts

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
    from gatewright.features.ci.comment import update_pull_requests

    for done in update_pull_requests(verdicts, key, label):
        output.say(done)


def propose(folder: Folder, summary: Summary = None) -> None:
    """Open a pull request with the refreshed baselines."""
    from gatewright.features.ci import proposal
    from gatewright.features.gating.saving import append_text
    from gatewright.features.gating.summary import refresh_summary
    from gatewright.output.markdown_text import COMMENT_BYTES

    if not (diffs := proposal.read_diffs(folder)):
        message, hint = "no job handed on a baseline", "run all the workflow's jobs again"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint))
    text = refresh_summary(diffs, COMMENT_BYTES)
    if summary:
        append_text(summary, text)
    url = proposal.propose(Path.cwd(), folder, diffs, text)
    output.say(done := f"Opened {url}" if url else "Nothing changed, so no pull request is needed.")
    if summary:
        append_text(summary, f"\n{done}\n")
