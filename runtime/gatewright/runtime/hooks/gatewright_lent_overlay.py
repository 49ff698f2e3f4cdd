"""Give an agent its own copy of each file that it changes in its project.

An agent may keep its state beside its code, as in `Path(__file__).parent / "shop.db"`. Such a path
then leads to the workspace's `shop.db`, or else to a copy that lasts as long as the workspace.
"""

from __future__ import annotations

import builtins
import io
import os
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from gatewright.runtime.hooks import gatewright_lender, gatewright_os_functions
else:
    # In a command, the hooks are modules of no package.
    _LEVEL = 1 if __package__ else 0
    gatewright_lender = __import__("gatewright_lender", globals(), level=_LEVEL)
    gatewright_os_functions = __import__("gatewright_os_functions", globals(), level=_LEVEL)

DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")

_real_scandir = os.scandir
_real_mkdir = os.mkdir
_exists = gatewright_lender.exists
_is_folder = gatewright_lender.is_folder
# What Python and Gatewright keep in these is none of the agent's state.
_OF_TOOLS = frozenset(["__pycache__", "site-packages", ".gatewright"])
_READING = ("stat", "lstat", "access", "readlink", "listxattr", "getxattr")
_CHANGING = ("remove", "unlink", "rmdir", "chmod", "utime", "truncate")
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT


class Overlay:
    """Decides where a path into the project leads in this trial."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._project: str = settings["project"]
        self._workspace: str = settings["workspace"]
        self._folder: str = settings["overlay"]
        self._refusals_file: str = settings["refusals"]
        self._twins: dict[str, bool] = settings["twins"]
        self._given = set(settings["given"])
        # What this process has changed or removed, so that the project's no longer shows.
        self._changed: set[str] = set()

    def name_of(self, path: Any) -> str | None:
        """Return a path as seen from the project's root, if the agent may not change it there."""
        try:
            absolute = os.path.abspath(os.fsdecode(path))
        except (OSError, TypeError, ValueError):
            return None
        is_in_project = (absolute + os.sep).startswith(self._project + os.sep)
        if not is_in_project or (absolute + os.sep).startswith(self._workspace + os.sep):
            return None
        name = absolute[len(self._project) + 1 :]
        if not _OF_TOOLS.isdisjoint(name.split(os.sep)):
            return None
        is_state = name in self._twins or name.endswith(DATABASE_SUFFIXES)
        is_given = os.curdir in self._given or gatewright_lender.is_within(name, self._given)
        return None if is_given and not is_state else name

    def to_read(self, path: Any) -> Any:
        """Return the path at which the agent finds what it means by this one."""
        name = self.name_of(path)
        return self._own_place(name) if name and self._is_own(name) else path

    def to_write(self, path: Any) -> Any:
        """Return the path of the trial's own file, whose old content is not needed."""
        return self.to_change(path, keeps_content=False)

    def to_change(self, path: Any, *, keeps_content: bool = True) -> Any:
        """Return the path of the trial's own file or folder, which starts as the project's."""
        name = self.name_of(path)
        if not name:
            return path
        original = os.path.join(self._project, name)
        place = self._own_place(name)
        if self._twin_of(name):
            if not (self._is_own(name) or _content_of(original) == _content_of(place)):
                # The agent may have read the project's, and so not started from the fixture.
                self.refuse(name)
        elif not gatewright_lender.is_within(name, self._changed):
            self._make_folders_above(name)
            if keeps_content and not name.endswith(".log"):
                _copy_what_is_missing(original, place)
        self._changed.add(name)
        return place

    def to_make_folder(self, path: Any) -> Any:
        """Return where to make a folder. One that is there stays, so that the call fails."""
        place = self.to_read(path)
        return place if _exists(place) else self.to_write(path)

    def entries(self, path: Any) -> list[os.DirEntry[str]] | None:
        """Return what a folder of the project holds in this trial, or None if that is the same."""
        name = self.name_of(path)
        if name is None or not (self._changed or _exists(self._folder)):
            return None
        own = os.path.join(self._folder, name)
        if name and self._is_own(name):
            return list(_real_scandir(own))
        entries = {
            entry.name: entry
            for entry in _real_scandir(os.path.join(self._project, name))
            if _exists(self.to_read(entry.path))
        }
        if _is_folder(own):
            entries.update((entry.name, entry) for entry in _real_scandir(own))
        return list(entries.values())

    def refuse(self, name: str) -> NoReturn:
        """Note that the agent went to change a path in the project, and raise PermissionError."""
        with open(self._refusals_file, "a", encoding="utf-8") as refusals:
            refusals.write((name or os.curdir) + "\n")
        raise PermissionError(f"{name} is the project's, and the agent works in a workspace")

    def _is_own(self, name: str) -> bool:
        """Return whether the trial's own file stands in for the project's."""
        if gatewright_lender.is_within(name, self._changed):
            return True
        original = os.path.join(self._project, name)
        twin = self._twin_of(name)
        if twin:
            return self._twins[twin] or not _exists(original)
        # An earlier process of this trial may have made it.
        return _exists(os.path.join(self._folder, name)) and not _is_folder(original)

    def _own_place(self, name: str) -> str:
        twin = self._twin_of(name)
        return os.path.join(self._workspace, twin) if twin else os.path.join(self._folder, name)

    def _twin_of(self, name: str) -> str | None:
        """Return the workspace's file for a name, such as `shop.db` for `app/shop.db`."""
        while name and name not in self._twins:
            name = name.partition(os.sep)[2]
        return name or None

    def _make_folders_above(self, name: str) -> None:
        parent = os.path.dirname(name)
        if _is_folder(os.path.join(self._project, parent)):
            os.makedirs(os.path.join(self._folder, parent), exist_ok=True)


def install(overlay: Overlay) -> None:
    """Have Python's functions for files take their paths through the overlay."""
    replace = gatewright_os_functions.replace
    replace(io, "open", _Open(io.open, overlay))
    builtins.open = io.open
    replace(os, "open", _OpenDescriptor(os.open, overlay))
    ways = dict.fromkeys(_READING, (overlay.to_read,))
    ways.update(dict.fromkeys(_CHANGING, (overlay.to_change,)))
    ways["mkdir"] = (overlay.to_make_folder,)
    for name in filter(vars(os).__contains__, ways):
        replace(os, name, _Redirected(getattr(os, name), *ways[name]))
    for name in ("rename", "replace"):
        replace(os, name, _Redirected(getattr(os, name), overlay.to_change, overlay.to_write))
    replace(shutil, "rmtree", _Redirected(shutil.rmtree, overlay.to_change))
    try:
        import sqlite3
    except ImportError:
        return
    connect = _Connect(sqlite3.connect, overlay)
    replace(sqlite3, "connect", connect)
    replace(sqlite3.dbapi2, "connect", connect)


class _Redirected(gatewright_os_functions.Wrapper):
    """A function whose first arguments are paths, each of which is led its own way."""

    def __init__(self, function: Callable[..., Any], *ways: Callable[[Any], Any]) -> None:
        super().__init__(function)
        self._ways = ways

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None and options.get("src_dir_fd") is None:
            paths = [lead(path) for lead, path in zip(self._ways, arguments)]  # noqa: B905
            arguments = (*paths, *arguments[len(paths) :])
        return self.__wrapped__(*arguments, **options)


class _Open(gatewright_os_functions.Wrapper):
    """`open`, whose mode says what becomes of the file."""

    def __init__(self, function: Callable[..., Any], overlay: Overlay) -> None:
        super().__init__(function)
        self._overlay = overlay

    def __call__(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        place = self._overlay.to_read(file)
        # `tempfile` names a folder here, and has its opener choose the file.
        is_change = not (set(mode) <= set("rbt") or (options.get("opener") and _is_folder(place)))
        if is_change:
            place = self._overlay.to_change(file, keeps_content="w" not in mode)
        return self.__wrapped__(place, mode, *arguments, **options)


class _OpenDescriptor(_Open):
    """`os.open`, whose flags say so."""

    def __call__(self, path: Any, flags: int, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        if options.get("dir_fd") is None:
            lead = self._overlay.to_change if flags & _WRITING_FLAGS else self._overlay.to_read
            path = lead(path)
        return self.__wrapped__(path, flags, *arguments, **options)


class _Connect(_Open):
    """`sqlite3.connect`, which takes a path or a URI."""

    def __call__(self, database: Any, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        path, uri_options = database_file(database)
        lead = self._overlay.to_read if "mode=ro" in uri_options else self._overlay.to_change
        place = lead(path) if path else path
        if place != path and os.fsdecode(database).startswith("file:"):
            from urllib.parse import quote

            database = f"file:{quote(place)}?{uri_options}"
        elif place != path:
            database = place
        return self.__wrapped__(database, *arguments, **options)


def database_file(database: Any) -> tuple[str, str]:
    """Return the path and the options in SQLite's name of a database. One in memory has no path."""
    path = os.fsdecode(database)
    options = ""
    if path.startswith("file:"):
        from urllib.parse import unquote

        path, _, options = unquote(path[len("file:") :]).partition("?")
        path = os.sep + path.lstrip("/") if path.startswith("/") else path
    return "" if path == ":memory:" or "mode=memory" in options else path, options


def _copy_what_is_missing(original: str, copy: str) -> None:
    if _is_folder(original):
        if not _exists(copy):
            _real_mkdir(copy)
        for entry in list(_real_scandir(original)):
            if not (entry.is_symlink() and entry.is_dir()):
                _copy_what_is_missing(entry.path, os.path.join(copy, entry.name))
    elif os.path.isfile(original) and not _exists(copy):
        with io.FileIO(original) as source, open(copy, "wb") as target:
            shutil.copyfileobj(source, target)


def _content_of(file: str) -> bytes | None:
    try:
        with io.FileIO(file) as stream:
            return stream.readall()
    except OSError:
        return None
