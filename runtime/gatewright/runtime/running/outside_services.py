"""What a run cannot do with a service that Gatewright does not start."""

from gatewright.compiler.plan import Case, Target
from gatewright.compiler.plan.services import describe_outside, outside_service
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


def require_live_run(target: Target, settings: RunSettings) -> None:
    """Raise BadInput for a run that would have to stand between such a service and its model."""
    service = outside_service(target)
    is_live = settings.mode in (None, "live")
    # Scoring again calls only the judge.
    if service is None or settings.rescore or (is_live and not settings.record):
        return
    wanted = "record" if settings.record else settings.mode
    message = f"{describe_outside(service)}, so it cannot {wanted} its model calls"
    hint = "run it live, or give it a `start` command so that they pass the gateway"
    raise BadInput(Diagnostic(Code.USAGE, message, hint))


def why_workspace_is_unseen(target: Target, case: Case) -> str | None:
    """Return why a case's checks on its workspace would say nothing of the target, if so."""
    if not case.inspections:
        return None
    agents = [part for part in target.parts if not part.graph]
    if not all(agent.settings.is_outside_service for agent in agents):
        return None
    return (
        f"{describe_outside(agents[0])}, so it does not work in the workspace that the case "
        "checks; give it a `start` command"
    )
