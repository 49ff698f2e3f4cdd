"""Tell an id that somebody chose, such as that of a model or an order, from one that a run drew.

An incremental check must not take an edited id for a random one, wherever the agent reads it.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS, STORED_PATHS

_TEXT_SUFFIXES = (
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties"),
    *(".txt", ".md", ".csv", ".tsv", ".xml", ".sql", ".j2", ".py", ".js", ".mjs", ".ts", ".sh"),
)
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_SKIPPED_FOLDERS = (*STORED_PATHS, "node_modules", "__pycache__")
# Every fresh id is searched for, so a large project is read only as far as these allow.
_MOST_FILES = 2000
_MOST_BYTES = 2**22
_LARGEST_FILE_BYTES = 2**18
# These differ in every job, and are no settings of the agent's.
_JOB_VARIABLES = ("GITHUB_", "RUNNER_", "ACTIONS_")


class ChosenIds:
    """The ids in an agent's variables, and in those files of its project that predate the run."""

    def __init__(self, root: Path, variables: Mapping[str, str], started: float) -> None:
        self._root = root
        self._variables = variables
        self._started = started

    def read_now(self) -> None:
        """Read the files before the agent writes to any, which would leave that one out."""
        _ = self._text

    def __contains__(self, id: str) -> bool:
        """Return whether a word starts with the id. A short one may lie in a hash by chance."""
        wanted = id.encode()
        start = self._text.find(wanted)
        while start > 0 and self._text[start - 1 : start].isalnum():
            start = self._text.find(wanted, start + 1)
        return start >= 0

    @cached_property
    def _text(self) -> bytes:
        values = [
            os.fsencode(value)
            for name, value in self._variables.items()
            if not (name.startswith(_JOB_VARIABLES) or os.path.isabs(value))
        ]
        return b"\n".join([*values, *self._contents()])

    def _contents(self) -> Iterator[bytes]:
        bytes_left = _MOST_BYTES
        files = islice(_data_files(self._root), _MOST_FILES)
        # Databases come last, since one may use up all the bytes that are left.
        for file in sorted(files, key=_is_database):
            with suppress(OSError, sqlite3.Error):
                # A later file may be one to which the agent has written an id that it drew.
                if file.stat().st_mtime >= self._started or not file.is_file():
                    continue
                for text in _texts_in(file):
                    if len(text) > bytes_left:
                        break
                    bytes_left -= len(text)
                    yield text


def _texts_in(file: Path) -> Iterator[bytes]:
    """Yield the rows of a SQLite database, or the whole of a text file unless that is large."""
    if _is_database(file):
        # An immutable database is neither locked nor given a journal.
        address = f"{file.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            yield from (row.encode() for row in database.iterdump())
    elif file.stat().st_size <= _LARGEST_FILE_BYTES:
        yield file.read_bytes()


def _is_database(file: Path) -> bool:
    return file.suffix in _DATABASE_SUFFIXES


def _data_files(root: Path) -> Iterator[Path]:
    """Yield the project's own text files and databases, those nearest to its root first."""
    suffixes = _TEXT_SUFFIXES + _DATABASE_SUFFIXES
    folders = [root]
    for folder in folders:
        _, subfolders, files = next(os.walk(folder), ("", [], []))
        if folder != root and not ENVIRONMENT_SIGNS.isdisjoint([*files, *subfolders]):
            continue
        yield from (folder / name for name in sorted(files) if name.endswith(suffixes))
        for name in sorted(subfolders):
            if not (
                name.startswith(".") or name in _SKIPPED_FOLDERS or (folder / name).is_symlink()
            ):
                folders.append(folder / name)
