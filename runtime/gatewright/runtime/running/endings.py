"""Decide how an attempt ended, from what the agent did and what became of its model calls."""

import time
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.gateway.attempt import GatewayNotes
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import Fault

# After these the agent's process is gone, and has dropped any model call that it had open.
_ENDED_FROM_OUTSIDE = ("timeout", "crash", "halt")


class Ending(NamedTuple):
    """How an attempt ended. Exactly one field is set."""

    reply: Reply | None = None
    error: AgentError | None = None
    outage: Unavailable | None = None

    @property
    def fault(self) -> Fault | None:
        """Return the error or the outage as a trial stores it."""
        if isinstance(self.outage, BrokenEnvironment):
            return Fault(kind="environment", message=str(self.outage))
        if self.outage:
            return Fault(kind="unavailable", message=str(self.outage))
        if self.error:
            return Fault(self.error.kind, str(self.error), self.error.reasoning)
        return None


def true_ending(ending: Ending, notes: GatewayNotes, target: Target) -> Ending:
    """Return the agent's own ending, unless its model calls show that it measures nothing.

    An outage among those calls is also kept in `notes`.
    """
    error_kind = ending.error.kind if ending.error else None
    if notes.failures and not notes.outage:
        notes.outage = notes.failures.outage(was_ended=error_kind in _ENDED_FROM_OUTSIDE)
    if notes.outage:
        return Ending(outage=notes.outage)
    if error_kind == "timeout":
        return _ending_by_silent_provider(notes, target) or ending
    refusal = notes.failures.refusal_of_all if notes.failures else None
    if ending.reply and refusal:
        return Ending(error=AgentError(refusal.kind, f"no model call was answered: {refusal}"))
    return ending


def _ending_by_silent_provider(notes: GatewayNotes, target: Target) -> Ending | None:
    """Return an outage if most of the time that ran out was spent on one unanswered call."""
    if not notes.unanswered:
        return None
    waited = time.monotonic() - min(notes.unanswered)
    shortest_timeout = min(part.settings.timeout_seconds for part in target.parts)
    if waited <= shortest_timeout / 2:
        return None
    return Ending(outage=Unavailable(f"the provider had not answered after {waited:.0f} s"))
