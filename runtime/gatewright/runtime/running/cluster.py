"""Run trials on an existing Dask cluster.

A worker needs Gatewright, the agent's environment and secrets, and the project at the same path.
It chooses the agent's interpreter by its own files and variables.
Checks stay here: a worker gets requests and returns unscored trials. For an incremental check it
gets the baseline's recordings too, which no checkout may have.
"""

import asyncio
import io
import secrets
import socket
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.compiler.plan.services import has_fixed_port
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.hidden_trials import ready_to_send
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.runtime.running.executor import UnscoredTrial, hopeless, not_run
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.stale_bytecode import drop_stale_bytecode
from gatewright.runtime.running.used_interpreters import used_interpreters
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.extras import how_to_add

_CONNECT_SECONDS = 15
# How long a trial waits while the cluster has no worker, and a worker while it has no trial.
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class ClusterJob:
    """What a Dask worker needs to run a target, and to know that it has the right version."""

    setup: RunSetup
    repository: Path
    # The fingerprints of the target's surfaces on this machine.
    surfaces: dict[str, str]


class Cluster:
    """The executor that hands each trial to a Dask scheduler."""

    def __init__(self, job: ClusterJob, scheduler: str | None) -> None:
        """Raise BadInput if this run cannot use Dask. The connection is made later."""
        try:
            import dask
            import distributed
        except ImportError:
            hint = how_to_add("dask")
            raise BadInput(Diagnostic(Code.USAGE, "Dask is not installed", hint)) from None
        if any(name != "case_id" for name in job.setup.target.oracle_names):
            message = "a Dask worker is shown no check, so it cannot give a workload `prior_score`"
            raise BadInput(Diagnostic(Code.USAGE, message, "run it here, or in shards"))
        self._address = scheduler or dask.config.get("scheduler-address", None)
        if not self._address:
            hint = "give --scheduler tcp://HOST:PORT, or set DASK_SCHEDULER_ADDRESS"
            raise BadInput(Diagnostic(Code.USAGE, "no Dask scheduler is named", hint))
        self._distributed: Any = distributed
        self._job = job
        self._job_id = secrets.token_hex(8)
        self._client: Any = None
        self._why_unreachable = ""
        # For an incremental check, the future of the baseline's recordings as an archive.
        self._recordings: Any = None
        # Those that the target has run under, on any machine.
        self.interpreters: list[UsedInterpreter] = []

    async def count_lanes(self) -> int:
        if self._client is None and not self._why_unreachable:
            await self._connect()
        setup = self._job.setup
        return setup.concurrency or max(await self._count_threads(), setup.lanes)

    async def run_trial(self, case: str, request: Request) -> UnscoredTrial:
        if self._client is None:
            return hopeless(case, request, self._why_unreachable)
        order = _TrialOrder(self._job_id, self._job, case, request)
        # Not pure, or Dask would fold the repeats of a case into one task.
        options = {"pure": False, **await self._placement()}
        future = self._client.submit(_run_on_worker, order, self._recordings, **options)
        try:
            if not await self._wait_for(future):
                return hopeless(case, request, "the Dask cluster has no worker")
            result: _TrialResult = await future
            self.interpreters += [
                used for used in result.interpreters if used not in self.interpreters
            ]
            return result.unscored
        except Exception as error:
            reason = f"the Dask cluster failed: {type(error).__name__}: {error}"
            return UnscoredTrial(not_run(case, request, reason))
        finally:
            future.release()

    async def close(self) -> None:
        if self._is_connected:
            await self._client.run(_close_on_worker, self._job_id, on_error="ignore")
            await self._fetch_recordings()
        if self._client:
            await self._client.close()

    @property
    def _is_connected(self) -> bool:
        return self._client is not None and self._client.status == "running"

    async def _fetch_recordings(self) -> None:
        """Bring what workers with a disk of their own have recorded into the run's folder."""
        setup = self._job.setup
        folder = setup.recordings
        if not (setup.run_folder and folder.is_relative_to(setup.run_folder)):
            return
        present = {file.relative_to(folder) for file in folder.rglob("*.json")}
        by_worker = await self._client.run(_other_files, folder, present, on_error="ignore")
        for files in by_worker.values():
            for name, content in files.items():
                require_inside(folder / name, folder)
                write_atomically(folder / name, content)

    async def _connect(self) -> None:
        try:
            self._client = await self._distributed.Client(
                self._address, asynchronous=True, timeout=_CONNECT_SECONDS
            )
        except (OSError, ValueError) as error:
            self._why_unreachable = f"cannot reach the Dask scheduler: {error}"
            return
        if self._job.setup.is_incremental:
            # As the result of a task, it goes to each worker once, and outlives any that dies.
            archive = _archive_of(self._job.setup.recordings)
            self._recordings = self._client.submit(bytes, archive, pure=False)

    async def _wait_for(self, future: Any) -> bool:
        """Wait until a task is done. Return False if the cluster has no worker to do it."""
        while not future.done():
            try:
                await self._distributed.wait([future], timeout=_PATIENCE_SECONDS)
            except TimeoutError:
                if not await self._count_threads():
                    return False
        return True

    async def _placement(self) -> dict[str, object]:
        """Keep a service with a fixed port on one worker, since several may share a machine."""
        if not (has_fixed_port(self._job.setup.target) and self._is_connected):
            return {}
        workers = sorted(await self._client.nthreads())
        return {"workers": workers[:1], "allow_other_workers": True} if workers else {}

    async def _count_threads(self) -> int:
        if not self._is_connected:
            return 0
        threads: dict[str, int] = await self._client.nthreads()
        return sum(threads.values())


class _TrialOrder:
    """One trial for a Dask worker.

    It is no dataclass, since Dask searches those for tasks to run, and an input must stay data.
    """

    def __init__(self, job_id: str, job: ClusterJob, case: str, request: Request) -> None:
        self.job_id = job_id
        self.job = job
        self.case = case
        self.request = request


class _TrialResult(NamedTuple):
    """What a Dask worker returns for one trial."""

    unscored: UnscoredTrial
    interpreters: list[UsedInterpreter]


@dataclass
class _JobOnWorker:
    """What a Dask worker keeps of a job, so that the agent's processes live from trial to trial."""

    runner: TrialRunner
    redactor: Redactor
    interpreters: list[UsedInterpreter]
    # Deletes its copy of a baseline's recordings.
    cleanup: ExitStack
    in_flight: int = 0
    expiry: asyncio.TimerHandle | None = None


# In a Dask worker: its jobs, by their ids.
_JOBS: dict[str, _JobOnWorker] = {}


async def _run_on_worker(order: _TrialOrder, recordings: bytes | None) -> _TrialResult:
    job = _JOBS.get(order.job_id) or _start_on_worker(order.job, recordings)
    if job is None:
        root = order.job.setup.root
        reason = f"a Dask worker does not have this version of the project at {root}"
        return _TrialResult(hopeless(order.case, order.request, reason), [])
    _JOBS[order.job_id] = job
    if job.expiry:
        job.expiry.cancel()
    job.in_flight += 1
    try:
        unscored = await job.runner.run_trial(order.case, order.request)
    finally:
        job.in_flight -= 1
        if not job.in_flight:
            # The run may be killed, and then never closes its job.
            job.expiry = asyncio.get_running_loop().call_later(
                _PATIENCE_SECONDS, lambda: asyncio.ensure_future(_close_on_worker(order.job_id))
            )
    # The worker may hold secrets that the machine which stores the trial does not know.
    trial = ready_to_send(unscored.trial, job.redactor)
    return _TrialResult(unscored._replace(trial=trial), job.interpreters)


def _start_on_worker(job: ClusterJob, recordings: bytes | None) -> _JobOnWorker | None:
    """Return None if this machine does not have the same version of the target."""
    setup = job.setup
    try:
        surfaces = read_surfaces(setup.target, setup.root, job.repository)
        if not setup.root.is_dir() or surfaces.fingerprints != job.surfaces:
            return None
    except OSError:
        return None
    drop_stale_bytecode(surfaces.files)
    load_env_files(setup.env_files)
    cleanup = ExitStack()
    if recordings is not None:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-"))
        zipfile.ZipFile(io.BytesIO(recordings)).extractall(folder)
        setup = replace(setup, recordings=Path(folder).resolve())
    # The lanes of the machine that hands out the trials are the only bound.
    runner = TrialRunner(replace(setup, concurrency=sys.maxsize))
    machine = socket.gethostname()
    interpreters = [used.on_machine(machine) for used in used_interpreters(setup, eval=None)]
    return _JobOnWorker(runner, Redactor(setup), interpreters, cleanup)


def _archive_of(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*.json"):
            archive.write(file, file.relative_to(folder))
    return content.getvalue()


def _other_files(folder: Path, present: set[Path]) -> dict[Path, bytes]:
    """Return the content of each recording in a worker's folder that is not among those present."""
    names = {file.relative_to(folder) for file in folder.rglob("*.json")}
    return {name: (folder / name).read_bytes() for name in names - present}


async def _close_on_worker(job_id: str) -> None:
    job = _JOBS.pop(job_id, None)
    if job:
        with job.cleanup:
            await job.runner.close()
