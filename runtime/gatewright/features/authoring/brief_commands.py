"""The `brief` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import Json, open_project
from gatewright.commands.result import CommandResult
from gatewright.output.blocks import Blank, Line, Verbatim

if TYPE_CHECKING:
    from gatewright.compiler.drafts import DraftMapping, Drafts
    from gatewright.compiler.plan import Plan, Target

_BriefId = Annotated[str, Argument(metavar="BRIEF", help="The id of the brief.")]
_TargetId = Annotated[
    str | None, Option(metavar="ID", help="By default, the target of that name, or the only one.")
]
_Texts = Annotated[list[str] | None, Option(metavar="TEXT", help="Repeatable.")]


def start(
    id: _BriefId,
    target: _TargetId = None,
    goal: Annotated[str | None, Option(metavar="TEXT", help="What the target is for.")] = None,
    desired: _Texts = None,
    worse_signal: _Texts = None,
    example: Annotated[
        list[str] | None, Option(metavar="'INPUT => EXPECTED'", help="Repeatable.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Write a brief, with placeholders for what is not given."""
    from gatewright.features.authoring.briefs import draft_brief

    content: DraftMapping = {
        "goal": goal,
        "desired": desired,
        "worse_signals": worse_signal,
        "examples": [_parse_example(text) for text in example or ()],
    }
    plan = open_project()
    return _write_brief(id, draft_brief(plan, id, _choose_target(plan, id, target), content))


def draft(id: _BriefId, target: _TargetId = None, json: Json = False) -> CommandResult:
    """Write a brief from what the target's manifest and evals already say."""
    from gatewright.features.authoring.briefs import content_from_target, draft_brief

    plan = open_project()
    chosen_target = _choose_target(plan, id, target)
    content = content_from_target(plan, chosen_target)
    return _write_brief(id, draft_brief(plan, id, chosen_target, content))


def finalize(id: _BriefId, json: Json = False) -> CommandResult:
    """Mark a brief as final, once nothing in it is left to write."""
    from gatewright.features.authoring.briefs import finalize_brief

    plan = open_project()
    finalize_brief(plan, plan.brief(id))
    blocks = (
        Line(f"The brief `{id}` is final."),
        Blank(),
        Line(f"Next: gatewright evals generate {id}"),
    )
    return CommandResult(blocks, {"brief": id, "status": "final"})


def packet(
    id: _BriefId,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it to a new file.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Print a brief as a self-contained handoff for a coding agent."""
    from gatewright.compiler.repository.files import write_new
    from gatewright.features.authoring.packet import packet_blocks
    from gatewright.features.reviews.checkpoints import brief_checkpoints, unanswered_checkpoints
    from gatewright.output import markdown

    plan = open_project()
    brief = plan.brief(id).manifest
    checkpoints = unanswered_checkpoints(plan, brief_checkpoints(brief))
    text = markdown.render(packet_blocks(plan, brief, checkpoints))
    document = {
        "packet": text,
        "checkpoints": [checkpoint.model_dump() for checkpoint in checkpoints],
    }
    if file:
        write_new(file, text)
        return CommandResult([Line(f"wrote {file}")], document)
    return CommandResult([Verbatim(text.rstrip())], document)


def _parse_example(text: str) -> "DraftMapping":
    question, _, expected = text.rpartition("=>")
    if not (question.strip() and expected.strip()):
        raise BadParameter("write it like 'Any refunds? => 30 days'", param_hint="--example")
    return {"input": question.strip(), "expected": expected.strip()}


def _choose_target(plan: "Plan", brief_id: str, target_id: str | None) -> "Target":
    """Return the target that is named, else the one with the brief's id, else the only one."""
    if target_id:
        return plan.target(target_id)
    if brief_id in plan.targets:
        return plan.target(brief_id)
    if len(plan.targets) == 1:
        return next(iter(plan.targets.values()))
    raise BadParameter("name the agent or workload that the brief is for", param_hint="--target")


def _write_brief(id: str, drafts: "Drafts") -> CommandResult:
    files = write(drafts)
    # A Line could be folded in the middle of the command. The id has been validated.
    next_step = Verbatim(f"Next: fill in any [TODO], then run gatewright brief finalize {id}")
    return CommandResult([Blank(), next_step], {"brief": id, "written": files})
