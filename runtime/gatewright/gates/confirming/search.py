"""Find the commit whose agent measured some results."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.git import commit_of, git, is_shallow, short_hash
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.references import Origin
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.confirming.history import BaselineHistory, Fetch, Revision
from gatewright.gates.confirming.ignored_files import IgnoredFiles, untracked_files
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.locks import without_locks
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import BadInput, listed

# An agent is not looked for further back than this from the commit that recorded its results.
_ENOUGH_HISTORY = 500
_FILE_SURFACES = ("code", "file", "lock")


class HistoryTooShort(NotRunnable):
    """The old agent may be in a part of the history that a shallow clone lacks."""

    def __init__(self) -> None:
        super().__init__(
            "this shallow clone lacks the commit that recorded the baseline; fetch it with "
            "`gatewright ci fetch BASE` or `git fetch --unshallow`"
        )


@dataclass(frozen=True)
class FoundAgent:
    """The old agent in a copy of its commit, which lasts as long as this record."""

    copy: CommitCopy
    plan: Plan
    target: Target
    ignored_files: IgnoredFiles
    # False if a shallow clone may hide an earlier commit with the same fingerprints.
    is_certain: bool


class AgentSearch:
    """The search for one origin's agent, in the history of a commit."""

    def __init__(
        self, plan: Plan, gate: Gate, origin: Origin, tip: str, fetch: Fetch | None = None
    ) -> None:
        self._plan = plan
        self._gate = gate
        self._origin = origin
        self._tip = tip
        self._fetch = fetch
        self._history = BaselineHistory(plan, gate, tip, fetch)
        # The files that the agent is made of, as git's patterns. Each commit may tell of more.
        self._paths = _patterns(plan, gate.target)

    def find(self) -> FoundAgent:
        """Return the agent of the commit that recorded the results, or else the nearest like it.

        Raises NotRunnable.
        """
        recording = self._recording()
        copy = CommitCopy(self._plan.repository, recording.commit)
        ignored_files = IgnoredFiles(self._plan, self._needed_files(), copy.tree)
        first = self._try(recording.commit, recording, copy, ignored_files)
        if isinstance(first, FoundAgent):
            return first
        self._paths |= {f":(literal){name}" for name in self._origin_files(recording)}
        for commit in self._history.commits_near(recording.commit, self._paths):
            found = self._try(commit, recording, copy, ignored_files)
            if isinstance(found, FoundAgent):
                return found
        if self._is_history_short(recording.commit):
            raise HistoryTooShort()
        raise NotRunnable(
            "no commit has the agent that the baseline measured: in "
            f"{short_hash(recording.commit)}, which recorded it, {first}; "
            "refresh the baseline on the base branch"
        )

    def find_stand_in(self, is_tip_earlier: bool) -> FoundAgent | None:
        """Return an earlier agent that may not be the origin's, and so can confirm nothing.

        That is the tip's, if the tip is known to come before the change, as a base commit does.
        Otherwise it is that of the commit that recorded the results, if one did.
        """
        repository = self._plan.repository
        if commit_of(repository, self._tip) is None:
            return None
        recording = None if is_tip_earlier else self._history.recording_of(self._origin)
        copy = CommitCopy(repository, recording.commit if recording else self._tip)
        ignored_files = IgnoredFiles(self._plan, self._needed_files(), copy.tree)
        found = self._load(copy.commit, recording, copy, ignored_files)
        return found if isinstance(found, FoundAgent) else None

    def needs_more_history(self) -> bool:
        """Return whether a deeper clone could give another answer."""
        try:
            return not self.find().is_certain
        except NotRunnable as refusal:
            return isinstance(refusal, HistoryTooShort)

    def _recording(self) -> Revision:
        repository = self._plan.repository
        if commit_of(repository, self._tip) is None:
            raise NotRunnable("git holds no commit of this project; commit it with its baseline")
        recording = self._history.recording_of(self._origin)
        if recording is None and is_shallow(repository):
            raise HistoryTooShort()
        if recording is None:
            where = "" if self._tip == "HEAD" else " in the base commit's history"
            raise NotRunnable(f"the baseline is not committed{where}; commit it with its agent")
        if recording.is_cut_off and not self._is_fully_fingerprinted():
            raise HistoryTooShort()
        return recording

    def _is_fully_fingerprinted(self) -> bool:
        """Return whether the fingerprints alone rule out a later agent, as they do for Python."""
        declared = DeclaredFiles.of(WorkingTree(self._plan), self._gate.target, self._gate.eval)
        return self._origin.knows_locks and not declared.starts_untraced_programs

    def _is_history_short(self, commit: str) -> bool:
        repository = self._plan.repository
        if not is_shallow(repository):
            return False
        count = git(repository, "rev-list", "--count", f"-{_ENOUGH_HISTORY}", commit)
        return int(count or 0) < _ENOUGH_HISTORY

    def _try(
        self, commit: str, recording: Revision, copy: CommitCopy, ignored_files: IgnoredFiles
    ) -> FoundAgent | str:
        """Return a commit's agent if it is the origin's, or else a clause that says why not."""
        found = self._load(commit, recording, copy, ignored_files)
        if isinstance(found, str):
            return found
        if commit == recording.commit:
            self._paths |= _patterns(found.plan, found.target)
        differing = edits_since(self._origin, found.plan, found.target)
        if differing:
            return f"{listed(differing)} {'differs' if len(differing) == 1 else 'differ'}"
        return found

    def _load(
        self, commit: str, recording: Revision | None, copy: CommitCopy, ignored_files: IgnoredFiles
    ) -> FoundAgent | str:
        """Return whatever agent a commit has under the origin's id, or else why it has none."""
        if self._fetch:
            self._fetch(commit)
        try:
            ignored_files.take_back()
            copy.switch_to(commit)
            root = copy.tree / self._plan.name(self._plan.root)
            if recording and (copy.tree / recording.project_folder / ROOT_MANIFEST).exists():
                root = copy.tree / recording.project_folder
            if not (root / ROOT_MANIFEST).exists():
                return f"there is no {ROOT_MANIFEST}"
            ignored_files.share_all(root)
            # An old agent is run on the change's cases.
            plan = load_plan(root, copy.tree, checkout=self._plan, needs_own_cases=False)
            target = plan.target(self._origin.target)
            target = target.with_prompt_variant(self._origin.prompt_variant)
        except BadInput as error:
            return f"the project does not load: {error.diagnostics[0].message}"
        is_certain = recording is not None and not recording.is_cut_off
        return FoundAgent(copy, plan, target, ignored_files, is_certain)

    def _origin_files(self, recording: Revision) -> set[str]:
        """Return the files that the origin has fingerprints of, from the repository's top."""
        root = self._plan.repository / recording.project_folder
        paths = (self._inside(root, name) for name in _file_names(self._origin))
        return {self._plan.name(path) for path in paths if path and path != root}

    def _needed_files(self) -> set[Path]:
        """Return the files that no commit has, and that a manifest names or the origin knows."""
        plan = self._plan
        paths = (self._inside(plan.root, name) for name in _file_names(self._origin))
        known = set(filter(None, paths))
        named = {*plan.manifest_files, *plan.env_files, *filter(None, [plan.tokenizer])}
        named.update(plan.repository / name for name in plan.ci.sources)
        for target in plan.targets.values():
            named.update(read_surfaces(target, plan.root, plan.repository).files)
        for eval in plan.evals.values():
            named.update(plan.repository / name for name in eval.sources)
        untracked = known.intersection(untracked_files(plan.repository))
        return untracked | ignored_paths(known | named, plan.repository)

    def _inside(self, root: Path, name: str) -> Path | None:
        """Return the path of a name from a baseline, unless it leaves the repository."""
        path = Path(os.path.normpath(root / name))
        return path if path.is_relative_to(self._plan.repository) else None


def origins_of(bar: Bar) -> list[Origin]:
    """Return the old agents that a check against this bar may run, to confirm or to explain."""
    if bar.rules.control is False:
        return []
    references = [bar.mean_reference, bar.case_reference]
    origins = [origin for each in filter(None, references) for origin in each.origins.values()]
    return list(dict.fromkeys(origins))


def edits_since(origin: Origin, plan: Plan, target: Target) -> list[str]:
    """Return the surfaces and the loaded files in which a target is not the origin's agent."""
    surfaces = read_surfaces(target, plan.root, plan.repository).fingerprints
    if not origin.knows_locks:
        # Release 0.1.0 also followed fewer imports, and knew no files of a coding agent.
        surfaces = {
            name: value
            for name, value in without_locks(surfaces).items()
            if name in origin.surfaces or not name.startswith(("code:", "file:"))
        }
    # To commit a first baseline is to add files to the project's own folder.
    loaded = {name: state for name, state in origin.loaded.items() if name != "./"}
    drift = Drift.between(origin.surfaces, surfaces)
    # Each install writes this file anew, and no commit has it.
    names = [name for name in drift.names if not name.endswith("/_version.py")]
    return [*names, *changed_since(WorkingTree(plan), loaded)]


def _file_names(origin: Origin) -> list[str]:
    """Return the files and folders that the origin knows, from the project's root."""
    surfaces = (surface.partition(":") for surface in origin.surfaces)
    return [*origin.loaded, *(name for kind, _, name in surfaces if kind in _FILE_SURFACES)]


def _patterns(plan: Plan, target: Target) -> set[str]:
    names = {*target.sources, *map(plan.name, plan.manifest_files)}
    names.update(plan.name(file) for install in target.installs for file in install.files)
    return {f":({'glob' if glob.has_magic(name) else 'literal'}){name}" for name in names}
