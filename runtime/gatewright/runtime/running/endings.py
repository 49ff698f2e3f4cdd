"""Decide how an attempt ended, from what the agent did and what became of its model calls."""

import math
import time
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import Fault
from gatewright.runtime.targets.base import AgentError, Reply

# After these the agent's process is gone, and has dropped any model call that it had open.
_ENDED_FROM_OUTSIDE = ("timeout", "crash", "halt")


class Ending(NamedTuple):
    """Exactly one of these is set."""

    reply: Reply | None = None
    error: AgentError | None = None
    outage: Unavailable | None = None

    @property
    def fault(self) -> Fault | None:
        if self.outage:
            return Fault(kind="unavailable", message=str(self.outage))
        return Fault(kind=self.error.kind, message=str(self.error)) if self.error else None


def true_ending(own: Ending, attempt: Attempt, target: Target) -> Ending:
    """Return the agent's own ending, unless its model calls show that it measures nothing."""
    failures = attempt.failures
    if failures:
        was_ended = own.error is not None and own.error.kind in _ENDED_FROM_OUTSIDE
        attempt.outage = attempt.outage or failures.outage(was_ended=was_ended)
    if attempt.outage:
        return Ending(outage=attempt.outage)
    if own.error and own.error.kind == "timeout":
        waited = time.monotonic() - min(attempt.unanswered, default=math.inf)
        if waited > min(each.settings.timeout_seconds for each in target.parts) / 2:
            return Ending(outage=Unavailable(f"the provider had not answered after {waited:.0f} s"))
    if own.reply and failures and (refusal := failures.refusal_of_all):
        return Ending(error=AgentError(refusal.kind, f"no model call was answered: {refusal}"))
    return own
