"""The workers that run a target's own code: its agent, or its tools."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.sandbox.placeholders import env_with_folders
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.pool import (
    MOST_STARTING,
    PoolSettings,
    WorkerPool,
    worker_environment,
)
from gatewright.runtime.worker.parent.tasks import ResultT, WorkerTask

if TYPE_CHECKING:
    from gatewright.runtime.workspaces.lending import Lending


class TargetWorkers:
    """A pool that all trials share, and a new one for each attempt that has a workspace.

    A worker cannot move from one workspace to the next, since the agent keeps what it opened or
    looked up there as it was imported.
    """

    def __init__(self, setup: RunSetup, settings: PoolSettings) -> None:
        self._setup = setup
        self._settings = settings
        self._start_slots = asyncio.Semaphore(MOST_STARTING)
        self.shared = WorkerPool(setup, replace(settings, make_env=partial(self._env_in, None)))

    async def pool_for(self, attempt: Attempt) -> WorkerPool:
        """Return the pool that works in the attempt's working folder."""
        if attempt.request.working_folder is None:
            return self.shared
        return await attempt.keep(self, partial(self._pool_in_workspace, attempt))

    async def call_outside_a_trial(self, task: WorkerTask[ResultT], has_workspace: bool) -> ResultT:
        """Carry out a task. Code that trials run in a workspace is kept out of the checkout."""
        if not has_workspace:
            return await self.shared.call(task)
        attempt = Attempt.outside_a_trial()
        async with in_empty_workspace(attempt):
            pool = await self.pool_for(attempt)
            return await pool.call(task, attempt)

    async def close(self) -> None:
        """End the shared workers. The others have ended with their attempts."""
        await self.shared.close()

    @cached_property
    def lending(self) -> "Lending":
        """Return what the project lends to the workers in workspaces."""
        from gatewright.runtime.workspaces.lending import Lending

        return Lending(self._setup)

    @cached_property
    def _env(self) -> dict[str, str]:
        return worker_environment(self._setup)

    def _env_in(self, workspace: str | None) -> dict[str, str]:
        return env_with_folders(self._env, self._setup, workspace)

    @asynccontextmanager
    async def _pool_in_workspace(self, attempt: Attempt) -> AsyncIterator[WorkerPool]:
        folder = attempt.request.working_folder
        assert folder
        async with self.lending.variables(attempt, self._env_in(folder)) as env:
            settings = replace(
                self._settings,
                folder=Path(folder),
                make_env=lambda: env,
                start_slots=self._start_slots,
            )
            pool = WorkerPool(self._setup, settings)
            pool.on_first_start = self.shared.on_first_start
            try:
                yield pool
            finally:
                await pool.close()


@asynccontextmanager
async def in_empty_workspace(attempt: Attempt) -> AsyncIterator[None]:
    """Have an attempt that is no trial work in an empty folder, and not in the checkout."""
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as top:
        folder = os.path.join(top, "workspace")
        os.mkdir(folder)
        attempt.request = replace(attempt.request, folder=folder, working_folder=folder)
        try:
            yield
        finally:
            await attempt.end_processes()
