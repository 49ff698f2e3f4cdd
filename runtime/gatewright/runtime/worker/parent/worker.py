"""The runner's end of the conversation with one worker. `worker.wire` describes the messages."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from pydantic_core import to_json

from gatewright.compiler.plan import Endpoint
from gatewright.runtime.contract.reading import parse_json, read_event
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.timing import Alarm
from gatewright.runtime.worker.parent.bursts import AnswerAll
from gatewright.runtime.worker.parent.process import ChildProcess, describe_exit
from gatewright.runtime.worker.parent.seen_keys import SeenKeys
from gatewright.runtime.worker.parent.tasks import (
    TRIAL_IS_OVER,
    StartWorker,
    WorkerInfo,
    WorkerTask,
)
from gatewright.runtime.worker.wire import STRAGGLER_SECONDS, Wire, outage_message

# Time for an agent's exit handlers, such as one that flushes traces.
_EXIT_SECONDS = 2
_BOOTSTRAP = Path(__file__).parent.parent / "child" / "bootstrap.py"

# What ends a burst: the worker's last message, an error on this side, or None if it has exited.
_BurstEnding = Wire | AgentError | None


@dataclass(slots=True, eq=False)
class WorkerJob:
    """A task in a pool, from when it is asked for until it is done."""

    task: WorkerTask[Any]
    attempt: Attempt
    # Gets the worker's last message.
    done: asyncio.Future[Wire]
    # The worker that has it, and the number that it has there.
    worker: "Worker | None" = None
    serial: int = 0
    # How many model calls had ended when the worker last asked, as it waited for leftover work.
    model_calls_seen: int = 0

    @property
    def has_answer(self) -> bool:
        """Return whether the worker ended the task itself."""
        return self.done.done() and not self.done.cancelled() and not self.done.exception()

    def cancel(self) -> None:
        """Give the job up. If a worker has it, that ends the process."""
        if self.done.done() and not self.done.cancelled():
            # This keeps asyncio from reporting an error that nobody has looked at.
            self.done.exception()
        self.done.cancel()
        if self.worker:
            self.worker.abandon()

    def finish(self, message: Wire) -> None:
        """End the job with the worker's last message, unless it was cancelled."""
        if not self.done.done():
            self.done.set_result(message)

    def fail(self, error: BaseException) -> None:
        """End the job with an error, unless it was cancelled."""
        if not self.done.done():
            self.done.set_exception(error)


class Worker:
    """One worker process, which is given bursts of jobs and has its questions answered."""

    def __init__(self, routes: ProcessRoutes, endpoint: Endpoint | None) -> None:
        self._routes = routes
        self._endpoint = endpoint
        self._loop = asyncio.get_running_loop()
        self._process = ChildProcess(self._receive)
        self._process.exited.add_done_callback(lambda _: self._end_burst(None))
        self._unread = bytearray()
        self._info = WorkerInfo()
        self._is_broken = False
        # The keys of the tasks that it has carried out.
        self.seen = SeenKeys()
        # The traceback of the import that kept it from starting, if one did.
        self.failed_import: str | None = None

        # What is left of the burst. The worker is busy with the first.
        self._jobs: deque[WorkerJob] = deque()
        self._last_serial = 0
        self._burst_ending: asyncio.Future[_BurstEnding] | None = None
        self._timeout = 0.0
        self._alarm = Alarm(lambda seconds: self._end_burst(AgentError.timeout(seconds)))
        self._open_questions: set[asyncio.Task[None]] = set()

    @property
    def is_usable(self) -> bool:
        """Return whether it can take another burst."""
        return not (self._is_broken or self._process.exited.done())

    @property
    def is_busy(self) -> bool:
        """Return whether it is carrying out a task."""
        return self._routes.attempt is not None

    async def spawn(self, interpreter: Path, root: Path, env: Mapping[str, str]) -> None:
        """Start the process. Raises OSError."""
        command = [str(interpreter), str(_BOOTSTRAP)]
        await self._process.start(command, root, {**env, **self._routes.env})

    async def start(self, task: StartWorker, first_job: WorkerJob, timeout: float) -> None:
        """Give the process its first task, on behalf of a job. It is ended if that fails."""
        first_job.worker = self
        job = WorkerJob(task, first_job.attempt, self._loop.create_future())
        try:
            if first_job.done.done():
                raise _abandoned()
            await self.run([job], timeout)
            self.failed_import = job.done.result().get("failed_import")
            self._info = task.read_result(job.done.result())
        except BaseException:
            await self._process.end()
            raise

    async def run(self, burst: list[WorkerJob], timeout: float) -> list[WorkerJob]:
        """Send a burst, and serve the worker until it stops. Return the jobs that it left."""
        messages = [self._take(job) for job in burst]
        self._jobs = deque(burst)
        self._timeout = timeout
        ending = await self._converse(messages)
        for job in burst:
            job.worker = None

        last, *left_over = self._jobs
        last.attempt.log += self._process.take_log()
        if ending is None:
            how = describe_exit(self._process.exited.result(), last.attempt.log)
            last.fail(AgentError("crash", f"the agent's process {how}"))
        elif isinstance(ending, AgentError):
            last.fail(ending)
        else:
            last.finish(ending)
        return left_over

    def abandon(self) -> None:
        """Stop the job in hand, which nobody waits for any more. That ends the process."""
        if self._jobs:
            self._jobs[0].attempt.log += self._process.take_log()
        self._end_burst(_abandoned())

    async def retire(self) -> None:
        """Let the process exit by itself, and end it if it does not."""
        self._alarm.close()
        if self._is_broken:
            return
        try:
            self._send({"tasks": []})
            await asyncio.wait([self._process.exited], timeout=_EXIT_SECONDS)
        finally:
            await self._process.end()

    def _take(self, job: WorkerJob) -> Wire:
        """Make a job this worker's, and return the message for it."""
        self._last_serial += 1
        job.worker = self
        job.serial = self._last_serial
        message = job.task.as_message(self._info)
        message["serial"] = job.serial
        if isinstance(job.task, AnswerAll):
            self._last_serial += len(job.task.requests) - 1
        job.attempt.watch.restart()
        return message

    async def _converse(self, messages: list[Wire]) -> _BurstEnding:
        """Send the tasks and wait for the burst's end. Only a sound ending spares the process."""
        self._burst_ending = self._loop.create_future()
        self._turn_to(self._jobs[0].attempt)
        self._is_broken = True
        try:
            self._send({"tasks": messages})
            ending = await self._burst_ending
            if isinstance(ending, dict):
                if "instant" not in ending:
                    # Its log was written first, but may be read one turn of the loop later.
                    await asyncio.sleep(0)
                # A spent worker has work left that could call a faked tool in a later trial.
                self._is_broken = bool(ending.get("spent"))
            return ending
        finally:
            self._turn_to(None)
            if self._is_broken:
                await self._process.end()

    def _turn_to(self, attempt: Attempt | None) -> None:
        """Lead the worker's model calls to this attempt, and time it."""
        self._routes.attempt = attempt
        for question in self._open_questions:
            question.cancel()
        if attempt:
            self._alarm.set(attempt.watch, self._timeout)
        else:
            self._alarm.clear()

    def _end_burst(self, ending: _BurstEnding) -> None:
        if self._burst_ending and not self._burst_ending.done():
            self._burst_ending.set_result(ending)

    def _send(self, message: Wire) -> None:
        stdin = self._process.stdin
        if not stdin.is_closing():
            stdin.write(to_json(message) + b"\n")

    def _receive(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > MAX_REPLY_BYTES:
            self._unread.clear()
            self._end_burst(AgentError.too_large())
        elif b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                try:
                    message = parse_json(line.decode())
                    if isinstance(message, list):
                        self._take_early_answer(message)
                    elif isinstance(message, dict) and "serial" in message and "type" in message:
                        self._handle(cast(Wire, message))
                except (ValueError, RecursionError) as error:
                    self._end_burst(AgentError("bad-reply", f"the reply is unreadable: {error}"))

    def _take_early_answer(self, message: list[Any]) -> None:
        """Keep an answer that leaves the open task with more requests to go."""
        if self._burst_ending is None or self._burst_ending.done():
            return
        job = self._jobs[0]
        task = job.task
        if len(message) != 3 or message[0] != job.serial or not isinstance(task, AnswerAll):
            return
        key = task.keys[len(task.early_answers)]
        task.early_answers.append((message[1], message[2], self.seen.add(key)))
        job.serial += 1

    def _handle(self, message: Wire) -> None:
        is_in_burst = self._burst_ending is not None and not self._burst_ending.done()
        is_current = is_in_burst and message["serial"] == self._jobs[0].serial
        if message["type"] == "done":
            if not is_current:
                return
            if self.seen.add(self._jobs[0].task.key):
                message["repeat"] = True
            if "instant" in message and len(self._jobs) > 1:
                self._jobs.popleft().finish(message)
                self._turn_to(self._jobs[0].attempt)
            else:
                self._end_burst(message)
        elif is_current:
            replying = self._loop.create_task(self._reply(message, self._jobs[0]))
            self._open_questions.add(replying)
            replying.add_done_callback(self._open_questions.discard)
        elif "id" in message:
            self._send({"id": message["id"], "error": TRIAL_IS_OVER})

    async def _reply(self, question: Wire, job: WorkerJob) -> None:
        """Reply to a question, even if this is cancelled, since a thread of the worker waits."""
        reply: Wire = {"error": TRIAL_IS_OVER}
        try:
            reply = {"result": await self._answer_to(question, job)}
        except Unavailable as outage:
            reply = outage_message(outage)
        except Exception as error:
            reply = {"error": str(error)}
        finally:
            self._send({"id": question["id"], **reply})

    async def _answer_to(self, question: Wire, job: WorkerJob) -> object:
        attempt = job.attempt
        if question["type"] == "model":
            return await self._call_model(question, attempt)
        if question["type"] == "event":
            await attempt.seams.hook(read_event(question["event"]))
            return None
        if question["type"] == "answered":
            # The wait for the work that the agent left running is not the agent's time.
            limit = attempt.watch.elapsed + STRAGGLER_SECONDS + self._timeout
            self._alarm.set(attempt.watch, limit)
            return _is_calling_models(job)
        return await job.task.reply_to(question)

    async def _call_model(self, question: Wire, attempt: Attempt) -> Wire:
        if self._endpoint is None:
            raise LookupError("the model client needs a `model` in the manifest")
        node = question["settings"].pop("node", None)
        body = self._endpoint.chat(question["messages"], **question["settings"])
        completion = await attempt.seams.model(ModelRequest(body, node=str(node) if node else None))
        return asdict(completion)


def _is_calling_models(job: WorkerJob) -> bool:
    """Return whether a model call is open, or has ended since this was last asked of the job."""
    notes = job.attempt.gateway
    has_new_call = len(notes.metered) > job.model_calls_seen
    job.model_calls_seen = len(notes.metered)
    return has_new_call or bool(notes.unanswered)


def _abandoned() -> AgentError:
    return AgentError("crash", "it was abandoned")
