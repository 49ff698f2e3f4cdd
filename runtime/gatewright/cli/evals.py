"""The `evals` commands."""

from typing import Annotated

from typer import Argument

from gatewright.cli.options import Json, open_project
from gatewright.cli.output import output

_Eval = Annotated[str, Argument(metavar="EVAL", help="The id of an eval.")]


def approve(eval: _Eval, json: Json = False) -> None:
    """Approve an eval as it is now. Any later edit voids that."""
    from gatewright.gates import approval
    from gatewright.reports.lines import shown_path

    plan = open_project(json)
    file = shown_path(approval.approve(plan, plan.eval(eval)))
    output.say(f"wrote {file}; commit it with the eval")
    output.document({"eval": eval, "file": file})
