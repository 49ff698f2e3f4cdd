"""The search for the modules and packs that manifests name and that are not in the project.

Each is looked for where it will run. An environment that is not built yet may come to have it,
so then nothing is refused, and a run says what is missing.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.packs import find_pack, installed_packs, pack_name
from gatewright.compiler.plan import Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.installed import (
    InstalledPackages,
    gatewright_packages,
    packages_of,
)
from gatewright.compiler.repository.interpreter import Interpreter, find_interpreter
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.entry_files import likely_slip
from gatewright.spec.agent import AgentManifest, TargetManifest
from gatewright.spec.diagnostics import Code, closest


class _Environment(NamedTuple):
    """Where some of the project's code runs."""

    interpreter: Interpreter
    packages: InstalledPackages
    # Whether what it lacks now will also be lacking when the code runs.
    is_settled: bool


@dataclass(frozen=True)
class Environments:
    """The environments of a project's targets."""

    manifests: Manifests
    targets: Mapping[str, Target]
    # The user's own checkout, which has the environments even if the manifests are in a copy.
    root: Path
    repository: Path
    is_copy: bool
    # Whether the project has a lock file or the like, from which to build a Python environment.
    has_installs: bool

    def check_modules(self) -> None:
        """Report each entry point whose module is neither in the project nor installed."""
        for target in self.manifests.targets:
            if target.paths.installed:
                _check_modules(target.paths, self._of_target(target.manifest.id))
        for eval in self.manifests.evals:
            if eval.paths.installed:
                _check_modules(eval.paths, self._of_eval(eval.manifest.id))

    def targets_with_pack_versions(self) -> dict[str, Target]:
        """Return the targets with the version of each pack. Report those that are missing."""
        if not any(target.packs for target in self.targets.values()):
            return dict(self.targets)
        for declared in self.manifests.targets:
            for part, place in _parts_of_packs(declared):
                environments = self._of_target(declared.manifest.id)
                _pack_version(part, place, environments, declared.paths.problems)
        return {id: target.with_parts(self._with_versions) for id, target in self.targets.items()}

    def scorer_version(self, eval_id: str, problems: Problems, part: str, place: Place) -> str:
        """Return the version of a scorer's pack. Report one that is missing."""
        return _pack_version(part, place, self._of_eval(eval_id), problems)

    def _with_versions(self, target: Target) -> Target:
        versions = {}
        for part in target.packs:
            found = find_pack(part, self._of(target).packages)
            versions[part] = found.version if found else ""
        return replace(target, packs=versions)

    def _of_target(self, id: str) -> list[_Environment]:
        """Return its own environment, and those that it has as a member of workloads."""
        parts = (part for target in self.targets.values() for part in target.parts)
        return [self._of(part) for part in parts if part.id == id]

    def _of_eval(self, id: str) -> list[_Environment]:
        """Return those of the targets that are gated on it, or else of all that could be run."""
        gates = (gate.manifest for gate in self.manifests.gates)
        gated_ids = {gate.target for gate in gates if gate.eval == id}
        gated = [target for target in self.targets.values() if target.id in gated_ids]
        targets = gated or self.targets.values()
        return [self._of(target) for target in targets] or [self._environment(None, os.environ)]

    def _of(self, target: Target) -> _Environment:
        return self._environment(target.settings.python, {**os.environ, **target.settings.env})

    def _environment(self, python: str | None, variables: Mapping[str, str]) -> _Environment:
        interpreter = find_interpreter(python, self.root, self.repository, variables)
        packages = packages_of(interpreter, self.root, variables)
        # Gatewright's own stands in until one is built, and another commit has a lock of its own.
        is_stand_in = self.is_copy or interpreter.reason == "gatewright"
        is_settled = packages.is_complete and not (is_stand_in and self.has_installs)
        return _Environment(interpreter, packages, is_settled)


def _check_modules(paths: Paths, environments: Sequence[_Environment]) -> None:
    for entrypoint, place, folder in paths.installed:
        module = entrypoint.partition(":")[0]
        top_level = module.partition(".")[0]
        if any(environment.packages.has_module(top_level) for environment in environments):
            continue
        message = f"there is no module `{module}`"
        slip = likely_slip(entrypoint, folder)
        if all(environment.is_settled for environment in environments):
            create = f"create {module.replace('.', '/')}.py in the project root"
            hint = slip or f"{create}, or install its package {_where(environments)}"
            paths.problems.error(Code.MISSING_FILE, place, message, hint)
        elif slip:
            paths.problems.warning(Code.MISSING_FILE, place, f"{message} yet", slip)


def _parts_of_packs(declared: Declared[TargetManifest]) -> Iterator[tuple[str, Place]]:
    manifest = declared.manifest
    if isinstance(manifest, AgentManifest) and manifest.pack:
        yield manifest.pack, declared.place / "pack"
    for index, attachment in enumerate(manifest.attachments):
        if attachment.pack:
            yield attachment.pack, declared.place / "attachments" / index / "pack"


def _pack_version(
    part: str, place: Place, environments: Sequence[_Environment], problems: Problems
) -> str:
    """Return the version in the first environment that has the pack. Report it if none has."""
    for environment in environments:
        found = find_pack(part, environment.packages)
        if found:
            return found.version

    pack = pack_name(part)
    places = [*(environment.packages for environment in environments), gatewright_packages()]
    meant = closest(pack, [name for packages in places for name in installed_packs(packages)])
    if all(environment.is_settled for environment in environments):
        hint = f"install its package {_where(environments)}, and list that in the project's lock"
        hint += " or in `ci.dependencies`"
        hint = f"did you mean `{meant}`?" if meant else hint
        problems.error(Code.BAD_PACK, place, f"no pack `{pack}` is installed", hint)
    else:
        hint = "build the agent's environment; until then, baselines that use it look stale"
        hint = f"did you mean `{meant}`?" if meant else hint
        problems.warning(Code.BAD_PACK, place, f"no pack `{pack}` is installed yet", hint)
    return ""


def _where(environments: Sequence[_Environment]) -> str:
    interpreter = environments[0].interpreter
    if interpreter.reason == "gatewright":
        return "in the agent's environment"
    return f"for {interpreter.executable}"
