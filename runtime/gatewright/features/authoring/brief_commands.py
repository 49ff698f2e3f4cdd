"""The `brief` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import Json, open_project
from gatewright.commands.output import output

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan, Target

_Id = Annotated[str, Argument(metavar="BRIEF", help="The id of the brief.")]
_Target = Annotated[
    str | None, Option(metavar="ID", help="By default, the target of that name, or the only one.")
]
_Texts = Annotated[list[str] | None, Option(metavar="TEXT", help="Repeatable.")]


def start(
    id: _Id,
    target: _Target = None,
    goal: Annotated[str | None, Option(metavar="TEXT", help="What the target is for.")] = None,
    desired: _Texts = None,
    worse_signal: _Texts = None,
    example: Annotated[
        list[str] | None, Option(metavar="'INPUT => EXPECTED'", help="Repeatable.")
    ] = None,
    json: Json = False,
) -> None:
    """Write a brief, with placeholders for what is not given."""
    pairs = [each.rpartition("=>") for each in example or ()]
    if not all(asked.strip() and expected.strip() for asked, _, expected in pairs):
        raise BadParameter("write it like 'Any refunds? => 30 days'", param_hint="--example")
    examples = [
        {"input": asked.strip(), "expected": expected.strip()} for asked, _, expected in pairs
    ]
    plan = open_project()
    given = {"goal": goal, "desired": desired, "worse_signals": worse_signal, "examples": examples}
    _start(plan, id, _target(plan, id, target), {**given})


def draft(id: _Id, target: _Target = None, json: Json = False) -> None:
    """Write a brief from what the target's manifest and evals already say."""
    from gatewright.features.authoring.briefs import seeds

    plan = open_project()
    chosen = _target(plan, id, target)
    _start(plan, id, chosen, seeds(plan, chosen))


def finalize(id: _Id, json: Json = False) -> None:
    """Mark a brief as final, once nothing in it is left to write."""
    from gatewright.features.authoring import briefs

    plan = open_project()
    briefs.finalize(plan, plan.brief(id))
    output.say(f"The brief `{id}` is final.\n\nNext: gatewright evals generate {id}")
    output.document({"brief": id, "status": "final"})


def packet(
    id: _Id,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it to a new file.")
    ] = None,
    json: Json = False,
) -> None:
    """Print a brief as a self-contained handoff for a coding agent."""
    from gatewright.compiler.repository.files import write_new
    from gatewright.features.authoring.packet import packet
    from gatewright.features.reviews.checkpoints import of_brief, unanswered

    plan = open_project()
    brief = plan.brief(id).manifest
    checkpoints = unanswered(plan, of_brief(brief))
    text = packet(plan, brief, checkpoints)
    if file:
        write_new(file, text)
    output.say(f"wrote {file}" if file else text.rstrip())
    output.document({"packet": text, "checkpoints": [each.model_dump() for each in checkpoints]})


def _target(plan: "Plan", id: str, named: str | None) -> "Target":
    only = next(iter(plan.targets)) if len(plan.targets) == 1 else None
    if not (name := named or (id if id in plan.targets else only)):
        raise BadParameter(
            "name the agent or workload that the brief is for", param_hint="--target"
        )
    return plan.target(name)


def _start(plan: "Plan", id: str, target: "Target", given: dict[str, object]) -> None:
    from gatewright.features.authoring.briefs import start_brief

    files = write(start_brief(plan, id, target, given))
    output.say(f"\nNext: fill in any [TODO], then run gatewright brief finalize {id}")
    output.document({"brief": id, "written": files})
