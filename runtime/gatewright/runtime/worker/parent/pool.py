"""A pool of long-lived workers, each of which carries out one task at a time."""

import asyncio
import math
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gatewright.compiler.repository.modules import import_roots
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.server.agent_environment import agent_environment
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.gateway.server.loopback import Loopback
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import trial_codec
from gatewright.runtime.setup.interpreter_check import why_no_worker
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import sources_variable
from gatewright.runtime.worker.parent.head_start import HeadStart
from gatewright.runtime.worker.parent.tasks import AgentCode, ResultT, StartWorker, WorkerTask
from gatewright.runtime.worker.parent.worker import Worker, WorkerJob
from gatewright.runtime.worker.wire import Wire

# Importing a framework is not the agent's answering, so it gets time of its own.
IMPORT_SECONDS = 30
# More interpreters than this, starting at once, only slow each other down.
MOST_STARTING = max(4, 2 * (os.cpu_count() or 1))
# Waking a worker costs more than an instant answer does. After this many of them in a row, a
# worker is handed a burst of several tasks at once.
_INSTANT_STREAK = 128
_LONGEST_BURST = 32
# On a busy machine even an instant agent is sometimes held up, for at most about this long. That
# only halves the streak, so a long one outlasts it.
_HICCUP_SECONDS = 0.02
_LONGEST_STREAK = 16 * _INSTANT_STREAK
# One works while the other's answers are scored. More would only shorten the bursts.
_MOST_BURSTING = 2
# The Agents SDK and CrewAI would report every trial to their makers, and wait for that at the end.
_TRACING_OFF = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
}


@dataclass(frozen=True)
class PoolSettings:
    """What the workers of a pool are like."""

    # For each task. A worker that takes longer is ended.
    timeout_seconds: float
    # The agent that each worker loads as it starts. Other tasks name their own code.
    agent: AgentCode | None = None
    # Their working folder, if that is not the project's root.
    folder: Path | None = None
    # Gives their variables, if those are not just `worker_environment`.
    make_env: Callable[[], Mapping[str, str]] | None = None
    # Bounds how many start at once, among all the pools that share it.
    start_slots: asyncio.Semaphore | None = None


def worker_environment(setup: RunSetup) -> dict[str, str]:
    """Return the variables that a worker is started with, apart from the gateway's URLs."""
    return _TRACING_OFF | agent_environment(setup) | sources_variable(setup)


class WorkerPool:
    """Workers that start as they are needed, up to one for each of the set-up's lanes.

    They run with the interpreter and the variables of the set-up's target.
    """

    def __init__(self, setup: RunSetup, settings: PoolSettings) -> None:
        self._setup = setup
        self._settings = settings
        self._loopback = Loopback(setup)
        # Called once the first worker has started, before any has taken a task.
        self.on_first_start: Callable[[], None] | None = None

        self._waiting: deque[WorkerJob] = deque()
        # A task for each worker that is starting, busy or idle, and a future to wake each idle one.
        self._workers: set[asyncio.Task[None]] = set()
        self._idle: list[asyncio.Future[None]] = []
        self._most_workers = setup.lanes
        self._starting = 0
        self._head_start = HeadStart(on_end=self._find_workers)
        self._has_started_one = False
        # Whether an idle worker has been woken, and has not looked for work yet.
        self._is_waking = False
        self._is_closed = False
        # Why no further task is handed to a worker.
        self._refusal: Exception | None = None

        self._instant_streak = 0
        self._may_burst = True
        self._is_bursting = False

        # Once repeats are kept apart: the keys of the tasks that any worker may still repeat.
        self._repeatable: set[int] | None = None
        self._running: set[Worker] = set()
        # How long the latest start of a worker took, and the latest task.
        self._start_seconds = 0.0
        self._task_seconds = 0.0

    async def call(self, task: WorkerTask[ResultT], attempt: Attempt | None = None) -> ResultT:
        """Have a worker carry out a task, and return its result.

        The task's model calls, steps and prints go to `attempt`, whose watch restarts when a
        worker takes the task. Raises AgentError or Unavailable.
        """
        job = self.submit(task, attempt or Attempt.outside_a_trial())
        return task.read_result(await self.last_message(job))

    def submit(self, task: WorkerTask[Any], attempt: Attempt) -> WorkerJob:
        """Queue a task. The caller must see its job to the end, or cancel it."""
        job = WorkerJob(task, attempt, asyncio.Future(loop=self._loop))
        self._waiting.append(job)
        if not self._is_waking:
            self._find_workers()
        return job

    async def last_message(self, job: WorkerJob) -> Wire:
        """Wait for the end of a job. Raises AgentError or Unavailable if no worker ended it."""
        attempt = job.attempt
        try:
            done = await job.done
        except asyncio.CancelledError:
            job.cancel()
            raise
        finally:
            if attempt.in_flight:
                await end_model_calls(attempt, has_answered=job.has_answer)
        self._note_ending(done, attempt)
        if "failed_import" in done:
            self._require_sound_environment(done["failed_import"], attempt=attempt)
        return done

    @property
    def is_bursting(self) -> bool:
        """Return whether answers come so fast that workers get several tasks at once."""
        return self._is_bursting

    def count_instant(self, answers: int, seconds: float) -> None:
        """Add to the streak of instant answers, as for those taken straight from their jobs."""
        self._instant_streak = min(self._instant_streak + answers, _LONGEST_STREAK)
        self._head_start.note_answers(seconds)

    def refuse_further_tasks(self, reason: str) -> None:
        """Fail every task that no worker has taken yet, as a permanent outage."""
        self._refusal = Unavailable(reason, permanent=True)

    def keep_repeats_apart(self, repeatable: set[int]) -> None:
        """From now on, give no worker a task that it has had, unless its key is in this set."""
        self._repeatable = repeatable
        self._may_burst = False
        self._is_bursting = False
        self._is_waking = False
        self._head_start.end()
        self._find_workers()

    async def close(self) -> None:
        """Cancel the tasks that wait, and end the workers."""
        self._is_closed = True
        for job in self._waiting:
            job.done.cancel()
        for wake_up in self._idle:
            if not wake_up.done():
                wake_up.set_result(None)
        await asyncio.gather(*self._workers, return_exceptions=True)
        await self._loopback.close()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    @cached_property
    def _env(self) -> Mapping[str, str]:
        make_env = self._settings.make_env
        return make_env() if make_env else worker_environment(self._setup)

    def _note_ending(self, done: Wire, attempt: Attempt) -> None:
        """Take from a task's last message what it means for the pool and for its attempt."""
        if "instant" in done:
            self.count_instant(1, done["latency"])
            if attempt.log and self._instant_streak > _INSTANT_STREAK:
                # It writes straight to the descriptor, so in a burst its log would fit no one task.
                self._may_burst = False
        else:
            was_hiccup = done.get("latency", math.inf) < _HICCUP_SECONDS and not attempt.log
            self._instant_streak = self._instant_streak // 2 if was_hiccup else 0
            if self._instant_streak:
                self._head_start.note_answers(done["latency"])
            else:
                self._head_start.end()
        if "outage" in done and done["outage"]["permanent"]:
            self.refuse_further_tasks(done["outage"]["reason"])
        self._is_bursting = self._may_burst and self._instant_streak >= _INSTANT_STREAK
        attempt.latency = done.get("latency", attempt.latency)
        self._task_seconds = done.get("latency", 0)
        attempt.is_instant = self._is_bursting

    def _find_workers(self) -> None:
        """Wake an idle worker, which wakes the next if it leaves work. Else start some."""
        woken = self._wake_all() if self._repeatable is not None and self._waiting else 0
        while len(self._waiting) > woken and not (self._is_waking or self._is_closed):
            if self._refusal:
                self._waiting.popleft().fail(self._refusal.with_traceback(None))
            elif self._is_bursting and len(self._workers) - len(self._idle) >= _MOST_BURSTING:
                return
            elif self._idle:
                self._is_waking = True
                self._idle.pop().set_result(None)
            elif self._has_room_for_a_worker():
                self._add_worker(self._waiting.popleft())
            else:
                return

    def _has_room_for_a_worker(self) -> bool:
        if self._workers and not self._head_start.is_over:
            return False
        return len(self._workers) < self._most_workers and self._starting < MOST_STARTING

    def _wake_all(self) -> int:
        """Wake every idle worker, since only some may take the jobs. Return their number."""
        idle = self._idle
        self._idle = []
        for wake_up in idle:
            wake_up.set_result(None)
        return len(idle)

    def _add_worker(self, first_job: WorkerJob) -> None:
        self._head_start.note_new_worker()
        self._starting += 1
        life = asyncio.create_task(self._run_worker(first_job))
        self._workers.add(life)
        life.add_done_callback(self._replace_worker)

    def _replace_worker(self, life: asyncio.Task[None]) -> None:
        self._workers.discard(life)
        self._find_workers()

    async def _run_worker(self, first_job: WorkerJob) -> None:
        """Start a worker, and hand it jobs until it breaks or the pool closes."""
        try:
            async with self._settings.start_slots or nullcontext():
                worker = await self._start_worker(first_job)
        except Exception as error:
            self._do_without_worker(first_job, error)
            return
        finally:
            self._starting -= 1
        self._waiting.appendleft(first_job)
        self._running.add(worker)
        try:
            while worker.is_usable and not self._is_closed:
                burst = self._take_burst() if self._repeatable is None else self._take_new(worker)
                if burst or self._repeatable is None or self._refusal:
                    self._find_workers()
                if burst:
                    left_over = await worker.run(burst, self._settings.timeout_seconds)
                    self._waiting.extendleft(reversed(left_over))
                elif self._is_worker_needed():
                    break
                else:
                    await self._wait_for_work()
        finally:
            self._running.discard(worker)
            await worker.retire()

    def _take_burst(self) -> list[WorkerJob]:
        if self._refusal:
            return []
        if self._loopback.was_called:
            # Calls to the loopback endpoint could overtake the end of the task before them.
            self._may_burst = False
            self._is_bursting = False
        size = min(len(self._waiting), _LONGEST_BURST if self._is_bursting else 1)
        jobs = [self._waiting.popleft() for _ in range(size)]
        return [job for job in jobs if not job.done.done()]

    def _take_new(self, worker: Worker) -> list[WorkerJob]:
        """Take the first job that is no repeat for this worker, if there is one."""
        self._waiting = deque(job for job in self._waiting if not job.done.done())
        for job in () if self._refusal else self._waiting:
            if self._may_take(worker, job):
                self._waiting.remove(job)
                return [job]
        return []

    def _may_take(self, worker: Worker, job: WorkerJob) -> bool:
        key = job.task.key
        return key not in worker.seen or key in (self._repeatable or ())

    def _is_worker_needed(self) -> bool:
        """Return whether the next job needs a new worker, for which an idle one must make room."""
        if self._repeatable is None or not self._waiting:
            return False
        is_worth_waiting = self._task_seconds < self._start_seconds
        return not any(
            self._may_take(other, self._waiting[0]) and (is_worth_waiting or not other.is_busy)
            for other in self._running
        )

    async def _wait_for_work(self) -> None:
        wake_up = self._loop.create_future()
        self._idle.append(wake_up)
        await wake_up
        self._is_waking = False

    async def _start_worker(self, first_job: WorkerJob) -> Worker:
        """Start a worker. What an agent prints or calls on import belongs to the first job."""
        setup = self._setup
        agent = self._settings.agent
        fault = why_no_worker(setup)
        if fault:
            raise BrokenEnvironment(fault)
        began = time.monotonic()
        worker = Worker(await self._loopback.open_routes(), setup.target.endpoint)
        folder = self._settings.folder or setup.root
        try:
            await worker.spawn(setup.interpreter.executable, folder, self._env)
        except OSError as error:
            raise Unavailable(f"cannot start a worker: {error.strerror}") from None
        # This is built on first use, which would otherwise come after the wait for the worker.
        trial_codec()
        start = StartWorker(import_roots(setup.root), agent)
        try:
            await worker.start(start, first_job, self._settings.timeout_seconds + IMPORT_SECONDS)
        except AgentError as error:
            step = f"importing `{agent.entrypoint}`" if agent else "starting a worker"
            self._require_sound_environment(worker.failed_import, f"{step} failed: ")
            raise AgentError(error.kind, f"{step} failed: {error}") from None
        if self.on_first_start and not self._has_started_one:
            self.on_first_start()
        self._has_started_one = True
        self._start_seconds = time.monotonic() - began
        return worker

    def _require_sound_environment(
        self, failed_import: str | None, prefix: str = "", attempt: Attempt | None = None
    ) -> None:
        """Raise BrokenEnvironment if that is what the traceback of a failed import shows."""
        from gatewright.runtime.worker.parent.failed_imports import environment_fault

        fault = environment_fault(failed_import or "", self._setup, attempt=attempt)
        if fault:
            raise BrokenEnvironment(prefix + fault.message) from None

    def _do_without_worker(self, first_job: WorkerJob, error: Exception) -> None:
        """Go on after a worker did not start. Others may have, as where an agent takes a lock."""
        first_job.worker = None
        others = len(self._workers) - 1
        if others:
            self._most_workers = min(self._most_workers, others)
            self._waiting.appendleft(first_job)
            return
        first_job.fail(error)
        if isinstance(error, AgentError | BrokenEnvironment) and not self._has_started_one:
            self._refusal = error
