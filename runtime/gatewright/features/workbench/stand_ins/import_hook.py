"""Serve imports of `agentworkbench`. Every module of it is given the same names.

Workers import this module, so it needs the standard library only.
"""

import sys
from collections.abc import Iterable, Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

_PACKAGE = "agentworkbench"
_FUNCTION_PREFIXES = ("score_", "get_", "make_", "check_")


class RunArtifact(SimpleNamespace):
    """What an agent may return in place of a mapping."""

    def model_dump(self) -> dict[str, object]:
        """Return the fields, as the pydantic model that this stands in for does."""
        return vars(self)


def serve_where_not_installed() -> None:
    """Let an agent import `RunArtifact`. It gets the real package if that is installed."""
    sys.meta_path.append(_StandInFinder({}))


def serve_in_place_of_package(modules: Iterable[ModuleType]) -> None:
    """Serve `RunArtifact` and these modules' public names, even if the real package is there."""
    names = {}
    for module in modules:
        for name, value in vars(module).items():
            if not name.startswith("_"):
                names[name] = value
    sys.meta_path.insert(0, _StandInFinder(names))


class _StandInFinder(MetaPathFinder, Loader):
    """An import hook that makes up any module of the package, and fills it with the stand-ins."""

    def __init__(self, names: Mapping[str, object]) -> None:
        self._names = {**names, "RunArtifact": RunArtifact}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not _is_module_of_package(name):
            return None
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._names)


def _is_module_of_package(name: str) -> bool:
    """Return whether a dotted name is in the package, and looks like a module's.

    Python looks for a module of any name that it cannot import from a package. A class or function
    that has no stand-in must fail to import, and not become an empty module.
    """
    parts = name.split(".")
    if parts[0] != _PACKAGE:
        return False
    return parts[-1].islower() and not parts[-1].startswith(_FUNCTION_PREFIXES)
