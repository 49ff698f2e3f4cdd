"""Tell which file of the repository a Python import names, and from which folder it does so."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gatewright.features.learning.libraries import WEB_PACKAGES, calls_models, package_of
from gatewright.features.learning.python_code.syntax import Parts

_SRC = ("src",)
# The folders that are on Python's path when Gatewright imports an agent: the root and its `src`.
_ON_THE_PATH: tuple[Parts, ...] = ((), _SRC)


class ImportedName(NamedTuple):
    """A dotted name as an import statement gives it."""

    parts: Parts
    # The number of its leading dots.
    level: int = 0
    # The name that it is bound to: None for `import a.b`, and `*` for `from a import *`.
    alias: str | None = None

    @property
    def package(self) -> str | None:
        """Return the package that it is imported from, or None if the import is relative."""
        return None if self.level else package_of(".".join(self.parts))


class LocatedModule(NamedTuple):
    """The module of the repository that an imported name leads to."""

    file: Path
    # The parts of the name that follow the module's.
    attributes: Parts
    # The folder that has to be on Python's path, unless it is the root or its `src`.
    base: Parts | None = None


class ImportLayout:
    """The repository's Python modules. It answers from their paths, without reading the disk."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self._root = root
        self._parts = {file: file.relative_to(root).with_suffix("").parts for file in files}
        self._packages = {
            parts[:-1]: file for file, parts in self._parts.items() if parts[-1] == "__init__"
        }
        self._modules = {parts: file for file, parts in self._parts.items()} | self._packages
        # Whether the code treats `src` as a package, and not as a folder of packages.
        self.src_is_package = False

    def locate(
        self, name: ImportedName, importer: Path, attributes: Parts = ()
    ) -> LocatedModule | None:
        """Return the innermost local module that the name, with these attributes, leads to."""
        parts = name.parts + attributes
        if name.level:
            return self._locate_relative(parts, name.level, importer)
        for base in _ON_THE_PATH:
            module = self._innermost_module(base, parts, fewest_parts=1)
            if module:
                return module
        return self._locate_near_importer(name, parts, importer)

    def packages_around(self, file: Path) -> list[Path]:
        """Return the `__init__.py` files that importing the file runs first."""
        parts = self._parts[file]
        folders = (parts[:length] for length in range(1, len(parts)))
        return [self._packages[folder] for folder in folders if folder in self._packages]

    def import_folder(self, file: Path, needed_base: Parts | None) -> Path:
        """Return the folder to import the file from, given the one that its imports need."""
        # No import can name a folder such as `my-app`, so it must start inside the last of them.
        folder = self._folder_of(file)
        while folder and folder[-1].isidentifier():
            folder = folder[:-1]
        if needed_base and len(needed_base) > len(folder):
            folder = needed_base[:-1] if needed_base[-1] == "src" else needed_base
        return self._root.joinpath(*folder)

    def module_name(self, file: Path) -> str | None:
        """Return the name that imports the file from the root, if there is one."""
        parts = self._parts[file]
        if len(parts) > 1 and parts[0] == "src" and not self.src_is_package:
            parts = parts[1:]
        if parts[-1] == "__init__":
            parts = parts[:-1]
        if parts in ((), ("__main__",)) or not all(part.isidentifier() for part in parts):
            return None
        return ".".join(parts)

    def _folder_of(self, file: Path) -> Parts:
        return self._parts[file][:-1]

    def _locate_relative(self, parts: Parts, level: int, importer: Path) -> LocatedModule | None:
        folder = self._folder_of(importer)
        depth = len(folder) - (level - 1)
        if depth < 0:
            return None
        return self._innermost_module(folder[:depth], parts, fewest_parts=0)

    def _locate_near_importer(
        self, name: ImportedName, parts: Parts, importer: Path
    ) -> LocatedModule | None:
        """Look for the module as if the code were run from a folder around the importer."""
        # All but the last part of an imported name is a module's, so it must be there.
        fewest_parts = max(len(name.parts) - 1, 1)
        if _is_known_library(name.parts[0]):
            # A file such as `shop/agents.py` does not hide the library `agents`.
            fewest_parts = max(fewest_parts, 2)
        for base in self._bases_around(self._folder_of(importer)):
            module = self._innermost_module(base, parts, fewest_parts)
            if module and module.file != importer:
                return module._replace(base=base)
        return None

    def _innermost_module(
        self, base: Parts, parts: Parts, fewest_parts: int
    ) -> LocatedModule | None:
        """Return the module below `base` that the longest start of the parts names."""
        for length in range(len(parts), fewest_parts - 1, -1):
            file = self._modules.get(base + parts[:length])
            if file:
                return LocatedModule(file, parts[length:])
        return None

    def _bases_around(self, folder: Parts) -> Iterator[Parts]:
        """Yield this folder and those around it that are no packages, and the `src` of each."""
        for length in range(len(folder), 0, -1):
            base = folder[:length]
            if base not in self._packages:
                yield base
                yield base + _SRC


def _is_known_library(package: str) -> bool:
    return calls_models(package) or package in WEB_PACKAGES or package in sys.stdlib_module_names
