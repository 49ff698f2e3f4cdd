"""Which packages have moved between two sets of locks."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.locks import LOCK_PREFIX, LockedVersions, Locks

_ARCHIVE = re.compile(r" \((archive \w+|local)\)")


class PackageChange(Record):
    """A package that was bumped, added or removed."""

    name: str
    # The lock file, from the project's root.
    lock: str
    # A version is null on the side that lacks the package.
    before: str | None
    after: str | None
    is_direct: bool

    def __str__(self) -> str:
        if self.before is None:
            return f"{self.name} {self.after} added"
        if self.after is None:
            return f"{self.name} {self.before} removed"
        return f"{self.name} {self.before} → {self.after}"


def package_changes(before: Locks, after: Locks) -> list[PackageChange]:
    """Return the packages that differ: the direct ones first, and of each kind the bumps.

    Locks that only one side has are compared with each other, as when one was moved or converted.
    """
    changes: list[PackageChange] = []
    for surface in before.keys() & after.keys():
        if before[surface].fingerprint != after[surface].fingerprint:
            changes += _changes(surface, [before[surface]], [after[surface]])
    removed = sorted(before.keys() - after.keys())
    added = sorted(after.keys() - before.keys())
    if removed or added:
        old_locks = [before[surface] for surface in removed]
        changes += _changes([*added, *removed][0], old_locks, [after[surface] for surface in added])
    return sorted(changes, key=_importance)


def _changes(
    surface: str, before: Sequence[LockedVersions], after: Sequence[LockedVersions]
) -> Iterator[PackageChange]:
    locks = [*before, *after]
    if not all(lock.is_parsed for lock in locks):
        return
    old = _versions(before)
    new = _versions(after)
    for name in old.keys() | new.keys():
        if old.get(name) != new.get(name):
            old_version, new_version = _shortened(old.get(name), new.get(name))
            yield PackageChange(
                name=name,
                lock=surface.removeprefix(LOCK_PREFIX),
                before=old_version,
                after=new_version,
                is_direct=any(name in lock.direct for lock in locks),
            )


def _versions(locks: Iterable[LockedVersions]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for lock in locks:
        versions |= lock.indirect | lock.direct
    return versions


def _shortened(before: str | None, after: str | None) -> tuple[str | None, str | None]:
    """Leave out that they are archives or folders, unless only that tells the two apart."""
    old = before and _ARCHIVE.sub("", before)
    new = after and _ARCHIVE.sub("", after)
    return (before, after) if old == new else (old, new)


def _importance(change: PackageChange) -> tuple[bool, bool, str, str]:
    is_bump = change.before is not None and change.after is not None
    return not change.is_direct, not is_bump, change.name, change.lock
