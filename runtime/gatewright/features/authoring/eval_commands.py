"""The `evals` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import EvalId, Json, NoWriter, RunsDir, WriterMode, open_project
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Line, state

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.runtime.records.runs import Run

_DEFAULT_COUNT = 10


def generate(
    brief: Annotated[str, Argument(metavar="BRIEF", help="The id of a final brief.")],
    id: Annotated[str | None, Option("--id", metavar="ID", help="By default, the brief's.")] = None,
    count: Annotated[
        int | None,
        Option(min=1, max=500, metavar="N", help=f"Cases to ask of the writer: {_DEFAULT_COUNT}."),
    ] = None,
    offline: NoWriter = False,
    mode: WriterMode = "live",
    json: Json = False,
) -> CommandResult:
    """Write a draft eval, and a gate for it, from a brief."""
    from gatewright.compiler.drafts import as_id
    from gatewright.features.authoring.evals import draft_eval
    from gatewright.features.authoring.report import new_cases_blocks, new_cases_json

    plan = open_project()
    if plan.writer and not offline:
        writer_count = count or _DEFAULT_COUNT
    elif count:
        raise BadParameter("it needs the Project's `writer`", param_hint="--count")
    else:
        writer_count = 0

    eval_id = as_id(id or brief)
    drafts, new = draft_eval(plan, plan.brief(brief), eval_id, writer_count, mode)
    files = write(drafts)
    writer_never_answered = writer_count > 0 and len(new.writer_failures) == writer_count
    return CommandResult(
        blocks=new_cases_blocks(eval_id, new),
        document=new_cases_json(eval_id, new, files),
        exit_code=Exit.UNKNOWN if writer_never_answered else Exit.DONE,
    )


def expand(
    eval: EvalId,
    run: Annotated[
        str | None,
        Option("--run", metavar="RUN", help="By default, the eval's latest, if no traces."),
    ] = None,
    traces: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Recorded traces. Repeatable."),
    ] = None,
    offline: NoWriter = False,
    mode: WriterMode = "live",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Add draft cases from its brief, failures and traces."""
    from gatewright.features.authoring.expanding import append_cases, draft_more_cases
    from gatewright.features.authoring.report import new_cases_blocks, new_cases_json
    from gatewright.output.text import shown_path

    plan = open_project()
    eval_id = plan.eval(eval).id
    source_run = _run_to_expand_from(plan, eval_id, run, runs_dir or plan.runs_dir, bool(traces))
    writer_mode = mode if plan.writer and not offline else None
    new = draft_more_cases(plan, eval_id, source_run, traces or (), writer_mode)

    blocks = list(new_cases_blocks(eval_id, new))
    if not new.cases:
        exit_code = Exit.UNKNOWN if new.writer_failures else Exit.DONE
        return CommandResult(blocks, new_cases_json(eval_id, new, []), exit_code)
    file = shown_path(append_cases(plan, eval_id, new.cases))
    return CommandResult([Line(f"wrote {file}"), *blocks], new_cases_json(eval_id, new, [file]))


def review(eval: EvalId, json: Json = False) -> CommandResult:
    """Show an eval's cases, their weaknesses, and what a person must settle."""
    from gatewright.features.authoring.report import review_blocks, review_json
    from gatewright.features.authoring.reviewing import review_eval
    from gatewright.runtime.records.redaction import Redactor

    plan = open_project()
    eval_review = review_eval(plan, plan.eval(eval))
    redactor = Redactor(plan)
    blocks = review_blocks(eval_review, redactor)
    return CommandResult(blocks, lambda: review_json(eval_review, redactor))


def approve(eval: EvalId, json: Json = False) -> CommandResult:
    """Approve an eval as it is now. Any later edit voids that."""
    from gatewright.features.authoring.reviewing import reasons_not_to_approve
    from gatewright.gates import approval
    from gatewright.output.text import shown_path

    plan = open_project()
    refusals = reasons_not_to_approve(plan, plan.eval(eval))
    if refusals:
        file = None
        lines = [Line(state("fail"), ": ", refusal) for refusal in refusals]
        lines.append(Line("It is not approved."))
    else:
        file = shown_path(approval.approve(plan, plan.eval(eval)))
        lines = [Line(f"wrote {file}; commit it with the eval")]
    document = {"eval": eval, "approved": not refusals, "file": file, "refusals": refusals}
    return CommandResult(lines, document, Exit.FAILED if refusals else Exit.DONE)


def _run_to_expand_from(
    plan: "Plan", eval_id: str, run_name: str | None, runs_dir: Path, has_traces: bool
) -> "Run | None":
    """Return the run that is named, or else the eval's latest.

    None is needed if there are traces, or if the eval has a brief and has never run.
    """
    from gatewright.gates.stored.lookup import find_run
    from gatewright.runtime.records.runs import finished_runs

    if not run_name:
        if has_traces:
            return None
        has_run = any(run.eval == eval_id for run in finished_runs(runs_dir))
        if plan.declared_eval(eval_id).manifest.brief and not has_run:
            return None
    _, run = find_run(runs_dir, run_name or "latest", plan, lambda run: run.eval == eval_id)
    if run.eval != eval_id:
        raise BadParameter(f"that run is of the eval `{run.eval}`", param_hint="--run")
    return run
