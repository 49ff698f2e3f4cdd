"""The scratch folder in which a lock is installed.

It has no link to a folder of the user's repository, through which an install could write.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Install
from gatewright.compiler.repository.git import git, is_committed
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.paths import folders_upwards, real_path
from gatewright.compiler.repository.project_files import read_text
from gatewright.runtime.running.environments.relocating import entries_below
from gatewright.runtime.running.environments.sharing import NODE_MODULES

# These say where packages come from. Teams keep them out of git for the credentials in them.
_SETTINGS_FILES = (".npmrc", "uv.toml", "poetry.toml", "pip.conf")
_ARCHIVES = ("*.whl", "*.tar.gz", "*.tgz")
_OUTWARD_PATH = re.compile(r"(?:\.\./)+[\w.@/-]+")


@dataclass(frozen=True)
class Stage:
    """The files of a commit, at the checkout's own path below `root`.

    A lock may name a path that leaves the repository, such as `../wheels`, and so finds it there.
    """

    root: Path
    # The user's repository.
    checkout: Path
    # The copy of a commit that the files come from.
    source: Path

    @property
    def repository(self) -> Path:
        """Return the top of the commit's files."""
        return self._mirrored(self.checkout)

    def path_of(self, path: Path) -> Path:
        """Return where a path of the source lies on the stage."""
        return self.repository / path.relative_to(self.source)

    def fill(self, installs: Sequence[Install]) -> None:
        """Copy the commit's files, and add what the installs need and no commit has."""
        shutil.copytree(self.source, self.repository, symlinks=True, ignore=self._left_out)
        self._link_ignored_archives()
        for install in installs:
            folder = self.checkout / install.folder.relative_to(self.source)
            self._copy_local_settings(folder)
            self._link_outward_paths(folder, install.files)

    def anchor_outward_links(self, folder: Path) -> None:
        """Spell out the links that leave the repository, so that they hold wherever they lie."""
        for link in filter(Path.is_symlink, entries_below(folder)):
            leads_to = Path(os.path.normpath(link.parent / link.readlink()))
            if not leads_to.is_relative_to(self.repository):
                link.unlink()
                link.symlink_to(leads_to)

    def _mirrored(self, path: Path) -> Path:
        return self.root / path.relative_to(path.anchor)

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        """Return the names of the links that leave the source, and of what was installed there."""
        return [
            name
            for name in names
            if name == NODE_MODULES
            or is_environment(Path(folder, name))
            or not real_path(Path(folder, name)).is_relative_to(self.source)
        ]

    def _link_ignored_archives(self) -> None:
        options = ("-z", "--others", "--ignored", "--exclude-standard")
        listing = git(self.checkout, "ls-files", *options, "--", *_ARCHIVES) or b""
        for name in filter(None, os.fsdecode(listing).split("\0")):
            is_installed = re.search(r"(^|/)(site-packages|node_modules|\.gatewright)/", name)
            if not is_installed and os.path.isfile(self.checkout / name):
                self._link(self.checkout / name)

    def _copy_local_settings(self, folder: Path) -> None:
        folders = folders_upwards(folder, self.checkout)
        files = [each / name for each in folders for name in _SETTINGS_FILES]
        for file in filter(Path.is_file, files):
            twin = self._mirrored(file)
            # A token is often appended to an `.npmrc` that is committed.
            is_local = not twin.exists() or file.name == ".npmrc"
            if is_local and not is_committed(file):
                twin.unlink(missing_ok=True)
                shutil.copy(file, twin)

    def _link_outward_paths(self, folder: Path, files: Iterable[Path]) -> None:
        texts = [read_text(file) for file in files]
        texts += [value for name, value in os.environ.items() if name.endswith("_FIND_LINKS")]
        written = {path for text in texts for path in _OUTWARD_PATH.findall(text)}
        for path in sorted(Path(os.path.normpath(folder / each)) for each in written):
            if not path.is_relative_to(self.checkout) and os.path.exists(path):
                self._link(path)

    def _link(self, path: Path) -> None:
        link = self._mirrored(path)
        if not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
