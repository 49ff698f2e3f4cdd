"""The results of commands that measure, or forecast, without judging."""

from typing import TYPE_CHECKING

from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.features.measuring.forecast import Forecast
    from gatewright.gates.running.work import GateWork
    from gatewright.runtime.records.outcome import Outcome


def short_of_judging(options: RunOptions, plan: "Plan", work: "list[GateWork]") -> Exit:
    """A dry run or a shard of gates' work."""
    from gatewright.features.measuring.forecast import forecast_gate
    from gatewright.gates.running.work import run_gate

    if options.dry_run:
        return report_forecasts([forecast_gate(plan, *each) for each in work])
    return report_runs([run_gate(plan, *each) for each in work], as_list=True)


def report_forecasts(forecasts: "list[Forecast]") -> Exit:
    from gatewright.features.measuring.report import forecast_lines

    output.show(line for each in forecasts for line in forecast_lines(each))
    output.document({"plans": [each.model_dump(mode="json") for each in forecasts]})
    return Exit.DONE


def report_runs(outcomes: "list[Outcome]", *, as_list: bool = False) -> Exit:
    from gatewright.features.measuring.report import run_json, run_lines

    output.show(line for each in outcomes for line in run_lines(each))
    if output.format == "json":
        documents = [run_json(each) for each in outcomes]
        output.document({"runs": documents} if as_list else documents[0])
    # A shard whose agent only broke down has measured that; the merge judges the whole.
    is_unknown = any(e.run.summary.unknown if e.run.shard else e.why_unknown() for e in outcomes)
    return Exit.UNKNOWN if is_unknown else Exit.DONE
