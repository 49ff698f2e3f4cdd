"""The life of the folder in which one attempt works."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import WorkspacePlan
from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.workspaces import trees
from gatewright.runtime.workspaces.diff import describe_changes
from gatewright.runtime.workspaces.inspecting import inspect_workspace
from gatewright.runtime.workspaces.snapshot import Snapshot


class Workspace:
    """A folder that one attempt may read and change. It lasts until `close` is called.

    Its name is random, and so says nothing of the case. If the case only has `files`, it holds
    their copies and is not the agent's working folder.
    """

    def __init__(self, request: Request, setup: RunSetup, plan: WorkspacePlan | None) -> None:
        self._setup = setup
        self._plan = plan
        self._folder = Path(tempfile.mkdtemp(prefix="gatewright-"))
        self._store: Path | None = None
        self._snapshot: Snapshot | None = None
        folder = str(self._folder)
        # The request that the agent gets in this folder.
        self.request = replace(request, folder=folder, working_folder=folder if plan else None)

    async def set_up(self, furnish: Callable[[Path], None] | None) -> None:
        """Fill the folder, and note what it then holds. Raises Unavailable."""
        fixture = self._plan.fixture if self._plan else None
        if fixture:
            shutil.copytree(fixture, self._folder, symlinks=True, dirs_exist_ok=True)
        for file in self.request.files:
            shutil.copyfile(file.path, trees.clear_place(self._folder, file.name))
        if self._plan is None:
            return
        if furnish:
            furnish(self._folder)
        self._store = Path(tempfile.mkdtemp(prefix="gatewright-"))
        self._snapshot = await asyncio.to_thread(Snapshot, self._folder, self._store, fixture)

    async def end_state(self, *, has_answer: bool) -> EndState | None:
        """Return what the agent left. The inspections are carried out only after an answer."""
        if self._snapshot is None:
            return None
        end_state = await asyncio.to_thread(describe_changes, self._snapshot)
        if has_answer:
            await inspect_workspace(self.request, self._snapshot, self._setup, end_state)
        return end_state

    async def close(self) -> None:
        """Delete the folder, with all that the agent has left in it."""
        trees.remove_all(self._folder)
        if self._store:
            trees.remove_all(self._store)
