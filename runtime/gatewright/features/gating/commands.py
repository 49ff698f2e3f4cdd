"""The `gate` and `plan` commands."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gatewright.commands.options import (
    Base,
    Formats,
    Gates,
    Json,
    Junit,
    Results,
    Summary,
    Triggers,
    open_project,
)
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult
from gatewright.commands.run_options import RunOptions, runs_trials

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.gates.planning import GatePlan

_EarlierRuns = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Also look here for earlier attempts whose evidence continues."),
]


@runs_trials
def gate(
    options: RunOptions,
    gates: Gates = None,
    base: Base = None,
    trigger: Triggers = None,
    summary: Summary = None,
    junit: Junit = None,
    results: Results = None,
    earlier_runs: _EarlierRuns = None,
    json: Json = False,
    format: Formats = "text",
) -> CommandResult:
    """Run gates and judge them against their baselines."""
    from gatewright.features.gating.pending import pending_verdicts
    from gatewright.features.gating.publishing import publish_verdicts
    from gatewright.features.gating.report import gate_blocks, report_hint
    from gatewright.gates.check import check_gate, collect_verdicts
    from gatewright.gates.planning import plan_gates
    from gatewright.gates.stored.checks import CheckWriter

    project = open_project()
    gate_plan = plan_gates(project, gates or (), base, trigger)
    if options.dry_run:
        return _forecast(options, project, gate_plan)
    if options.shard:
        return _run_shard(options, project, gate_plan)

    options.validate()
    pending = pending_verdicts(project, gate_plan, "the check ended before this gate was judged")
    runs_dir = options.runs_dir.resolve() if options.runs_dir else project.runs_dir
    stored_check = CheckWriter(project, runs_dir, pending)
    stored_check.begin(is_partial=bool(gates))
    gate_results = []
    for planned in gate_plan.gates_to_run:
        with options.settings() as settings:
            with_earlier_runs = replace(settings, earlier_runs=earlier_runs)
            gate_result = check_gate(project, gate_plan, planned, with_earlier_runs)
        stored_check.add(gate_result)
        output.show(gate_blocks(gate_result))
        gate_results.append(gate_result)

    verdicts = collect_verdicts(project, gate_plan, gate_results)
    result = publish_verdicts(verdicts, summary=summary, junit=junit, results=results)
    if verdicts.blocking:
        return result._replace(blocks=chain(result.blocks, [report_hint(options.runs_dir)]))
    return result


def plan(
    gates: Gates = None, base: Base = None, trigger: Triggers = None, json: Json = False
) -> CommandResult:
    """Show which gates would run, and why."""
    from gatewright.features.gating.report import GatePlanDocument, gate_plan_blocks
    from gatewright.gates.planning import plan_gates

    gate_plan = plan_gates(open_project(), gates or (), base, trigger)
    document = GatePlanDocument(
        trigger=gate_plan.trigger, base=gate_plan.base_commit, gates=gate_plan.preflights
    )
    return CommandResult(gate_plan_blocks(gate_plan.preflights), document)


def _forecast(options: RunOptions, project: "Plan", gate_plan: "GatePlan") -> CommandResult:
    """Forecast the checks of the gates that are due."""
    from gatewright.features.measuring.gate_forecast import forecast_check
    from gatewright.features.measuring.incremental_forecast import forecast_incremental
    from gatewright.features.measuring.results import forecast_result
    from gatewright.gates.preflight import choose_mode

    is_scheduled = gate_plan.trigger == "schedule"
    forecasts = []
    with options.settings() as settings:
        for planned in gate_plan.gates_to_run:
            with_mode, _ = choose_mode(project, gate_plan.base, planned, settings)
            forecast = forecast_check(project, planned, with_mode, is_scheduled=is_scheduled)
            if planned.is_incremental(settings) and with_mode.mode == "live":
                forecast = forecast_incremental(project, planned, gate_plan.base, forecast)
            forecasts.append(forecast)
    return forecast_result(forecasts)


def _run_shard(options: RunOptions, project: "Plan", gate_plan: "GatePlan") -> CommandResult:
    """Run one shard of the opening trials of the gates that are due."""
    from gatewright.features.measuring.results import shard_result
    from gatewright.gates.check import run_shard_of_check

    with options.settings() as settings:
        due = gate_plan.gates_to_run
        outcomes = [run_shard_of_check(project, gate_plan, planned, settings) for planned in due]
    return shard_result(outcomes)
