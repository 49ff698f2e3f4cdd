"""The locks behind results of release 0.1.0, which record none. Git may know them."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Gate, Install, Plan
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.git import git
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, parse_baseline
from gatewright.runtime.dependencies.changes import TreeChanges
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.locks import Locks, files_read_for, read_locks
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import BadInput


def with_baseline_locks(plan: Plan, gate: Gate, bar: Bar) -> Bar:
    """Return the bar with the locks that its baseline was committed with, if that needs them."""
    locks = locks_when_committed(plan, gate, bar.baseline, bar.base_commit or "HEAD")
    return replace(bar, baseline_locks=locks)


def locks_when_committed(
    plan: Plan, gate: Gate, baseline: Baseline | None, ref: str = "HEAD"
) -> Locks | None:
    """Return the target's locks in the commit that wrote a baseline of release 0.1.0.

    Return None for any other baseline, and where the history of `ref` cannot tell.
    """
    installs = [install for install in gate.target.installs if install.lock]
    if baseline is None or baseline.known_locks is not None or not installs:
        return None
    commit = commit_of_baseline(plan, gate, ref)
    if commit is None:
        return None
    try:
        copy = CommitCopy(plan.repository, commit)
        committed = copy.export_file(copy.tree / plan.name(gate.baseline_file))
        if committed is None or parse_baseline(committed.read_bytes(), committed) != baseline:
            return None
        installs = [install.moved(plan.repository, copy.tree) for install in installs]
        for install in installs:
            _export(install, copy)
    except BadInput:
        return None
    # Where a lock is younger than the baseline, the packages came from some other file.
    if not all(install.files[0].is_file() for install in installs):
        return None
    return read_locks(installs, copy.tree / plan.name(plan.root), copy.tree)


def locks_changed_since(plan: Plan, gate: Gate, folder: Path, run: Run) -> list[str]:
    """Return the lock files that have changed since a run of release 0.1.0 in this folder."""
    installs = [install for install in gate.target.installs if install.lock]
    if run.known_locks is not None or not installs:
        return []
    tree = WorkingTree(plan, [folder.parent])
    locks = {tree.name(file) for install in installs for file in install.files}
    changes = TreeChanges(DeclaredFiles.of(tree, gate.target, gate.eval))
    changed = changes.since(folder, run, changes.files_used_by(folder))
    return [name for name in changed if name in locks]


def _export(install: Install, copy: CommitCopy) -> None:
    """Export an install's files, and then those that they name in that commit."""
    exported: set[Path] = set()
    wanted = set(install.files)
    while wanted:
        for file in wanted:
            copy.export_file(file)
        exported |= wanted
        wanted = files_read_for(install, copy.tree) - exported


def commit_of_baseline(plan: Plan, gate: Gate, ref: str = "HEAD") -> str | None:
    """Return the commit that last changed a gate's baseline, unless a shallow clone hides it."""
    options = ("-1", "--format=%H %P", ref, "--", plan.name(gate.baseline_file))
    log = git(plan.repository, "--literal-pathspecs", "log", *options)
    if not log:
        return None
    commit, *parents = log.decode().split()
    # The oldest commit of a shallow clone seems to add every file.
    if not parents and git(plan.repository, "rev-parse", "--is-shallow-repository") == b"true\n":
        return None
    return commit
