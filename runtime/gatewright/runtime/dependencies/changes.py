"""Whether the working tree is still the one that a stored run's trials were made in."""

import json
import os
import posixpath
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.references import FileReferences
from gatewright.runtime.dependencies.tree import ABSENT, LARGE
from gatewright.runtime.dependencies.used_files import Use, UsedFiles, parse_log
from gatewright.runtime.records.locks import without_locks
from gatewright.runtime.records.results import WRITTEN
from gatewright.runtime.records.runs import TRIALS_FILE, Run
from gatewright.runtime.setup.file_log import ROLES, log_file
from gatewright.spec.fingerprint import fingerprint


class TreeChanges:
    """A comparison of stored runs with the working tree, which reads each of its files once."""

    def __init__(self, declared: DeclaredFiles) -> None:
        self._declared = declared
        self._tree = declared.tree
        self._states: dict[tuple[Use, str], str] = {}

    def files_used_by(self, folder: Path) -> UsedFiles | None:
        """Return a run's list of used files, with what its processes wrote just before any kill."""
        used_files = UsedFiles.read(folder)
        for log in (log_file(folder, role) for role in ROLES):
            if used_files and log.is_file():
                lines = parse_log(log.read_bytes())
                written = (line.path for line in lines if line.use == "write")
                names = map(self._tree.name, written)
                used_files.written.update(filter(self._tree.is_inside, names))
        return used_files

    def has_same_surfaces(self, run: Run, used_files: UsedFiles | None) -> bool:
        """Return whether the run is of this target, apart from the files that it wrote itself."""
        # For a run that is older than the surfaces of locks, `since` compares those files.
        comparable = without_locks if run.known_locks is None else dict
        if used_files is None:
            return run.surfaces == comparable(run.as_it_sees(self._declared.surfaces.fingerprints))
        recorded = used_files.surfaces or fingerprint(without_written(run.surfaces))
        current = self._declared.surfaces_without(used_files.is_written)
        return recorded == fingerprint(comparable(current))

    def since(self, folder: Path, run: Run, used_files: UsedFiles | None) -> list[str]:
        """Return the files that a run in this folder may have read, and that have changed."""
        if used_files is None:
            return sorted(self._since_unrecorded(run))
        changed = set(self.of_known_inputs(used_files))
        changed.update(self._differing(used_files, "possible"))
        if "agent" in used_files.untraced:
            changed.update(self._added_since(folder, used_files))
        return sorted(changed)

    def trials_ahead_of(self, changed: list[str], used_files: UsedFiles) -> int:
        """Return how many of a run's trials were stored before it used any of these files."""
        if used_files.untraced:
            return 0
        listed = {name for _, use, name in used_files.states if use == "list"}
        for name in changed:
            is_listed = (posixpath.dirname(name) or ".") in listed
            # A native library may have opened a data store before Python was seen to.
            if is_listed or name in self._declared.settings or kinds.is_data_store(name):
                return 0
        return min(used_files.trials_before.get(name, 0) for name in changed)

    def since_elsewhere(self, run: Run, used_files: UsedFiles | None) -> list[str]:
        """Do the same for a run that may be of another machine, with ignored files of its own."""
        if used_files is None:
            return sorted(filter(self._may_matter, self._differing_from_commit(run)))
        changed = set(self.of_known_inputs(used_files))
        for name in self._differing(used_files, "possible"):
            is_comparable = not used_files.states["agent", "possible", name].startswith(LARGE)
            if is_comparable and (kinds.is_code(name) or self._tree.presence(name) != ABSENT):
                changed.add(name)
        if "agent" in used_files.untraced:
            changed.update(self._unlisted(used_files))
        had = {name for (_, _, name), state in used_files.states.items() if state != ABSENT}
        on_one_side = [name for name in changed if name not in had or not self._exists(name)]
        return sorted(changed - self._tree.ignored(on_one_side))

    def of_known_inputs(self, used_files: UsedFiles) -> Iterator[str]:
        """Yield the changed files among those that the run used, named or was set up by."""
        for use in ("read", "named", "setting", "probe"):
            yield from self._differing(used_files, use)
        for name in self._declared.settings - used_files.names("agent", "setting"):
            if not used_files.is_written(name) and self._state("setting", name) != ABSENT:
                yield name
        for (_, kind, folder), state in used_files.states.items():
            if kind == "list":
                for name in set(json.loads(state)).symmetric_difference(self._tree.entries(folder)):
                    if not (used_files.is_written(name) or kinds.is_report(self._tree.path(name))):
                        yield name

    def _differing(self, used_files: UsedFiles, use: Use) -> Iterator[str]:
        for (_, kind, name), state in used_files.states.items():
            if kind != use or used_files.is_written(name) or self._state(use, name) == state:
                continue
            if use == "read" or not kinds.is_report(self._tree.path(name)):
                yield name

    def _unlisted(self, used_files: UsedFiles) -> Iterator[str]:
        """Yield the files that an untraced program would now find, and that its run did not."""
        declared = self._declared
        known = (
            {name for _, _, name in used_files.states}
            | declared.surface_files
            | declared.scorer_code
        )
        references = self._references
        for name in set(declared.all_files) - known - declared.settings:
            if (
                used_files.is_written(name)
                or not references.may_read(name)
                or references.is_output(name)
            ):
                continue
            if references.names(name) or kinds.is_code(name):
                yield name

    def _added_since(self, folder: Path, used_files: UsedFiles) -> Iterator[str]:
        """Yield those of them that are younger than the run, which so cannot have made them."""
        last_trial_ns = _changed_ns(folder / TRIALS_FILE)
        for name in self._unlisted(used_files):
            if kinds.is_code(name) or _changed_ns(self._tree.path(name)) > last_trial_ns:
                yield name

    def _since_unrecorded(self, run: Run) -> Iterator[str]:
        """Yield what cannot be shown to be as it was, for a run that has no list of used files.

        A file is as it was if it is older than the run, or is as in the commit that was run.
        """
        started_ns = run.started.timestamp() * 1e9
        differing = self._differing_from_commit(run)
        committed = set() if run.uncommitted_changes else self._committed_files(run) - differing
        for name in differing.union(self._declared.all_files) - committed:
            if self._may_matter(name):
                is_older = 0 < _changed_ns(self._tree.path(name)) < started_ns
                if not is_older:
                    yield name

    def _may_matter(self, name: str) -> bool:
        """Return whether a file that is no surface may be an input of a run that listed none."""
        declared = self._declared
        if name in declared.surface_files or name in declared.scorer_code:
            return False
        if name in declared.settings:
            return self._state("setting", name) != ABSENT or not self._tree.is_env_file(name)
        return self._references.may_read(name) and not self._references.is_output(name)

    def _differing_from_commit(self, run: Run) -> set[str]:
        if run.commit is None:
            return set()
        return self._git_names("diff", "--name-only", "--no-renames", "-z", run.commit, "--")

    def _committed_files(self, run: Run) -> set[str]:
        if run.commit is None:
            return set()
        return self._git_names("ls-tree", "-r", "--name-only", "-z", run.commit)

    def _git_names(self, *arguments: str) -> set[str]:
        paths = os.fsdecode(git(self._tree.plan.repository, *arguments) or b"").split("\0")
        return {self._tree.name_from_git(path) for path in paths if path}

    def _exists(self, name: str) -> bool:
        return self._tree.presence(name) != ABSENT

    def _state(self, use: Use, name: str) -> str:
        if (use, name) not in self._states:
            readers = {"probe": self._tree.presence, "possible": self._tree.raw_content}
            self._states[use, name] = readers.get(use, self._tree.content)(name)
        return self._states[use, name]

    @cached_property
    def _references(self) -> FileReferences:
        return self._declared.references(self._declared.scorer_code)


def without_written(surfaces: dict[str, str]) -> dict[str, str]:
    """Return the surfaces apart from the files that a run wrote."""
    return {name: value for name, value in surfaces.items() if value != WRITTEN}


def _changed_ns(file: Path) -> int:
    """Return when a file or its link was last changed, or 0 if it is absent."""
    try:
        return max(file.stat().st_ctime_ns, file.lstat().st_ctime_ns)
    except OSError:
        return 0
