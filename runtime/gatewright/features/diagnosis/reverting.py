"""Putting one surface of a target back as it was, in a scratch copy of the repository."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Install, Plan, Target
from gatewright.features.diagnosis.versions import (
    TargetHistory,
    TargetVersion,
    copy_project,
    load_copied_plan,
    target_of_run,
)
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.running.arms import Arm
from gatewright.runtime.running.copies import (
    OtherLocks,
    RepositoryCopy,
    read_if_present,
    replace_file,
)


class Reverter:
    """Makes the arms of a blame. They run from a copy, so the user's files are never touched."""

    def __init__(self, stored: StoredRun, history: TargetHistory) -> None:
        # It removes itself when the reverter is gone, or the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        scratch = Path(self._scratch.name).resolve()
        copy_project(stored, scratch / "now")
        # That of the copy.
        self.plan = load_copied_plan(stored.plan, scratch / "now")
        self.history = history
        self._target = target_of_run(self.plan, stored.run)
        self._current_packages = OtherLocks(self.plan, installs=())

    def unchanged_arm(self) -> Arm:
        """Return the arm that runs the target from the copy, with nothing reverted."""
        return Arm("control", self._target, RepositoryCopy(self.plan, locks=self._current_packages))

    def reverted_arm(self, surface: str, version: TargetVersion) -> Arm:
        """Return the arm that runs the target with this surface as `version` has it."""
        reversion = _SurfaceReversion(self.plan, self._target, surface, version)
        target = self._target.with_parts(reversion.revert_part)
        name = f"{surface} reverted"
        locks = OtherLocks(version.plan, reversion.old_installs)
        copy = RepositoryCopy(self.plan, reversion.old_files, locks)
        return Arm(name, replace(target, arm=name), copy)

    def restore_module(self, surface: str, version: TargetVersion) -> None:
        """Put a deleted module back into the copy, for the old code that imports it."""
        name = surface.partition(":")[2]
        replace_file(self.plan.root / name, (version.plan.root / name).read_bytes())


class _SurfaceReversion:
    """Reverts one surface in a target's parts, and notes the files that must change with it."""

    def __init__(self, plan: Plan, target: Target, surface: str, version: TargetVersion) -> None:
        self._plan = plan
        self._surface = surface
        self._version = version
        self._owner = target.owner_of(surface)
        old_parts = (part for part in version.target.parts if part.id == self._owner.part_id)
        self._old = next(old_parts, version.target)
        # The old content of files, by their paths in the copy. None is for one that was absent.
        self.old_files: dict[Path, bytes | None] = {}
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
            self.old_files[self._in_copy(file)] = read_if_present(file)

    def _in_copy(self, old_file: Path) -> Path:
        """Return the path in the copy of one of the old version's files."""
        return self._plan.repository / self._version.plan.name(old_file)
