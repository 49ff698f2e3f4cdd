"""The python adapter: a pool of long-lived workers, each running one trial at a time."""

import asyncio
import os
from collections import deque
from functools import cached_property
from typing import cast

from gatewright.compiler.packs import pack_entrypoint
from gatewright.compiler.repository.modules import import_roots
from gatewright.runtime.gateway.in_flight import end_model_calls
from gatewright.runtime.gateway.loopback import Loopback
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import trial_codec
from gatewright.runtime.setup.environment import agent_environment
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import AgentError, Call, Reply, about, offered
from gatewright.runtime.targets.provider.prompting import opening_messages
from gatewright.runtime.targets.replies import read_reply
from gatewright.runtime.worker.child.main import Wire, raise_outage
from gatewright.runtime.worker.link import Link, WorkerJob

# Importing a framework is not the agent's answering, so it gets time of its own.
_IMPORT_SECONDS = 30
# More interpreters than this, starting at once, only slow each other down.
_MOST_STARTING = max(4, 2 * (os.cpu_count() or 1))
# Waking a worker costs more than an instant answer does. After this many of them in a row, a
# worker is handed several trials at once.
_INSTANT_STREAK = 256
_LONGEST_BURST = 32
# One works while the other's answers are scored. More would only shorten the bursts.
_MOST_BURSTING = 2
# The Agents SDK would upload every trial to OpenAI, and wait for that as its worker ends.
_TRACING_OFF = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


class PythonAdapter:
    def __init__(self, setup: RunSetup) -> None:
        self._setup, self._timeout = setup, setup.target.settings.timeout_seconds
        self._env = _TRACING_OFF | agent_environment(setup)
        self._loopback = Loopback(setup)
        self._waiting: deque[WorkerJob] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._idle: list[asyncio.Future[None]] = []
        self._starting = self._streak = 0
        self._is_calling = self._is_closed = self._has_loaded = self._prints_unseen = False
        self._most_workers = setup.lanes
        # Whether the entry point has turned out to be a framework's agent.
        self._takes_messages = False
        # Why no further trial is handed to a worker.
        self._refusal: Exception | None = None

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    async def answer(self, call: Call) -> Reply:
        request: Wire = call.request.as_json()
        if call.request.setting:
            request |= _staging(call)
        first_step = len(call.steps)
        done = await self._ask(call, request)
        reply = None
        try:
            value = _value(done)
            reply = read_reply(value)
        finally:
            if "entered" in done:
                self._stop_if_a_fake_was_missed(call, first_step, reply, done["entered"])
        if self._takes_messages and isinstance(value, dict):
            reply.memory = value.get("memory")
            reply.output_tools = value.get("output_tools", ())
        return reply

    async def survey_tools(self, names: list[str], call: Call) -> Wire:
        """Import the agent without calling it, and ask which of these tools can be faked."""
        return cast(Wire, _value(await self._ask(call, {"survey": names})))

    def _stop_if_a_fake_was_missed(
        self, call: Call, first_step: int, reply: Reply | None, entered: list[str]
    ) -> None:
        from gatewright.runtime.worker.fakes.escapes import describe_escape

        reported = reply.tool_calls if reply else None
        if reason := describe_escape(call, first_step, reported or [], entered):
            self._refusal = Unavailable(reason, permanent=True)
            raise Unavailable(reason, permanent=True)

    async def _ask(self, call: Call, request: Wire) -> Wire:
        job = WorkerJob(call, request, asyncio.Future(loop=self._loop))
        self._waiting.append(job)
        if not self._is_calling:
            self._find_workers()
        try:
            done = await job.done
        except asyncio.CancelledError:
            if job.link:
                job.link.abandon()
            raise
        finally:
            if call.in_flight:
                await end_model_calls(call, has_answered=job.has_answer)
        self._streak = self._streak + 1 if "instant" in done else 0
        # Written straight to the descriptor, which the worker cannot lay at any trial's door.
        self._prints_unseen |= bool(self._streak > _INSTANT_STREAK and call.log)
        if "outage" in done and done["outage"]["permanent"]:
            self._refusal = Unavailable(done["outage"]["reason"], permanent=True)
        call.latency, call.is_instant = done.get("latency", call.latency), self._bursts
        return done

    async def close(self) -> None:
        self._is_closed = True
        for job in self._waiting:
            job.done.cancel()
        for idle in self._idle:
            if not idle.done():
                idle.set_result(None)
        await asyncio.gather(*self._workers, return_exceptions=True)
        await self._loopback.close()

    @property
    def _bursts(self) -> bool:
        # Calls to the loopback endpoint could overtake the end of the trial before them.
        is_orderly = not (self._loopback.was_called or self._prints_unseen)
        return self._streak >= _INSTANT_STREAK and is_orderly

    def _find_workers(self) -> None:
        """Wake an idle worker, which wakes the next if it leaves work. Else start some."""
        while self._waiting and not self._is_calling and not self._is_closed:
            if self._refusal:
                self._waiting.popleft().fail(self._refusal.with_traceback(None))
            elif self._bursts and len(self._workers) - len(self._idle) >= _MOST_BURSTING:
                return
            elif self._idle:
                self._is_calling = True
                self._idle.pop().set_result(None)
            elif self._has_room():
                self._starting += 1
                task = asyncio.create_task(self._live(self._waiting.popleft()))
                self._workers.add(task)
                task.add_done_callback(self._replace)
            else:
                return

    def _has_room(self) -> bool:
        return len(self._workers) < self._most_workers and self._starting < _MOST_STARTING

    def _replace(self, worker: "asyncio.Task[None]") -> None:
        self._workers.discard(worker)
        self._find_workers()

    async def _live(self, first: WorkerJob) -> None:
        """One worker, from its start to its end."""
        try:
            link = await self._start(first)
        except Exception as error:
            return self._do_without(first, error)
        finally:
            self._starting -= 1
        self._waiting.appendleft(first)
        try:
            while link.is_usable and not self._is_closed:
                burst = self._take()
                self._find_workers()
                if burst:
                    self._waiting.extendleft(reversed(await link.run(burst, self._timeout)))
                else:
                    self._idle.append(idle := asyncio.get_running_loop().create_future())
                    await idle
                    self._is_calling = False
        finally:
            await link.retire()

    def _do_without(self, first: WorkerJob, error: Exception) -> None:
        """A worker did not start. Others may have, as where the agent takes a lock on import."""
        first.link = None
        if len(self._workers) > 1:
            self._most_workers = min(self._most_workers, len(self._workers) - 1)
            self._waiting.appendleft(first)
            return
        first.fail(error)
        if isinstance(error, AgentError) and not self._has_loaded:
            self._refusal = error

    def _take(self) -> list[WorkerJob]:
        if self._refusal:
            return []
        count = min(len(self._waiting), _LONGEST_BURST if self._bursts else 1)
        jobs = (self._waiting.popleft() for _ in range(count))
        burst = [job for job in jobs if not job.done.done()]
        if self._takes_messages:
            for job in burst:
                job.request["messages"] = opening_messages("", "{input}", job.call.request)
        return burst

    async def _start(self, first: WorkerJob) -> Link:
        """What the agent prints or calls while it is imported belongs to its first trial."""
        target, root = self._setup.target, self._setup.root
        link = Link(await self._loopback.open_line(), target.endpoint)
        try:
            await link.start(root, self._env)
        except OSError as error:
            raise Unavailable(f"cannot start a worker: {error.strerror}") from None
        # Built on first use, which would otherwise come after the wait for the worker.
        trial_codec()
        entrypoint, for_pack = target.settings.entrypoint, None
        if target.settings.pack:
            entrypoint = pack_entrypoint("adapter", target.settings.pack)
            for_pack = target.settings.pack_arguments
        framework = target.settings.framework
        settings = {
            "framework": framework and framework.model_dump(),
            "for_pack": for_pack,
            "convention": about(target, root),
            "tools": {t.name: t.entrypoint for t in target.enabled("tool") if t.entrypoint},
            "entrypoint": entrypoint,
            "is_factory": target.traits.is_built_per_trial,
            "import_roots": [str(folder) for folder in import_roots(root)],
            "offered": offered(target),
        }
        first.link, loading = link, WorkerJob(first.call, settings, asyncio.Future())
        try:
            if first.done.done():
                raise AgentError("crash", "it was abandoned")
            await link.run([loading], self._timeout + _IMPORT_SECONDS)
            loaded = cast(Wire, _value(loading.done.result()))
        except BaseException as error:
            await link.child.end()
            if not isinstance(error, AgentError):
                raise
            raise AgentError(error.kind, f"importing `{entrypoint}` failed: {error}") from None
        self._has_loaded = True
        self._takes_messages = loaded["takes_messages"]
        return link


def _staging(call: Call) -> Wire:
    """Return what a worker must know of the case's setting, which the agent is not told."""
    request = call.request
    told: Wire = {}
    if request.tool_replies or request.tool_faults:
        from gatewright.runtime.worker.fakes.replies import describe_fakes

        told["fakes"] = describe_fakes(call)
    # A member of a workload does not get every turn, so it goes by the conversation alone.
    if request.setting and request.setting.dialogue and call.node is None:
        told["memory"] = request.memory
    return told


def _value(done: Wire) -> object:
    raise_outage(done)
    if "error" in done:
        raise AgentError("exception", done["error"])
    return done.get("value")
