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
from gatewright.features.gating.publishing import publish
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
    from gatewright.features.gating.report import gate_lines
    from gatewright.gates.check import check_gate, gather, settle_mode
    from gatewright.gates.planning import plan_gates
    from gatewright.gates.purposes import Work, for_check, opening_trials

    plan = open_project()
    agenda = plan_gates(plan, gates or (), base, trigger)
    if options.dry_run or options.shard:
        with options.settings() as settings:
            work = [
                Work(
                    gate, opening_trials(gate), for_check(gate, settle_mode(plan, due, settings)[0])
                )
                for due in agenda.due
                for gate in [due.gate]
            ]
            return short_of_judging(options, plan, work)

    judged = []
    for due in agenda.due:
        with options.settings() as settings:
            judged.append(check_gate(plan, agenda, due, settings))
        output.show(gate_lines(judged[-1]))
    return publish(gather(plan, agenda, judged), summary, junit, results)


def plan(
    gates: Gates = None, base: Base = None, trigger: Triggers = None, json: Json = False
) -> None:
    """Show which gates would run, and why."""
    from gatewright.features.gating.report import agenda_lines
    from gatewright.gates.planning import plan_gates

    agenda = plan_gates(open_project(), gates or (), base, trigger)
    output.show(agenda_lines(agenda.standings))
    standings = [each.model_dump(mode="json") for each in agenda.standings]
    commit = agenda.base.commit if agenda.base else None
    output.document({"trigger": agenda.trigger, "base": commit, "gates": standings})
