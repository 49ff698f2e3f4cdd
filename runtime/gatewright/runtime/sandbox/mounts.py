"""Turn what a sandbox may read and write into the mounts that bubblewrap makes."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.paths import list_folder

Access = Literal["hidden", "read", "write"]

_ROOT = Path("/")
_OWN_MOUNTS = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp")
_OWN_FOLDERS = tuple(map(Path, _OWN_MOUNTS[1::2]))
# A folder with something to hide is rebuilt from its other entries, so that what appears in it
# later stays out. Each entry costs a mount, so in a larger folder the hidden ones are covered.
_MOST_REBUILT_ENTRIES = 60
# What is not there yet cannot be covered, so a folder that awaits it may cost more.
_MOST_ENTRIES_WHILE_AWAITING = 500
# Nothing that is to be hidden appears here during a run.
_SETTINGS = Path("/etc")
_MOST_LINKS = 40


@dataclass
class _Node:
    """A path with a rule of its own, or one on the way to such a path."""

    # None has it follow the folder that it is in.
    access: Access | None = None
    # Set for a symbolic link on the way to something that is shown.
    link_target: str | None = None
    # The file that is shown in its place, if it is hidden.
    substitute: Path | None = None
    children: dict[str, "_Node"] = field(default_factory=dict)

    @property
    def shows_something(self) -> bool:
        """Return whether anything at or below it is to be seen."""
        is_shown = self.access in ("read", "write") or bool(self.link_target or self.substitute)
        return is_shown or any(child.shows_something for child in self.children.values())


class FileView:
    """The files of one sandbox, which starts with none. Paths are the same inside and outside.

    A rule holds for all below its path, except where there is a rule for a longer path. A later
    rule replaces an earlier one for the same path.
    """

    def __init__(self) -> None:
        self._root = _Node("hidden")
        self._mounts: list[str] = []
        # The folders that are made for the sandbox, which turn read-only once they are filled.
        self._made_folders: list[str] = []
        for folder in _OWN_FOLDERS:
            self.hide(folder)

    def hide(self, real_path: Path) -> None:
        """Hide a path that has no link in it."""
        self._node_at(real_path).access = "hidden"

    def replace(self, real_path: Path, substitute: Path) -> None:
        """Hide a file that has no link in its path, and show another in its place."""
        self.hide(real_path)
        self._node_at(real_path).substitute = substitute

    def show(self, path: Path, access: Access = "read") -> None:
        """Show what a path leads to, with the links on the way."""
        links, real_path = follow_links(path)
        for link, target in links.items():
            self._node_at(link).link_target = target
        self._node_at(real_path).access = access

    def mounts(self) -> list[str]:
        """Return bubblewrap's options for this view."""
        self._mounts = list(_OWN_MOUNTS)
        self._made_folders = [str(_ROOT)]
        self._fill(_ROOT, self._root, self._root.access or "hidden")
        for folder in self._made_folders:
            self._mounts += ["--remount-ro", folder]
        return self._mounts

    def _node_at(self, path: Path) -> _Node:
        node = self._root
        for name in path.parts[1:]:
            node = node.children.setdefault(name, _Node())
        return node

    def _place(self, path: Path, node: _Node, inherited: Access, *, is_there: bool) -> None:
        """Mount a path. `is_there` says that the mount of a folder above it already shows it."""
        access = node.access or inherited
        stays_out = access == "hidden" and not (is_there or node.shows_something)
        if stays_out or not os.path.lexists(path):
            return
        if path.is_symlink():
            if not is_there and (node.link_target or access != "hidden"):
                self._mounts += ["--symlink", os.readlink(path), str(path)]
        elif access == "hidden":
            self._cover(path, node, is_there=is_there)
        elif access == "read" and _is_rebuilt(path, node):
            self._make_folder(path)
            self._fill(path, node, access)
        else:
            if not is_there or access != inherited:
                # It may be gone by the time that bubblewrap looks, as an editor's file may.
                option = "--bind-try" if access == "write" else "--ro-bind-try"
                self._mounts += [option, str(path), str(path)]
            for name, child in node.children.items():
                self._place(path / name, child, access, is_there=True)

    def _cover(self, path: Path, node: _Node, *, is_there: bool) -> None:
        if not path.is_dir():
            if node.substitute:
                self._mounts += ["--ro-bind", str(node.substitute), str(path)]
            elif is_there:
                # No device can be opened through such a mount.
                self._mounts += ["--ro-bind", os.devnull, str(path)]
            return
        is_made = is_there or (node.access == "hidden" and node.shows_something)
        if is_made and path not in _OWN_FOLDERS:
            self._make_folder(path)
        self._fill(path, node, "hidden")

    def _fill(self, folder: Path, node: _Node, access: Access) -> None:
        """Mount what is to be seen in a folder that starts empty."""
        names = set(node.children)
        if access != "hidden":
            names.update(list_folder(folder))
        for name in sorted(names):
            self._place(folder / name, node.children.get(name, _Node()), access, is_there=False)

    def _make_folder(self, path: Path) -> None:
        self._mounts += ["--tmpfs", str(path)]
        self._made_folders.append(str(path))


def follow_links(path: Path) -> tuple[dict[Path, str], Path]:
    """Return the links on the way to a path with what each holds, and where they lead."""
    links: dict[Path, str] = {}
    reached = "/"
    pending = list(reversed(path.absolute().parts))
    followed = 0
    while pending:
        place = os.path.normpath(os.path.join(reached, pending.pop()))
        if followed < _MOST_LINKS and os.path.islink(place):
            followed += 1
            links[Path(place)] = os.readlink(place)
            pending += reversed(Path(links[Path(place)]).parts)
        else:
            reached = place
    return links, Path(reached)


def _is_rebuilt(folder: Path, node: _Node) -> bool:
    if folder.is_relative_to(_SETTINGS):
        return False
    hidden = {name for name, child in node.children.items() if child.access == "hidden"}
    names = list_folder(folder) if hidden else []
    limit = _MOST_REBUILT_ENTRIES if hidden.issubset(names) else _MOST_ENTRIES_WHILE_AWAITING
    return 0 < len(names) <= limit
