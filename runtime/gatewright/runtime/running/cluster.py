"""Run trials on an existing Dask cluster.

A worker needs Gatewright, the agent's dependencies and secrets, and the project at the same path.
Checks stay here: a worker gets requests and returns unscored trials.
"""

import asyncio
import secrets
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.surfaces import drop_stale_bytecode, read_surfaces
from gatewright.runtime.running.runner import Runner, UnscoredTrial, not_run
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import Request
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_CONNECT_SECONDS = 15
# How long a trial waits while the cluster has no worker, and a worker while it has no trial.
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class ClusterJob:
    setup: RunSetup
    repository: Path
    surfaces: dict[str, str]


class Cluster:
    def __init__(self, job: ClusterJob, scheduler: str | None) -> None:
        try:
            import dask
            import distributed
        except ImportError:
            hint = 'install the extra by path or git URL: `pip install "/path/to/gatewright[dask]"`'
            raise BadInput(Diagnostic(Code.USAGE, "Dask is not installed", hint)) from None
        if {*job.setup.target.oracle} - {"case_id"}:
            message = "a Dask worker is shown no check, so it cannot give a workload `prior_score`"
            raise BadInput(Diagnostic(Code.USAGE, message, "run it here, or in shards"))
        self._address = scheduler or dask.config.get("scheduler-address", None)
        if not self._address:
            hint = "give --scheduler tcp://HOST:PORT, or set DASK_SCHEDULER_ADDRESS"
            raise BadInput(Diagnostic(Code.USAGE, "no Dask scheduler is named", hint))
        self._dask: Any = distributed
        self._job, self._id = job, secrets.token_hex(8)
        self._client: Any = None
        self._why_unreachable = ""

    async def lanes(self) -> int:
        if self._client is None and not self._why_unreachable:
            try:
                self._client = await self._dask.Client(
                    self._address, asynchronous=True, timeout=_CONNECT_SECONDS
                )
            except (OSError, ValueError) as error:
                self._why_unreachable = f"cannot reach the Dask scheduler: {error}"
        return self._job.setup.concurrency or max(await self._threads(), self._job.setup.lanes)

    async def trial(self, case: str, request: Request) -> UnscoredTrial:
        if self._client is None:
            return UnscoredTrial(not_run(case, request, self._why_unreachable), is_hopeless=True)
        # Not pure, or Dask would fold the repeats of a case into one task.
        task = self._client.submit(
            _trial_on_worker, self._id, _Opaque(self._job, case, request), pure=False
        )
        try:
            while not task.done():
                try:
                    await self._dask.wait([task], timeout=_PATIENCE_SECONDS)
                except TimeoutError:
                    if not await self._threads():
                        reason = "the Dask cluster has no worker"
                        return UnscoredTrial(not_run(case, request, reason), is_hopeless=True)
            tried: UnscoredTrial = await task
        except Exception as error:
            reason = f"the Dask cluster failed: {type(error).__name__}: {error}"
            return UnscoredTrial(not_run(case, request, reason))
        finally:
            task.release()
        return tried

    async def close(self) -> None:
        if self._client:
            if self._client.status == "running":
                await self._client.run(_close_on_worker, self._id, on_error="ignore")
            await self._client.close()

    async def _threads(self) -> int:
        is_up = self._client and self._client.status == "running"
        return sum((await self._client.nthreads()).values()) if is_up else 0


class _Opaque:
    """Dask searches plain arguments for tasks to run, and an input must stay data."""

    def __init__(self, job: ClusterJob, case: str, request: Request) -> None:
        self.job, self.case, self.request = job, case, request


@dataclass
class _Hosted:
    runner: Runner
    redactor: Redactor
    in_flight: int = 0
    expiry: asyncio.TimerHandle | None = None


# In a worker: the runner of each run, so that the agent's processes live from trial to trial.
_HOSTED: dict[str, _Hosted] = {}


async def _trial_on_worker(id: str, task: _Opaque) -> UnscoredTrial:
    job = task.job
    if id not in _HOSTED:
        try:
            surfaces = read_surfaces(job.setup.target, job.setup.root, job.repository)
            is_same = job.setup.root.is_dir() and surfaces.fingerprints == job.surfaces
        except OSError:
            is_same = False
        if not is_same:
            reason = f"a Dask worker does not have this version of the project at {job.setup.root}"
            return UnscoredTrial(not_run(task.case, task.request, reason), is_hopeless=True)
        drop_stale_bytecode(surfaces.files)
        load_env_files(job.setup.env_files)
        # The lanes of the machine that hands out the trials are the only bound.
        runner = Runner(replace(job.setup, concurrency=sys.maxsize))
        _HOSTED[id] = _Hosted(runner, Redactor(job.setup))

    hosted = _HOSTED[id]
    if hosted.expiry:
        hosted.expiry.cancel()
    hosted.in_flight += 1
    try:
        tried = await hosted.runner.trial(task.case, task.request)
    finally:
        hosted.in_flight -= 1
        if not hosted.in_flight:
            # In case the run is killed and never says goodbye.
            hosted.expiry = asyncio.get_running_loop().call_later(
                _PATIENCE_SECONDS, lambda: asyncio.ensure_future(_close_on_worker(id))
            )
    # The worker may hold secrets that the machine which stores the trial does not know.
    return tried._replace(trial=hosted.redactor.trial(tried.trial)[0])


async def _close_on_worker(id: str) -> None:
    if hosted := _HOSTED.pop(id, None):
        await hosted.runner.close()
