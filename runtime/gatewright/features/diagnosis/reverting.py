"""Put one surface of a target back as it was, in a scratch copy of the repository."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Eval, Plan, Target
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.git import commit_of, git
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.arms import Arm
from gatewright.runtime.running.copies import (
    RepositoryCopy,
    copy_repository,
    read_if_present,
    replace_file,
)
from gatewright.spec.diagnostics import BadInput

_MOST_COMMITS = 8


@dataclass(frozen=True)
class SurfaceVersion:
    """The target as some commit, or some run's snapshot, has it."""

    name: str
    plan: Plan
    target: Target

    @cached_property
    def surfaces(self) -> Mapping[str, str]:
        return read_surfaces(self.target, self.plan.root, self.plan.repository).fingerprints


class Reverter:
    def __init__(self, examined: StoredRun, base: str | None) -> None:
        self._examined, self._base = examined, base
        # They remove themselves when the process ends.
        self._scratch = tempfile.TemporaryDirectory(prefix="gatewright-")
        self._commits: list[CommitCopy] = []
        self._found: list[SurfaceVersion] = []
        self._pending = self._versions()
        self.plan = self._loaded(self._copy("now"))
        self.target = self._target_in(self.plan)

    def version_with(self, surface: str, wanted: str | None) -> SurfaceVersion | None:
        """The first in which the surface has this fingerprint, or with None, is absent."""
        while True:
            for version in self._found:
                if version.surfaces.get(surface) == wanted:
                    return version
            if (further := next(self._pending, None)) is None:
                return None
            self._found.append(further)

    def unchanged(self) -> Arm:
        """Return the arm that runs the target from the copy, with nothing reverted."""
        return Arm("control", self.target, RepositoryCopy(self.plan))

    def bring_back(self, surface: str, version: SurfaceVersion) -> None:
        """A module that was deleted, for the old code that imports it."""
        name = surface.partition(":")[2]
        replace_file(self.plan.root / name, (version.plan.root / name).read_bytes())

    def reverted(self, surface: str, version: SurfaceVersion) -> Arm:
        """Return the arm that runs the target with this surface as `version` has it."""
        target, files = self._reverted(surface, version)
        name = f"{surface} reverted"
        old_files = {
            self.plan.repository / version.plan.name(file): read_if_present(file) for file in files
        }
        return Arm(name, replace(target, arm=name), RepositoryCopy(self.plan, old_files))

    def _reverted(self, surface: str, version: SurfaceVersion) -> tuple[Target, list[Path]]:
        """And the files of `version` that it needs."""
        owner, kind, name = self.target.owner_of(surface)
        old = next((part for part in version.target.parts if part.id == owner), version.target)
        files: list[Path] = []

        def here(paths: tuple[Path, ...]) -> tuple[Path, ...]:
            return tuple(self.plan.repository / version.plan.name(path) for path in paths)

        def revert(part: Target) -> Target:
            if kind in ("code", "file"):
                files.append(file := version.plan.root / surface.partition(":")[2])
                gone = () if file.is_file() else here((file,))
                return replace(part, files=tuple(f for f in part.files if f not in gone))
            if part.id != owner:
                return part
            if kind == "prompt":
                prompts = {key: each for key, each in part.prompts.items() if key != name}
                if was := old.prompts.get(name):
                    files.extend(filter(None, [was.file]))
                    prompts[name] = replace(was, file=None)
                return replace(part, prompts=prompts)
            if kind == "model":
                return replace(part, model=old.model, endpoint=old.endpoint)
            if kind == "stub":
                settings = replace(part.settings, stub=old.settings.stub)
                return replace(part, settings=settings)
            if kind in ("agent", "workload"):
                settings = replace(old.settings, stub=part.settings.stub)
                entry = here(old.entry_files)
                files.extend(
                    f for f, c in zip(old.entry_files, entry, strict=True) if not c.exists()
                )
                return replace(part, settings=settings, graph=old.graph, entry_files=entry)
            if kind.startswith("attachment"):
                return replace(
                    part, attachments=tuple(a._replace(files=()) for a in old.attachments)
                )
            others = [c for c in part.capabilities if (c.kind, c.name) != (kind, name)]
            for each in (c for c in old.capabilities if (c.kind, c.name) == (kind, name)):
                files.extend(each.files)
                others.append(replace(each, files=here(each.files)))
            return replace(part, capabilities=tuple(others))

        target = self.target.with_parts(revert)
        return target, files

    def _versions(self) -> Iterator[SurfaceVersion]:
        examined = self._examined
        plan, result = examined.plan, examined.result
        gate = plan.gates.get(result.id) if result else None
        log = gate and git(plan.root, "log", "-1", "--format=%H", "--", str(gate.baseline_file))
        likely = [result and result.base, "HEAD", log and log.decode().strip()]
        refs = [self._base] if self._base else [ref for ref in likely if ref]
        refs += [f"HEAD~{n}" for n in range(1, _MOST_COMMITS) if not self._base]
        commits = dict.fromkeys(commit_of(plan.root, ref) or self._base for ref in refs)
        for commit in filter(None, commits):
            self._commits.append(copy := CommitCopy(plan.repository, commit))
            copy.export()
            with suppress(BadInput):
                earlier = self._loaded(copy.tree)
                yield SurfaceVersion(f"commit {commit[:12]}", earlier, self._target_in(earlier))
        # Last, since a snapshot has lost anything that looked like a secret.
        if examined.before and (folder := examined.before.folder):
            with suppress(BadInput, OSError):
                shutil.copytree(folder / "snapshot", tree := self._copy("then"), dirs_exist_ok=True)
                earlier = self._loaded(tree)
                yield SurfaceVersion(f"run {folder.name}", earlier, self._target_in(earlier))

    def _copy(self, name: str) -> Path:
        plan, tree = self._examined.plan, Path(self._scratch.name).resolve() / name
        users: list[Target | Eval] = [*plan.targets.values(), *plan.evals.values()]
        named = {plan.repository / name for each in users for name in each.sources}
        surfaces = read_surfaces(self._target_in(plan), plan.root, plan.repository).files
        needed = {*named, *surfaces, *plan.manifest_files, *plan.env_files}
        copy_repository(plan, tree, filter(Path.is_file, needed))
        return tree

    def _loaded(self, tree: Path) -> Plan:
        plan = self._examined.plan
        return load_plan(tree / plan.name(plan.root), tree)

    def _target_in(self, plan: Plan) -> Target:
        run = self._examined.run
        return plan.target(run.target).with_prompt_variant(run.prompt_variant)
