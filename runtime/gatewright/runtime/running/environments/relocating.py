"""Put an environment into a copy of the repository, so that it leads to that copy's own code.

Editable installs and the first lines of scripts spell out the folder that they were installed in.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

# No script or `.pth` file is larger.
_LARGEST_SCRIPT_BYTES = 2**18


@dataclass(frozen=True)
class Relocation:
    """The new path of each folder that has moved."""

    new_paths: Mapping[str, str]

    def applied_to(self, content: bytes) -> bytes:
        """Return a text with the new paths in place of the old."""
        longest_first = sorted(self.new_paths, key=len, reverse=True)
        old_paths = b"|".join(re.escape(os.fsencode(path)) for path in longest_first)

        def new_path(match: re.Match[bytes]) -> bytes:
            return os.fsencode(self.new_paths[os.fsdecode(match[0])])

        return re.sub(rb"(?:%s)(?![\w.-])" % old_paths, new_path, content)

    def rewrite(self, source: Path, destination: Path) -> None:
        """Write a file's text to a new file, with the new paths."""
        destination.write_bytes(self.applied_to(source.read_bytes()))
        shutil.copymode(source, destination)


def mentions(file: Path, folder: Path) -> bool:
    """Return whether the file is a short text that spells out the folder's path."""
    if file.suffix == ".pyc" or file.is_symlink() or not file.is_file():
        return False
    if file.stat().st_size > _LARGEST_SCRIPT_BYTES:
        return False
    content = file.read_bytes()
    return os.fsencode(folder) in content and b"\0" not in content


def entries_below(folder: Path) -> Iterator[Path]:
    """Yield all that a folder holds at any depth, each folder before its contents.

    Links are not followed.
    """
    for parent, subfolders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*subfolders, *files))


def clone(
    source: Path, destination: Path, relocation: Relocation, to_rewrite: Collection[Path]
) -> None:
    """Make a folder with the files of another, which it can outlive. Hard links save the room."""
    destination.mkdir(parents=True)
    for entry in entries_below(source):
        twin = destination / entry.relative_to(source)
        if entry.is_symlink():
            leads_to = relocation.applied_to(os.fsencode(os.readlink(entry)))
            twin.symlink_to(os.fsdecode(leads_to))
        elif entry.is_dir():
            twin.mkdir()
        elif entry in to_rewrite:
            relocation.rewrite(entry, twin)
        else:
            _link_or_copy(entry, twin)


def _link_or_copy(file: Path, twin: Path) -> None:
    try:
        os.link(file, twin)
    except OSError:
        # They lie on different file systems.
        shutil.copy2(file, twin)
