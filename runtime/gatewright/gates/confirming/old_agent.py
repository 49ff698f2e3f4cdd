"""The agent that measured a baseline, made ready to run beside the new one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.compiler.plan.services import is_unseen_service
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Origin
from gatewright.gates.confirming.change import changed_sources, require_same_set_up
from gatewright.gates.confirming.installed_code import installed_code
from gatewright.gates.confirming.search import AgentSearch, FoundAgent, origins_of
from gatewright.gates.confirming.shared_code import SharedCodeGuard
from gatewright.gates.confirming.variables import with_own_variables
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.hooks.gatewright_files import SHARING_VARIABLE
from gatewright.runtime.running.arms import Arm
from gatewright.runtime.running.copies import RepositoryCopy
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.setup.file_log import log_file
from gatewright.runtime.setup.readiness import why_unready
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.models import Mode
from gatewright.spec.sandbox import combined

_NOT_STARTED = (
    "it is a service that Gatewright did not start, whose URL may lead to this change's code by "
    "now; give it a `start` command"
)


@dataclass(frozen=True)
class OldAgent:
    """A commit whose agent measured some results, and the arm that runs it."""

    commit: str
    arm: Arm
    guard: SharedCodeGuard
    # Whether it only stands in for the agent that was asked for, which git does not have.
    is_stand_in: bool = False

    def require_own_code(self, session: RunSession) -> None:
        """Raise NotRunnable if the arm's trials so far may have used the change's code.

        Call it after each batch, while the arm's session is open, and before the trials count.
        """
        self.guard.check_log(log_file(session.folder, "agent"))


@contextmanager
def old_agent(
    plan: Plan,
    gate: Gate,
    origin: Origin,
    base: BaseCommit | None,
    created: set[Path],
    mode: Mode = "live",
    *,
    only_explains: bool = False,
) -> Iterator[OldAgent]:
    """Yield the agent of `origin`, from the history of the base commit, or else of HEAD.

    It goes without the files that the new agent has `created`. Raises NotRunnable. Opening its
    arm may raise NotBuilt, which means the same.

    One that `only_explains` a verdict may be a stand-in, and has its own copies of ignored files.
    """
    if any(map(is_unseen_service, origin.surfaces)):
        raise NotRunnable(_NOT_STARTED)
    try:
        search = AgentSearch(plan, gate, origin, base.commit if base else "HEAD")
        found, absence = _found(search, base, allows_stand_in=only_explains)
        require_same_set_up(plan, gate, found, base)
        agent = _prepared(plan, gate, found, created, copies_files=only_explains)
    except (BadInput, OSError) as error:
        raise NotRunnable(f"its commit cannot be copied: {error}") from None
    if absence and not agent.guard.has_change:
        # The new agent cannot stand in for the old one.
        raise absence
    agent.guard.check_manifest()
    # A secret that the manifest has lost is not passed on in CI.
    reason = why_unready(replace(RunSetup.outside_a_run(plan, agent.arm.target), mode=mode))
    if reason:
        raise NotRunnable(reason)
    yield replace(agent, is_stand_in=absence is not None)


def prepare_old_agents(plan: Plan, gate: Gate, bar: Bar, base: BaseCommit) -> None:
    """Fill the cache with the environments of a bar's old agents. Raises NotBuilt.

    Nothing is built for an agent that has this checkout's locks, or that cannot be found.
    """
    from gatewright.runtime.running.environments.providing import environments_in_place

    for origin in origins_of(bar) if bar.rules.confirms else ():
        with suppress(NotRunnable):
            found = AgentSearch(plan, gate, origin, base.commit).find()
            found.ignored_files.take_back()
            with environments_in_place(plan, RepositoryCopy(found.plan), found.target):
                pass


def _found(
    search: AgentSearch, base: BaseCommit | None, allows_stand_in: bool
) -> tuple[FoundAgent, NotRunnable | None]:
    """Return the agent that is searched for, or else a stand-in with why one is needed."""
    try:
        return search.find(), None
    except NotRunnable as absence:
        stand_in = search.find_stand_in(base is not None) if allows_stand_in else None
        if stand_in is None:
            raise
        return stand_in, absence


def _prepared(
    plan: Plan, gate: Gate, found: FoundAgent, created: set[Path], copies_files: bool
) -> OldAgent:
    """Give the agent the checkout's ignored files and variables, and have it log what it uses."""
    commit = found.copy.commit
    changed = changed_sources(plan, commit)
    found.ignored_files.share_for_running(
        withholds_builds=bool(changed), created=created, copies_files=copies_files
    )
    found = replace(found, target=with_own_variables(found.target, found.plan, plan, gate.target))
    found = replace(found, target=_confined_as(gate.target, found.target))
    installed = installed_code(plan, found.target, found.plan)
    guard = SharedCodeGuard(plan, gate, found, changed, installed)

    logging = {SHARING_VARIABLE: json.dumps(installed.path_parts)}
    target = found.target.with_env(lambda env: env | logging)
    return OldAgent(commit, Arm("old", target, RepositoryCopy(found.plan)), guard)


def _confined_as(new: Target, old: Target) -> Target:
    """Return the old agent with the new one's sandbox, and with all that its own allowed.

    If it were allowed less than when it was measured, its drop would pass for drift.
    """
    sandboxes = {part.id: part.settings.sandbox for part in new.parts}

    def confine(part: Target) -> Target:
        own = part.settings.sandbox
        wanted = sandboxes.get(part.id, own)
        if wanted and not own:
            raise NotRunnable(f"`{part.id}` was measured with no sandbox, and now has one")
        sandbox = combined([own, wanted]) if own and wanted else None
        return replace(part, settings=replace(part.settings, sandbox=sandbox))

    return old.with_parts(confine)
