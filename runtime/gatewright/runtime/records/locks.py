"""The locks of a target as results keep them: each is a surface, with the versions in it."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pydantic import Field

from gatewright.compiler.plan import Install, Target
from gatewright.compiler.repository.paths import relative_path
from gatewright.runtime.records.base import Record
from gatewright.spec.coding_agents import CODING_PROGRAMS
from gatewright.spec.fingerprint import fingerprint

# A lock's surface is this, and then its path from the project's root.
LOCK_PREFIX = "lock:"
# Those that stand for the installed version of a coding agent.
PROGRAM_SURFACES = frozenset(LOCK_PREFIX + adapter for adapter in CODING_PROGRAMS)


class LockedVersions(Record):
    """What one lock installs. It is kept so that a bump can be named without git's history."""

    fingerprint: str
    is_parsed: bool = Field(True, description="If false, only its bytes were fingerprinted.")
    direct: dict[str, str] = Field({}, description="What the project lists or the code imports.")
    indirect: dict[str, str] = {}


# By the name of each lock's surface.
Locks = dict[str, LockedVersions]


def read_locks(
    installs: Iterable[Install],
    root: Path,
    repository: Path,
    imported_modules: Collection[str] = (),
) -> Locks:
    """Read the lock of each install that has one."""
    locks: Locks = {}
    with_a_lock = [install for install in installs if install.lock]
    if not with_a_lock:
        return locks
    # Imported late, since many a project has no lock.
    from gatewright.runtime.locks.direct import direct_packages
    from gatewright.runtime.locks.reading import read_lock

    for install in with_a_lock:
        lock = read_lock(install, repository)
        assert lock is not None
        direct = direct_packages(install, imported_modules)
        versions = lock.versions.items()
        locks[lock_surface(install.files[0], root)] = LockedVersions(
            fingerprint=lock.fingerprint,
            is_parsed=lock.packages is not None,
            direct={name: version for name, version in versions if name in direct},
            indirect={name: version for name, version in versions if name not in direct},
        )
    return locks


def program_locks(target: Target, root: Path, repository: Path, locks: Locks) -> Locks:
    """Return the version of each coding agent that is in none of these locks, as a lock of one."""
    added = {}
    locked = {name for lock in locks.values() for name in lock.direct | lock.indirect}
    for part in target.parts:
        program = part.settings.program
        if program is None or program.package in locked:
            continue
        from gatewright.runtime.setup.coding_program import find_coding_program

        installed = find_coding_program(part, root, repository)
        version = installed.version if installed else None
        if version:
            added[LOCK_PREFIX + part.settings.adapter] = LockedVersions(
                fingerprint=fingerprint(version), direct={program.package: version}
            )
    return added


def files_read_for(install: Install, repository: Path) -> set[Path]:
    """Return an install's own files, with the lists and archives that its lock names."""
    if install.tool != "pip":
        return set(install.files)
    from gatewright.runtime.locks.reading import read_lock

    lock = read_lock(install, repository)
    return {*install.files, *(lock.files if lock else ())}


def lock_surface(lock: Path, root: Path) -> str:
    """Return the name of a lock's surface, such as `lock:crew/uv.lock`."""
    return LOCK_PREFIX + relative_path(lock, root).removeprefix("./")


def lock_fingerprints(locks: Mapping[str, LockedVersions]) -> dict[str, str]:
    """Return the surfaces that the locks are."""
    return {surface: lock.fingerprint for surface, lock in locks.items()}


def without_locks(surfaces: Mapping[str, str]) -> dict[str, str]:
    """Return the surfaces that results from before locks were surfaces have too."""
    return {name: value for name, value in surfaces.items() if not name.startswith(LOCK_PREFIX)}
