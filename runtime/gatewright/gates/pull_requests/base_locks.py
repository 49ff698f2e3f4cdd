"""The locks that a target has in the base commit, which tell what a change itself bumps."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Plan, Target
from gatewright.runtime.dependencies.kinds import is_dependency_file
from gatewright.runtime.records.locks import (
    Locks,
    files_read_for,
    lock_fingerprints,
    lock_surface,
    read_locks,
)


class ProjectCopy(NamedTuple):
    """The project in a copy of the base commit."""

    root: Path
    repository: Path
    # None if the commit's manifests do not load.
    target: Target | None


def may_change_locks(plan: Plan, target: Target, changed: Collection[str]) -> bool:
    """Return whether any changed path could be a lock of the target, or could have been one."""
    own_files = {
        plan.name(file)
        for install in target.installs
        for file in files_read_for(install, plan.repository)
    }
    return any(path in own_files or is_dependency_file(path) for path in changed)


def other_locks(
    plan: Plan, target: Target, copy: ProjectCopy, changed: Collection[str]
) -> Locks | None:
    """Return the target's locks in the copy, or None if they install what the present ones do."""
    current = read_locks(target.installs, plan.root, plan.repository)
    counterparts = {
        install: install.moved(plan.repository, copy.repository) for install in target.installs
    }
    if copy.target:
        installs = list(copy.target.installs)
    else:
        installs = [each for each in counterparts.values() if each.lock and each.lock.is_file()]
    locks = read_locks(installs, copy.root, copy.repository)

    for install, counterpart in counterparts.items():
        is_missing = counterpart.lock and not counterpart.lock.exists()
        # The copy lacks what lies in a submodule, though the change has not added that.
        if install.lock and is_missing and plan.name(install.lock) not in changed:
            surface = lock_surface(install.lock, plan.root)
            locks[surface] = current[surface]
    return None if lock_fingerprints(locks) == lock_fingerprints(current) else locks
