"""Commands that read or write a project's files and run nothing."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gatewright.cli.options import Formats, Json, open_project
from gatewright.cli.output import Exit, diagnostics_json, output
from gatewright.spec.diagnostics import counted

_NEXT_STEPS = """
Next:
  gatewright compile            write the workflow and the nox sessions
  gatewright baseline update    record what the agent does today
  gatewright gate               check it against that baseline"""


def init(json: Json = False) -> None:
    """Scaffold a project that works offline."""
    output.choose(json)
    from gatewright.compiler.scaffold import scaffold

    created = [file.name for file in scaffold(Path.cwd())]
    output.document({"created": created})
    for name in created:
        output.say(f"created {name}")
    output.say(_NEXT_STEPS if created else "gatewright.yaml exists, so nothing was changed.")


def validate(json: Json = False, format: Formats = "text") -> None:
    """Report every problem in the manifests and cases."""
    plan = open_project(json, format)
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
    json: Json = False,
    format: Formats = "text",
) -> Exit:
    """Write the GitHub workflow and the nox sessions."""
    from gatewright.compiler.outputs import apply, pending_changes, write_editor_schema

    plan = open_project(json, format)
    advice = plan.ci.warnings if plan.gates else ()
    output.diagnose(advice)
    changes = pending_changes(plan)
    if not check:
        apply(changes)
        write_editor_schema(plan.root, plan.repository)

    files = []
    if changes:
        from gatewright.reports.generated import change_lines, changes_json

        output.show(change_lines(changes, plan, check))
        files = changes_json(changes, plan)
    elif plan.gates:
        output.say("The generated files are up to date.")
    if not plan.gates:
        output.say("The project has no gate, so it has no workflow.")
    stale = check and bool(changes)
    diagnostics = diagnostics_json([*plan.warnings, *advice])
    output.document({"stale": stale, "changes": files, "diagnostics": diagnostics})
    return Exit.FAILED if stale else Exit.DONE


def plan(
    github_output: Annotated[
        Path | None, Option(metavar="FILE", help="Append the workflow's step outputs to FILE.")
    ] = None,
    json: Json = False,
) -> None:
    """List the gates that CI runs, and the secrets they need."""
    from gatewright.reports.generated import plan_json, plan_lines, step_outputs

    gates = open_project(json).select_gates()
    if github_output:
        with github_output.open("a", encoding="utf-8") as file:
            file.write(step_outputs(gates))
    output.show(plan_lines(gates))
    output.document({"gates": plan_json(gates)})
