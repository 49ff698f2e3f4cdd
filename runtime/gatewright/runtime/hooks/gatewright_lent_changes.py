"""Keep an agent's changes to lent files and folders in its workspace."""

from __future__ import annotations

import os
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gatewright.runtime.hooks import gatewright_lender, gatewright_lent_overlay
else:
    # In a command, the hooks are modules of no package.
    _LEVEL = 1 if __package__ else 0
    gatewright_lender = __import__("gatewright_lender", globals(), level=_LEVEL)
    gatewright_lent_overlay = __import__("gatewright_lent_overlay", globals(), level=_LEVEL)

# For each audit event that changes what is at a path, the place of a folder's descriptor.
_CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.rename": 2, "os.chmod": 2, "os.utime": 3}


class ChangeWatcher:
    """Hears of each change to a file before it is made, and sees that the workspace takes it."""

    def __init__(
        self, lender: gatewright_lender.Lender, overlay: gatewright_lent_overlay.Overlay
    ) -> None:
        self._lender = lender
        self._overlay = overlay

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take in an audit event. Raises PermissionError to keep a change from the project."""
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            is_update = not arguments[2] & os.O_CREAT
            if not gatewright_lender.is_folder(arguments[0]):
                self._before_change(arguments[0], reads=is_update)
        elif event == "sqlite3.connect":
            self._before_connecting(arguments[0])
        elif event == "os.mkdir" and arguments[2] in (None, -1):
            self._before_making_folder(self._lender.name_of(arguments[0]))
        elif event == "shutil.rmtree":
            self._before_change(arguments[0])
        elif event in _CHANGES and arguments[_CHANGES[event]] in (None, -1):
            for path in arguments[: 2 if event == "os.rename" else 1]:
                self._before_change(path)

    def _before_connecting(self, database: Any) -> None:
        path, options = gatewright_lent_overlay.database_file(database)
        reads_the_projects = "mode=ro" in options and self._overlay.name_of(path) is not None
        if path and not reads_the_projects:
            self._before_change(path, reads=True)

    def _before_change(self, path: Any, *, reads: bool = False) -> None:
        """Put into the workspace what the agent takes to be there."""
        lender = self._lender
        self._refuse_if_in_project(path)
        name = lender.name_of(path)
        if name is None or name.startswith(os.pardir + os.sep) or name in lender.changed:
            return
        original = lender.lend(name) if reads or name in lender.lent else None
        lender.changed.add(name)
        self._make_folder_above(name)
        if original:
            self._copy(name)

    def _before_making_folder(self, name: str | None) -> None:
        lender = self._lender
        if name and self._is_only_in_project(name):
            self._make_folder_above(name)
            lender.made_folders.add(name)

    def _make_folder_above(self, name: str) -> None:
        """Make a folder such as `logs`, which the agent counts on because the project has it."""
        folder = os.path.dirname(name)
        if folder and self._is_only_in_project(folder):
            try:  # noqa: SIM105 - importing contextlib would slow every command's start
                os.mkdir(os.path.join(self._lender.workspace, folder))
            except FileExistsError:
                pass

    def _is_only_in_project(self, folder: str) -> bool:
        lender = self._lender
        return not lender.workspace_has(folder) and os.path.isdir(lender.in_project(folder))

    def _copy(self, name: str) -> None:
        """Copy a lent file, or what is offered of a lent folder, into the workspace."""
        lender = self._lender
        original = lender.in_project(name)
        copy = os.path.join(lender.workspace, name)
        if not os.path.isdir(original):
            shutil.copy(original, copy)
        elif lender.is_offered(name):
            shutil.copytree(original, copy)
        else:
            os.mkdir(copy)

    def _refuse_if_in_project(self, path: Any) -> None:
        """Refuse a change to the project that has gone round the overlay, as `io.FileIO` does."""
        name = self._overlay.name_of(path)
        if name is not None:
            self._overlay.refuse(name)
