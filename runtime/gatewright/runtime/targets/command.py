"""The `command` adapter, which starts one process for each trial."""

import json
import tempfile
from contextlib import nullcontext
from functools import partial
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
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.setup.command_python import missing_program_advice, why_no_python
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace
from gatewright.runtime.targets.agent_caches.repeats import Answered, RepeatGuard
from gatewright.runtime.targets.agent_process import AgentProcesses
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.runtime.worker.parent.process import describe_exit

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
        self._convention = convention_of(target, setup.root)
        self._working_folder = self._convention.working_folder if self._convention else setup.root
        self._env = command_environment(setup)
        self._why_no_python = why_no_python(self._command, setup)
        self._processes = AgentProcesses(setup)
        self._surfaces = enabled_surfaces(target)
        self._guard = RepeatGuard(setup, self._ask, lambda: nullcontext(self._ask))

    async def answer(self, attempt: Attempt) -> Reply:
        if self._why_no_python:
            raise BrokenEnvironment(self._why_no_python)
        return await self._guard.answer(attempt)

    async def close(self) -> None:
        await self._processes.close()
        self._guard.close()

    async def _ask(self, attempt: Attempt) -> Answered:
        with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            printed = await self._run(attempt, scratch)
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

    def _launch(self, request: Request, scratch: Path, routes: ProcessRoutes) -> Launch:
        workspace = request.working_folder
        command = [with_folders(word, self._setup.root, workspace) for word in self._command]
        env = self._env | self._write_request(request, scratch) | routes.env
        if workspace:
            env = in_workspace(env, workspace)
        folder = Path(workspace) if workspace else self._working_folder
        writable = [scratch, Path(request.folder)] if request.folder else [scratch]
        return Launch(command, folder, env, writable)

    async def _run(self, attempt: Attempt, scratch: Path) -> str:
        """Run the command, and return what it printed."""
        output = bytearray()

        def collect(data: bytes) -> bool:
            if len(output) <= MAX_REPLY_BYTES:
                output.extend(data)
            return len(output) <= MAX_REPLY_BYTES

        value = attempt.request.input
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        make_launch = partial(self._launch, attempt.request, scratch)
        status = await self._processes.run(attempt, make_launch, text, collect)
        if len(output) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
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
