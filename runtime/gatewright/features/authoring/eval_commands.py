"""The `evals` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import EvalId, Json, NoWriter, RunsDir, WriterMode, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    from gatewright.features.authoring.generating import Generated

_MORE = 10


def generate(
    brief: Annotated[str, Argument(metavar="BRIEF", help="The id of a final brief.")],
    id: Annotated[str | None, Option("--id", metavar="ID", help="By default, the brief's.")] = None,
    count: Annotated[
        int | None,
        Option(min=1, max=500, metavar="N", help=f"Cases to ask of the writer: {_MORE}."),
    ] = None,
    offline: NoWriter = False,
    mode: WriterMode = "live",
    json: Json = False,
) -> Exit:
    """Write a draft eval, and a gate for it, from a brief."""
    from gatewright.compiler.drafts import as_id
    from gatewright.features.authoring import generating

    plan = open_project()
    if count and (offline or not plan.writer):
        raise BadParameter("it needs the Project's `writer`", param_hint="--count")
    more, id = 0 if offline or not plan.writer else count or _MORE, as_id(id or brief)
    drafts, found = generating.generate(plan, plan.brief(brief), id, more, mode)
    return _report(id, found, write(drafts), more)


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
) -> Exit:
    """Add draft cases from its brief, failures and traces."""
    from gatewright.features.authoring import expanding
    from gatewright.gates.stored.finding import find_run
    from gatewright.output.text import shown_path
    from gatewright.runtime.records.runs import finished_runs

    plan, stored = open_project(), None
    plan.eval(eval)
    has_run = any(each.eval == eval for each in finished_runs(runs_dir or plan.runs_dir))
    if run or not (traces or (plan.declared_eval(eval).manifest.brief and not has_run)):
        _, stored = find_run(
            runs_dir or plan.runs_dir, run or "latest", plan, lambda r: r.eval == eval
        )
        if stored.eval != eval:
            raise BadParameter(f"that run is of the eval `{stored.eval}`", param_hint="--run")
    asking = mode if plan.writer and not offline else None
    found, file = expanding.expand(plan, eval, stored, traces or (), asking)
    files = [shown_path(file)] if file else []
    for name in files:
        output.say(f"wrote {name}")
    return _report(eval, found, files, len(found.failures) if not found.cases else 0)


def _report(eval: str, found: "Generated", files: list[str], asked: int) -> Exit:
    """Unknown if the writer was asked, and never answered."""
    from gatewright.features.authoring.report import generated_lines

    output.show(generated_lines(found))
    if found.cases:
        output.say(f"\nNext: gatewright evals review {eval}")
    left_out = [{"input": text, "reason": why} for text, why in found.left_out]
    told = {"cases": found.cases, "left_out": left_out, "failures": found.failures}
    output.document({"eval": eval, "written": files, **told})
    return Exit.UNKNOWN if asked and len(found.failures) == asked else Exit.DONE


def review(eval: EvalId, json: Json = False) -> None:
    """Show an eval's cases, their weaknesses, and what a person must settle."""
    from gatewright.features.authoring.report import checks_of, review_lines
    from gatewright.features.health.report import concern_json
    from gatewright.features.health.soundness import eval_contracts
    from gatewright.features.reviews.checkpoints import of_eval, unanswered
    from gatewright.features.reviews.report import checkpoint_lines
    from gatewright.gates.approval import approval_state

    plan = open_project()
    chosen = plan.eval(eval)
    state, checkpoints = approval_state(plan, chosen), unanswered(plan, of_eval(plan, eval))
    gated = next((gate.target for gate in plan.gates.values() if gate.eval.id == eval), None)
    concerns = [*eval_contracts(gated, chosen)]
    output.show([*review_lines(chosen, state, concerns), *checkpoint_lines(checkpoints)])
    if state != "approved":
        output.say(f"\nNext: gatewright evals approve {eval}")
    cases = [
        {"id": c.id, "input": c.input, "tags": c.tags, "checks": checks_of(c)} for c in chosen.cases
    ]
    told = {
        "findings": [*map(concern_json, concerns)],
        "checkpoints": [c.model_dump() for c in checkpoints],
    }
    output.document({"eval": eval, "state": state, "cases": cases, **told})


def approve(eval: EvalId, json: Json = False) -> Exit:
    """Approve an eval as it is now. Any later edit voids that."""
    from gatewright.features.health.soundness import eval_contracts
    from gatewright.features.reviews.answers import read_answers
    from gatewright.gates import approval
    from gatewright.output.lines import line, word
    from gatewright.output.text import shown_path

    plan = open_project()
    chosen = plan.eval(eval)
    refusals = [
        each.message for each in eval_contracts(None, chosen) if each.severity == "critical"
    ]
    if any(each.checkpoint.startswith(f"eval/{eval}/") for each in read_answers(plan)):
        refusals.append("some answers are not applied yet: run `gatewright human-review apply`")
    file = None if refusals else shown_path(approval.approve(plan, chosen))
    output.show(line(word("fail"), ": ", each) for each in refusals)
    output.say(f"wrote {file}; commit it with the eval" if file else "It is not approved.")
    output.document({"eval": eval, "approved": not refusals, "file": file, "refusals": refusals})
    return Exit.FAILED if refusals else Exit.DONE
