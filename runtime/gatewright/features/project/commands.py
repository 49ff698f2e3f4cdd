"""Commands that read or write a project's files and run nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Formats, Json, ProjectFolder, open_project
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Line, Verbatim
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan

_TemplateOption = Annotated[
    Literal["agent", "orchestrator-workers", "evaluator-optimizer"],
    Option(metavar="NAME", help="`agent`, `orchestrator-workers` or `evaluator-optimizer`."),
]
_NoGithubOption = Annotated[
    bool, Option("--no-github", help="For another CI system: generate no GitHub workflows.")
]
_CheckOption = Annotated[
    bool, Option("--check", help="Write nothing; exit 3 if a generated file is stale.")
]
_AdoptPinsOption = Annotated[
    bool, Option("--adopt-pins", help="Keep action pins that were changed in the generated files.")
]


def init(
    template: _TemplateOption = "agent", no_github: _NoGithubOption = False, json: Json = False
) -> CommandResult:
    """Scaffold a project that works offline."""
    from gatewright.compiler.plan.source import GatewrightSource
    from gatewright.compiler.rendering.scaffold import scaffold
    from gatewright.compiler.repository.paths import find_repository, project_at
    from gatewright.features.project.init_report import init_blocks

    outer_project = project_at(Path.cwd())
    written = [file.name for file in scaffold(Path.cwd(), template, github=not no_github)]
    if written and not no_github:
        root = Path.cwd().resolve()
        output.diagnose(GatewrightSource(root, find_repository(root)).warnings)
    return CommandResult(
        init_blocks(written, outer_project, github=not no_github), {"written": written}
    )


def validate(
    project: ProjectFolder = None, json: Json = False, format: Formats = "text"
) -> CommandResult:
    """Report every problem in the manifests and cases."""
    plan = open_project(project)
    counts = {
        "target": len(plan.targets),
        "eval": len(plan.evals),
        "case": sum(len(eval.cases) for eval in plan.evals.values()),
        "gate": len(plan.gates),
    }
    summary = ", ".join(counted(number, noun) for noun, number in counts.items())
    document = {
        "valid": True,
        **{f"{noun}s": number for noun, number in counts.items()},
        "diagnostics": diagnostics_json(plan.warnings),
    }
    return CommandResult([Line(f"Valid: {summary}")], document)


def compile(
    check: _CheckOption = False,
    adopt_pins: _AdoptPinsOption = False,
    project: ProjectFolder = None,
    json: Json = False,
    format: Formats = "text",
) -> CommandResult:
    """Write the GitHub workflows and the nox sessions."""
    from gatewright.compiler.rendering.pipeline import compile_plan, workflow_warnings
    from gatewright.features.project.compile_report import change_json, compile_blocks

    if check and adopt_pins:
        raise BadParameter("it writes, and --check does not", param_hint="--adopt-pins")
    plan = open_project(project)
    if adopt_pins:
        plan = _adopt_bumped_pins(plan)
    # These are shown first, so that they appear even if a file is then refused.
    ci_warnings = workflow_warnings(plan)
    output.diagnose(ci_warnings)

    changes = compile_plan(plan, check_only=check)
    is_stale = check and bool(changes)
    document = {
        "stale": is_stale,
        "changes": [change_json(change, plan) for change in changes],
        "diagnostics": diagnostics_json(plan.warnings + ci_warnings),
    }
    exit_code = Exit.FAILED if is_stale else Exit.DONE
    return CommandResult(compile_blocks(changes, plan, check_only=check), document, exit_code)


def draw(
    target: Annotated[str, Argument(metavar="WORKLOAD", help="The id of a workload.")],
    json: Json = False,
) -> CommandResult:
    """Print a workload as a Mermaid flowchart."""
    from gatewright.features.project.mermaid import flowchart

    chart = flowchart(open_project().target(target))
    return CommandResult([Verbatim(chart)], {"mermaid": chart})


def codeowners(
    owners: Annotated[list[str], Argument(metavar="OWNER...", help="Such as @org/team.")],
    json: Json = False,
) -> CommandResult:
    """Print a CODEOWNERS block for the files that set the bar."""
    from gatewright.compiler.rendering.owners import codeowners_lines

    lines = codeowners_lines(open_project(), owners)
    return CommandResult([Verbatim("\n".join(lines))], {"lines": lines})


def packs(json: Json = False) -> CommandResult:
    """List the installed packs, and what each adds."""
    from gatewright.features.project.packs_listing import list_packs
    from gatewright.features.project.packs_report import packs_blocks, packs_json

    listing = list_packs(Path.cwd())
    has_error = any(diagnostic.severity == "error" for diagnostic in listing.diagnostics)
    exit_code = Exit.BAD_INPUT if has_error else Exit.DONE
    return CommandResult(packs_blocks(listing), packs_json(listing), exit_code, listing.diagnostics)


def _adopt_bumped_pins(plan: "Plan") -> "Plan":
    """Save the pins that were changed in the generated files, and return the Plan with them."""
    from gatewright.compiler.rendering.pins import bumped_pins, save_pins
    from gatewright.compiler.rendering.pipeline import pending_changes
    from gatewright.compiler.resolving.resolve import load_plan

    pins = bumped_pins(plan, pending_changes(plan))
    if not pins:
        return plan
    save_pins(plan, pins)
    # The manifest has changed, so this is said even if a later step fails.
    for action, pin in pins.items():
        output.show([Line(f"pinned {action} {pin.version} in gatewright.yaml")])
    return load_plan(plan.root)
