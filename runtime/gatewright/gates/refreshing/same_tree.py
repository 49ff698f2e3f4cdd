"""Whether the files behind a baseline are unchanged, so that new trials may join its own."""

import os
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import git
from gatewright.gates.baselines.baseline import Baseline
from gatewright.runtime.dependencies.changes import TreeChanges
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.runs import Run, latest_runs
from gatewright.runtime.running.settings import RunSettings


def files_changed_since(
    plan: Plan, gate: Gate, baseline: Baseline, settings: RunSettings
) -> list[str]:
    """Return the changed files, surfaces aside, that the baseline's results rest on."""
    runs_dir = settings.runs_dir or plan.runs_dir
    declared = DeclaredFiles.of(
        WorkingTree(plan, [runs_dir, *settings.merge]), gate.target, gate.eval
    )
    changed = set(changed_since(declared.tree, baseline.loaded | baseline.scorer_files))

    # A baseline names no dependency file and no ignored one, but the run behind it does.
    changes = TreeChanges(declared)
    folder = _run_behind(runs_dir, gate, baseline)
    used_files = changes.files_used_by(folder) if folder else None
    if used_files:
        changed.update(changes.of_known_inputs(used_files))
    else:
        changed.update(_changed_since_its_commit(declared, gate, baseline))
    # Added cases change their own file, which an agent may read. Each case has a fingerprint.
    case_files = map(declared.tree.name_from_git, gate.eval.sources)
    changed -= {name for name in case_files if declared.tree.is_declaration(name)}
    return sorted(changed)


def _run_behind(runs_dir: Path, gate: Gate, baseline: Baseline) -> Path | None:
    """Return the folder of the latest run that the baseline's trials came from, if it is here."""

    def is_refresh(run: Run) -> bool:
        return run.purpose == f"baseline:{gate.id}" and run.finished

    for folder, run in latest_runs(runs_dir, gate.target.id, gate.eval.id, is_refresh):
        if _is_in(run, baseline):
            return folder
    return None


def _is_in(run: Run, baseline: Baseline) -> bool:
    if run.shard or not run.has_surfaces_of(baseline):
        return False
    # A run whose budget ended has trials beyond those that its baseline took.
    for case_id, case in run.without_reruns().cases.items():
        held = baseline.cases.get(case_id)
        earlier_trials = run.first_trials.get(case_id, 0)
        if held is None or case.unknown or held.trials != earlier_trials + case.trials:
            return False
        if not earlier_trials and held.scores != case.scores:
            return False
    return run.loaded.items() <= baseline.loaded.items()


def _changed_since_its_commit(declared: DeclaredFiles, gate: Gate, baseline: Baseline) -> list[str]:
    """Return the inputs that the baseline does not list, and that changed after its last commit."""
    tree = declared.tree
    repository = tree.plan.repository
    file = tree.plan.name(gate.baseline_file)
    commit = git(repository, "--literal-pathspecs", "log", "-1", "--format=%H", "--", file)
    if not commit:
        return []
    diff = git(repository, "diff", "--name-only", "--no-renames", "-z", commit.decode().strip())
    paths = set(os.fsdecode(diff or b"").split("\0")) - {""}
    if not paths or file in paths:
        return []
    names = {tree.name_from_git(path) for path in paths} - declared.surface_files
    changed = [name for name in names & declared.settings if not tree.is_env_file(name)]
    if baseline.loaded or baseline.scorer_files or baseline.loaded_is_complete:
        return changed
    # It may be of a release that kept no list.
    references = declared.references(declared.scorer_code)
    for name in names - declared.scorer_code:
        is_input = references.spells_out(name) and references.may_read(name)
        if is_input and not references.is_output(name):
            changed.append(name)
    return changed
