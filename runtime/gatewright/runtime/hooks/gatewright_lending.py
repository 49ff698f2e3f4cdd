"""Let an agent that works in a workspace read its own files, which lie in its project.

An agent opens `prompts/system.md` by a path from its working folder. Where the workspace lacks
such a file, the project lends it for reading. Whatever the agent changes is in the workspace.

GATEWRIGHT_LENDING holds the JSON of the settings, whose paths start at the project's root:

- `workspace` and `project`: the two folders.
- `offered`: the files and folders that are lent while the agent's modules are being imported.
- `named`: those that its code names, which are also lent later. A path that a model chose is not.
- `ownModules`: the top-level modules that are never taken from the workspace.
- `overlay`: the folder for the trial's copies of what the agent changes in the project.
- `twins`: the workspace's files that its code names, each with whether it is known to change it.
- `given`: the paths in the project that it was told of, and changes where they are.
- `refusals`: the file in which to note a change to the project that was refused.
"""

from __future__ import annotations

import builtins
import io
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from gatewright.runtime.hooks import (
        gatewright_lender,
        gatewright_lent_changes,
        gatewright_lent_code,
        gatewright_lent_overlay,
        gatewright_os_functions,
    )
else:
    # In a command, the hooks are modules of no package.
    _LEVEL = 1 if __package__ else 0
    gatewright_lender = __import__("gatewright_lender", globals(), level=_LEVEL)
    gatewright_lent_changes = __import__("gatewright_lent_changes", globals(), level=_LEVEL)
    gatewright_lent_code = __import__("gatewright_lent_code", globals(), level=_LEVEL)
    gatewright_lent_overlay = __import__("gatewright_lent_overlay", globals(), level=_LEVEL)
    gatewright_os_functions = __import__("gatewright_os_functions", globals(), level=_LEVEL)

VARIABLE = "GATEWRIGHT_LENDING"

_real_scandir = os.scandir


def install() -> None:
    """Begin to lend, if this process is an agent's own."""
    # What the agent starts in its workspace, such as the tests there, is lent nothing.
    settings = os.environ.pop(VARIABLE, None)
    if not settings:
        return
    lender = gatewright_lender.Lender(json.loads(settings))
    overlay = gatewright_lent_overlay.Overlay(json.loads(settings))
    gatewright_lent_overlay.install(overlay)
    replace = gatewright_os_functions.replace
    replace(io, "open", _Open(io.open, lender))
    builtins.open = io.open
    for name in ("stat", "lstat", "access"):
        replace(os, name, _Reader(getattr(os, name), lender))
    for name in ("listdir", "scandir"):
        replace(os, name, _Listing(getattr(os, name), lender, overlay))
    sys.addaudithook(gatewright_lent_changes.ChangeWatcher(lender, overlay).on_event)
    gatewright_lent_code.install(lender, overlay, {VARIABLE: settings})


class _Reader(gatewright_os_functions.Wrapper):
    """A function that reads a path, made to try the project where the workspace has nothing."""

    def __init__(self, function: Callable[..., Any], lender: gatewright_lender.Lender) -> None:
        super().__init__(function)
        self._lender = lender

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if arguments and self._only_reads(arguments, options):
            lent = self._lender.lend(self._lender.name_of(arguments[0]))
            if lent:
                arguments = (lent, *arguments[1:])
        return self.__wrapped__(*arguments, **options)

    def _only_reads(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
        return options.get("dir_fd") is None


class _Open(_Reader):
    """The same for `open`."""

    def _only_reads(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
        mode = arguments[1] if len(arguments) > 1 else options.get("mode", "r")
        return set(mode) <= set("rbt") and options.get("opener") is None


class _Listing(_Reader):
    """`os.listdir` or `os.scandir`, made to list the project's folder too where that is lent."""

    def __init__(
        self,
        function: Callable[..., Any],
        lender: gatewright_lender.Lender,
        overlay: gatewright_lent_overlay.Overlay,
    ) -> None:
        super().__init__(function, lender)
        self._overlay = overlay

    def __call__(self, path: Any = None) -> Any:
        folder = os.curdir if path is None else path
        found = self._entries_in(folder)
        if found is None:
            return self.__wrapped__(path)
        entries = _Entries(_Entry(folder, entry) for entry in found)
        return entries if self.__name__ == "scandir" else [entry.name for entry in entries]

    def _entries_in(self, path: Any) -> Iterable[os.DirEntry[str]] | None:
        """Return what the agent is to see in a folder, or None if that is just what it holds."""
        lender = self._lender
        name = lender.name_of(path)
        is_made = name in lender.made_folders and lender.may_lend(name)
        if name and (is_made or lender.lend(name)):
            return self._lent_entries(name)
        return self._overlay.entries(path)

    def _lent_entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        lender = self._lender
        if lender.workspace_has(folder):
            yield from list(_real_scandir(os.path.join(lender.workspace, folder)))
        for entry in list(_real_scandir(lender.in_project(folder))):
            if lender.lend(os.path.join(folder, entry.name)):
                yield entry


class _Entry:
    """An entry of a lent folder. Its path starts as the listed one did, and not at the project."""

    def __init__(self, folder: Any, entry: os.DirEntry[str]) -> None:
        self._entry = entry
        start = os.fspath(folder)
        self.name = os.fsencode(entry.name) if isinstance(start, bytes) else entry.name
        self.path = os.path.join(start, self.name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> Any:
        return self.path


class _Entries:
    """Entries of a folder, in the form that `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = iter(list(entries))

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Give no further entry."""
        self._entries = iter(())
