"""The `learn` command."""

from typing import TYPE_CHECKING

from gatewright.commands.drafting import DryRun, write
from gatewright.commands.options import Json, open_any
from gatewright.commands.output import output
from gatewright.spec.diagnostics import BadInput

if TYPE_CHECKING:
    pass


def learn(dry_run: DryRun = False, json: Json = False) -> None:
    """Read this repository, and draft manifests for its agents."""
    from gatewright.features.learning import report as learning
    from gatewright.features.learning.choosing import choose_agents
    from gatewright.features.learning.drafting import draft_agents

    plan = open_any()
    choice = choose_agents(plan)
    output.show(learning.inventory_lines(choice.survey.inventory))
    if not (choice.agents or choice.plan.targets):
        # The error itself gives the first reason.
        output.show(learning.left_out_lines(choice.left_out[1:]))
        raise BadInput(learning.nothing_found(choice.left_out))
    output.show(learning.left_out_lines(choice.left_out))
    files = write(draft_agents(choice), dry_run) if choice.agents else []
    output.show(learning.next_step_lines(choice, plan.root))
    output.document(learning.learnt_json(choice, files))
