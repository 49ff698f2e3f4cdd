"""BRIDGE for `doctor`: use `running.preflight.why_not_importable`."""

from typing import Any

from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool
from gatewright.runtime.worker.parent.tasks import ImportEntryPoint


class Host:
    def __init__(self, setup: RunSetup, timeout: float) -> None:
        self._pool = WorkerPool(setup.for_extensions(), PoolSettings(timeout))

    async def run(self, task: dict[str, Any], within: object) -> None:
        await self._pool.call(ImportEntryPoint(task["entrypoint"]))

    async def close(self) -> None:
        await self._pool.close()
