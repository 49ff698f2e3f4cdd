"""Give a copy of an old commit the checkout's git-ignored files, such as `.env` or an index."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.ignored import note_copy
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.running.copies import BUILD_FOLDERS
from gatewright.runtime.running.environments.sharing import NODE_MODULES

_NEVER_SHARED = (".git", ".gatewright", "__pycache__")
_COMPILED = (".so", ".pyd", ".dylib", ".dll", ".exe", ".node", ".wasm", ".jar", ".class", ".pyz")
# How the programs of Linux and macOS begin, and scripts without a suffix.
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"#!")
# Code with such a name holds a machine's settings or a version, and no build makes it of sources.
_SETTINGS = re.compile(r"(?i)^\.env|local|secret|credential|config|settings|^_version\.py$|\.sh$")
# A folder with more files holds data, if there is no program among the first ones.
_MOST_FILES_SEARCHED = 5000
# Of all ignored files together, where they are copied. What does not fit is linked.
_MOST_BYTES_COPIED = 256 * 2**20
# A file takes as long to copy as this many bytes do, however small it is.
_LEAST_BYTES_OF_A_FILE = 2**15


class IgnoredFiles:
    """The checkout's ignored files in one copy. Most are links, so both agents use the same."""

    def __init__(self, plan: Plan, needed: Collection[Path], tree: Path) -> None:
        """`needed` are files that git may lack and that must lie in `tree` itself, as surfaces."""
        self._plan = plan
        self._needed = {file for file in needed if file.is_file()}
        self._tree = tree
        self._root = tree
        self._entries = _ignored_entries(plan)
        # An old manifest may name an env file that today's does not.
        env_files = (entry for entry in self._entries if kinds.is_env_file(entry.name))
        self._needed.update(filter(Path.is_file, env_files))
        self._placed: list[Path] = []
        # The folders whose entries are shared one by one.
        self._split: set[Path] = set()
        # The checkout's files and folders that the copy does not get.
        self.withheld: set[Path] = set()
        self._created: set[Path] = set()
        self._bytes_to_copy = 0
        note_copy(tree, plan.repository)

    def share_all(self, root: Path) -> None:
        """Share every one, so that the project at `root` in the copy loads as it would here."""
        self.take_back()
        self._root = root
        self._split = {folder for file in self._needed for folder in file.parents}
        self._share_entries()

    def share_for_running(
        self, withholds_builds: bool, created: Collection[Path], copies_files: bool
    ) -> None:
        """Share them again. Without the change's build output, the old agent may make its own.

        It also goes without what the new agent has `created`, as that one did at its start.
        With `copies_files`, what it writes to the others does not reach the checkout.
        """
        self.take_back()
        self._bytes_to_copy = _MOST_BYTES_COPIED if copies_files else 0
        self._created = set(created) - self._needed
        installed = {entry for entry in self._entries if _is_installed(entry)}
        self._needed = {file for file in self._needed if installed.isdisjoint(file.parents)}
        # Each `node_modules` is shared later, with the links of a workspace led into the copy.
        self._entries = [entry for entry in self._entries if entry.name != NODE_MODULES]
        if withholds_builds:
            for entry in set(self._entries) - installed:
                self.withheld.update(islice(self._built_in(entry), _MOST_FILES_SEARCHED))
        singled_out = self._needed | self.withheld | self._created
        self._split = {folder for file in singled_out for folder in file.parents}
        self._share_entries()

    def take_back(self) -> None:
        """Remove all that was put into the copy."""
        while self._placed:
            path = self._placed.pop()
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def in_copy(self, path: Path) -> Path:
        """Return the place of one of the checkout's paths, also if the project has moved."""
        if path.is_relative_to(self._plan.root):
            return self._root / path.relative_to(self._plan.root)
        return self._tree / path.relative_to(self._plan.repository)

    def is_shared(self, path: Path) -> bool:
        """Return whether the copy has this path of the checkout, and did not make it itself."""
        twin = self.in_copy(path)
        is_placed = not {twin, *twin.parents}.isdisjoint(self._placed)
        return is_placed and twin.exists() and path not in self._created

    def _share_entries(self) -> None:
        for path in [*self._entries, *self._needed]:
            twin = self.in_copy(path)
            # Nothing is written through a link of the commit's own.
            with suppress(FileExistsError, NotADirectoryError):
                if real_path(twin.parent).is_relative_to(self._tree):
                    self._make_folder(twin.parent)
                    self._share(path)

    def _share(self, path: Path) -> None:
        twin = self.in_copy(path)
        is_kept_back = path in self.withheld or path in self._created
        if path.name in _NEVER_SHARED or is_kept_back or twin.is_symlink():
            return
        if path.is_dir() and not path.is_symlink() and (path in self._split or twin.is_dir()):
            self._make_folder(twin)
            for entry in path.iterdir():
                self._share(entry)
        elif not twin.exists():
            self._placed.append(twin)
            self._place(path, twin)

    def _place(self, path: Path, twin: Path) -> None:
        size = 0 if path in self._needed else _size_to_copy(path, self._bytes_to_copy)
        if size is None:
            twin.symlink_to(path)
            return
        self._bytes_to_copy -= size
        if path.is_dir():
            shutil.copytree(path, twin)
        else:
            shutil.copy2(path, twin)

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir()
            self._placed.append(folder)

    def _built_in(self, entry: Path) -> Iterator[Path]:
        """Yield the build output at or below an ignored path. A fingerprint vouches for some."""
        pending = [(entry, False)]
        for path, is_in_a_build in islice(pending, _MOST_FILES_SEARCHED):
            is_built = is_in_a_build or (path.name in BUILD_FOLDERS and path.is_dir())
            if path in self._needed or path.name in _NEVER_SHARED or _is_installed(path):
                continue
            if is_built and not any(path in file.parents for file in self._needed):
                yield path
            elif path.is_dir() and not path.is_symlink():
                pending += [(inner, is_built) for inner in path.iterdir()]
            elif is_program(path) and not _SETTINGS.search(path.name):
                yield path


def is_program(file: Path) -> bool:
    """Return whether a file is code, be it source or compiled."""
    if kinds.is_code(file.name) or file.name.endswith(_COMPILED):
        return True
    if not (file.is_file() and os.access(file, os.X_OK | os.R_OK)):
        return False
    with file.open("rb") as content:
        return content.read(4).startswith(_PROGRAM_STARTS)


def untracked_files(repository: Path, *options: str) -> list[Path]:
    """Return the files that git does not hold, as far as it lists them with these options."""
    listing = git(repository, "ls-files", "-z", "--others", "--exclude-standard", *options) or b""
    return [repository / os.fsdecode(name) for name in listing.split(b"\0") if name]


def _ignored_entries(plan: Plan) -> list[Path]:
    """Return the topmost ignored files and folders, without those that hold stored runs."""
    listed = set(untracked_files(plan.repository, "--ignored", "--directory"))
    topmost = sorted(path for path in listed if listed.isdisjoint(path.parents))
    return [path for path in topmost if path != plan.runs_dir]


def _size_to_copy(entry: Path, most: int) -> int | None:
    """Return the bytes at or below a path, or None if they are too many or not all plain data."""
    size = 0
    pending = [entry]
    for path in pending:
        size += _LEAST_BYTES_OF_A_FILE
        if size > most or path.is_symlink() or not os.access(path, os.R_OK):
            return None
        if path.is_file():
            size += path.stat().st_size
        elif path.is_dir() and not _is_installed(path):
            pending += path.iterdir()
        else:
            return None
    return size if size <= most else None


def _is_installed(path: Path) -> bool:
    """Return whether a folder holds other people's code: an environment, or a clone."""
    return kinds.is_of_a_tool(path.name) or is_environment(path) or os.path.exists(path / ".git")
