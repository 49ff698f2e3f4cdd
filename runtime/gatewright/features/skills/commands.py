"""Commands for skills and agents that are written as Markdown. None needs a manifest."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Formats, Json
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.output.diagnostics import diagnostics_json
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted, suggest

_WHAT_IS_FOUND = "Gatewright looks for SKILL.md, AGENT.md, *.agent.md and agents/*.md"


def lint(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Files and folders. By default, the whole project."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    ignore: Annotated[
        list[str] | None, Option(metavar="CODE", help="Leave out this rule. Repeatable.")
    ] = None,
    json: Json = False,
    format: Formats = "text",
) -> Exit:
    """Check skills and agents that are written as Markdown."""
    from gatewright.features.skills.lint import linting
    from gatewright.features.skills.lint.workspace import Workspace
    from gatewright.spec.lint import RULES

    ignored = {code.strip() for each in ignore or () for code in each.split(",")}
    for code in ignored - RULES.keys():
        raise BadParameter(f"`{code}` is no rule; {suggest(code, RULES)}", param_hint="--ignore")
    workspace = Workspace.at(Path.cwd())
    if not (files := workspace.files(paths or ())):
        message = "there is no skill or agent to lint"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, _WHAT_IS_FOUND))

    found = linting.lint(workspace, files, ignored)
    errors = sum(each.severity == "error" for each in found)
    counts = {"file": len(files), "error": errors, "warning": len(found) - errors}
    has_failed = bool(errors or (found and (strict or workspace.settings.strict)))
    if not json:
        output.diagnose(found)
    output.say(", ".join(counted(number, noun) for noun, number in counts.items()))
    plurals = {f"{noun}s": number for noun, number in counts.items()}
    verdict = "fail" if has_failed else "pass"
    output.document({"verdict": verdict, **plurals, "diagnostics": diagnostics_json(found)})
    return Exit.FAILED if has_failed else Exit.DONE


def contracts(
    base: Annotated[
        str | None,
        Option(metavar="REF", help="By default, the merge base with the default branch."),
    ] = None,
    json: Json = False,
    format: Formats = "text",
) -> Exit:
    """Check that changed contracts have their version bumps."""
    from gatewright.features.skills.lint.versions import compare_contracts
    from gatewright.features.skills.lint.workspace import Workspace
    from gatewright.features.skills.report import contract_json, contract_lines

    found = compare_contracts(Workspace.at(Path.cwd()), base)
    if found.is_empty:
        message = "there is no skill, agent or versioned manifest to compare"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, _WHAT_IS_FOUND))
    if not json:
        output.diagnose(found.diagnostics)
    output.show(contract_lines(found))
    has_failed = any(each.severity == "error" for each in found.diagnostics)
    output.document(
        {
            "verdict": "fail" if has_failed else "pass",
            "base": found.base,
            "contracts": [contract_json(row) for row in found.compared],
            "diagnostics": diagnostics_json(found.diagnostics),
        }
    )
    return Exit.FAILED if has_failed else Exit.DONE


def new(
    kind: Annotated[Literal["skill", "agent"], Argument(metavar="skill|agent")],
    name: Annotated[str, Argument(metavar="NAME", help="Such as `pdf-merger`.")],
    folder: Annotated[
        Path | None,
        Option("--folder", metavar="FOLDER", help="By default, skills/ or agents/."),
    ] = None,
    json: Json = False,
) -> None:
    """Scaffold a skill or an agent."""
    from gatewright.features.skills.scaffold import scaffold_definition

    file = scaffold_definition(kind, name, folder).as_posix()
    output.say(f"wrote {file}\n\nFill in each [TODO], then run `gatewright lint --strict`.")
    output.document({"written": [file]})
