"""Which changed files concern a gate that lists `watch`."""

import glob
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.paths import ROOT_MANIFEST, any_depth_glob
from gatewright.gates.approval import approval_file
from gatewright.gates.baselines.baseline import Baseline, read_replaceable_baseline
from gatewright.gates.baselines.recording_folders import folder_to_replay, own_folder, usual_folder
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.kinds import is_dependency_file, is_report
from gatewright.runtime.dependencies.loaded import changed_since, newly_importable, touched_by
from gatewright.runtime.dependencies.tree import WorkingTree


def changes_that_concern(
    plan: Plan,
    gate: Gate,
    watch: Collection[str],
    baseline: Baseline | None,
    changed: Mapping[str, str],
) -> list[str]:
    """Return the changed paths that the gate watches or depends on. Each says how it changed.

    `watch` is relative to the project. `baseline` is the base commit's, which no change can trim.
    """
    declared = DeclaredFiles.of(WorkingTree(plan), gate.target, gate.eval)
    unrelated = _files_of_other_environments(declared, baseline)
    project = plan.name(plan.root)
    unrelated -= set(matching_paths([_in_folder(project, each) for each in watch], unrelated))
    changed = {path: change for path, change in changed.items() if path not in unrelated}

    concerning = _declared_changes(declared, gate, watch, baseline, changed)
    paths_by_name = {declared.tree.name_from_git(path): path for path in changed}
    changes = {name: changed[path] for name, path in paths_by_name.items()}
    names = set(_changed_settings(declared, changes))
    if baseline:
        names.update(touched_by(changes, baseline.loaded))
        names.update(touched_by(changes, baseline.scorer_files))
        code = declared.surface_files.union(declared.scorer_code, baseline.loaded)
        names.update(newly_importable(declared.tree, changes, code))
    if changes and not (concerning or names or _knows_all_inputs(declared, gate, baseline)):
        names.update(_possible_inputs(declared, baseline, changes))
    return sorted(concerning.union(paths_by_name[name] for name in names))


def changes_beside_recordings(plan: Plan, gate: Gate, base: BaseCommit) -> Mapping[str, str]:
    """Return the changed paths, without what a refresh keeps for incremental checks.

    Those checks read the base commit's recordings, so new ones give them nothing to check.
    """
    folders = set()
    for other in plan.gates.values():
        if other.rules.incremental:
            folders |= {usual_folder(other), own_folder(other)}
    if gate.rules.may_be_replayed:
        folders.discard(folder_to_replay(gate))
    if not (folders or gate.rules.incremental):
        return base.changes

    left_out = set(matching_paths([plan.name(folder) for folder in folders], base.changes))
    before = base.baseline(gate.id)
    after = read_replaceable_baseline(gate.baseline_file)
    if before and after and before.with_recordings(after.recordings) == after:
        left_out.add(plan.name(gate.baseline_file))
    return {path: change for path, change in base.changes.items() if path not in left_out}


def _files_of_other_environments(declared: DeclaredFiles, baseline: Baseline | None) -> set[str]:
    """Return the Python locks, with their project files, that only other agents run on."""
    plan = declared.tree.plan
    own = declared.target.installs
    # A program such as a shell script may start Python in any environment.
    if declared.starts_untraced_programs or not any(each.language == "python" for each in own):
        return set()
    files: set[Path] = set()
    for install in plan.ci.installs:
        if install.language == "python":
            files.update(install.files)
    files.difference_update(file for install in own for file in install.files)
    files.difference_update(declared.surfaces.files)
    if baseline:
        files.difference_update(map(declared.tree.path, baseline.loaded | baseline.scorer_files))
    return set(map(plan.name, files))


def _declared_changes(
    declared: DeclaredFiles,
    gate: Gate,
    watch: Iterable[str],
    baseline: Baseline | None,
    changed: Collection[str],
) -> set[str]:
    """Return the changed paths that the manifests name, or that are or were surfaces."""
    plan = declared.tree.plan
    project = plan.name(plan.root)
    files = set(_known_inputs(declared, gate))
    for surface in baseline.surfaces if baseline else ():
        if surface.startswith(("code:", "file:")):
            files.add(_in_folder(project, surface.partition(":")[2]))

    patterns = [_in_folder(project, pattern) for pattern in watch]
    patterns += [*gate.sources, *gate.target.sources, *gate.eval.sources]
    patterns.append(plan.name(folder_to_replay(gate)))

    concerning = files.union(matching_paths(patterns, changed))
    # A submodule, or a link to a folder, shows as one path.
    for path in [*patterns, *files]:
        concerning.update(_folders_above(path))
    return concerning.intersection(changed)


def _changed_settings(declared: DeclaredFiles, changes: Iterable[str]) -> Iterator[str]:
    """Yield the dependency files and env files, of which some may be gone by now."""
    tree = declared.tree
    folders = tree.settings_folders(declared.surfaces.files)
    for name in changes:
        folder = PurePosixPath(name).parent
        if folder.name == "requirements":
            folder = folder.parent
        is_setting = is_dependency_file(name) or tree.is_env_file(name)
        if name in declared.settings or (is_setting and str(folder) in folders):
            yield name


def _knows_all_inputs(declared: DeclaredFiles, gate: Gate, baseline: Baseline | None) -> bool:
    """Return whether the baseline lists all that today's target and scorers load.

    A change that was merged without a refresh may have made them load more.
    """
    if baseline is None or not baseline.loaded_is_complete:
        return False
    current = (
        staleness(baseline, Fingerprints.of_files(declared.tree.plan, gate)).state == "current"
    )
    return current and not changed_since(declared.tree, baseline.loaded)


def _possible_inputs(
    declared: DeclaredFiles, baseline: Baseline | None, changes: Iterable[str]
) -> Iterator[str]:
    """Yield every changed file that the target or its scorers could read."""
    sources = set(declared.scorer_code)
    if baseline:
        sources.update(baseline.loaded, baseline.scorer_files)
    references = declared.references(filter(declared.tree.is_inside, sources))
    for name in filter(references.may_read, changes):
        if not is_report(declared.tree.path(name)):
            yield name


def matching_paths(patterns: Collection[str], paths: Iterable[str]) -> Iterator[str]:
    """Yield the paths that a pattern stands for, or that lie in a folder which it stands for."""
    literals = set(patterns)
    globs = [f"/{any_depth_glob(pattern)}" for pattern in patterns if glob.has_magic(pattern)]
    spec = GitIgnoreSpec.from_lines(globs)
    for path in paths:
        is_listed = path in literals or not literals.isdisjoint(_folders_above(path))
        if is_listed or spec.match_file(path):
            yield path


def covers(patterns: Collection[str], other: str) -> bool:
    """Return whether `patterns` surely stand for all that the pattern `other` does."""
    if not glob.has_magic(other):
        return any(matching_paths(patterns, [other])) or f"{other}/**" in patterns
    # A pattern that matches at any depth covers the same one at no depth.
    at_no_depth = {any_depth_glob(pattern).replace("**/", "") for pattern in patterns}
    if other in patterns or other in at_no_depth:
        return True
    folders = {"." if pattern == "**" else pattern.removesuffix("/**") for pattern in patterns}
    return not folders.isdisjoint(_folders_above(other))


def _known_inputs(declared: DeclaredFiles, gate: Gate) -> Iterator[str]:
    """Yield the files that a gate depends on, whatever it watches."""
    plan = declared.tree.plan
    files = [
        plan.root / ROOT_MANIFEST,
        gate.baseline_file,
        approval_file(plan, gate.eval),
        plan.workflow_file(),
        *declared.surfaces.files,
        *(file for install in gate.target.installs for file in install.files),
        *map(declared.tree.path, declared.scorer_code),
    ]
    yield from map(plan.name, files)
    for source in plan.ci.sources:
        yield source
        # Of a package's folder, only the file that says which other packages it needs counts.
        yield _in_folder(source, "pyproject.toml")


def _in_folder(folder: str, path: str) -> str:
    return posixpath.normpath(f"{folder}/{path}")


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents]
