"""Tell which file of the repository a Python import names, and from which folder it does so."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gatewright.features.learning.libraries import WEB_PACKAGES, calls_models

# A path from the root, or a dotted name, split into its parts.
Parts = tuple[str, ...]

_SOURCE = ("src",)
_ON_THE_PATH: tuple[Parts, ...] = ((), _SOURCE)


class Imported(NamedTuple):
    """A dotted name as an import statement gives it."""

    parts: Parts
    # The number of its leading dots.
    level: int = 0
    # The name that it is bound to: None for `import a.b`, and `*` for `from a import *`.
    alias: str | None = None


class Located(NamedTuple):
    """Where an imported name leads."""

    file: Path
    # The attributes that follow the module's name.
    rest: Parts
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

    def locate(self, name: Imported, importer: Path, attributes: Parts = ()) -> Located | None:
        """Return the innermost local module that the name, with these attributes, leads to."""
        parts = name.parts + attributes
        folder = self._parts[importer][:-1]
        if name.level:
            if name.level > len(folder) + 1:
                return None
            return self._below(folder[: len(folder) + 1 - name.level], parts, least=0)
        for base in _ON_THE_PATH:
            if found := self._below(base, parts, least=1):
                return found
        # A file such as `shop/agents.py` does not hide the library `agents` from its neighbours.
        top = name.parts[0]
        is_library = calls_models(top) or top in WEB_PACKAGES or top in sys.stdlib_module_names
        # All but the last part of an imported name is a module's, so it must be there.
        least = max(len(name.parts) - 1, 2 if is_library else 1)
        for base in self._bases_around(folder):
            found = self._below(base, parts, least)
            if found and found.file != importer:
                return found._replace(base=base)
        return None

    def packages_around(self, file: Path) -> list[Path]:
        """Return the `__init__.py` files that importing the file runs first."""
        parts = self._parts[file]
        folders = (parts[:length] for length in range(1, len(parts)))
        return [self._packages[folder] for folder in folders if folder in self._packages]

    def home(self, file: Path, base: Parts | None) -> Path:
        """Return the folder to import the file from, given the one that its imports need."""
        folder = self._parts[file][:-1]
        unnamable = [n for n, part in enumerate(folder, start=1) if not part.isidentifier()]
        home = folder[: max(unnamable, default=0)]
        if base and len(base) > len(home):
            home = base[:-1] if base[-1:] == _SOURCE else base
        return self._root.joinpath(*home)

    def module_name(self, file: Path) -> str | None:
        """Return the name that imports the file from the root, if there is one."""
        parts = self._parts[file]
        if parts[:1] == _SOURCE and parts[1:] and not self.src_is_package:
            parts = parts[1:]
        if parts[-1] == "__init__":
            parts = parts[:-1]
        is_name = all(part.isidentifier() for part in parts) and parts not in ((), ("__main__",))
        return ".".join(parts) if is_name else None

    def _below(self, base: Parts, parts: Parts, least: int) -> Located | None:
        for length in range(len(parts), least - 1, -1):
            if file := self._modules.get(base + parts[:length]):
                return Located(file, parts[length:])
        return None

    def _bases_around(self, folder: Parts) -> Iterator[Parts]:
        for length in range(len(folder), 0, -1):
            if folder[:length] not in self._packages:
                yield folder[:length]
                yield folder[:length] + _SOURCE
