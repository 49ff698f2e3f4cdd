"""The confinement of a target's processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.setup.run_setup import RunSetup


class Sandbox:
    """What confines an agent, and the checks and the tear-down that run code which it wrote."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self.is_on = False

    @asynccontextmanager
    async def confine(self, launch: Launch) -> AsyncIterator[Launch]:
        """Yield what to start in the place of a launch. Raises Unavailable."""
        yield launch
