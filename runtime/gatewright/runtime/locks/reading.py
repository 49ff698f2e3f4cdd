"""Read the lock of an install. One that cannot be parsed counts by its bytes."""

import os
import re
from collections import deque
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from gatewright.compiler.plan import Install
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import real_path, relative_path
from gatewright.compiler.repository.project_files import (
    ARCHIVE_SUFFIXES,
    Include,
    decode,
    include_in,
    whole_lines,
)
from gatewright.runtime.locks.lock import Lock, LockContent
from gatewright.runtime.locks.npm import read_npm_lock
from gatewright.runtime.locks.pnpm import read_pnpm_lock
from gatewright.runtime.locks.python_locks import read_poetry_lock, read_pylock, read_uv_lock
from gatewright.runtime.locks.requirements import (
    Line,
    archive_in,
    read_requirements,
)
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

# What a reader raises for a text of another shape than its tool writes.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

_READERS = {
    "uv.lock": read_uv_lock,
    "poetry.lock": read_poetry_lock,
    "pylock.toml": read_pylock,
    "package-lock.json": read_npm_lock,
    "npm-shrinkwrap.json": read_npm_lock,
    "pnpm-lock.yaml": read_pnpm_lock,
}
_MERGE_MARKER = re.compile(r"\n(<{7}|>{7}) ")
# A command asks for the same few locks many times.
_MOST_CACHED = 16


def read_lock(install: Install, repository: Path) -> Lock | None:
    """Return what an install's lock holds, or None if it has none.

    The requirements files of one install make up one lock. No file outside the repository is read.
    """
    if install.lock is None:
        return None
    if install.tool == "pip" and install.lock.name not in _READERS:
        return _read_requirements_files(install, repository)
    return _parsed_lock(install.lock, _content_of(install.lock, repository))


def _content_of(file: Path, repository: Path) -> bytes:
    try:
        is_readable = real_path(file).is_relative_to(repository) and file.is_file()
        return file.read_bytes() if is_readable else b""
    except (OSError, ValueError):
        return b""


@lru_cache(_MOST_CACHED)
def _parsed_lock(file: Path, content: bytes) -> Lock:
    text = decode(content)
    if file.name in _READERS and not _MERGE_MARKER.search(f"\n{text}"):
        with suppress(*MALFORMED):
            return Lock.of((file,), _READERS[file.name](text))
    return Lock((file,), fingerprint_bytes(content), packages=None)


def _read_requirements_files(install: Install, repository: Path) -> Lock:
    contents: dict[Path, bytes] = {}
    lines = []
    pending = deque(Include(file, is_constraint=False) for file in install.files)
    while pending:
        file, is_constraint = pending.popleft()
        if file.name.endswith(ARCHIVE_SUFFIXES):
            lines.append(Line(relative_path(file, install.folder)))
        elif file not in contents and file.suffix != ".toml":
            contents[file] = _content_of(file, repository)
            for text in whole_lines(decode(contents[file])):
                include = include_in(text, file.parent)
                if include:
                    pending.appendleft(include)
                else:
                    lines.append(Line(text, is_constraint))

    archives = {line: archive_in(line.text, install.folder) for line in lines}
    named = [*contents, *filter(None, archives.values())]
    files = tuple(file for file in named if file.is_relative_to(repository))
    lines = [line._replace(checksum=_checksum(archives[line], repository)) for line in lines]
    try:
        return Lock.of(files, _parsed_requirements(tuple(lines)))
    except MALFORMED:
        by_bytes = fingerprint([fingerprint_bytes(content) for content in contents.values()])
        return Lock(files, by_bytes, packages=None)


def _checksum(archive: Path | None, repository: Path) -> str | None:
    """Return that of a vendored archive, which may be built again under the same name."""
    if archive is None or not os.path.isfile(archive):
        return None
    return _checksum_as_of(archive.stat().st_mtime_ns, archive, repository)


@cache
def _checksum_as_of(modified_ns: int, archive: Path, repository: Path) -> str | None:
    # One that other checkouts lack would make a baseline differ between them.
    if not real_path(archive).is_relative_to(repository) or ignored_paths([archive], repository):
        return None
    return fingerprint_bytes(_content_of(archive, repository))


@lru_cache(_MOST_CACHED)
def _parsed_requirements(lines: tuple[Line, ...]) -> LockContent:
    return read_requirements(lines)
