"""Commands for skills and agents that are written as Markdown. None needs a manifest."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Formats, Json
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Blank, Block, Line
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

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
) -> CommandResult:
    """Check skills and agents that are written as Markdown."""
    from gatewright.features.skills.lint import linting
    from gatewright.features.skills.lint.report import LintResult, lint_blocks, lint_json
    from gatewright.features.skills.project import SkillsProject

    ignored_rules = _parse_rule_codes(ignore or ())
    project = SkillsProject.load(Path.cwd())
    files = project.selected_files(paths or ())
    if not files:
        message = "there is no skill or agent to lint"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, _WHAT_IS_FOUND))

    result = LintResult(
        file_count=len(files),
        diagnostics=linting.lint_files(project, files, ignored_rules),
        is_strict=strict or project.settings.strict,
    )
    if not json:
        # They come first, so that the summary is the last line.
        output.diagnose(result.diagnostics)
    exit_code = Exit.FAILED if result.has_failed else Exit.DONE
    return CommandResult(lint_blocks(result), lint_json(result), exit_code)


def contracts(
    base: Annotated[
        str | None,
        Option(metavar="REF", help="By default, the merge base with the default branch."),
    ] = None,
    json: Json = False,
    format: Formats = "text",
) -> CommandResult:
    """Check that changed contracts have their version bumps."""
    from gatewright.features.skills.contracts.comparison import compare_contracts
    from gatewright.features.skills.contracts.report import contracts_blocks, contracts_json
    from gatewright.features.skills.project import SkillsProject

    comparison = compare_contracts(SkillsProject.load(Path.cwd()), base)
    if comparison.is_empty:
        message = "there is no skill, agent or versioned manifest to compare"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, _WHAT_IS_FOUND))

    if not json:
        # They come first, so that the summary is the last line.
        output.diagnose(comparison.diagnostics)
    exit_code = Exit.FAILED if comparison.has_failed else Exit.DONE
    return CommandResult(contracts_blocks(comparison), contracts_json(comparison), exit_code)


def new(
    kind: Annotated[Literal["skill", "agent"], Argument(metavar="skill|agent")],
    name: Annotated[str, Argument(metavar="NAME", help="Such as `pdf-merger`.")],
    folder: Annotated[
        Path | None,
        Option("--folder", metavar="FOLDER", help="By default, skills/ or agents/."),
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Scaffold a skill or an agent."""
    from gatewright.features.skills import scaffold

    file = scaffold.scaffold_definition(kind, name, folder)
    blocks: list[Block] = [Line(f"wrote {file.as_posix()}")]
    links = []
    if kind == "skill":
        links = [link.as_posix() for link in scaffold.link_for_hosts(file.parent)]
        blocks += [Line(f"linked {link}") for link in links]
        for host in scaffold.hosts_without(file.parent):
            host_folder = scaffold.HOST_FOLDERS[host].as_posix()
            blocks.append(Line(f"{host} will not find it until it is in {host_folder}/."))
    blocks += [Blank(), Line("Fill in each [TODO], then run `gatewright lint --strict`.")]
    return CommandResult(blocks, {"written": [file.as_posix()], "linked": links})


def _parse_rule_codes(options: Sequence[str]) -> set[str]:
    """Return the rules that `--ignore` names. One option may list several, with commas."""
    from gatewright.spec.lint import LINT_RULES

    codes = set()
    for option in options:
        for code in map(str.strip, option.split(",")):
            if code not in LINT_RULES:
                message = f"`{code}` is no rule; {suggest(code, LINT_RULES)}"
                raise BadParameter(message, param_hint="--ignore")
            codes.add(code)
    return codes
