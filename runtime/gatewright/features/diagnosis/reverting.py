"""Putting edits of a target back as they were, in a scratch copy of the repository."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gatewright.compiler.plan import Install, Plan, Target
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.repository.submodules import FileChange
from gatewright.features.diagnosis.versions import (
    TargetVersion,
    copy_project,
    load_copied_plan,
    target_of_run,
)
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.surfaces import declared_files
from gatewright.runtime.running.arms import Arm
from gatewright.runtime.running.copies import OtherLocks, RepositoryCopy

_MOST_NAMED_IN_AN_ARM = 3


@dataclass(frozen=True, eq=False)
class Suspect:
    """One edit that can be put back: a surface, or another file under the name `file:PATH`."""

    surface: str
    change: FileChange
    # The changed files that hold it, from the repository's root.
    files: tuple[str, ...]
    # What has its old form. None if nothing was found that does.
    version: TargetVersion | None
    # False for a file that the agent is not known to read.
    is_likely: bool = True
    # The old form of a file that had another name then.
    old_file: Path | None = None


class Reverter:
    """Makes the arms of a blame. They run from a copy, so the user's files are never touched."""

    def __init__(self, stored: StoredRun) -> None:
        # It removes itself when the reverter is gone, or the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        scratch = Path(self._scratch.name).resolve()
        copy_project(stored, scratch / "now")
        # That of the copy.
        self.plan = load_copied_plan(stored.plan, scratch / "now")
        self._target = target_of_run(self.plan, stored.run)

    def arm(self, suspects: Sequence[Suspect]) -> Arm:
        """Return the arm that runs the target from the copy, with these suspects put back."""
        target = self._target
        old_files: dict[Path, Path | None] = {}
        locks = OtherLocks(self.plan, installs=())
        for suspect in suspects:
            if suspect.old_file:
                old_files[self.plan.repository / suspect.files[0]] = suspect.old_file
            elif suspect.version:
                reversion = _SurfaceReversion(self.plan, target, suspect.surface, suspect.version)
                target = target.with_parts(reversion.revert_part)
                old_files |= reversion.old_files
                if reversion.old_installs:
                    installs = [*locks.installs, *reversion.old_installs]
                    locks = OtherLocks(suspect.version.plan, installs)
        copy = RepositoryCopy(self.plan, old_files, locks)
        if not suspects:
            return Arm("control", target, copy)
        is_few = len(suspects) <= _MOST_NAMED_IN_AN_ARM
        names = ", ".join(each.surface for each in suspects) if is_few else f"{len(suspects)} edits"
        name = f"{names} reverted"
        return Arm(name, replace(target, arm=name), copy)

    def files_of(self, surface: str, version: TargetVersion) -> set[str]:
        """Return the files that hold a surface now or in `version`, from the repository's root."""
        reversion = _SurfaceReversion(self.plan, self._target, surface, version)
        reverted = self._target.with_parts(reversion.revert_part)
        dropped = _declared_files(self._target) - _declared_files(reverted)
        return set(map(self.plan.name, dropped.union(reversion.old_files)))

    def has_own_copy_of(self, name: str) -> bool:
        """Return whether a file of the copy can be replaced, and is not reached through a link."""
        file = self.plan.repository / name
        is_folder = file.is_dir() and not file.is_symlink()
        return real_path(file.parent).is_relative_to(self.plan.repository) and not is_folder


def _declared_files(target: Target) -> set[Path]:
    return {file for part in target.parts for file in declared_files(part)}


class _SurfaceReversion:
    """Reverts one surface in a target's parts, and notes the files that must change with it."""

    def __init__(self, plan: Plan, target: Target, surface: str, version: TargetVersion) -> None:
        self._plan = plan
        self._surface = surface
        self._version = version
        self._owner = target.owner_of(surface)
        old_parts = (part for part in version.target.parts if part.id == self._owner.part_id)
        self._old = next(old_parts, version.target)
        # The old forms of files, by their paths in the copy. None is for one that was absent.
        self.old_files: dict[Path, Path | None] = {}
        # For a lock, those that filled its environment.
        self.old_installs: list[Install] = []

    def revert_part(self, part: Target) -> Target:
        """Return a part of the target with the surface as it was, if the part has that surface."""
        kind = self._owner.kind
        old = self._old
        if kind in ("code", "file"):
            return self._with_old_file(part)
        if kind == "lock":
            self._revert_lock(part)
            return part
        if part.id != self._owner.part_id:
            return part
        if kind == "prompt":
            return self._with_old_prompt(part)
        if kind == "model":
            return replace(part, model=old.model, endpoint=old.endpoint)
        if kind == "stub":
            return replace(part, settings=replace(part.settings, stub=old.settings.stub))
        if kind in ("agent", "workload"):
            return self._with_old_settings(part)
        if kind.startswith("attachment"):
            attachments = tuple(attachment._replace(files=()) for attachment in old.attachments)
            return replace(part, attachments=attachments)
        return self._with_old_capability(part)

    def _with_old_file(self, part: Target) -> Target:
        old_file = self._version.plan.root / self._surface.partition(":")[2]
        self._restore([old_file])
        if old_file.is_file():
            return part
        absent = self._in_copy(old_file)
        return replace(part, files=tuple(file for file in part.files if file != absent))

    def _revert_lock(self, part: Target) -> None:
        """Note the installs that the lock's environment had, which may be of another tool."""
        old_installs = self._version.target.installs
        lock = Path(os.path.normpath(self._plan.root / self._surface.partition(":")[2]))
        environments = {install.environment for install in part.installs if install.lock == lock}
        for old in old_installs:
            if old.lock and self._in_copy(old.lock) == lock:
                environments.add(self._in_copy(old.environment))
                self._restore([old.lock, *(file for file in old.files if file.suffix == ".txt")])
        for old in old_installs:
            if self._in_copy(old.environment) in environments and old not in self.old_installs:
                self.old_installs.append(old)

    def _with_old_prompt(self, part: Target) -> Target:
        name = self._owner.name
        prompts = {key: prompt for key, prompt in part.prompts.items() if key != name}
        old_prompt = self._old.prompts.get(name)
        if old_prompt:
            prompts[name] = replace(old_prompt, file=None)
            if old_prompt.file:
                self._restore([old_prompt.file])
        return replace(part, prompts=prompts)

    def _with_old_settings(self, part: Target) -> Target:
        """Return the part with its old settings, apart from the stub, which is another surface."""
        old = self._old
        # An entry file that still exists is a surface of its own too.
        self._restore(file for file in old.entry_files if not self._in_copy(file).exists())
        return replace(
            part,
            settings=replace(old.settings, stub=part.settings.stub),
            graph=old.graph,
            entry_files=tuple(map(self._in_copy, old.entry_files)),
        )

    def _with_old_capability(self, part: Target) -> Target:
        reverted = (self._owner.kind, self._owner.name)
        capabilities = [
            capability
            for capability in part.capabilities
            if (capability.kind, capability.name) != reverted
        ]
        for old in self._old.capabilities:
            if (old.kind, old.name) == reverted:
                self._restore(old.files)
                files = tuple(map(self._in_copy, old.files))
                furnishings = tuple(
                    each._replace(file=self._in_copy(each.file)) for each in old.furnishings
                )
                capabilities.append(replace(old, files=files, furnishings=furnishings))
        return replace(part, capabilities=tuple(capabilities))

    def _restore(self, old_files: Iterable[Path]) -> None:
        for file in old_files:
            self.old_files[self._in_copy(file)] = file if os.path.lexists(file) else None

    def _in_copy(self, old_file: Path) -> Path:
        """Return the path in the copy of one of the old version's files."""
        return self._plan.repository / self._version.plan.name(old_file)
