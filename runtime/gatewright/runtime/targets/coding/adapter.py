"""The adapter of coding agents, which runs the real program once for each turn."""

import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import MAX_REPLY_BYTES, AgentError, Reply
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams, Sender
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.interface.seams import Completion, Event, Usage
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.setup.coding_program import InstalledProgram, how_to_install, program_of
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_process import AgentProcesses
from gatewright.runtime.targets.coding.claude_code import ClaudeCode
from gatewright.runtime.targets.coding.codex import Codex
from gatewright.runtime.targets.coding.driver import Driver, Outcome, ProgramEvent, Session
from gatewright.runtime.targets.coding.furnishing import furnish
from gatewright.runtime.targets.coding.home import base_environment, fresh_home, home_variables
from gatewright.runtime.targets.coding.prompts import Prompt, write_prompt
from gatewright.runtime.targets.coding.servers import loopback_ports
from gatewright.runtime.targets.coding.uses import UseFinder
from gatewright.runtime.worker.parent.process import describe_exit

_DRIVERS: dict[str, type[Driver]] = {"claude-code": ClaudeCode, "codex": Codex}
# These would load Gatewright's hooks into each Node that the agent starts for its own work.
_HOOK_VARIABLES = ("GATEWRIGHT_HOOKS", "NODE_OPTIONS")
_LOGGED_ERROR = re.compile(r"^error\b.*", re.IGNORECASE | re.MULTILINE)


class CodingAdapter:
    """The adapter of Claude Code and Codex."""

    def __init__(self, setup: RunSetup) -> None:
        assert setup.target.settings.program
        self._setup = setup
        self._target = setup.target
        self._kind = setup.target.settings.program
        self._processes = AgentProcesses(setup)

    def furnish(self, workspace: Path) -> None:
        """Give a new workspace the project's skills, instructions and settings."""
        furnish(workspace, self._target)

    async def answer(self, attempt: Attempt) -> Reply:
        session = await self._session_for(attempt)
        prompt = write_prompt(attempt.request, self._target, is_first=session.id is None)
        uses = UseFinder(self._target)
        calls = _ModelCalls(uses, self._target.settings.max_steps)
        first_step = len(attempt.steps)

        outcome = await self._take_turn(attempt, session, prompt, calls)

        steps = [step for step in attempt.steps[first_step:] if step.node == attempt.node]
        answer = Answer(outcome.answer or "", used=uses.used(steps), trace=uses.trace(steps))
        # Its calls are steps already. The empty list says that there were no others.
        return Reply(answer, tool_calls=[], usage=_unmetered_cost(outcome, steps))

    async def close(self) -> None:
        await self._processes.close()

    @cached_property
    def _program(self) -> InstalledProgram:
        program = program_of(self._setup)
        if program is None:
            raise BrokenEnvironment(how_to_install(self._target))
        return program

    @cached_property
    def _driver(self) -> Driver:
        return _DRIVERS[self._target.settings.adapter](self._setup, self._program)

    @cached_property
    def _env(self) -> dict[str, str]:
        return base_environment(self._setup)

    async def _session_for(self, attempt: Attempt) -> Session:
        """Return the attempt's session, in which only a later turn of a dialogue goes on."""
        session = await attempt.keep((self, attempt.node), partial(self._new_session, attempt))
        if attempt.request.turn <= session.turn:
            session.id = None
            session.cost = 0
        session.turn = attempt.request.turn
        return session

    @asynccontextmanager
    async def _new_session(self, attempt: Attempt) -> AsyncIterator[Session]:
        assert attempt.request.working_folder, "the runner gives a coding agent a workspace"
        async with fresh_home(self._target) as home:
            session = Session(Path(attempt.request.working_folder).resolve(), home)
            await self._driver.set_up_home(session)
            attempt.gateway.local_paths |= self._local_paths(session, attempt.node)
            yield session

    def _local_paths(self, session: Session, node: str | None) -> dict[str, str]:
        """Return the paths that the program may tell its model, by what recordings call them."""
        paths = {
            "workspace": session.workspace,
            f"home-of-{node}" if node else "home": session.home,
            self._kind.executable: self._program.own_files,
            "project": self._setup.root,
            "python": self._setup.interpreter.prefix,
        }
        if hasattr(os, "getuid"):
            paths[f"temp-of-{node}" if node else "temp"] = (
                session.home / f"tmp/claude-{os.getuid()}"
            )
        # A text may mean something else by a path as short as `/app` or `/usr`.
        named = {name: str(path) for name, path in paths.items() if len(path.parts) > 2}
        # Claude Code names a folder of its home after the workspace.
        named["workspace-name"] = re.sub(r"[^A-Za-z0-9]", "-", str(session.workspace))
        return named

    async def _take_turn(
        self, attempt: Attempt, session: Session, prompt: Prompt, calls: "_ModelCalls"
    ) -> Outcome:
        """Run the program to its answer. Its steps are kept, however it ends."""
        first_step = len(attempt.steps)
        turn = attempt.part(attempt.request, attempt.watch, calls.wrap)
        output = _EventReader()
        launch = partial(self._launch, session, prompt)
        try:
            text = self._driver.standard_input(prompt)
            status = await self._processes.run(turn, launch, text, output.read)
        finally:
            attempt.log = turn.log
            await self._driver.complete_steps(output.events, session, attempt, first_step)
        if output.is_too_large:
            raise AgentError.too_large()
        if calls.limit_error:
            raise calls.limit_error

        outcome = self._driver.outcome(output.events, session)
        if status == 0 and outcome.answer is not None:
            return outcome
        logged_errors = _LOGGED_ERROR.findall(attempt.log) or [attempt.log]
        message = f"{self._kind.title} {describe_exit(status, outcome.error or logged_errors[-1])}"
        if not (calls.count or attempt.steps[first_step:]):
            raise BrokenEnvironment(f"before any model call, {message}")
        raise AgentError("exit", message)

    def _launch(self, session: Session, prompt: Prompt, routes: ProcessRoutes) -> Launch:
        fill = partial(with_folders, project=self._setup.root, workspace=str(session.workspace))
        invocation = self._driver.invocation(session, prompt, routes.env[self._kind.url_variable])
        env = self._env | home_variables(session.home, session.workspace) | invocation.env
        env |= {name: fill(value) for name, value in self._own_variables.items()}
        env |= {name: value for name, value in routes.env.items() if name not in _HOOK_VARIABLES}
        own_arguments = map(fill, self._own_arguments)
        return Launch(
            command=[str(self._program.executable), *own_arguments, *invocation.arguments],
            folder=session.workspace,
            env=env,
            writable=[session.workspace, session.home],
            readable=self._readable,
            ports=loopback_ports(self._target),
        )

    @cached_property
    def _readable(self) -> list[Path]:
        """Return the program, and the project if the manifest has it run something from there."""
        starts_a_server = any(server.command for server in self._target.enabled("mcp"))
        names_the_project = any("{project}" in value for value in self._own_variables.values())
        paths = [self._program.own_files, *self._program.wrapped_files]
        if starts_a_server or names_the_project:
            paths.append(self._setup.repository or self._setup.root)
        return paths

    @cached_property
    def _own_variables(self) -> dict[str, str]:
        """Return the manifest's `env`, without what is set already in a form of its own."""
        set_already = ("PATH", *self._kind.key_variables)
        env = self._target.settings.env
        return {name: value for name, value in env.items() if name not in set_already}

    @cached_property
    def _own_arguments(self) -> list[str]:
        """Return those of the manifest's `command`, whose files are named from the root."""
        root = self._setup.root
        files = self._target.entry_files
        words = self._program.arguments
        return [str(root / word) if root / word in files else word for word in words]


class _ModelCalls:
    """Watches the model calls of one turn, and refuses those beyond `max_steps`."""

    def __init__(self, uses: UseFinder, limit: int | None) -> None:
        self._uses = uses
        self._limit = limit
        self._answered = 0
        self.count = 0
        self.limit_error: AgentError | None = None

    def wrap(self, seams: Seams) -> Seams:
        return Seams(partial(self._send, seams.model), seams.hook)

    async def _send(self, model: Sender, request: ModelRequest) -> Completion:
        if not request.is_billed:
            return await model(request)
        if self._limit is not None and self._answered >= self._limit:
            message = f"the model still called tools after {self._limit} steps (`max_steps`)"
            self.limit_error = AgentError("step-limit", message)
            raise self.limit_error
        self.count += 1
        self._uses.read_request(request)
        completion = await model(request)
        self._answered += 1
        return completion


class _EventReader:
    """Collects the JSON objects that a program prints, one on each line."""

    def __init__(self) -> None:
        self.events: list[ProgramEvent] = []
        self.is_too_large = False
        self._line = bytearray()

    def read(self, data: bytes) -> bool:
        """Take a piece of the output, and return whether the program may go on."""
        *line_ends, rest = data.split(b"\n")
        for line_end in line_ends:
            with suppress(ValueError, RecursionError):
                event = json.loads(self._line + line_end)
                if isinstance(event, dict):
                    self.events.append(event)
            self._line.clear()
        self._line += rest
        self.is_too_large |= len(self._line) > MAX_REPLY_BYTES
        return not self.is_too_large


def _unmetered_cost(outcome: Outcome, steps: list[Event]) -> Usage:
    """Return the cost that the program states, if the gateway knows no price for a call."""
    costs = [step.usage.cost for step in steps if step.usage]
    return Usage(cost=outcome.cost) if None in costs else Usage()
