"""The `gate` and `plan` commands."""

from typing import TYPE_CHECKING

from gatewright.commands.options import (
    Base,
    Formats,
    Gates,
    Json,
    Triggers,
    open_project,
)
from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    pass

from gatewright.commands.options import (
    Junit,
    Results,
    Summary,
)
from gatewright.commands.run_options import RunOptions, runs_trials
from gatewright.features.measuring.results import short_of_judging


@runs_trials
def gate(
    options: RunOptions,
    gates: Gates = None,
    base: Base = None,
    trigger: Triggers = None,
    summary: Summary = None,
    junit: Junit = None,
    results: Results = None,
    json: Json = False,
    format: Formats = "text",
) -> Exit:
    """Run gates and judge them against their baselines."""
    from gatewright.features.gating.publishing import publish
    from gatewright.features.gating.report import gate_lines
    from gatewright.gates.check import check_gate, collect_verdicts
    from gatewright.gates.planning import plan_gates
    from gatewright.gates.preflight import choose_mode
    from gatewright.gates.running.work import GateWork, opening_trials, settings_for_check

    plan = open_project()
    gate_plan = plan_gates(plan, gates or (), base, trigger)
    if options.dry_run or options.shard:
        with options.settings() as settings:
            work = []
            for planned in gate_plan.gates_to_run:
                chosen, _ = choose_mode(plan, gate_plan.base, planned, settings)
                chosen = settings_for_check(planned.gate, chosen)
                work.append(GateWork(planned.gate, opening_trials(planned.gate), chosen))
            return short_of_judging(options, plan, work)

    judged = []
    for planned in gate_plan.gates_to_run:
        with options.settings() as settings:
            judged.append(check_gate(plan, gate_plan, planned, settings))
        output.show(gate_lines(judged[-1]))
    return publish(collect_verdicts(plan, gate_plan, judged), summary, junit, results)


def plan(
    gates: Gates = None, base: Base = None, trigger: Triggers = None, json: Json = False
) -> None:
    """Show which gates would run, and why."""
    from gatewright.features.gating.report import agenda_lines
    from gatewright.gates.planning import plan_gates

    gate_plan = plan_gates(open_project(), gates or (), base, trigger)
    output.show(agenda_lines(gate_plan.preflights))
    preflights = [each.model_dump(mode="json") for each in gate_plan.preflights]
    commit = gate_plan.base.commit if gate_plan.base else None
    output.document({"trigger": gate_plan.trigger, "base": commit, "gates": preflights})
