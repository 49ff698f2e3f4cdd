"""The `scorer` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted, listed

if TYPE_CHECKING:
    from gatewright.features.scorers.probing import Remark


def template(
    kind: Annotated[
        Literal["heuristic", "trajectory", "dialogue"], Option(help="What the example looks at.")
    ] = "heuristic",
    json: Json = False,
) -> None:
    """Print a scorer of your own to start from."""
    from gatewright.spec.resources import TEMPLATES

    text = (TEMPLATES / "scorers" / f"{kind}.py.txt").read_text("utf-8")
    output.say(text.rstrip())
    output.document({"template": text})


def schema(json: Json = False) -> None:
    """Print the JSON Schema of what a scorer returns."""
    from gatewright.spec.resources import SCHEMAS

    # It is JSON either way.
    output.choose(as_json=False)
    output.say((SCHEMAS / "scorerresult.json").read_text("utf-8").rstrip())


def lint(
    evals: Annotated[
        list[str] | None, Argument(metavar="[EVAL]...", help="By default, every eval.")
    ] = None,
    json: Json = False,
) -> Exit:
    """Try your own scorers on empty, senseless and expected answers."""
    from gatewright.features.scorers.probing import lint_scorers

    plan = open_project()
    chosen = [plan.eval(id) for id in evals or plan.evals]
    if not (count := sum(len(each.code) for each in chosen)):
        hint = "name one in a check, as `python: module:function`; see `scorer template`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no scorer of your own", hint))
    remarks = [remark for each in chosen for remark in lint_scorers(plan, each)]
    return report_remarks(remarks, counted(count, "scorer"))


def report_remarks(remarks: "list[Remark]", checked: str) -> Exit:
    from gatewright.features.scorers.report import remark_lines

    output.show(remark_lines(remarks, checked))
    output.document({"findings": [each.model_dump() for each in remarks]})
    return Exit.FAILED if any(each.severity == "error" for each in remarks) else Exit.DONE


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
) -> Exit:
    """Show how well a judge agrees with people's labels."""
    from gatewright.features.scorers import calibration
    from gatewright.features.scorers.report import calibration_lines

    names = {key: name for key, _, name in (each.partition("=") for each in field or ())}
    if not (names.keys() <= calibration.FIELDS.keys() and all(names.values())):
        raise BadParameter(
            f"write KEY=NAME, for {listed(calibration.FIELDS)}", param_hint="--field"
        )
    judging = (plan := open_project(), plan.eval(eval)) if eval else None
    found = calibration.calibrate(file, names, judging)
    output.show(calibration_lines(found))
    output.document(found.model_dump(mode="json"))
    return Exit.UNKNOWN if found.unknown else Exit.DONE
