"""Serve imports of `agentworkbench`, whose modules all hand on the same names."""

import sys
from collections.abc import Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

_PACKAGE = "agentworkbench"
_FUNCTIONS = ("score_", "get_", "make_", "check_")


class RunArtifact(SimpleNamespace):
    """What an agent may return in place of a mapping."""

    def model_dump(self) -> dict[str, object]:
        return vars(self)


class StandIn(MetaPathFinder, Loader):
    def __init__(self, names: Mapping[str, object]) -> None:
        self._names = {**names, "RunArtifact": RunArtifact}

    def serve(self, *, instead: bool) -> None:
        """`instead` of the real package, or only where that is absent."""
        sys.meta_path.insert(0 if instead else len(sys.meta_path), self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        # A name that no stand-in has must fail to import, and not become an empty module.
        top, *inner = name.split(".")
        is_module = not inner or (inner[-1].islower() and not inner[-1].startswith(_FUNCTIONS))
        return ModuleSpec(name, self, is_package=True) if top == _PACKAGE and is_module else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._names)
