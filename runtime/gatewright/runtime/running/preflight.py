"""Check what can be known of a run before any trial is paid for."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.tool_names import check_declared_names
from gatewright.compiler.resolving.triggers import with_bound_triggers
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput

_IMPORT_SECONDS = 60


def runnable_cases(target: Target, eval: Eval, cases: Sequence[Case]) -> Sequence[Case]:
    """Return the cases as this target runs them.

    Raise BadInput if one cannot be run, or a check misspells a tool or a skill.
    """
    obstacles = dict.fromkeys(obstacle for case in cases for obstacle in case.obstacles)
    if obstacles:
        raise BadInput(*obstacles)
    problems = Problems()
    check_declared_names(target, cases, problems)
    cases = with_bound_triggers(target, eval, cases, problems)
    problems.finish()
    return cases


def why_not_importable(setup: RunSetup, entrypoint: str, has_workspace: bool = False) -> str | None:
    """Import one of the target's entry points in a worker, and return why that failed, if it did.

    The entry point is not called. If its trials have a workspace, it is imported in an empty one.
    """
    try:
        asyncio.run(_import_in_worker(setup, entrypoint, has_workspace))
    except (AgentError, Unavailable) as error:
        return str(error)
    return None


async def _import_in_worker(setup: RunSetup, entrypoint: str, has_workspace: bool) -> None:
    from gatewright.runtime.contract.convention import convention_of
    from gatewright.runtime.targets.workers import TargetWorkers
    from gatewright.runtime.worker.parent.pool import PoolSettings
    from gatewright.runtime.worker.parent.tasks import ImportEntryPoint

    convention = convention_of(setup.target, setup.root)
    root = convention.working_folder if convention else setup.root
    # Only an agent from a pack may have another interpreter than its target's tools have.
    if not entrypoint.startswith("adapter:"):
        setup = setup.for_extensions()
    workers = TargetWorkers(replace(setup, root=root), PoolSettings(_IMPORT_SECONDS))
    try:
        await workers.call_outside_a_trial(ImportEntryPoint(entrypoint), has_workspace)
    finally:
        await workers.close()
