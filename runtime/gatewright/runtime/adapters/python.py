"""The python adapter: a pool of long-lived workers, each taking one trial at a time."""

import asyncio
import sys
from dataclasses import asdict
from typing import cast, get_args

from pydantic_core import to_json

from gatewright.compiler.modules import import_roots
from gatewright.compiler.plan import Endpoint
from gatewright.runtime.adapters.base import (
    MAX_REPLY_BYTES,
    AgentError,
    Call,
    Reply,
    offered,
)
from gatewright.runtime.adapters.child import Child, describe_exit
from gatewright.runtime.adapters.replies import loads, read_reply, read_usage
from gatewright.runtime.adapters.worker import Wire, outage_message, raise_outage
from gatewright.runtime.attempt import Alarm, Setup
from gatewright.runtime.environment import agent_environment
from gatewright.runtime.models.loopback import Line, Loopback
from gatewright.runtime.seams import Event, EventKind, ModelRequest, Seams, Unavailable

# Importing a framework is not the agent's answering, so it gets time of its own.
_IMPORT_SECONDS = 30
# Time for an agent's exit handlers, such as one that flushes traces.
_EXIT_SECONDS = 2
# -P keeps the project's files from shadowing the worker's own imports.
_WORKER = [sys.executable, "-P", "-m", "gatewright.runtime.adapters.worker"]


class PythonAdapter:
    def __init__(self, setup: Setup) -> None:
        self._target, self._root = setup.target, setup.root
        self._timeout = setup.target.manifest.timeout_seconds
        self._env = agent_environment(setup)
        self._loopback = Loopback(setup)
        self._idle: list[_Worker] = []
        self._has_loaded = False
        self._load_error: AgentError | None = None

    async def answer(self, call: Call) -> Reply:
        if self._load_error:
            raise self._load_error.with_traceback(None)
        is_ready = self._idle and self._idle[-1].is_usable
        worker = self._idle.pop() if is_ready else await self._take(call)
        call.watch.restart()
        try:
            done = await worker.exchange(call.request.as_json(), call, self._timeout)
        finally:
            if worker.is_usable:
                self._idle.append(worker)
        call.latency = done.get("latency", call.latency)
        return read_reply(_value(done))

    async def _take(self, call: Call) -> "_Worker":
        while self._idle:
            if (worker := self._idle.pop()).is_usable:
                return worker
            await worker.child.end()

        worker = _Worker(await self._loopback.open_line(), self._target.endpoint)
        try:
            await worker.child.start(_WORKER, self._root, self._env | worker.line.env)
        except OSError as error:
            raise Unavailable(f"cannot start a worker: {error.strerror}") from None
        entrypoint = self._target.manifest.entrypoint
        settings = {
            "entrypoint": entrypoint,
            "import_roots": [str(folder) for folder in import_roots(self._root)],
            "offered": offered(self._target),
        }
        try:
            _value(await worker.exchange(settings, call, self._timeout + _IMPORT_SECONDS))
        except BaseException as error:
            await worker.child.end()
            if not isinstance(error, AgentError):
                raise
            failure = AgentError(error.kind, f"importing `{entrypoint}` failed: {error}")
            self._load_error = None if self._has_loaded else failure
            raise failure from None
        self._has_loaded, self._load_error = True, None
        return worker

    async def close(self) -> None:
        await asyncio.gather(*(worker.retire() for worker in self._idle))
        await self._loopback.close()


def _value(done: Wire) -> object:
    raise_outage(done)
    if "error" in done:
        raise AgentError("exception", done["error"])
    return done.get("value")


class _Worker:
    def __init__(self, line: Line, endpoint: Endpoint | None) -> None:
        self.line, self._endpoint = line, endpoint
        self.child = Child(self._receive)
        self.child.exited.add_done_callback(lambda _: self._settle(None))
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._serial = 0
        self._alarm = Alarm(lambda seconds: self._settle(AgentError.timeout(seconds)))
        self._done: asyncio.Future[Wire | BaseException | None] | None = None
        self._model_calls: set[asyncio.Task[None]] = set()
        self._is_broken = False

    @property
    def is_usable(self) -> bool:
        return not (self._is_broken or self.child.exited.done())

    async def exchange(self, message: Wire, call: Call, timeout: float) -> Wire:
        """Send a request and serve the agent until it is done. Anything else ends the worker."""
        self._serial += 1
        self.line.seams, self._done = call.seams, self._loop.create_future()
        self._alarm.set(call.watch, timeout)
        self._is_broken = True
        try:
            self._send(message | {"serial": self._serial})
            outcome = await self._done
            self._is_broken = not isinstance(outcome, dict)
        finally:
            self._alarm.clear()
            self.line.seams = None
            for task in self._model_calls:
                task.cancel()
            if self._is_broken:
                await self.child.end()
            call.log += self.child.take_log()
        if outcome is None:
            how = describe_exit(self.child.exited.result(), call.log)
            raise AgentError("crash", f"the agent's process {how}")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    async def retire(self) -> None:
        try:
            self._send({})
            await asyncio.wait([self.child.exited], timeout=_EXIT_SECONDS)
        finally:
            await self.child.end()

    def _settle(self, outcome: Wire | BaseException | None) -> None:
        if self._done and not self._done.done():
            self._done.set_result(outcome)

    def _send(self, message: Wire) -> None:
        if not (stdin := self.child.stdin).is_closing():
            stdin.write(to_json(message) + b"\n")

    def _receive(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > MAX_REPLY_BYTES:
            self._buffer.clear()
            self._settle(AgentError.too_large())
        elif b"\n" in data:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                try:
                    self._dispatch(cast(Wire, loads(line.decode())))
                except (ValueError, RecursionError) as error:
                    self._settle(AgentError("bad-reply", f"the reply is unreadable: {error}"))

    def _dispatch(self, message: Wire) -> None:
        if message["type"] == "done":
            self._settle(message)
        elif self.line.seams is None or message["serial"] != self._serial:
            self._send({"id": message["id"], "error": "this context's trial is over"})
        elif message["type"] == "model":
            task = self._loop.create_task(self._call_model(message, self.line.seams))
            self._model_calls.add(task)
            task.add_done_callback(self._model_calls.discard)
        else:
            self._send({"id": message["id"], **_pass_event(message, self.line.seams)})

    async def _call_model(self, message: Wire, seams: Seams) -> None:
        reply: Wire = {"error": "this context's trial is over"}
        try:
            if self._endpoint is None:
                raise LookupError("`context.model` needs a `model` in the Agent manifest")
            body = self._endpoint.chat(message["messages"], **message["settings"])
            completion = await seams.model(ModelRequest(body))
            reply = {"result": asdict(completion)}
        except Unavailable as outage:
            reply = outage_message(outage)
        except Exception as error:
            reply = {"error": str(error)}
        finally:
            self._send({"id": message["id"], **reply})


def _pass_event(message: Wire, seams: Seams) -> Wire:
    kind, error = message["kind"], message["error"]
    if kind not in get_args(EventKind):
        return {"error": f"an event's kind is one of {', '.join(get_args(EventKind))}"}
    usage = read_usage(message["usage"]) if message["usage"] or kind == "model" else None
    details = message["arguments"], message["result"], error and str(error)
    seams.hook(Event(kind, str(message["name"]), *details, usage))
    return {}
