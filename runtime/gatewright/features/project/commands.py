"""Commands that read or write a project's files and run nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import (
    Formats,
    Json,
    ProjectFolder,
    open_project,
)
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan

_NEXT_STEPS = """
Next:
  gatewright compile            write the workflow and the nox sessions
  gatewright baseline update    record what the target does today
  gatewright gate               check it against that baseline"""


def init(
    template: Annotated[
        Literal["agent", "orchestrator-workers", "evaluator-optimizer"],
        Option(
            metavar="NAME",
            help="`agent`, `orchestrator-workers` or `evaluator-optimizer`.",
        ),
    ] = "agent",
    json: Json = False,
) -> None:
    """Scaffold a project that works offline."""
    from gatewright.compiler.rendering.scaffold import scaffold
    from gatewright.compiler.repository.paths import project_at

    outer = project_at(Path.cwd())
    created = [file.name for file in scaffold(Path.cwd(), template)]
    output.document({"written": created})
    for name in created:
        output.say(f"wrote {name}")
    if created and outer:
        output.say(f"\nThis is a second project, inside the one at {outer}.")
    for name in (name for name in created if name.endswith(".txt")):
        output.say(f"\nInstall what it needs first: pip install -r {name}")
    output.say(_NEXT_STEPS if created else "gatewright.yaml exists, so nothing was changed.")


def validate(project: ProjectFolder = None, json: Json = False, format: Formats = "text") -> None:
    """Report every problem in the manifests and cases."""
    plan = open_project(project)
    counts = {
        "target": len(plan.targets),
        "eval": len(plan.evals),
        "case": sum(len(each.cases) for each in plan.evals.values()),
        "gate": len(plan.gates),
    }
    output.say("Valid: " + ", ".join(counted(number, noun) for noun, number in counts.items()))
    plurals = {f"{noun}s": number for noun, number in counts.items()}
    output.document({"valid": True, **plurals, "diagnostics": diagnostics_json(plan.warnings)})


def compile(
    check: Annotated[
        bool, Option("--check", help="Write nothing; exit 3 if a generated file is stale.")
    ] = False,
    adopt_pins: Annotated[
        bool,
        Option("--adopt-pins", help="Keep action pins that were changed in the generated files."),
    ] = False,
    project: ProjectFolder = None,
    json: Json = False,
    format: Formats = "text",
) -> Exit:
    """Write the GitHub workflows and the nox sessions."""
    from gatewright.compiler.rendering.outputs import apply, pending_changes, write_editor_schema

    if check and adopt_pins:
        raise BadParameter("it writes, and --check does not", param_hint="--adopt-pins")
    plan = open_project(project)
    if adopt_pins:
        plan = _with_bumped_pins(plan)
    advice = plan.ci.warnings if plan.has_check else ()
    output.diagnose(advice)
    changes = pending_changes(plan)
    if not check:
        apply(changes)
        write_editor_schema(plan.root, plan.repository)

    files = []
    if changes:
        from gatewright.features.project.report import change_lines, changes_json

        output.show(change_lines(changes, plan, check))
        files = changes_json(changes, plan)
    elif plan.has_check:
        output.say("The generated files are up to date.")
    if not plan.has_check:
        output.say("The project has no gate and no `lint`, so it has no workflow.")
        if changes:
            output.say("A required check would now stay pending: stop requiring it.")
    stale = check and bool(changes)
    diagnostics = diagnostics_json([*plan.warnings, *advice])
    output.document({"stale": stale, "changes": files, "diagnostics": diagnostics})
    return Exit.FAILED if stale else Exit.DONE


def _with_bumped_pins(plan: "Plan") -> "Plan":
    from gatewright.compiler.rendering.outputs import pending_changes
    from gatewright.compiler.rendering.pins import adopt, bumped_pins
    from gatewright.compiler.resolving.resolve import load_plan

    if pins := bumped_pins(plan, pending_changes(plan)):
        adopt(plan, pins)
    for action, pin in pins.items():
        output.say(f"pinned {action} {pin.version} in gatewright.yaml")
    return load_plan(plan.root) if pins else plan


def draw(
    target: Annotated[str, Argument(metavar="WORKLOAD", help="The id of a workload.")],
    json: Json = False,
) -> None:
    """Print a workload as a Mermaid flowchart."""
    from gatewright.features.project.mermaid import mermaid

    chart = mermaid(open_project().target(target))
    output.say(chart)
    output.document({"mermaid": chart})


def codeowners(
    owners: Annotated[list[str], Argument(metavar="OWNER...", help="Such as @org/team.")],
    json: Json = False,
) -> None:
    """Print a CODEOWNERS block for the files that set the bar."""
    from gatewright.compiler.rendering.owners import codeowners_lines

    lines = list(codeowners_lines(open_project(), owners))
    output.say("\n".join(lines))
    output.document({"lines": lines})


def packs(json: Json = False) -> Exit:
    """List the installed packs, and what each adds."""
    from gatewright.compiler.packs import installed_packs
    from gatewright.features.project.packs_report import pack_json, pack_lines
    from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN
    from gatewright.runtime.worker.packs import load_pack

    found = [load_pack(name) for name in installed_packs()]
    refusals = [pack.refusal for pack in found if pack.refusal]
    output.show(pack_lines(found))
    output.diagnose(refusals)
    levels = {"api_level": API_LEVEL, "api_level_min": API_LEVEL_MIN}
    output.document({**levels, "packs": [pack_json(pack) for pack in found]})
    return Exit.BAD_INPUT if refusals else Exit.DONE
