"""Import a pack from beside Gatewright, in an environment that does not have it.

Gatewright's folder of packages never joins the import path. What is lent is decided in
`compiler.pack_loans`.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, DistributionFinder, MetadataPathFinder

from gatewright.runtime.sidecar.calling import call_gatewright


def borrow(pack: str) -> None:
    """Make the pack importable, with whatever it requires and this environment lacks."""
    modules, packages = call_gatewright("compiler.pack_loans:loan_for", pack)
    sys.meta_path.append(_LoanFinder(modules, packages))


class _LoanFinder:
    """The last finder, so that the environment's own version of any package wins."""

    def __init__(self, modules: Mapping[str, list[str]], packages: Mapping[str, str]) -> None:
        self._modules = modules
        self._packages = packages

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Return a lent module. Only a namespace package is filled from both environments."""
        folders = self._modules.get(name.partition(".")[0])
        parent = name.rpartition(".")[0]
        if not folders or getattr(sys.modules.get(parent), "__file__", None):
            return None
        below = parent.split(".")
        return PathFinder.find_spec(name, [os.path.join(folder, *below) for folder in folders])

    def find_distributions(self, context: DistributionFinder.Context) -> Iterable[Distribution]:
        """Return a lent package that is asked for by name, as many ask for their own version."""
        # The environment may lack `packaging`, which would do this.
        canonical_name = re.sub(r"[-_.]+", "-", context.name or "").lower()
        folder = self._packages.get(canonical_name)
        if folder is None:
            return []
        in_folder = DistributionFinder.Context(name=context.name, path=[folder])
        return MetadataPathFinder().find_distributions(in_folder)
