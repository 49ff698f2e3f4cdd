"""Start an MCP server, and speak to it over its standard streams."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO, Any, NamedTuple

from gatewright.compiler.plan import ResolvedCapability
from gatewright.compiler.plan.installs import NODE_PROGRAMS
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.server.agent_environment import (
    command_environment,
)
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.sandbox.placeholders import env_with_folders, with_folders
from gatewright.runtime.setup.command_python import (
    find_program,
    missing_program_advice,
    why_no_python,
)
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.command_line import NODE_PROGRAMS_FOLDER, command_for_workspace
from gatewright.runtime.targets.mcp.library import is_connection_closed, is_timeout
from gatewright.runtime.targets.mcp.transport import START_SECONDS, TransportFailure
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.spec.cuts import keep_end

_EXIT_MARK = "gatewright: the server exited with status"
# This shell script runs the server, logs its exit status, and then ends its children. The library
# starts a process group, but ends it only if the server will not leave by itself.
_WRAPPER_SCRIPT = f'"$@"; echo "{_EXIT_MARK} $?" >&2; kill -9 -$$'

# How much of the end of standard error is read, and how much of that a message quotes.
_LOG_BYTES_READ = 2**16
_QUOTED_LINES = 8
_QUOTED_CHARACTERS = 600


class ServerPlace(NamedTuple):
    """Where a server is started, and with which variables."""

    # None stands for the project's root.
    workspace: str | None
    env: dict[str, str]

    @classmethod
    def of(cls, setup: RunSetup, workspace: str | None = None) -> "ServerPlace":
        """Return the place of a target's servers in this workspace, or in its project."""
        return cls(workspace, env_with_folders(command_environment(setup), setup, workspace))


class StdioTransport:
    """The transport to a server that is part of the agent, so that its failure is a crash."""

    def __init__(self, server: ResolvedCapability, setup: RunSetup, place: ServerPlace) -> None:
        assert server.command
        self.start_seconds = setup.target.settings.timeout_seconds + START_SECONDS
        self._label = f"the MCP server `{server.name}`"
        words = server.command
        if place.workspace:
            words = command_for_workspace(words, setup.root, setup)
        self._command = [with_folders(word, setup.root, place.workspace) for word in words]
        self._setup = setup
        self._folder = place.workspace or setup.root
        self._environment = dict(place.env)
        if place.workspace and server.command[0] in NODE_PROGRAMS:
            self._environment["PATH"] += f"{os.pathsep}{setup.root / NODE_PROGRAMS_FOLDER}"
        # The server's standard error is in this file while it runs, and in this text afterwards.
        self._log_file: IO[str] | None = None
        self._final_log = ""
        self._require_program()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        from mcp import StdioServerParameters, stdio_client

        parameters = StdioServerParameters(
            command="/bin/sh",
            args=["-c", _WRAPPER_SCRIPT, "sh", *self._command],
            env=self._environment,
            cwd=self._folder,
        )
        with tempfile.TemporaryFile("a+") as log_file:
            self._log_file = log_file
            try:
                yield stdio_client(parameters, log_file)
            finally:
                self._final_log = self._read_log()
                self._log_file = None

    def start_failure(self, error: BaseException) -> TransportFailure:
        if is_timeout(error):
            cause = "it did not answer in time"
        elif is_connection_closed(error):
            cause = None
        else:
            cause = str(error) or type(error).__name__
        return TransportFailure(self._failure("did not start", cause), needs_new_connection=False)

    def call_failure(self, error: Exception) -> TransportFailure | None:
        if not is_connection_closed(error):
            return None
        failure = self._failure("died in a call", cause=None)
        return TransportFailure(failure, needs_new_connection=True)

    def _require_program(self) -> None:
        program = self._command[0]
        fault = why_no_python(self._command, self._setup)
        if fault is None and find_program(program, self._setup) is None:
            advice = missing_program_advice(self._command, self._setup)
            fault = f"there is no program `{program}`{advice}"
        if fault:
            raise BrokenEnvironment(f"{self._label} did not start: {fault}")

    def _failure(self, what_happened: str, cause: str | None) -> AgentError | Unavailable:
        """Return the crash, unless the server ended with an import that its environment lacks."""
        log, _ = _split_off_ending(self._read_log())
        fault = environment_fault(log, self._setup, self._command)
        if fault and fault.is_fatal:
            return BrokenEnvironment(f"{self._label} {what_happened}: {fault.message}")
        return AgentError("crash", f"{self._label} {what_happened}: {self._explain(cause)}")

    def _explain(self, cause: str | None) -> str:
        """Return the cause, or else how the server exited, with the end of its standard error."""
        # Secrets are hidden before the text is cut, since half of one would not be recognised.
        redacted_log = Redactor(self._setup).text(self._read_log())
        log, ending = _split_off_ending(redacted_log)
        return _with_end_of_log(cause or ending, log)

    def _read_log(self) -> str:
        if self._log_file is None:
            return self._final_log
        with open(self._log_file.fileno(), "rb", closefd=False) as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(0, size - _LOG_BYTES_READ))
            return log.read().decode(errors="replace")


def _split_off_ending(log: str) -> tuple[str, str]:
    """Return what the server itself wrote, and how it ended by the wrapper script's account."""
    server_log, mark, after_mark = log.rpartition(_EXIT_MARK)
    if not mark:
        return log, "it closed its standard output"
    status = after_mark.split()[0]
    return server_log, f"it exited with status {status}"


def _with_end_of_log(cause: str, log: str) -> str:
    last_lines = log.strip().splitlines()[-_QUOTED_LINES:]
    tail = keep_end("\n".join(last_lines), _QUOTED_CHARACTERS)
    if not tail:
        return f"{cause}, and wrote nothing to standard error"
    lines = tail.splitlines()
    # The last line comes first, because a report may show only the start of a message.
    summary = f"{lines[-1].strip()} ({cause})"
    if len(lines) == 1:
        return summary
    return f"{summary}. Its standard error ends:\n{tail}"
