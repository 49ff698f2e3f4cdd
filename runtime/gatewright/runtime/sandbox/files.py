"""Decide which files a confined process sees."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.used_files import LoggedUse
from gatewright.runtime.sandbox.hiding import HiddenPaths
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.mounts import FileView
from gatewright.runtime.sandbox.toolchain import (
    SYSTEM_FOLDERS,
    Toolchain,
    protected_settings,
    real_homes,
)
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.sandbox import SandboxAllowances

# A workspace may link to these, and a program may look for its packages there.
_INSTALLED = ("node_modules", ".venv")


class SandboxFiles:
    """The files of one target's sandboxes. Making it searches the repository, so it is shared."""

    def __init__(self, setup: RunSetup, allowed: SandboxAllowances) -> None:
        self._setup = setup
        self._repository = setup.repository or setup.root
        # A copy of the repository has the user's checkout behind it.
        self._repositories = [self._repository]
        if setup.checkout:
            self._repositories.append(setup.checkout.repository)
        self._top_folders = (setup.root, self._repository)
        self._readable = [setup.root / os.path.expanduser(name) for name in allowed.read]
        self._writable = [setup.root / os.path.expanduser(name) for name in allowed.write]
        self._hidden = HiddenPaths(setup)
        self._toolchain = Toolchain(setup)
        self._own_tools = self._toolchain.own_paths()
        self._closed_folders = [*protected_settings(), *self._folders_of_the_user()]
        self.home_variables = self._toolchain.home_variables()
        for path in self._writable:
            if not os.path.lexists(path):
                path.mkdir(parents=True, exist_ok=True)

    def is_real_use(self, use: LoggedUse) -> bool:
        """Return whether a use that a process has logged is one of the file as it is outside.

        A file that it cannot see would otherwise count as deleted, and one that it cannot change
        as written by the run.
        """
        if not use.path.startswith(os.path.join(self._repository, "")) or "\0" in use.path:
            return True
        real = real_path(Path(use.path))
        if any(real.is_relative_to(real_path(each)) for each in self._writable):
            return True
        if use.use == "write" or (not use.stamp and os.path.exists(real)):
            return False
        return real in map(real_path, self._readable) or not self._hidden.covers(real)

    def view_for(self, launch: Launch, scratch: Path, *, is_agent: bool) -> FileView:
        """Return what the agent sees, or else a check or a tear-down. `scratch` is among it."""
        view = FileView()
        for folder in self._closed_folders:
            view.hide(folder)
        for path in (*SYSTEM_FOLDERS, *self._needed_by(launch)):
            if not self._hidden.covers(real_path(path)):
                view.show(path)
        for path in self._hidden.paths:
            view.hide(path)
        if is_agent:
            self._blank_env_files(view, scratch)
        # A check or a tear-down reads what it names, though that is hidden from the agent.
        named = [] if is_agent else launch.readable
        for path in (*named, *self._readable, scratch):
            view.show(path)
        for path in (*self._writable, *launch.writable):
            view.show(path, "write")
        return view

    def _needed_by(self, launch: Launch) -> Iterator[Path]:
        """Yield what a process reads, as far as it is not hidden."""
        avoided = [*launch.writable, *self._writable]
        avoided += [real_path(path) for path in avoided]
        program = launch.command[0]
        if "/" in program:
            program = os.path.normpath(launch.folder / program)
        yield from self._own_tools
        yield from self._toolchain.paths_for(program, launch.env, avoided)
        yield from launch.readable
        yield from (folder / name for folder in self._top_folders for name in _INSTALLED)
        words = " ".join(word for word in launch.command if not kinds.is_of_a_tool(word))
        named = [each for each in self._repositories if str(each) in words]
        yield from named
        if named or any(part.traits.runs_own_code for part in self._setup.target.parts):
            yield self._repository
            yield from self._hidden.links_out

    def _blank_env_files(self, view: FileView, scratch: Path) -> None:
        """Give the agent empty files in place of those that it loads its variables from."""
        for file in self._setup.own_settings.env_files:
            (scratch / "empty").touch()
            view.replace(real_path(file), scratch / "empty")

    def _folders_of_the_user(self) -> Iterator[Path]:
        """Yield the folders that stay closed even where they lie in one of the system's."""
        yield from map(real_path, [Path(tempfile.gettempdir()), *self._repositories])
        # The repository's other worktrees hold the same cases.
        listing = os.fsdecode(git(self._repositories[-1], "worktree", "list", "--porcelain") or b"")
        yield from (real_path(Path(name)) for name in re.findall(r"(?m)^worktree (.+)", listing))
        for home in real_homes():
            yield home
            if home == real_path(self._repository):
                yield from (path for path in home.glob(".*") if not path.is_symlink())
