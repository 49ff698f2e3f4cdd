"""The latest check: what `gate` concluded of every gate, also of those that made no run.

Each gate has a file of its own among the runs. So several commands can add to one check, even at
the same time, as they do where nox runs a session for each gate.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import make_ignored_folder, write_atomically
from gatewright.compiler.repository.git import commit_of, git
from gatewright.gates.verdict import GateResult, Preflight, Verdicts
from gatewright.runtime.dependencies.kinds import is_code, is_of_a_tool
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.long_json import stored_line
from gatewright.runtime.records.redaction.reports import ReportRedactor
from gatewright.runtime.records.runs import RUN_FILE, find_runs, read_run_outline, read_stored
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

# They are hidden, so that a listing of the folder still shows only runs.
_FILE_NAME = ".check-{}.json"
_MOST_HASHED_BYTES = 2**20
# The run's own folder has these, and all the other figures.
_KEPT_OF_A_GATE_THAT_RAN = (*Preflight.model_fields, "verdict", "blocks", "trials", "base")


class Check(Record):
    """One gate's part of the latest check."""

    format: Literal[1]
    written: datetime
    files: str = Field(description="A fingerprint that changes when the project's files do.")
    verdicts: Verdicts = Field(description="Of this gate alone. Its `run` is the run's id.")


class CheckWriter:
    """Stores a check as it goes on, so that one which is interrupted is known as far as it got."""

    def __init__(self, plan: Plan, runs_dir: Path, pending: Verdicts) -> None:
        """`pending` has the verdicts as they stand if no gate that is due comes to an end."""
        self._plan = plan
        self._runs_dir = runs_dir
        self._pending = pending

    def begin(self, *, is_partial: bool) -> None:
        """Store the pending verdicts. A check of some gates adds to one of the same files."""
        files = _files_fingerprint(self._plan)
        # A check that cannot be stored must still give its verdict.
        with suppress(OSError):
            if not (is_partial and self._continues_latest(files)):
                forget_check(self._runs_dir)
            if self._runs_dir.parent == self._plan.root / ".gatewright":
                make_ignored_folder(self._runs_dir.parent)
            make_ignored_folder(self._runs_dir)
            for preflight in self._pending.preflights:
                self._write(preflight, files)

    def add(self, result: GateResult) -> None:
        """Store a gate's result in place of its pending one."""
        if result.run:
            kept = {name: getattr(result, name) for name in _KEPT_OF_A_GATE_THAT_RAN}
            result = GateResult(**kept, run=Path(result.run).name)
        with suppress(OSError):
            self._write(result, _files_fingerprint(self._plan))

    def _continues_latest(self, files: str) -> bool:
        parts = _readable_parts(self._runs_dir)
        if not parts:
            return False
        latest = max(parts, key=lambda part: part.written)
        has_same_base = latest.verdicts.base == self._pending.base
        has_same_trigger = latest.verdicts.trigger == self._pending.trigger
        return latest.files == files and has_same_base and has_same_trigger

    def _write(self, gate: Preflight, files: str) -> None:
        verdicts = Verdicts(
            format=1,
            trigger=self._pending.trigger,
            base=self._pending.base,
            gates=[gate] if isinstance(gate, GateResult) else [],
            skipped=[] if isinstance(gate, GateResult) else [gate],
        )
        part = Check(format=1, written=datetime.now(UTC), files=files, verdicts=verdicts)
        file = self._runs_dir / _FILE_NAME.format(gate.id)
        write_atomically(file, stored_line(part, ReportRedactor(self._plan).json))


def latest_check(runs_dir: Path) -> Verdicts | None:
    """Return the latest check, unless there is none or a run has been made since.

    Raises BadInput if a part of it cannot be read, since that may be the gate that failed.
    """
    parts = [read_stored(file, Check) for file in _files(runs_dir)]
    if not parts:
        return None
    verdicts = _joined(parts)
    if _has_later_run(runs_dir, verdicts, max(part.written for part in parts)):
        return None
    return verdicts


def is_outdated(plan: Plan, runs_dir: Path) -> bool:
    """Return whether the commit or the project's files differ from those of the stored check."""
    parts = _readable_parts(runs_dir)
    latest = max(parts, key=lambda part: part.written, default=None)
    return latest is not None and latest.files != _files_fingerprint(plan)


def run_ids_of_check(runs_dir: Path) -> set[str]:
    """Return the ids of the runs that the stored check rests on."""
    parts = _readable_parts(runs_dir)
    return {gate.run for part in parts for gate in part.verdicts.gates if gate.run}


def forget_check(runs_dir: Path) -> None:
    """Delete the stored check, and none of its runs."""
    for file in _files(runs_dir):
        file.unlink(missing_ok=True)


def _files(runs_dir: Path) -> list[Path]:
    return sorted(runs_dir.glob(_FILE_NAME.format("*")))


def _readable_parts(runs_dir: Path) -> list[Check]:
    """Return the parts of the stored check, or none if any of them is damaged."""
    try:
        return [read_stored(file, Check) for file in _files(runs_dir)]
    except (BadInput, OSError):
        return []


def _joined(parts: Sequence[Check]) -> Verdicts:
    gates = [gate for part in parts for gate in part.verdicts.gates]
    skipped = [gate for part in parts for gate in part.verdicts.skipped]
    return parts[0].verdicts.model_copy(update={"gates": gates, "skipped": skipped})


def _has_later_run(runs_dir: Path, verdicts: Verdicts, written: datetime) -> bool:
    """Return whether another command has finished a run that `latest` would name."""
    files = runs_dir.glob(f"*/{RUN_FILE}")
    # Large runs are slow to read, and one that was last written before the check is no later.
    recent = [file for file in files if file.stat().st_mtime > written.timestamp()]
    # A check that was killed may have finished a run that it never judged.
    unjudged = {f"gate:{gate.id}" for gate in verdicts.gates if gate.runs and not gate.run}
    for _, run in find_runs(recent, read_run_outline):
        is_whole = run.finished and not (run.is_auxiliary or run.shard)
        if is_whole and run.started > written and run.purpose not in unjudged:
            return True
    return False


def _files_fingerprint(plan: Plan) -> str:
    """Return a fingerprint of the commit, the edited files, new code, and what gates name.

    Other untracked files do not count, since logs and reports are among them.
    """
    names = set(_names_from_git(plan, "diff", "HEAD", "--name-only"))
    untracked = _names_from_git(plan, "ls-files", "--others", "--exclude-standard")
    names.update(name for name in untracked if is_code(name) and not is_of_a_tool(name))
    for gate in plan.gates.values():
        names.update(gate.sources, gate.target.sources, gate.eval.sources)
    stamps = {name: _stamp(plan.repository / name) for name in names}
    return fingerprint([commit_of(plan.repository, "HEAD"), stamps])


def _names_from_git(plan: Plan, *command: str) -> Iterable[str]:
    listing = git(plan.repository, *command, "-z") or b""
    return filter(None, os.fsdecode(listing).split("\0"))


def _stamp(file: Path) -> str | int | None:
    """Return what an edit of a file changes, and a copy or a checkout of a small one does not."""
    with suppress(OSError):
        if file.is_file():
            status = file.stat()
            is_small = status.st_size <= _MOST_HASHED_BYTES
            return fingerprint_bytes(file.read_bytes()) if is_small else status.st_mtime_ns
    return None
