"""What an adapter is, and how the one for a target is found."""

from collections.abc import Callable
from typing import Protocol

from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec import registry


class Adapter(Protocol):
    """One way to call a target. It is made from a RunSetup, and serves a whole run.

    One that has a method `furnish(folder)` adds the agent's own files to each workspace with it.
    One that has `bursts` can ask an instant agent many things at once, as `AgentBursts` does.
    """

    async def answer(self, attempt: Attempt) -> Reply:
        """Return the target's reply to `attempt.request`. Several calls may be open at once.

        Raises AgentError for a fault of the agent's, and Unavailable for any other.
        """

    async def close(self) -> None:
        """End the processes and connections that it holds."""


def make_adapter(setup: RunSetup) -> Adapter:
    """Return the adapter that calls the set-up's target."""
    code = registry.ADAPTERS[setup.target.settings.adapter].code
    assert code, "recorded traces are read, not called"
    adapter_class: Callable[[RunSetup], Adapter] = registry.load(code)
    return adapter_class(setup)
