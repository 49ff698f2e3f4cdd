"""The `command` adapter, which starts one process for each trial."""

import json
import os
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan.installs import NODE_PROGRAMS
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
from gatewright.runtime.hooks import gatewright_lending
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import (
    env_with_folders,
    misplaced_file_advice,
    with_folders,
)
from gatewright.runtime.setup.command_python import missing_program_advice, why_no_python
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_caches.repeats import Answered, RepeatGuard
from gatewright.runtime.targets.agent_process import AgentProcesses
from gatewright.runtime.targets.command_line import (
    NODE_PROGRAMS_FOLDER,
    command_for_workspace,
    starts_python,
)
from gatewright.runtime.targets.workers import in_empty_workspace
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.runtime.worker.parent.process import describe_exit

if TYPE_CHECKING:
    from gatewright.runtime.workspaces.lending import Lending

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
        self._guard = RepeatGuard(setup, self._ask, lambda: nullcontext(self._ask_outside_trial))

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
            is_confined = self._setup.target.settings.sandbox is not None
            output = _read_output(scratch / _OUTPUT_FILE, printed, is_confined=is_confined)
        if self._convention:
            output = self._convention.read_command_output(output, printed)
        elif isinstance(output, dict) and printed:
            output = {"output": printed} | output
        return Answered(read_reply(output))

    async def _ask_outside_trial(self, attempt: Attempt) -> Answered:
        """Repeat the request of a trial, whose workspace is gone or is still that trial's."""
        async with in_empty_workspace(attempt) if attempt.request.working_folder else nullcontext():
            return await self._ask(attempt)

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

    def _launch(
        self, request: Request, scratch: Path, own_env: Mapping[str, str], routes: ProcessRoutes
    ) -> Launch:
        workspace = request.working_folder
        command = self._words(workspace)
        env = {**own_env, **self._write_request(request, scratch), **routes.env}
        folder = Path(workspace) if workspace else self._working_folder
        writable = [scratch, Path(request.folder)] if request.folder else [scratch]
        return Launch(command, folder, env, writable)

    def _words(self, workspace: str | None) -> list[str]:
        words = self._command_for_workspace if workspace else self._command
        return [with_folders(word, self._setup.root, workspace) for word in words]

    @cached_property
    def _command_for_workspace(self) -> list[str]:
        return command_for_workspace(self._command, self._working_folder, self._setup)

    @asynccontextmanager
    async def _variables(self, attempt: Attempt) -> AsyncIterator[Mapping[str, str]]:
        """Yield the agent's variables for the folder in which this attempt works."""
        workspace = attempt.request.working_folder
        env = env_with_folders(self._env, self._setup, workspace)
        if workspace is None:
            yield env
            return
        if self._command[0] in NODE_PROGRAMS:
            env["PATH"] = os.pathsep.join([NODE_PROGRAMS_FOLDER, env["PATH"]])
        async with self._lending.variables(attempt, env) as variables:
            # Any other program would pass the loan on to the first Python that it runs there.
            if not starts_python(self._command_for_workspace):
                del variables[gatewright_lending.VARIABLE]
            yield variables

    @cached_property
    def _lending(self) -> "Lending":
        from gatewright.runtime.workspaces.lending import Lending

        return Lending(self._setup)

    async def _run(self, attempt: Attempt, scratch: Path) -> str:
        """Run the command, and return what it printed."""
        output = bytearray()

        def collect(data: bytes) -> bool:
            if len(output) <= MAX_REPLY_BYTES:
                output.extend(data)
            return len(output) <= MAX_REPLY_BYTES

        value = attempt.request.input
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        async with self._variables(attempt) as env:
            make_launch = partial(self._launch, attempt.request, scratch, env)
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
        workspace = attempt.request.working_folder
        advice = self._misplaced_file_advice(attempt.log, workspace) if workspace else None
        if advice:
            return BrokenEnvironment(f"{message}; {advice}")
        command = self._words(workspace)
        fault = environment_fault(attempt.log, self._setup, command, attempt)
        if fault and fault.is_fatal:
            return BrokenEnvironment(f"the command failed: {fault.message}")
        if fault:
            message += f", after {fault.message}"
        elif status == _NOT_FOUND:
            message += missing_program_advice(self._command, self._setup)
        return AgentError("exit", message)

    def _misplaced_file_advice(self, log: str, workspace: str) -> str | None:
        """Return advice if the agent's own text names a file that only its project has."""
        sources = read_sources(self._setup.target, self._setup.root)
        texts = [*self._command_for_workspace, *self._setup.target.settings.env.values()]
        texts += sources.values()
        return misplaced_file_advice(texts, log, self._working_folder, Path(workspace))


def _read_output(file: Path, printed: str, *, is_confined: bool) -> object:
    """Return the JSON that a command wrote to its output file, or else what it printed."""
    # Through a link, a confined agent could have a file read that is hidden from it.
    is_written = file.is_file() and not (is_confined and file.is_symlink())
    size = file.stat().st_size if is_written else 0
    if size > MAX_REPLY_BYTES:
        raise AgentError.too_large()
    if not size:
        return printed
    try:
        return parse_json(file.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        message = f"the file at GATEWRIGHT_OUTPUT_PATH is not JSON: {error}"
        raise AgentError("bad-reply", message) from None
