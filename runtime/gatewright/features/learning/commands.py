"""The `learn` command."""

from gatewright.commands.drafting import DryRun, write
from gatewright.commands.options import Json, open_any
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult
from gatewright.spec.diagnostics import BadInput


def learn(dry_run: DryRun = False, json: Json = False) -> CommandResult:
    """Read this repository, and draft manifests for its agents."""
    from gatewright.features.learning import report
    from gatewright.features.learning.choosing import choose_agents
    from gatewright.features.learning.drafting import draft_agents

    plan = open_any()
    choice = choose_agents(plan)
    # What was found is shown at once, since it helps most when no draft can be written.
    output.show(report.inventory_blocks(choice.survey.inventory))
    if not (choice.agents or choice.coding or choice.plan.targets):
        # The error itself gives the first reason.
        output.show(report.left_out_blocks(choice.left_out[1:]))
        raise BadInput(report.no_agent_diagnostic(choice.left_out))
    output.show(report.left_out_blocks(choice.left_out))
    files = write(draft_agents(choice), dry_run) if choice.agents or choice.coding else []
    return CommandResult(
        blocks=report.next_step_blocks(choice, plan.root),
        document=lambda: report.choice_json(choice, files),
    )
