"""Which changed files concern a gate that lists `watch`."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.paths import ROOT_MANIFEST, any_depth_glob
from gatewright.gates.approval import approval_file
from gatewright.runtime.gateway.recording.files import recordings_folder
from gatewright.runtime.records.surfaces import read_surfaces

_LOCK_FILE = re.compile(
    r".*[.-]lock(\.(json|ya?ml))?|pylock(\..+)?\.toml|(requirements|constraints).*\.txt|go\.sum"
)


def changes_that_concern(
    plan: Plan, gate: Gate, watch: Iterable[str], surfaces: Iterable[str], changed: Collection[str]
) -> list[str]:
    """Return the changed paths that the gate watches, or is known to depend on.

    `watch` is relative to the project. `surfaces` are the baseline's, whose files may be gone.
    """
    project = plan.name(plan.root)
    files = set(_known_inputs(plan, gate))
    for surface in surfaces:
        if surface.startswith(("code:", "file:")):
            files.add(_in_folder(project, surface.partition(":")[2]))

    patterns = [_in_folder(project, pattern) for pattern in watch]
    patterns += [*gate.sources, *gate.target.sources, *gate.eval.sources]
    patterns.append(plan.name(recordings_folder(plan.root, gate.target, gate.eval.id)))

    concerning = files.union(matching_paths(patterns, changed))
    # A submodule, or a link to a folder, shows as one path.
    for path in [*patterns, *files]:
        concerning.update(_folders_above(path))
    return [path for path in sorted(changed) if path in concerning or _is_lock_file(path, project)]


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


def _known_inputs(plan: Plan, gate: Gate) -> Iterator[str]:
    """Yield the files that a gate depends on, whatever it watches."""
    files = [
        plan.root / ROOT_MANIFEST,
        gate.baseline_file,
        approval_file(plan, gate.eval),
        plan.workflow_file(),
        *read_surfaces(gate.target, plan.root, plan.repository).files,
    ]
    yield from map(plan.name, files)
    for source in plan.ci.sources:
        yield source
        # Of a package's folder, only the file that says which other packages it needs counts.
        yield _in_folder(source, "pyproject.toml")


def _is_lock_file(path: str, project: str) -> bool:
    """Return whether the path pins dependencies, in the project's folder or any above it."""
    file = PurePosixPath(path)
    if not _LOCK_FILE.fullmatch(file.name):
        return False
    return PurePosixPath(project).is_relative_to(file.parent)


def _in_folder(folder: str, path: str) -> str:
    return posixpath.normpath(f"{folder}/{path}")


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents]
