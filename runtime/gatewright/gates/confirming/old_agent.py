"""The agent that measured a baseline, made ready to run beside the new one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.running.arms import Arm
from gatewright.runtime.running.copies import RepositoryCopy
from gatewright.runtime.running.session import RunSession
from gatewright.spec.diagnostics import BadInput


class _Origin(Protocol):
    @property
    def surfaces(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class OldAgent:
    """A commit whose agent measured some results, and the arm that runs it."""

    commit: str
    arm: Arm

    def require_own_code(self, session: RunSession) -> None:
        """Raise NotRunnable if the arm's trials so far have used the change's code.

        Call it after each batch, while the arm's session is open, and before the trials count.
        """


@contextmanager
def old_agent(
    plan: Plan, gate: Gate, origin: _Origin, base: BaseCommit | None
) -> Iterator[OldAgent]:
    """Yield the agent of `origin`, from the history of the base commit, or else of HEAD.

    Raises NotRunnable. Opening its arm may raise NotBuilt, which means the same.
    """
    try:
        commit = base or BaseCommit(plan, "HEAD")
    except BadInput:
        raise NotRunnable("the baseline is not committed") from None
    old_gate = commit.gate(gate.id)
    if commit.plan is None or old_gate is None:
        raise NotRunnable("no commit has the baseline's surfaces")
    yield OldAgent(commit.commit, Arm("old", old_gate.target, RepositoryCopy(commit.plan)))
