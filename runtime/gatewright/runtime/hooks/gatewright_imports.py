"""Import the repository's own code, where Python would find a copy of it somewhere else.

The import path is left alone, so a file of the project that is only named like a standard or a
third-party module does not take that module's place. The settings are the JSON in
GATEWRIGHT_SOURCES, which `setup.source_roots` writes.
"""

from __future__ import annotations

import json
import os
import sys
from _thread import get_ident
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

# Names the trial's workspace, for an agent that works in one and for all that it starts.
WORKSPACE_VARIABLE = "GATEWRIGHT_WORKSPACE"

# Below the repository, these folders hold what was installed or built.
_NOT_SOURCES = frozenset(["site-packages", "dist-packages"])
_BUILD_FOLDER = "build"
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
# How the modules end that a build writes, and that a repository therefore lacks.
_GENERATED = ("_version.py", "_pb2.py", "_pb2_grpc.py")
_COMPILED_SOURCES = (".pyx", ".pxd", ".c", ".cc", ".cpp", ".h", ".rs")


class _OwnCodeFinder:
    """The first finder of modules. It has a say only on names that the repository has."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._repository = os.path.join(settings["repository"], "")
        self._entry_files = settings["entryFiles"]
        self._distributions = {_normalised(name) for name in settings["distributions"]}
        self._renamed = settings["renamed"]
        self._folders = settings["folders"]
        self._names = {name.partition(".")[0] for name in self._renamed}
        for folder in self._folders:
            self._names.update(name.partition(".")[0] for name in _names_in(folder))
        self._names.difference_update(getattr(sys, "stdlib_module_names", ()), ["gatewright"])
        # For each package that was taken from the repository, the folders of its installed copy.
        self._copies: dict[str, list[str]] = {}
        # The names that the other finders are being asked for, since one may ask in turn.
        self._asking: set[tuple[int, str]] = set()
        # In the agent's own process, no module of the workspace takes the place of one of its own.
        # In what it starts there, such as tests, the workspace's modules are the ones that count.
        is_agent = "GATEWRIGHT_LENDING" in os.environ
        self._workspace = None if is_agent else os.environ.get(WORKSPACE_VARIABLE)

    def is_own(self, path: str) -> bool:
        """Return whether a file lies in the repository, and was not installed there."""
        if path.startswith(_STANDARD_LIBRARY) or not _NOT_SOURCES.isdisjoint(path.split(os.sep)):
            return False
        repository = self._repository
        return path.startswith(repository) or os.path.realpath(path).startswith(repository)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        """Return the repository's module in place of a copy, or None to let Python go on."""
        if name.partition(".")[0] not in self._names:
            return None
        usual = self._usual_spec(name, path, target)
        if self._is_of_workspace(usual, path):
            return None
        if usual is None:
            return self._new_in_namespace(name) or self._built_part(name)
        if usual.origin and (not usual.has_location or self._is_source(usual.origin)):
            self._note_copy_behind(name, usual)
            return None
        own = self._own_spec(name)
        if own is None:
            self._refuse_deleted(name, usual, path)
            return None
        if not self._is_copy(name, usual, own):
            return None
        self._copies[name] = list(usual.submodule_search_locations or ())
        return own

    def _is_of_workspace(self, found: ModuleSpec | None, path: Sequence[str] | None) -> bool:
        """Return whether a module, or the package that it is looked for in, is the workspace's."""
        if not self._workspace:
            return False
        places = [*(path or ())]
        if found:
            places += [found.origin or "", *(found.submodule_search_locations or ())]
        inside = os.path.join(self._workspace, "")
        return any(os.path.abspath(place).startswith(inside) for place in places if place)

    def _usual_spec(self, name: str, path: Sequence[str] | None, target: Any) -> ModuleSpec | None:
        question = (get_ident(), name)
        if question in self._asking:
            return None
        self._asking.add(question)
        try:
            for finder in sys.meta_path:
                if finder is not self and hasattr(finder, "find_spec"):
                    spec = finder.find_spec(name, path, target)
                    if spec:
                        return spec
            return None
        finally:
            self._asking.discard(question)

    def _note_copy_behind(self, name: str, own: ModuleSpec) -> None:
        """Remember where an installed copy may be, of a package that Python finds here first."""
        if own.submodule_search_locations and "." not in name:
            folders = (os.path.join(entry, name) for entry in sys.path if "-packages" in entry)
            self._copies[name] = [folder for folder in folders if os.path.isdir(folder)]

    def _is_source(self, file: str) -> bool:
        """Return whether a file is the repository's, and not in a build or another work tree."""
        if not self.is_own(file):
            return False
        if not file.startswith(self._repository):
            file = os.path.realpath(file)
        folders = os.path.relpath(file, self._repository).split(os.sep)[:-1]
        return not any(name == _BUILD_FOLDER or name.startswith(".") for name in folders)

    def _own_spec(self, name: str) -> ModuleSpec | None:
        """Return the repository's module or regular package of this name."""
        if name in self._renamed:
            from importlib.util import spec_from_file_location

            file = os.path.join(self._renamed[name], "__init__.py")
            return spec_from_file_location(name, file) if os.path.isfile(file) else None
        spec = PathFinder.find_spec(name, self._own_folders(name))
        return spec if spec and spec.origin else None

    def _own_folders(self, name: str) -> list[str]:
        """Return the repository's folders that could hold a module of this name."""
        parents = name.split(".")[:-1]
        folders = (os.path.join(folder, *parents) for folder in self._folders)
        return [folder for folder in folders if os.path.isdir(folder)]

    def _new_in_namespace(self, name: str) -> ModuleSpec | None:
        """Return a module that the repository has added to an installed namespace package."""
        package = sys.modules.get(name.rpartition(".")[0])
        if package is None or getattr(package, "__file__", None):
            return None
        return self._own_spec(name)

    def _is_copy(self, name: str, found: ModuleSpec, own: ModuleSpec) -> bool:
        """Return whether what Python found stands for the repository's module, and no other."""
        if own.origin in self._entry_files:
            return True
        if not found.origin:
            return False
        owner = _owner_of(found.origin, name)
        if owner:
            return self._is_own_distribution(owner)
        is_package = own.submodule_search_locations is not None
        return is_package == (found.submodule_search_locations is not None)

    def _is_own_distribution(self, metadata_folder: str) -> bool:
        """Return whether a distribution is the repository's, or was built from some folder."""
        origin = _read(os.path.join(metadata_folder, "direct_url.json"))
        return _distribution_name(metadata_folder) in self._distributions or b'"dir_info"' in origin

    def _refuse_deleted(self, name: str, found: ModuleSpec, path: Sequence[str] | None) -> None:
        """Raise ModuleNotFoundError for a module of the repository's that only a copy still has."""
        if not (found.origin and path) or _is_built(found.origin):
            return
        if not all(self._is_source(os.path.join(folder, "__init__.py")) for folder in path):
            # In a namespace, it may be another distribution's.
            owner = _owner_of(found.origin, name) if self._own_folders(name) else None
            if not owner or _distribution_name(owner) not in self._distributions:
                return
        message = f"No module named {name!r} in the repository; {found.origin} is an old copy"
        raise ModuleNotFoundError(message, name=name)

    def _built_part(self, name: str) -> ModuleSpec | None:
        """Return from the installed copy a module that only building the package makes."""
        package = name.rpartition(".")[0]
        top, *below = package.split(".")
        for depth in range(len(below), -1, -1):
            copies = self._copies.get(".".join([top, *below[:depth]]))
            if copies:
                folder = os.path.join(copies[0], *below[depth:])
                spec = PathFinder.find_spec(name, [folder])
                if spec and spec.origin and _is_built(spec.origin):
                    _require_same_sources(name, folder, sys.modules[package].__path__[0])
                    return spec
        return None


def install() -> Callable[[str], bool]:
    """Put the finder first, and return its test of whether a file is the repository's."""
    # An agent may itself run Gatewright, whose workers then come here twice.
    sys.meta_path[:] = [old for old in sys.meta_path if type(old).__name__ != "_OwnCodeFinder"]
    finder = _OwnCodeFinder(json.loads(os.environ["GATEWRIGHT_SOURCES"]))
    sys.meta_path.insert(0, finder)
    return finder.is_own


def _is_built(file: str) -> bool:
    return file.endswith((*EXTENSION_SUFFIXES, *_GENERATED))


def _require_same_sources(name: str, installed_folder: str, own_folder: str) -> None:
    """Raise ImportError if the installed copy shows that it was compiled from other sources."""
    for file in _names_in(installed_folder):
        if not file.endswith(_COMPILED_SOURCES):
            continue
        own = _read(os.path.join(own_folder, file))
        if own and own != _read(os.path.join(installed_folder, file)):
            raise ImportError(
                f"the installed `{name}` was compiled from another version of {file} than the "
                "repository has; install the package again"
            )


def _owner_of(file: str, module: str) -> str | None:
    """Return the metadata folder of the distribution that installed a module's file."""
    depth = module.count(".") + (2 if os.path.basename(file).startswith("__init__.") else 1)
    site, *parts = file.rsplit(os.sep, depth)
    line_start = f"\n{'/'.join(parts)},".encode()
    folders = [name for name in _names_in(site) if name.endswith(".dist-info")]
    # Most distributions are named after their module.
    folders.sort(key=lambda name: not name.lower().startswith(parts[0].lower()))
    for folder in folders:
        if line_start in b"\n" + _read(os.path.join(site, folder, "RECORD")):
            return os.path.join(site, folder)
    return None


def _distribution_name(metadata_folder: str) -> str:
    return _normalised(os.path.basename(metadata_folder).partition("-")[0])


def _normalised(distribution: str) -> str:
    return distribution.lower().replace("-", "_").replace(".", "_")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _read(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            return stream.read()
    except OSError:
        return b""
