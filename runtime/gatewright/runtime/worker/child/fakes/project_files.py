"""Tell the project's code from that of libraries."""

import os
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import gatewright.runtime

_RUNTIME_FOLDER = os.path.dirname(gatewright.runtime.__file__)
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


class ProjectFiles:
    """The files in a project's folder, apart from installed libraries' and Gatewright's."""

    def __init__(self, root: str) -> None:
        # With a separator at its end, so that it is no prefix of a neighbouring folder.
        self._root = os.path.join(root, "")

    def __contains__(self, filename: str) -> bool:
        if not filename.startswith(self._root) or filename.startswith(_RUNTIME_FOLDER):
            return False
        relative = filename.removeprefix(self._root)
        return not any(folder in relative for folder in _LIBRARY_FOLDERS)

    def defines(self, function: FunctionType) -> bool:
        """Return whether a function was written in one of these files."""
        return function.__code__.co_filename in self

    def imported_modules(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the name and the globals of each module that was imported from these files."""
        for name, module in list(sys.modules.items()):
            namespace = getattr(module, "__dict__", {})
            filename = namespace.get("__file__")
            if filename and filename in self:
                yield name, namespace
