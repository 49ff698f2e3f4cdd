"""The command adapter: one process a trial."""

import asyncio
import json
import tempfile
from pathlib import Path

from gatewright.runtime.gateway.in_flight import end_model_calls
from gatewright.runtime.gateway.loopback import Loopback, with_python_hooks
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.environment import agent_environment
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Alarm
from gatewright.runtime.targets.base import MAX_REPLY_BYTES, AgentError, Call, Reply, about, offered
from gatewright.runtime.targets.replies import loads, read_reply
from gatewright.runtime.worker.process import Child, describe_exit
from gatewright.spec import registry

# EX_TEMPFAIL of sysexits.h.
_UNAVAILABLE = 75


class CommandAdapter:
    def __init__(self, setup: RunSetup) -> None:
        target = setup.target
        self._command = list(target.settings.command)
        self._timeout = target.settings.timeout_seconds
        self._about = about(target, setup.root)
        self._root = Path(str(self._about["cwd"])) if self._about else setup.root
        self._env = with_python_hooks(agent_environment(setup))
        self._loopback = Loopback(setup)
        self._offered = offered(target)

    async def answer(self, call: Call) -> Reply:
        with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as name:
            request, reply = Path(name, "request.json"), Path(name, "output.json")
            request.write_text(json.dumps(call.request.as_json() | self._offered), "utf-8")
            paths = {"GATEWRIGHT_REQUEST_PATH": str(request), "GATEWRIGHT_OUTPUT_PATH": str(reply)}
            if self._about:
                paths |= (
                    registry.load(registry.CONVENTION)
                    .prepare(self._about, call.request.as_json(), Path(name))
                    .env
                )
            line = await self._loopback.open_line()
            printed = None
            try:
                line.call = call
                printed = await self._run(call, paths | line.env)
            finally:
                self._loopback.close_line(line)
                await end_model_calls(call, has_answered=printed is not None)
            size = reply.stat().st_size if reply.is_file() else 0
            if size > MAX_REPLY_BYTES:
                raise AgentError.too_large()
            try:
                value = loads(reply.read_text("utf-8-sig")) if size else printed
            except (ValueError, RecursionError) as error:
                message = f"the file at GATEWRIGHT_OUTPUT_PATH is not JSON: {error}"
                raise AgentError("bad-reply", message) from None
        if self._about:
            value = registry.load(registry.CONVENTION).as_reply(value, printed)
        elif isinstance(value, dict) and printed:
            value = {"output": printed} | value
        return read_reply(value)

    async def _run(self, call: Call, env: dict[str, str]) -> str:
        output = bytearray()

        def collect(data: bytes) -> None:
            if len(output) > MAX_REPLY_BYTES:
                child.kill()
            else:
                output.extend(data)

        child = Child(collect)
        try:
            await child.start(self._command, self._root, self._env | env)
        except OSError as error:
            reason = f"cannot start `{self._command[0]}`: {error.strerror}"
            lasting = isinstance(error, FileNotFoundError | PermissionError)
            raise Unavailable(reason, permanent=lasting) from None
        is_late: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        alarm = Alarm(lambda _: is_late.set_result(0))
        alarm.set(call.watch, self._timeout)
        try:
            input = call.request.input
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
            child.stdin.write(text.encode())
            child.stdin.write_eof()
            await asyncio.wait([child.exited, is_late], return_when=asyncio.FIRST_COMPLETED)
            finished = child.exited.done()
        finally:
            alarm.close()
            await child.end()
            call.log = child.take_log()

        if len(output) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        if not finished:
            raise AgentError.timeout(self._timeout)
        if code := child.exited.result():
            message = f"the command {describe_exit(code, call.log)}"
            raise Unavailable(message) if code == _UNAVAILABLE else AgentError("exit", message)
        return output.decode(errors="replace").rstrip("\r\n")

    async def close(self) -> None:
        await self._loopback.close()
