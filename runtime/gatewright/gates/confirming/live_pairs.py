"""Running old agents beside the new one. Each is made ready only when a pair first needs it."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple, Self

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.references import Origin
from gatewright.gates.confirming.change import created_files
from gatewright.gates.confirming.old_agent import OldAgent, old_agent
from gatewright.gates.confirming.pairing import OldRun, Refusal
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.running.arms import open_beside
from gatewright.runtime.running.copies import NotBuilt, OtherLocks
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.side_by_side import PartnerSession
from gatewright.runtime.setup.file_log import log_file
from gatewright.spec.diagnostics import BadInput


class _OpenAgent(NamedTuple):
    agent: OldAgent
    session: PartnerSession


class LiveOldAgents:
    """The `OldAgents` of a check that is running. Use it in a `with` block, which ends them."""

    def __init__(self, plan: Plan, gate: Gate, base: BaseCommit | None, new: RunSession) -> None:
        self._plan = plan
        self._gate = gate
        self._base = base
        self._new = new
        self._open: dict[Origin, _OpenAgent] = {}
        self._cleanup = ExitStack()
        self._sound_batches = 0
        self.refusal: Refusal | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def measure_pairs(self, origin: Origin, pairs: Mapping[str, int]) -> Tally:
        """Run these pairs, and return the old agent's trials so far. Raise NotRunnable."""
        try:
            agent, session = self._open.get(origin) or self._start(origin)
            session.measure_pairs(pairs)
            agent.require_own_code(session)
        except (NotRunnable, NotBuilt) as error:
            raise self._refuse(str(error)) from None
        why_unsound = session.why_unsound()
        if why_unsound:
            raise self._refuse(why_unsound)
        self._sound_batches += 1
        return session.tally

    def finish(self) -> list[OldRun]:
        """Store the results of the old agents that were opened, and return them."""
        return [
            OldRun(origin, agent.commit, session.finish(), self._own_locks(agent))
            for origin, (agent, session) in self._open.items()
        ]

    def _start(self, origin: Origin) -> _OpenAgent:
        enter = self._cleanup.enter_context
        purpose = f"control:{self._gate.id}"
        try:
            created = created_files(self._plan, log_file(self._new.folder, "agent"))
            agent = enter(old_agent(self._plan, self._gate, origin, self._base, created))
            session = enter(open_beside(self._new, self._plan, agent.arm, agent.commit, purpose))
        except (BadInput, OSError) as error:
            raise NotRunnable(str(error)) from None
        self._open[origin] = _OpenAgent(agent, session)
        return self._open[origin]

    def _refuse(self, reason: str) -> NotRunnable:
        for _, session in self._open.values():
            session.refuse()
        reason = Redactor(self._plan).text(reason)
        self.refusal = Refusal(reason=reason, sound_batches=self._sound_batches)
        return NotRunnable(reason)

    def _own_locks(self, agent: OldAgent) -> list[str]:
        from gatewright.runtime.running.environments.providing import differing_recipes

        copy = agent.arm.copy
        if copy is None:
            return []
        locks = copy.locks or OtherLocks(copy.plan, agent.arm.target.installs)
        return [recipe.lock_name for recipe in differing_recipes(self._plan, locks).values()]
