"""The life of the folder in which one attempt works."""

import asyncio
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import WorkspacePlan
from gatewright.compiler.repository.fixture_files import LIMITS, TooLarge
from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.workspaces import trees
from gatewright.runtime.workspaces.copying import FixtureChanged, FixtureCopy
from gatewright.runtime.workspaces.diff import describe_changes
from gatewright.runtime.workspaces.inspecting import observe_commands, observe_files
from gatewright.runtime.workspaces.leftovers import end_leftovers
from gatewright.runtime.workspaces.set_up import SET_UP_VARIABLE, SetUpFailed, WorkspaceCommands
from gatewright.runtime.workspaces.snapshot import Snapshot
from gatewright.runtime.workspaces.threads import in_thread, to_the_end

_USUAL_TEMPORARY_FOLDER = "/tmp"


class Workspace:
    """A folder that one attempt may read and change. It lasts until `aclose` is called.

    Its path is random, and so says nothing of the case. If the case only has `files`, it holds
    their copies and is not the agent's working folder.
    """

    def __init__(self, request: Request, setup: RunSetup, plan: WorkspacePlan | None) -> None:
        self._setup = setup
        self._plan = plan
        self._top = _new_folder(setup)
        # What a program puts beside its working folder goes with the trial too.
        self._folder = self._top / "workspace" if plan else self._top
        self._folder.mkdir(exist_ok=True)
        self._store: Path | None = None
        self._snapshot: Snapshot | None = None
        self._commands: WorkspaceCommands | None = None
        self._end_state: EndState | None = None
        self._is_stopped = threading.Event()
        folder = str(self._folder)
        # The request that the agent gets in this folder.
        self.request = replace(request, folder=folder, working_folder=folder if plan else None)

    async def set_up(self, furnish: Callable[[Path], None] | None) -> None:
        """Fill the folder, and note what it then holds. Raises Unavailable."""
        plan = self._plan
        if plan is None:
            self._copy_files()
            return
        self._store = _new_folder(self._setup)
        commands = WorkspaceCommands(plan, self._folder, self._store, self._setup)
        commands.require_runnable()
        await in_thread(self._copy_fixtures, plan, hurry=self._is_stopped.set)
        self._commands = commands
        await commands.set_up(self.request.seed)
        self._keep_folder_real()
        if furnish:
            furnish(self._folder)
        # Of several fixtures, only the last has no file that another has replaced.
        fixture = plan.fixtures[-1].folder if plan.fixtures else None
        self._snapshot = await in_thread(Snapshot, self._folder, self._store, fixture)

    async def end_state(self, *, has_answer: bool) -> EndState | None:
        """Return what the agent left. The checks' commands are run only after an answer."""
        if self._snapshot is None or self._store is None:
            return None
        end_leftovers(self._folder, spared_variable=SET_UP_VARIABLE)
        self._keep_folder_real()
        end_state = await in_thread(describe_changes, self._snapshot)
        seen = await in_thread(observe_files, self.request, self._folder)
        if has_answer:
            seen += await observe_commands(self.request, self._snapshot, self._setup, self._store)
        end_state.observations = seen
        self._end_state = end_state
        return end_state

    async def aclose(self) -> None:
        """Run the tear-down, and delete the folder with all that the agent has left in it.

        A failed tear-down is noted in the end state.
        """
        if self._plan is None:
            self._remove()
        else:
            await to_the_end(self._tear_down_and_remove())

    async def _tear_down_and_remove(self) -> None:
        try:
            if self._commands:
                await self._tear_down(self._commands)
            await asyncio.to_thread(self._remove)
        finally:
            self._remove()

    async def _tear_down(self, commands: WorkspaceCommands) -> None:
        try:
            self._keep_folder_real()
            fault = await commands.tear_down()
            if self._end_state:
                self._end_state.teardown_fault = fault
        finally:
            end_leftovers(self._folder)
            await commands.end_processes()

    def _remove(self) -> None:
        for folder in filter(None, [self._top, self._store]):
            # Another user may own some of it, as a container's root does.
            with suppress(OSError):
                trees.remove_all(folder)

    def _keep_folder_real(self) -> None:
        """Put an empty folder back if the workspace itself was removed, or swapped for a link."""
        if not trees.is_real_folder(self._top):
            self._top.unlink(missing_ok=True)
            self._top.mkdir(mode=0o700)
        trees.make_folder(self._top, self._folder.name)

    def _copy_fixtures(self, plan: WorkspacePlan) -> None:
        try:
            for fixture in plan.fixtures:
                FixtureCopy(fixture, self._folder, self._is_stopped).run()
            self._copy_files()
        except FixtureChanged as changed:
            name = os.path.relpath(str(changed), self._setup.users_root)
            raise SetUpFailed(
                f"`{name}` is not as it was when the run began; "
                "run it again, and edit no fixture meanwhile"
            ) from None
        except TooLarge:
            advice = "make it smaller, or have `setup` fetch what is large"
            raise SetUpFailed(f"the fixture holds more than {LIMITS}; {advice}") from None
        except OSError as error:
            advice = "see that it can be read, and that TMPDIR has room for it"
            raise SetUpFailed(f"cannot copy the fixture: {error}; {advice}") from None

    def _copy_files(self) -> None:
        for file in self.request.files:
            shutil.copyfile(file.path, trees.clear_place(self._folder, file.name))


def _new_folder(setup: RunSetup) -> Path:
    """Make a scratch folder outside the repository, which tools would find by looking upwards."""
    repository = setup.checkout.repository if setup.checkout else setup.repository or setup.root
    parent = Path(os.path.realpath(tempfile.gettempdir()))
    if parent.is_relative_to(repository) and os.access(_USUAL_TEMPORARY_FOLDER, os.W_OK):
        parent = Path(os.path.realpath(_USUAL_TEMPORARY_FOLDER))
    return Path(tempfile.mkdtemp(prefix="gatewright-", dir=parent))
