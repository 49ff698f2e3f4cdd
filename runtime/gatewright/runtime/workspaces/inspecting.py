"""Look at a workspace as a case's `command` and `file` checks ask, once the agent has ended."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gatewright.compiler.plan import Inspection
from gatewright.compiler.repository.fixture_files import TooLarge
from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.end_state import Observation, end_of
from gatewright.runtime.sandbox.confining import Sandbox
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.sandbox.programs import MAX_OUTPUT_BYTES, Finished, run_program
from gatewright.runtime.setup.command_python import why_no_python
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.workspaces import trees
from gatewright.runtime.workspaces.checking.agent_work import AgentWork
from gatewright.runtime.workspaces.checking.files import observe_file
from gatewright.runtime.workspaces.checking.missing_tools import CannotRun, MissingTools
from gatewright.runtime.workspaces.checking.preparing import Preparation
from gatewright.runtime.workspaces.checking.witness import Witness, without_colours
from gatewright.runtime.workspaces.copying import FixtureChanged
from gatewright.runtime.workspaces.snapshot import Snapshot
from gatewright.runtime.workspaces.threads import in_thread
from gatewright.runtime.workspaces.variables import variables_without_secrets
from gatewright.spec.diagnostics import listed

_LOG_CHARACTERS = 4000
_MOST_UNDONE_LISTED = 20
_MEGABYTE = 2**20


def observe_files(request: Request, folder: Path) -> list[Observation]:
    """Read the files that the case's checks name. No command has changed them yet."""
    return [observe_file(each, folder) for each in _inspections_of(request) if each.file]


async def observe_commands(
    request: Request, snapshot: Snapshot, setup: RunSetup, store: Path
) -> list[Observation]:
    """Run the commands of the case's checks in turn. `store` is a folder for scratch files."""
    commands = [each for each in _inspections_of(request) if each.run]
    if not commands:
        return []
    work = await in_thread(AgentWork, snapshot, str([request.input, request.turns]))
    runner = _CommandRunner(work, setup, store)
    return [await runner.observe(inspection) for inspection in commands]


def _inspections_of(request: Request) -> Sequence[Inspection]:
    return request.fixture.inspections if request.fixture else ()


class _CommandRunner:
    """Runs the checks' commands in one workspace."""

    def __init__(self, work: AgentWork, setup: RunSetup, store: Path) -> None:
        self._work = work
        self._setup = setup
        self._store = store
        self._preparation = Preparation(work, Path(tempfile.mkdtemp(dir=store)))
        self._variables = variables_without_secrets(setup, str(work.folder))

    async def observe(self, inspection: Inspection) -> Observation:
        """Run one command, and return how it went or why it could not run."""
        try:
            return await self._observe(inspection)
        except (CannotRun, Unavailable) as reason:
            return Observation(inspection.key, why_unknown=str(reason))

    async def _observe(self, inspection: Inspection) -> Observation:
        if not trees.is_real_folder(self._work.folder):
            failure = "could not start: an earlier command removed the workspace"
            return Observation(inspection.key, failure=failure)
        launch = self._launch_of(inspection)
        await self._prepare(inspection)
        witness = None
        if self._preparation.is_guarded:
            witness = Witness(inspection, self._work, Path(tempfile.mkdtemp(dir=self._store)))
            launch = witness.watching(launch)

        tools = MissingTools(self._work, self._setup, inspection)
        why_not_started = tools.why_not_started(launch)
        if why_not_started:
            return Observation(inspection.key, failure=why_not_started)
        try:
            finished = await run_program(launch, Sandbox(self._setup), inspection.timeout_seconds)
        except OSError as error:
            return Observation(inspection.key, failure=tools.blame(launch, str(error.strerror)))

        seen = self._observation_of(inspection, finished)
        if seen.failure:
            return seen
        await in_thread(tools.require_tools, launch, finished)
        if witness and finished.status == 0:
            doubt = await in_thread(witness.doubt, finished)
            seen.failure = f"exited with status 0 {doubt}" if doubt else None
        return seen

    def _launch_of(self, inspection: Inspection) -> Launch:
        """Return the command with its variables. Raises CannotRun."""
        unset = [name for name in inspection.secrets if not os.getenv(name, "").strip()]
        if unset:
            where = "in the environment, `env_files` or CI's secrets"
            raise CannotRun(f"{listed(unset)} must be set: {where}")
        folder = self._work.folder
        command = [with_folders(word, inspection.project, str(folder)) for word in inspection.run]
        no_python = why_no_python(command, self._setup) if "/" not in command[0] else None
        if no_python:
            raise CannotRun(no_python)
        env = self._variables | {name: os.environ[name] for name in inspection.secrets}
        for name, value in inspection.env:
            env[name] = with_folders(value, inspection.project, str(folder))
        return Launch(command, folder, env, writable=[folder], readable=inspection.project_files)

    async def _prepare(self, inspection: Inspection) -> None:
        try:
            await in_thread(self._preparation.prepare, inspection)
        except FixtureChanged as changed:
            name = os.path.relpath(str(changed), inspection.project)
            raise CannotRun(f"`{name}` is not as it was when the run began; run it again") from None
        except (OSError, TooLarge) as error:
            advice = "see that the hidden files can be read, and that TMPDIR has room"
            raise CannotRun(f"cannot prepare the workspace: {error}; {advice}") from None

    def _observation_of(self, inspection: Inspection, finished: Finished) -> Observation:
        printed = map(without_colours, (finished.output, finished.log))
        streams = [end_of(text, _LOG_CHARACTERS) for text in printed]
        log = "\n".join(text.strip() for text in streams if text.strip())
        seen = Observation(
            inspection.key,
            status=finished.status,
            log=log.replace(f"{self._work.folder}/", ""),
            undone=sorted(self._preparation.set_aside)[:_MOST_UNDONE_LISTED],
        )
        if finished.status is None:
            seen.failure = f"did not end within `timeout_seconds: {inspection.timeout_seconds:g}`"
        elif inspection.reads_text and finished.is_cut:
            seen.failure = f"printed more than {MAX_OUTPUT_BYTES // _MEGABYTE} MB"
        elif inspection.reads_text:
            seen.text = finished.output.rstrip("\r\n")
        return seen
