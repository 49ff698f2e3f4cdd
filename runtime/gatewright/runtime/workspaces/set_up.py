"""Run the set-up and the tear-down of a workspace."""

import asyncio
import errno
import math
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import WorkspacePlan
from gatewright.compiler.plan.workspaces import Command
from gatewright.runtime.gateway.server.agent_environment import agent_environment
from gatewright.runtime.hooks import gatewright_files
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.confining import Sandbox
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import (
    env_with_folders,
    misplaced_file_advice,
    with_folders,
)
from gatewright.runtime.sandbox.programs import run_program
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import git_defaults, in_workspace
from gatewright.runtime.worker.parent.process import ChildProcess, describe_exit
from gatewright.runtime.workspaces.variables import variables_without_secrets
from gatewright.spec.diagnostics import listed

# The processes of the set-up have this variable, and so live on after the agent's.
SET_UP_VARIABLE = "GATEWRIGHT_SET_UP"

_TRIES_IN_A_TRIAL = 2
# A set-up that has cost this many trials, and has never worked, is not run again.
_MOST_LOST_TRIALS = 3
_OUTPUT_BYTES = 16_384
_TAIL_LINES = 5
# The lines of a Python or Node stack trace, which would crowd the error itself out of a report.
_STACK_LINE = re.compile(r'Traceback \(most recent|  File "|    (?! *[Ee]rror)|Node\.js v')
_COMMAND_CHARACTERS = 80
# With this, a set-up makes the same commit in every trial.
_COMMIT_DATE = "2020-01-01T00:00:00Z"


class SetUpFailed(Unavailable):
    """A workspace could not be made. Other cases may still be run."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason, retry_after=None if may_pass else math.inf)


@dataclass
class _SetUpHistory:
    """How one set-up has fared in this run."""

    has_worked: bool = False
    # The failed tries of each trial, by its seed.
    failures: Counter[int] = field(default_factory=Counter)
    # Why each trial was lost that has no try left.
    losses: list[str] = field(default_factory=list)


class WorkspaceCommands:
    """The set-up and the tear-down of one attempt."""

    def __init__(self, plan: WorkspacePlan, folder: Path, store: Path, setup: RunSetup) -> None:
        """`store` is a scratch folder outside the workspace."""
        self._plan = plan
        self._folder = folder
        self._store = store
        self._setup = setup
        # The case is this checkout's, also where the agent is that of another commit.
        self._project = setup.users_root
        self._history = setup.shared_limit(("set-up", plan.fingerprint), _SetUpHistory)
        self._started: list[ChildProcess] = []

    def require_runnable(self) -> None:
        """Raise SetUpFailed if there is no point in trying."""
        unset = [name for name in self._plan.secrets if not os.getenv(name, "").strip()]
        if unset:
            raise SetUpFailed(
                f"the workspace needs {listed(unset)}, which must be set: in the environment, "
                "`env_files` or CI's secrets"
            )
        history = self._history
        if len(history.losses) >= _MOST_LOST_TRIALS and not history.has_worked:
            raise SetUpFailed(history.losses[0])

    async def set_up(self, trial_seed: int) -> None:
        """Run the commands in turn. What they start lives until `end_processes`."""
        history = self._history
        try:
            for command in self._plan.setup:
                await self._run_set_up(command)
        except SetUpFailed as failure:
            history.failures[trial_seed] += 1
            if failure.retry_after is None and history.failures[trial_seed] < _TRIES_IN_A_TRIAL:
                raise
            history.losses.append(str(failure))
            raise SetUpFailed(str(failure)) from None
        history.has_worked = True

    async def tear_down(self) -> str | None:
        """Run every command, even after one has failed. Return how the first failed, if one did."""
        faults = [await self._run_tear_down(command) for command in self._plan.teardown]
        return next(filter(None, faults), None)

    async def end_processes(self) -> None:
        """End what the set-up has left running."""
        for process in self._started:
            process.kill()
        while self._started:
            await self._started.pop().end()

    async def _run_set_up(self, command: Command) -> None:
        output = bytearray()

        def collect(data: bytes) -> None:
            output.extend(data)
            del output[:-_OUTPUT_BYTES]

        name = f"the set-up `{_shown(command)}`"
        process = ChildProcess(collect)
        try:
            await process.start(self._words(command), self._folder, self._set_up_variables)
        except OSError as error:
            advice = self._advice(command, f"{command[0]}: {error.strerror}")
            advice = advice or "install it or make it executable, or mend `workspace.setup`"
            raise SetUpFailed(f"{name} cannot start: {error.strerror}; {advice}") from None
        self._started.append(process)
        process.stdin.write_eof()
        await asyncio.wait([process.exited], timeout=self._plan.timeout_seconds)
        status = process.exited.result() if process.exited.done() else None
        if status == 0:
            return

        # This reads the rest of its log.
        await self._started.pop().end()
        log = process.take_log() or _from_whole_word(output)
        if status is None:
            advice = "put a server in the background with `&`, or raise `workspace.timeout_seconds`"
        else:
            advice = self._advice(command, log) or "mend it, or the fixture that it runs in"
        raise SetUpFailed(f"{name} {self._failure(status, log)}; {advice}", may_pass=bool(status))

    async def _run_tear_down(self, command: Command) -> str | None:
        name = f"the tear-down `{_shown(command)}`"
        sandbox = Sandbox(self._setup)
        launch = Launch(
            self._words(command),
            self._folder,
            self._tear_down_variables,
            writable=[self._folder],
            readable=self._plan.project_files,
        )
        try:
            finished = await run_program(launch, sandbox, self._plan.timeout_seconds)
        except OSError as error:
            return f"{name} cannot start: {error.strerror}"
        except Unavailable as outage:
            return f"{name} cannot start: {outage}"
        if finished.status == 0:
            return None
        log = finished.log or _from_whole_word(finished.output.encode()[-_OUTPUT_BYTES:])
        fault = f"{name} {self._failure(finished.status, log)}"
        if sandbox.is_on and os.strerror(errno.ESRCH) in log:
            fault += " (from its sandbox it cannot stop a server, and need not: that is ended next)"
        return fault

    def _failure(self, status: int | None, log: str) -> str:
        """Say how a command ended, with the last lines of its log, the same in every trial."""
        if status is None:
            how = f"did not end within {self._plan.timeout_seconds:g} s"
        else:
            how = describe_exit(status, "")
        lines = log.replace(str(self._folder), "{workspace}").splitlines()
        telling = [line.strip() for line in lines if not _STACK_LINE.match(line)]
        tail = list(filter(None, telling))[-_TAIL_LINES:]
        return f"{how}: {' | '.join(tail)}" if tail else how

    def _advice(self, command: Command, log: str) -> str | None:
        return misplaced_file_advice(command, log, self._project, self._folder)

    def _words(self, command: Command) -> list[str]:
        return [with_folders(word, self._project, str(self._folder)) for word in command]

    @cached_property
    def _agent_variables(self) -> dict[str, str]:
        """Return the agent's variables, under which no Python logs its files or leaves bytecode."""
        variables = env_with_folders(agent_environment(self._setup), self._setup, str(self._folder))
        variables.pop(gatewright_files.VARIABLE, None)
        return in_workspace(variables, str(self._folder)) | {"PYTHONDONTWRITEBYTECODE": "1"}

    @cached_property
    def _declared_variables(self) -> dict[str, str]:
        folder = str(self._folder)
        env = {name: with_folders(value, self._project, folder) for name, value in self._plan.env}
        return {name: os.environ[name] for name in self._plan.secrets} | env

    @cached_property
    def _set_up_variables(self) -> dict[str, str]:
        defaults = git_defaults(self._store)
        fixed = {"GIT_AUTHOR_DATE": _COMMIT_DATE, "GIT_COMMITTER_DATE": _COMMIT_DATE}
        fixed[SET_UP_VARIABLE] = "1"
        return defaults | self._agent_variables | fixed | self._declared_variables

    @cached_property
    def _tear_down_variables(self) -> dict[str, str]:
        harmless = variables_without_secrets(self._setup, str(self._folder))
        return harmless | self._declared_variables


def _shown(command: Command) -> str:
    text = " ".join(command).replace("\n", " ")
    if len(text) <= _COMMAND_CHARACTERS:
        return text
    return text[:_COMMAND_CHARACTERS].rpartition(" ")[0] + " …"


def _from_whole_word(output: bytes | bytearray) -> str:
    """Return the end of an output, in which no secret is cut where it can no longer be found."""
    if len(output) == _OUTPUT_BYTES:
        output = b"".join(output.split(None, 1)[1:])
    return output.decode(errors="replace")
