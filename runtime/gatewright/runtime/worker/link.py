"""The runner's end of the conversation with one worker."""

import asyncio
import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

from pydantic_core import to_json

from gatewright.compiler.plan import Endpoint
from gatewright.runtime.gateway.loopback import GatewayRoutes
from gatewright.runtime.interface.seams import ModelRequest, Seams, Unavailable
from gatewright.runtime.setup.timing import Alarm
from gatewright.runtime.targets.base import MAX_REPLY_BYTES, AgentError, Call
from gatewright.runtime.targets.replies import loads, read_event
from gatewright.runtime.worker.child.main import Wire, outage_message
from gatewright.runtime.worker.child.stragglers import WAIT_SECONDS
from gatewright.runtime.worker.process import Child, describe_exit

# Time for an agent's exit handlers, such as one that flushes traces.
_EXIT_SECONDS = 2
# -P keeps the project's files from shadowing the worker's own imports.
_WORKER = [sys.executable, "-P", "-m", "gatewright.runtime.worker.child.main"]


@dataclass(slots=True)
class WorkerJob:
    call: Call
    request: Wire
    done: "asyncio.Future[Wire]"
    # The worker that has it.
    link: "Link | None" = None

    @property
    def has_answer(self) -> bool:
        return self.done.done() and not self.done.cancelled() and not self.done.exception()

    def fail(self, error: BaseException) -> None:
        if not self.done.done():
            self.done.set_exception(error)


class Link:
    def __init__(self, line: GatewayRoutes, endpoint: Endpoint | None) -> None:
        self._line, self._endpoint = line, endpoint
        self.child = Child(self._receive)
        self.child.exited.add_done_callback(lambda _: self._settle(None))
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._serial = 0
        # The first is the one that the agent is answering.
        self._jobs: deque[WorkerJob] = deque()
        self._timeout = 0.0
        self._alarm = Alarm(lambda seconds: self._settle(AgentError.timeout(seconds)))
        self._ended: asyncio.Future[Wire | AgentError | None] | None = None
        self._serving: set[asyncio.Task[None]] = set()
        self._is_broken = False

    @property
    def is_usable(self) -> bool:
        return not (self._is_broken or self.child.exited.done())

    async def start(self, root: Path, env: Mapping[str, str]) -> None:
        await self.child.start(_WORKER, root, {**env, **self._line.env})

    async def run(self, burst: list[WorkerJob], timeout: float) -> list[WorkerJob]:
        """Serve the agent until the worker stops answering. Returns the jobs that it left."""
        for job in burst:
            self._serial += 1
            job.request["serial"], job.link = self._serial, self
            job.call.watch.restart()
        self._jobs, self._timeout, self._ended = deque(burst), timeout, self._loop.create_future()
        self._turn_to(burst[0].call)
        self._is_broken = True
        try:
            self._send({"requests": [job.request for job in burst]})
            outcome = await self._ended
            if isinstance(outcome, dict) and "instant" not in outcome:
                # Its log was written first, but may be read one turn of the loop later.
                await asyncio.sleep(0)
            # A spent worker has work left that could call a faked tool in a later trial.
            self._is_broken = not isinstance(outcome, dict) or bool(outcome.get("spent"))
        finally:
            self._turn_to(None)
            if self._is_broken:
                await self.child.end()
        for job in burst:
            job.link = None
        last, *left = self._jobs
        last.call.log += self.child.take_log()
        if outcome is None:
            how = describe_exit(self.child.exited.result(), last.call.log)
            outcome = AgentError("crash", f"the agent's process {how}")
        if isinstance(outcome, AgentError):
            last.fail(outcome)
        elif not last.done.done():
            last.done.set_result(outcome)
        return left

    def abandon(self) -> None:
        self._settle(AgentError("crash", "it was abandoned"))

    async def retire(self) -> None:
        self._alarm.close()
        if self._is_broken:
            return
        try:
            self._send({"requests": []})
            await asyncio.wait([self.child.exited], timeout=_EXIT_SECONDS)
        finally:
            await self.child.end()

    def _turn_to(self, call: Call | None) -> None:
        self._line.call = call
        for task in self._serving:
            task.cancel()
        if call:
            self._alarm.set(call.watch, self._timeout)
        else:
            self._alarm.clear()

    def _settle(self, outcome: Wire | AgentError | None) -> None:
        if self._ended and not self._ended.done():
            self._ended.set_result(outcome)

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
        call = self._line.call if self._ended and not self._ended.done() else None
        if message["type"] == "done":
            if call and "instant" in message and len(self._jobs) > 1:
                if not (done := self._jobs.popleft().done).done():
                    done.set_result(message)
                self._turn_to(self._jobs[0].call)
            else:
                self._settle(message)
        elif call is None or message["serial"] != self._jobs[0].request["serial"]:
            self._send({"id": message["id"], "error": "this context's trial is over"})
        else:
            task = self._loop.create_task(self._serve(message, call))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)

    async def _serve(self, message: Wire, call: Call) -> None:
        reply: Wire = {"error": "this context's trial is over"}
        try:
            if message["type"] == "model":
                reply = await self._call_model(message, call.seams)
            elif message["type"] == "event":
                await call.seams.hook(read_event(message["event"]))
                reply = {}
            elif message["type"] == "tool":
                from gatewright.runtime.worker.fakes.replies import choose_reply

                replies = call.request.tool_replies
                reply = {"result": choose_reply(replies, message["name"], message["arguments"])}
            elif message["type"] == "answered":
                # The wait for the work that the agent left running is not the agent's time.
                self._alarm.set(call.watch, call.watch.elapsed + WAIT_SECONDS + self._timeout)
                reply = {}
            elif call.serve:
                reply = await call.serve(message)
        except Unavailable as outage:
            reply = outage_message(outage)
        except Exception as error:
            reply = {"error": str(error)}
        finally:
            self._send({"id": message["id"], **reply})

    async def _call_model(self, message: Wire, seams: Seams) -> Wire:
        if self._endpoint is None:
            raise LookupError("the model client needs a `model` in the manifest")
        node = message["settings"].pop("node", None)
        body = self._endpoint.chat(message["messages"], **message["settings"])
        completion = await seams.model(ModelRequest(body, node=node and str(node)))
        return {"result": asdict(completion)}
