"""The files that a user's scorer reads. To change one lowers the bar as editing the scorer does."""

from collections.abc import Mapping
from pathlib import Path

from gatewright.compiler.plan import Gate
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since, touched_by
from gatewright.runtime.dependencies.references import literal_paths
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import listed


def scorer_file_edits(
    gate: Gate, base: BaseCommit, old: Baseline | None, new: Results | None
) -> list[str]:
    """Return a phrase if the change touches a file that a scorer read, for `old` or for `new`.

    A scorer that is itself unchanged can only behave differently by way of a changed file that it
    still reads or looks for. So new results show this even where the old baseline has no list.
    """
    if old is None or not (gate.eval.code or old.scorer_files or (new and new.scorer_files)):
        return []
    tree = WorkingTree(base.head)
    changes = _changes_by_name(tree, base)
    read = dict(new.scorer_files) if new else {}
    if not old.scorer_files:
        read |= _named_by_old_scorers(tree, gate, old, changes)
    if new and (new.scorers.keys() - old.scorers.keys() or new.cases.keys() - old.cases.keys()):
        # An added scorer or case may bring files of its own, but none that an old scorer names.
        named = literal_paths(tree, _old_code(gate, old))
        brought = {name for name in read.keys() - named if _is_new(name, changes, base)}
        read = {name: state for name, state in read.items() if name not in brought}
    touched = sorted(touched_by(changes, read | old.scorer_files))
    return [f"it changes {listed(touched)}, which a scorer reads"] if touched else []


def has_changed_scorer_files(base: BaseCommit, baseline: Baseline) -> bool:
    """Return whether a file that the scorers read has changed since the baseline was recorded."""
    return bool(changed_since(WorkingTree(base.head), baseline.scorer_files))


def _changes_by_name(tree: WorkingTree, base: BaseCommit) -> dict[str, str]:
    changes = {tree.name_from_git(path): change for path, change in base.changes.items()}
    return {name: change for name, change in changes.items() if not tree.is_excluded(name)}


def _named_by_old_scorers(
    tree: WorkingTree, gate: Gate, old: Baseline, changes: Mapping[str, str]
) -> dict[str, str]:
    """Return the files that the scorers of a baseline of release 0.1.0 spell out and may read."""
    if not old.is_from_0_1:
        return {}
    named = literal_paths(tree, _old_code(gate, old))
    names = {name for name in named if changes.get(name, "added") != "added"}
    if not names:
        return {}
    declared = DeclaredFiles.of(tree, gate.target, gate.eval)
    references = declared.references(declared.scorer_code)
    return {name: "" for name in names - declared.surface_files if not references.is_output(name)}


def _old_code(gate: Gate, old: Baseline) -> set[Path]:
    return {file for metric in old.scorers for file in gate.eval.code.get(metric, ())}


def _is_new(name: str, changes: Mapping[str, str], base: BaseCommit) -> bool:
    if name.endswith("/"):
        return not base.plan or not (base.plan.root / name).is_dir()
    return changes.get(name) == "added"
