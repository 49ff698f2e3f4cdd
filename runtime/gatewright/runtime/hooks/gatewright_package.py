"""Make the running Gatewright's package importable, and nothing else that is installed beside it.

Its folder never joins the import path, since that is where its dependencies are too.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_PACKAGE = "gatewright"


class _PackageFinder:
    """The finder of Gatewright's own code, which wins over any other copy in the environment."""

    def __init__(self) -> None:
        self._folders = _package_folders()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Return the package or one of its layers, or None to let Python go on."""
        if name == _PACKAGE:
            return self._namespace()
        if name.rpartition(".")[0] == _PACKAGE:
            return PathFinder.find_spec(name, self._folders)
        return None

    def _namespace(self) -> ModuleSpec:
        # Python's own namespace also takes in a project's folder of that name.
        usual = PathFinder.find_spec(_PACKAGE)
        if usual and not usual.has_location:
            return usual
        spec = ModuleSpec(_PACKAGE, None, is_package=True)
        spec.submodule_search_locations = list(self._folders)
        return spec


def install() -> None:
    """Put the finder first, in place of that of any Gatewright which started this one."""
    sys.meta_path[:] = [old for old in sys.meta_path if type(old).__name__ != "_PackageFinder"]
    sys.meta_path.insert(0, _PackageFinder())


def _package_folders() -> list[str]:
    """Return the package's one folder in a wheel, or its two in a checkout."""
    hooks = os.path.dirname(os.path.abspath(__file__))
    package = os.path.dirname(os.path.dirname(hooks))
    if os.path.isdir(os.path.join(package, "spec")):
        return [package]
    checkout = os.path.dirname(os.path.dirname(package))
    return [os.path.join(checkout, "compiler", _PACKAGE), package]
