"""Earlier versions of a run's target, from commits and from the snapshot of an earlier run."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.git import commit_of, short_hash
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.causes.earlier_commit import EarlierCommit, earlier_commit
from gatewright.gates.confirming.ignored_files import IgnoredFiles
from gatewright.gates.old_baselines.locks import commit_of_baseline
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.locks import read_locks
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.copies import copy_repository
from gatewright.spec.diagnostics import BadInput

_RECENT_COMMITS = 8


@dataclass(frozen=True)
class TargetVersion:
    """The target as some commit, or some run's snapshot, has it."""

    # What reports call it, such as `commit 0123456789ab`.
    name: str
    plan: Plan
    target: Target

    @cached_property
    def surfaces(self) -> Mapping[str, str]:
        """Return the fingerprint of each surface, by its name."""
        return read_surfaces(self.target, self.plan.root, self.plan.repository).fingerprints


class TargetHistory:
    """The earlier versions of a run's target, which are loaded only as they are needed.

    Of the commits only `base` is searched, if it is given.
    """

    def __init__(self, stored: StoredRun, base: str | None) -> None:
        self._stored = stored
        self._base = base
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        # A commit's files last only as long as its copy is referred to.
        self._commit_copies: list[CommitCopy] = []
        self._by_commit: dict[str, TargetVersion | None] = {}
        self._earlier: str | None = None
        self._loaded: list[TargetVersion] = []
        self._not_yet_loaded = self._load_versions()

    def version_with(self, surface: str, fingerprint: str | None) -> TargetVersion | None:
        """Return the first version in which the surface has this fingerprint.

        The fingerprint None asks for a version that lacks the surface.
        """
        for version in self._loaded:
            if version.surfaces.get(surface) == fingerprint:
                return version
        for version in self._not_yet_loaded:
            self._loaded.append(version)
            if version.surfaces.get(surface) == fingerprint:
                return version
        return None

    def version_at(self, commit: str) -> TargetVersion | None:
        """Return the target of a commit, or None if the project does not load there."""
        if commit not in self._by_commit:
            self._by_commit[commit] = self._load_commit(commit)
        return self._by_commit[commit]

    def earlier_commit(self, origin: Origin) -> EarlierCommit:
        """Return the commit that files are compared with. It is searched for surfaces too."""
        found = self._commit_behind(origin)
        if self._base:
            base = CommitCopy(self._stored.plan.repository, self._base).commit
            return EarlierCommit(base, has_recorded=found == (base, True))
        self._earlier = found.commit
        return found

    def _commit_behind(self, origin: Origin) -> EarlierCommit:
        stored = self._stored
        plan = stored.plan
        before = stored.before.results if stored.before else None
        if isinstance(before, Run):
            commit = commit_of(plan.root, before.commit) if before.commit else None
            return EarlierCommit(
                commit, has_recorded=bool(commit) and not before.uncommitted_changes
            )
        if not (isinstance(before, Baseline) and before.gate in plan.gates):
            return EarlierCommit(commit_of(plan.root, "HEAD"), has_recorded=False)
        base = stored.result.base if stored.result else None
        known_base = commit_of(plan.root, base) if base else None
        return earlier_commit(plan, plan.gates[before.gate], before, origin, known_base)

    def with_locks_of_its_commit(self, baseline: Results) -> Results:
        """Return a baseline from before locks were surfaces, with those that its commit has."""
        commit = self._commits()[0] if self._base else self._commit_of_baseline()
        version = self.version_at(commit) if commit else None
        if version is None:
            return baseline
        locks = read_locks(version.target.installs, version.plan.root, version.plan.repository)
        return baseline.with_locks(locks)

    def _load_versions(self) -> Iterator[TargetVersion]:
        """Yield the versions, the likeliest first, without those that cannot be loaded."""
        stored = self._stored
        yield from filter(None, map(self.version_at, self._commits()))

        # The snapshot comes last, since it has lost anything that looked like a secret.
        run_folder = stored.before.folder if stored.before else None
        if run_folder:
            with suppress(BadInput, OSError):
                tree = Path(self._scratch.name).resolve() / "tree"
                copy_project(stored, tree)
                shutil.copytree(run_folder / "snapshot", tree, dirs_exist_ok=True)
                yield self._load(f"run {run_folder.name}", tree)

    def _load_commit(self, commit: str) -> TargetVersion | None:
        copy = CommitCopy(self._stored.plan.repository, commit)
        self._commit_copies.append(copy)
        copy.export()
        name = f"commit {short_hash(commit)}"
        with suppress(BadInput):
            return self._load(name, copy.tree)
        # Its manifest may name a file that no commit has, such as a build or a file of variables.
        plan = self._stored.plan
        ignored = ignored_paths(_needed_files(self._stored), plan.repository)
        with suppress(BadInput, OSError):
            IgnoredFiles(plan, ignored, copy.tree).share_all(copy.tree / plan.name(plan.root))
            return self._load(name, copy.tree)
        return None

    def _load(self, name: str, tree: Path) -> TargetVersion:
        plan = load_copied_plan(self._stored.plan, tree)
        return TargetVersion(name, plan, target_of_run(plan, self._stored.run))

    def _commits(self) -> list[str]:
        root = self._stored.plan.root
        if self._base:
            return [commit_of(root, self._base) or self._base]
        result = self._stored.result
        refs = [result.base if result else None, "HEAD", self._earlier, self._commit_of_baseline()]
        refs += [f"HEAD~{steps}" for steps in range(1, _RECENT_COMMITS)]
        commits = dict.fromkeys(commit_of(root, ref) for ref in refs if ref)
        return [commit for commit in commits if commit]

    def _commit_of_baseline(self) -> str | None:
        """Return the commit that last changed the baseline of the run's gate."""
        plan = self._stored.plan
        result = self._stored.result
        gate = plan.gates.get(result.id) if result else None
        return commit_of_baseline(plan, gate) if gate else None


def target_of_run(plan: Plan, run: Run) -> Target:
    """Return the run's target as this plan has it, with the run's prompt variant."""
    return plan.target(run.target).with_prompt_variant(run.prompt_variant)


def copy_project(stored: StoredRun, tree: Path) -> None:
    """Copy the repository to `tree`, with all the files that the manifests and the target need."""
    copy_repository(stored.plan, tree, _needed_files(stored))


def _needed_files(stored: StoredRun) -> list[Path]:
    plan = stored.plan
    surfaces = read_surfaces(target_of_run(plan, stored.run), plan.root, plan.repository)
    needed = {*surfaces.files, *plan.manifest_files, *plan.env_files}
    for target in plan.targets.values():
        needed.update(plan.repository / name for name in target.sources)
    for eval in plan.evals.values():
        needed.update(plan.repository / name for name in eval.sources)
    return [file for file in needed if file.is_file()]


def load_copied_plan(plan: Plan, tree: Path) -> Plan:
    """Return the plan of the same project in another copy of its repository."""
    return load_plan(tree / plan.name(plan.root), tree, checkout=plan)
