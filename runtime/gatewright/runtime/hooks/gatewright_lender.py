"""Decide which files a project lends to its agent. `gatewright_lending` has the settings."""

from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_real_lstat = os.lstat
_real_stat = os.stat
# These look for files of settings, under names that the agent's code need not spell out.
_LOADERS = ("dotenv", "pydantic_settings", "decouple", "environs", "dynaconf")


class Lender:
    """Decides which of the project's files stand in for those that the workspace lacks."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.workspace: str = settings["workspace"]
        self.project: str = settings["project"]
        self.own_modules = set(settings["ownModules"])
        self._offered = set(settings["offered"])
        self._named = {name for name in settings["named"] if not self.workspace_has(name)}
        # What the agent has been shown, and the folders that it then made in the workspace.
        self.lent: set[str] = set()
        self.made_folders: set[str] = set()
        # What it has written or removed, which is the workspace's own from then on.
        self.changed: set[str] = set()

    def name_of(self, path: Any) -> str | None:
        """Return a path as seen from the workspace, or None if it does not start there."""
        try:
            text = os.fsdecode(path)
            absolute = os.path.abspath(text)
        except (OSError, TypeError, ValueError):
            return None
        if os.path.isabs(text) and not absolute.startswith(self.workspace + os.sep):
            return None
        return os.path.relpath(absolute, self.workspace)

    def in_project(self, name: str) -> str:
        """Return the path that a name has in the project."""
        return os.path.normpath(os.path.join(self.project, name))

    def workspace_has(self, name: str) -> bool:
        """Return whether anything of this name is really in the workspace."""
        return exists(os.path.join(self.workspace, name))

    def is_offered(self, name: str) -> bool:
        """Return whether a file or a whole folder is the agent's to read."""
        return is_within(name, self._offered)

    def lend(self, name: str | None) -> str | None:
        """Return the project's path for something that the workspace lacks, if it is lent."""
        if name is None or is_within(name, self.changed) or self.workspace_has(name):
            return None
        path = self.in_project(name)
        if not (self.may_lend(name) and os.path.exists(path)):
            return None
        self.lent.add(name)
        return path

    def may_lend(self, name: str) -> bool:
        """Return whether the agent may be shown a path at this point of its code."""
        # A folder that is offered only in part is listed only in part.
        holds_offers = any(offer.startswith(name + os.sep) for offer in self._offered)
        if not (holds_offers or self.is_offered(name)):
            return False
        return name in self.lent or is_within(name, self._named) or self._is_setting_up()

    def _is_setting_up(self) -> bool:
        """Return whether the caller is a loader of settings, or a module that is being imported."""
        frame: FrameType | None = sys._getframe()
        while frame:
            module = str(frame.f_globals.get("__name__"))
            code = frame.f_code
            is_import = code.co_name == "<module>" and module != "__main__"
            if is_import and code.co_filename.startswith(self.project + os.sep):
                return True
            if module.partition(".")[0] in _LOADERS:
                return True
            frame = frame.f_back
        return False


def exists(path: Any) -> bool:
    """Return whether anything is really at a path, whatever the agent is shown."""
    try:
        _real_lstat(path)
    except (OSError, ValueError):
        return False
    return True


def is_folder(path: Any) -> bool:
    """Return whether a folder is really at a path."""
    try:
        return stat.S_ISDIR(_real_stat(path).st_mode)
    except (OSError, ValueError):
        return False


def is_within(name: str, names: set[str]) -> bool:
    """Return whether a relative path, or a folder above it, is one of these."""
    while name and name not in names:
        name = os.path.dirname(name)
    return bool(name)
