"""The environments that have been built, in `.gatewright/environments`.

Each has a folder, named by the fingerprint of all that it was built from, which counts only once
its record is written. One command at a time holds its lock, which the system frees after a kill.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.records.base import Record
from gatewright.runtime.running.environments.relocating import (
    Relocation,
    clone,
    entries_below,
    mentions,
)
from gatewright.runtime.running.environments.staging import Stage

_FOLDER = "environments"
_RECORD = "environment.json"
_FILES = "files"


class EnvironmentRecord(Record):
    """What a cached environment holds. Its names start at the repository's top."""

    # The virtual environment, or each `node_modules`.
    folders: list[str]
    # The files that spell out where it was built.
    to_rewrite: list[str]
    # The number of files, links and folders, by which to see that some were deleted.
    entries: int
    # The folders of the Stage on which it was built.
    stage_root: str
    stage_repository: str


@dataclass(frozen=True)
class CachedEnvironment:
    """The place of one environment in the cache, whether or not it has been built."""

    folder: Path

    @classmethod
    @contextmanager
    def opened(cls, plan: Plan, key: str) -> Iterator["CachedEnvironment"]:
        """Yield the place of the environment with this fingerprint, and keep other commands out."""
        with ExitStack() as cleanup:
            try:
                cached = cls(plan.scratch(_FOLDER) / key)
                cleanup.enter_context(cached._wait_for_lock())
            except OSError:
                # In a read-only project, it is built for each use.
                scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-"))
                cached = cls(Path(scratch, key))
            yield cached

    def read(self) -> EnvironmentRecord | None:
        """Return its record, or None if it is absent, unfinished or damaged."""
        try:
            record = EnvironmentRecord.model_validate_json((self.folder / _RECORD).read_bytes())
        except (OSError, ValidationError):
            return None
        entries = sum(1 for _ in entries_below(self.folder / _FILES))
        return record if entries == record.entries else None

    def store(self, stage: Stage, installed: Sequence[Path]) -> EnvironmentRecord:
        """Move the installed folders from the stage into the cache."""
        self._delete()
        files = self.folder / _FILES
        files.mkdir(parents=True)
        names = [folder.relative_to(stage.repository).as_posix() for folder in installed]
        for name in names:
            stage.anchor_outward_links(stage.repository / name)
            (files / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage.repository / name, files / name)

        entries = list(entries_below(files))
        to_rewrite = [entry for entry in entries if mentions(entry, stage.root)]
        record = EnvironmentRecord(
            folders=names,
            to_rewrite=[file.relative_to(files).as_posix() for file in to_rewrite],
            entries=len(entries),
            stage_root=str(stage.root),
            stage_repository=str(stage.repository),
        )
        write_atomically(self.folder / _RECORD, record.model_dump_json().encode())
        return record

    def restore(self, record: EnvironmentRecord, copy: Path) -> None:
        """Put its folders into a copy of the repository, which then needs the cache no longer."""
        files = self.folder / _FILES
        relocation = Relocation({record.stage_repository: str(copy), record.stage_root: ""})
        to_rewrite = {files / name for name in record.to_rewrite}
        for name in record.folders:
            clone(files / name, copy / name, relocation, to_rewrite)
        (self.folder / _RECORD).touch()

    @property
    def last_used(self) -> float:
        """Return when it was last used, as a timestamp. That of an unfinished one is 0."""
        try:
            return (self.folder / _RECORD).stat().st_mtime
        except OSError:
            return 0

    @property
    def bytes(self) -> int:
        """Return the size of its files."""
        return sum(entry.lstat().st_size for entry in entries_below(self.folder))

    def delete_unless_in_use(self) -> None:
        """Delete it, unless another command is building or reading it."""
        with suppress(Timeout), self._lock().acquire(blocking=False):
            self._delete()

    def _delete(self) -> None:
        (self.folder / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _wait_for_lock(self) -> AbstractContextManager[object]:
        self.folder.parent.mkdir(exist_ok=True)
        try:
            return self._lock().acquire(timeout=1)
        except Timeout:
            print("waiting for another build of the same environment", file=sys.stderr, flush=True)
            return self._lock().acquire()

    def _lock(self) -> FileLock:
        return FileLock(f"{self.folder}.lock")


def cached_environments(plan: Plan) -> list[CachedEnvironment]:
    """Return those of the project, the last used first."""
    folders = (plan.root / ".gatewright" / _FOLDER).glob("*/")
    cached = [CachedEnvironment(folder) for folder in folders if folder.is_dir()]
    return sorted(cached, key=lambda environment: environment.last_used, reverse=True)
