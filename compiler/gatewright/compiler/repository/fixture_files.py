"""List and fingerprint the files that a workspace is a copy of. No link is followed."""

import codecs
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.repository.paths import real_path
from gatewright.spec.fingerprint import fingerprint

MOST_ENTRIES = 500_000
MOST_BYTES = 5 * 2**30
LIMITS = "500,000 files or 5 GB"

_JUNK = frozenset(
    [
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".gatewright"),
        *(".DS_Store", "Thumbs.db"),
    ]
)
_CHUNK_BYTES = 2**20

# What becomes of a path: it is fingerprinted and copied, it is only copied, or neither.
Treatment = Literal["count", "copy", "leave"]


class FixtureEntry(NamedTuple):
    """A file, a folder or a link, as it was when the fixture was fingerprinted."""

    # Its path in the fixture, with forward slashes.
    name: str
    kind: Literal["file", "program", "folder", "link"]
    # The fingerprint of a file, or where a link leads.
    content: str = ""
    # The size and the time of a file. While they stay, it need not be read again.
    stamp: tuple[int, int] = (0, 0)


class Fixture(NamedTuple):
    """A folder, or one file of it, that is copied into each trial's workspace."""

    folder: Path
    repository: Path
    # Each folder comes before its contents.
    entries: tuple[FixtureEntry, ...]
    # The files and whole folders that are copied but not fingerprinted, as `node_modules` is.
    extras: tuple[str, ...]
    fingerprint: str


class TooLarge(Exception):
    """A fixture is over the limits."""


@dataclass
class SizeCheck:
    """Counts the entries of a fixture against the limits."""

    entries: int = 0
    size: int = 0

    def add(self, status: os.stat_result) -> None:
        """Count one more. Raises TooLarge."""
        self.entries += 1
        self.size += status.st_size
        if self.entries > MOST_ENTRIES or self.size > MOST_BYTES:
            raise TooLarge


@dataclass
class FixtureListing:
    """The reading of one fixture."""

    # A real path.
    source: Path
    repository: Path
    treatment_of: Callable[[Path], Treatment]
    # The links that are left out, since they lead out of the fixture.
    stray_links: list[str] = field(default_factory=list)
    _entries: list[FixtureEntry] = field(default_factory=list)
    _extras: list[str] = field(default_factory=list)
    _size: SizeCheck = field(default_factory=SizeCheck)

    def read(self) -> Fixture:
        """Return the fixture. Raises OSError and TooLarge."""
        if self.source.is_dir():
            folder = self.source
            self._read_folders()
        else:
            folder = self.source.parent
            self._add_entry(self.source, self.source.name)
        # Git keeps no empty folder, and of a file's mode only whether it can be run.
        form = {
            entry.name: [entry.kind, entry.content]
            for entry in self._entries
            if entry.kind != "folder"
        }
        entries = tuple(self._entries)
        return Fixture(folder, self.repository, entries, tuple(self._extras), fingerprint(form))

    def _read_folders(self) -> None:
        pending = [""]
        while pending:
            for name in names_in(self.source, pending.pop()):
                path = self.source / name
                treatment = self.treatment_of(path)
                if treatment == "copy":
                    self._extras.append(name)
                elif treatment == "count" and self._add_entry(path, name):
                    pending.append(f"{name}/")

    def _add_entry(self, path: Path, name: str) -> bool:
        """Note what is at a path, and return whether that is a folder."""
        status = path.lstat()
        self._size.add(status)
        if stat.S_ISREG(status.st_mode):
            kind: Literal["file", "program"] = "file"
            if status.st_mode & stat.S_IXUSR:
                kind = "program"
            self._entries.append(FixtureEntry(name, kind, fingerprint_file(path), stamp_of(status)))
        elif stat.S_ISLNK(status.st_mode):
            target = link_target(self.source, name, self.repository)
            if target is None:
                self.stray_links.append(name)
            else:
                self._entries.append(FixtureEntry(name, "link", target))
        elif stat.S_ISDIR(status.st_mode):
            self._entries.append(FixtureEntry(name, "folder"))
        return stat.S_ISDIR(status.st_mode)


def names_in(folder: Path, prefix: str) -> Iterator[str]:
    """Yield the paths in a fixture's inner folder, without the caches that tools leave behind."""
    for name in sorted(os.listdir(folder / prefix)):
        if name not in _JUNK:
            yield prefix + name


def link_target(folder: Path, name: str, repository: Path) -> str | None:
    """Return where the copy of a fixture's link is to lead, or None if it is to be left out.

    No copy leads out of its workspace, except to an installed program, as an environment's does.
    """
    link = folder / name
    written = os.readlink(link)
    real = real_path(link)
    from_top = os.path.normpath(os.path.join(os.path.dirname(name), written))
    looks_inside = not os.path.isabs(written) and Path(from_top).parts[:1] != ("..",)
    if real.is_relative_to(folder):
        return written if looks_inside else os.path.relpath(real, link.parent)
    is_program = real.is_file() and os.access(real, os.X_OK)
    if is_program and not real.is_relative_to(repository):
        return written if looks_inside or os.path.isabs(written) else str(real)
    return None


def stamp_of(status: os.stat_result) -> tuple[int, int]:
    """Return what an edit of a file changes."""
    return status.st_size, status.st_ctime_ns


def fingerprint_file(file: Path) -> str:
    """Hash a file of any size, whatever its line ends and with or without a byte order mark."""
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        held = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        for chunk in iter(lambda: stream.read(_CHUNK_BYTES), b""):
            # The last byte may be the first half of a line end.
            text = held + chunk
            held = b"\r" if text.endswith(b"\r") else b""
            digest.update(text.removesuffix(held).replace(b"\r\n", b"\n"))
    digest.update(held.replace(b"\r\n", b"\n"))
    return fingerprint(digest.hexdigest())
