"""The `scorer` commands."""

from collections.abc import Sequence
from json import loads
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, open_project
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Verbatim
from gatewright.output.lints import count_errors, lint_blocks, lint_document
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted, listed


def template(
    kind: Annotated[
        Literal["heuristic", "trajectory", "dialogue"], Option(help="What the example looks at.")
    ] = "heuristic",
    json: Json = False,
) -> CommandResult:
    """Print a scorer of your own to start from."""
    from gatewright.spec.resources import TEMPLATES

    text = (TEMPLATES / "scorers" / f"{kind}.py.txt").read_text("utf-8")
    return CommandResult([Verbatim(text.rstrip())], {"template": text})


def schema(json: Json = False) -> CommandResult:
    """Print the JSON Schema of what a scorer returns."""
    from gatewright.spec.resources import SCHEMAS

    text = (SCHEMAS / "scorerresult.json").read_text("utf-8")
    return CommandResult([Verbatim(text.rstrip())], loads(text))


def lint(
    evals: Annotated[
        list[str] | None, Argument(metavar="[EVAL]...", help="By default, every eval.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Try your own scorers on empty, senseless and expected answers."""
    from gatewright.features.scorers.probing import lint_scorers

    plan = open_project()
    selected = [plan.eval(id) for id in evals or plan.evals]
    scorer_count = sum(len(eval.code) for eval in selected)
    if not scorer_count:
        hint = "name one in a check, as `python: module:function`; see `scorer template`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no scorer of your own", hint))

    diagnostics: list[Diagnostic] = []
    for eval in selected:
        diagnostics += lint_scorers(plan, eval)
    checked = counted(scorer_count, "scorer")
    exit_code = Exit.FAILED if count_errors(diagnostics) else Exit.DONE
    return CommandResult(lint_blocks(diagnostics, checked), lint_document(diagnostics), exit_code)


def calibrate(
    file: Annotated[
        Path, Argument(metavar="FILE", help="Rows with a person's label, in any format of cases.")
    ],
    eval: Annotated[
        str | None,
        Option(metavar="ID", help="Ask this eval's judge, in place of the file's own verdicts."),
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(metavar="KEY=NAME", help="The field of human, verdict, rubric, input or output."),
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Show how well a judge agrees with people's labels."""
    from gatewright.features.scorers.calibration import calibrate_judge, calibrate_verdicts
    from gatewright.features.scorers.report import calibration_blocks

    named_columns = _parse_field_options(field or ())
    if eval:
        plan = open_project()
        calibration = calibrate_judge(file, named_columns, plan, plan.eval(eval))
    else:
        calibration = calibrate_verdicts(file, named_columns)
    exit_code = Exit.UNKNOWN if calibration.unknown else Exit.DONE
    return CommandResult(calibration_blocks(calibration), calibration, exit_code)


def _parse_field_options(options: Sequence[str]) -> dict[str, str]:
    """Return the name that each `--field KEY=NAME` gives, by its key. The last for a key wins."""
    from gatewright.features.scorers.labels import USUAL_COLUMNS

    names = {}
    for option in options:
        key, _, name = option.partition("=")
        names[key] = name
    for key, name in names.items():
        if key not in USUAL_COLUMNS or not name:
            raise BadParameter(f"write KEY=NAME, for {listed(USUAL_COLUMNS)}", param_hint="--field")
    return names
