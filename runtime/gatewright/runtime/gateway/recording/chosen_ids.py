"""Tell an id that somebody chose, such as that of a model or an order, from one that a run drew.

An incremental check must not take an edited id for a random one, wherever the agent reads it.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS, STORED_PATHS

_TEXT_SUFFIXES = (
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties"),
    *(".txt", ".md", ".csv", ".tsv", ".xml", ".sql", ".j2", ".py", ".js", ".mjs", ".ts", ".sh"),
)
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
        for file in islice(_text_files(self._root), _MOST_FILES):
            with suppress(OSError):
                status = file.stat()
                is_small = status.st_size <= min(bytes_left, _LARGEST_FILE_BYTES)
                # A later file may be one to which the agent has written an id that it drew.
                if is_small and status.st_mtime < self._started and file.is_file():
                    bytes_left -= status.st_size
                    yield file.read_bytes()


def _text_files(root: Path) -> Iterator[Path]:
    """Yield the project's own text files, those nearest to its root first."""
    folders = [root]
    for folder in folders:
        _, subfolders, files = next(os.walk(folder), ("", [], []))
        if folder != root and not ENVIRONMENT_SIGNS.isdisjoint([*files, *subfolders]):
            continue
        yield from (folder / name for name in sorted(files) if name.endswith(_TEXT_SUFFIXES))
        for name in sorted(subfolders):
            if not (
                name.startswith(".") or name in _SKIPPED_FOLDERS or (folder / name).is_symlink()
            ):
                folders.append(folder / name)
