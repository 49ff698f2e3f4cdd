"""The `command` adapter, which starts one process for each trial."""

import asyncio
import json
import tempfile
from contextlib import nullcontext
from pathlib import Path

from gatewright.runtime.contract.convention import convention_of
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reading import parse_json, read_reply
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError, Reply
from gatewright.runtime.contract.request import Request, enabled_surfaces
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.server.agent_environment import (
    command_environment,
)
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.gateway.server.loopback import Loopback
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.command_python import missing_program_advice, why_no_python
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Alarm
from gatewright.runtime.targets.agent_caches.repeats import Answered, RepeatGuard
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.runtime.worker.parent.process import ChildProcess, describe_exit

# The exit status by which a command reports an outage. It is EX_TEMPFAIL of sysexits.h.
_UNAVAILABLE = 75
# The one by which a shell reports that it found no such program.
_NOT_FOUND = 127
_REQUEST_FILE = "request.json"
_OUTPUT_FILE = "output.json"


class CommandAdapter:
    """The adapter of programs that read the input on standard input, and print their answer."""

    def __init__(self, setup: RunSetup) -> None:
        target = setup.target
        self._setup = setup
        self._command = list(target.settings.command)
        self._timeout = target.settings.timeout_seconds
        self._convention = convention_of(target, setup.root)
        self._working_folder = self._convention.working_folder if self._convention else setup.root
        self._env = command_environment(setup)
        self._why_no_python = why_no_python(self._command, setup)
        self._loopback = Loopback(setup)
        self._surfaces = enabled_surfaces(target)
        self._guard = RepeatGuard(setup, self._ask, lambda: nullcontext(self._ask))

    async def answer(self, attempt: Attempt) -> Reply:
        if self._why_no_python:
            raise BrokenEnvironment(self._why_no_python)
        return await self._guard.answer(attempt)

    async def close(self) -> None:
        await self._loopback.close()
        self._guard.close()

    async def _ask(self, attempt: Attempt) -> Answered:
        with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            variables = self._write_request(attempt.request, scratch)
            printed = await self._run_behind_gateway(attempt, variables)
            output = _read_output(scratch / _OUTPUT_FILE, printed)
        if self._convention:
            output = self._convention.read_command_output(output, printed)
        elif isinstance(output, dict) and printed:
            output = {"output": printed} | output
        return Answered(read_reply(output))

    def _write_request(self, request: Request, scratch: Path) -> dict[str, str]:
        """Write the whole request to a file, and return the variables that name the files."""
        request_file = scratch / _REQUEST_FILE
        request_file.write_text(json.dumps(request.as_json() | self._surfaces), "utf-8")
        variables = {
            "GATEWRIGHT_REQUEST_PATH": str(request_file),
            "GATEWRIGHT_OUTPUT_PATH": str(scratch / _OUTPUT_FILE),
        }
        if self._convention:
            variables |= self._convention.prepare_command(request.as_json(), scratch)
        return variables

    async def _run_behind_gateway(self, attempt: Attempt, variables: dict[str, str]) -> str:
        """Run the command with loopback URLs of its own, and return what it printed."""
        routes = await self._loopback.open_routes()
        routes.attempt = attempt
        printed = None
        try:
            printed = await self._run(attempt, self._env | variables | routes.env)
            return printed
        finally:
            self._loopback.close_routes(routes)
            await end_model_calls(attempt, has_answered=printed is not None)

    async def _run(self, attempt: Attempt, env: dict[str, str]) -> str:
        output = bytearray()

        def collect(data: bytes) -> None:
            if len(output) > MAX_REPLY_BYTES:
                process.kill()
            else:
                output.extend(data)

        process = ChildProcess(collect)
        await self._start(process, env)
        try:
            has_exited = await self._feed_and_wait(process, attempt)
        finally:
            await process.end()
            attempt.log = process.take_log()

        if len(output) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        if not has_exited:
            raise AgentError.timeout(self._timeout)
        status = process.exited.result()
        if status:
            raise self._failure(status, attempt)
        return output.decode(errors="replace").rstrip("\r\n")

    def _failure(self, status: int, attempt: Attempt) -> Exception:
        """Return what an exit status other than 0 means."""
        message = f"the command {describe_exit(status, attempt.log)}"
        if status == _UNAVAILABLE:
            return Unavailable(message)
        fault = environment_fault(attempt.log, self._setup, self._command, attempt)
        if fault and fault.is_fatal:
            return BrokenEnvironment(f"the command failed: {fault.message}")
        if fault:
            message += f", after {fault.message}"
        elif status == _NOT_FOUND:
            message += missing_program_advice(self._command, self._setup)
        return AgentError("exit", message)

    async def _start(self, process: ChildProcess, env: dict[str, str]) -> None:
        try:
            await process.start(self._command, self._working_folder, env)
        except OSError as error:
            reason = f"cannot start `{self._command[0]}`: {error.strerror}"
            is_lasting = isinstance(error, FileNotFoundError | PermissionError)
            if isinstance(error, FileNotFoundError):
                reason += missing_program_advice(self._command, self._setup)
            raise (BrokenEnvironment(reason) if is_lasting else Unavailable(reason)) from None

    async def _feed_and_wait(self, process: ChildProcess, attempt: Attempt) -> bool:
        """Write the input to the process, and return whether it exits in time."""
        value = attempt.request.input
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        time_is_up: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        alarm = Alarm(lambda _: time_is_up.set_result(0))
        alarm.set(attempt.watch, self._timeout)
        try:
            process.stdin.write(text.encode())
            process.stdin.write_eof()
            await asyncio.wait([process.exited, time_is_up], return_when=asyncio.FIRST_COMPLETED)
            return process.exited.done()
        finally:
            alarm.close()


def _read_output(file: Path, printed: str) -> object:
    """Return the JSON that a command wrote to its output file, or else what it printed."""
    size = file.stat().st_size if file.is_file() else 0
    if size > MAX_REPLY_BYTES:
        raise AgentError.too_large()
    if not size:
        return printed
    try:
        return parse_json(file.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        message = f"the file at GATEWRIGHT_OUTPUT_PATH is not JSON: {error}"
        raise AgentError("bad-reply", message) from None
