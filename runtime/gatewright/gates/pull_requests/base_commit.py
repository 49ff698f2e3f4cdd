"""The commit that a change is measured against."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from gatewright.compiler.loading.load import Manifests, load_manifests
from gatewright.compiler.plan import Gate, Plan, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.files import generated_from
from gatewright.compiler.repository.git import short_hash
from gatewright.compiler.repository.paths import BASELINES, ROOT_MANIFEST, real_path
from gatewright.compiler.repository.submodules import FileChange, changed_files
from gatewright.compiler.resolving.gates import baseline_file, gate_rules
from gatewright.compiler.resolving.resolve import load_plan, resolve_targets_alone
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, parse_baseline
from gatewright.gates.pull_requests.base_locks import ProjectCopy, may_change_locks, other_locks
from gatewright.runtime.records.locks import Locks, without_locks
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.gate import GateManifest
from gatewright.spec.project import ProjectManifest

_LFS_POINTER = b"version https://git-lfs"


class _LoadedRules(NamedTuple):
    by_gate: dict[str, GateManifest]
    # Whether the manifests loaded without an error, so that no gate can be missing.
    is_complete: bool
    manifests: Manifests


class _ReadBaseline(NamedTuple):
    """What the commit has for a gate's baseline. With neither field, it has no such file."""

    baseline: Baseline | None = None
    # Why the file cannot be read.
    problem: str | None = None


class BaseCommit:
    """The gates, baselines and files of the base commit, each read when it is first needed."""

    def __init__(self, plan: Plan, ref: str | None) -> None:
        """Open the commit `ref`, or else the merge base with the default branch."""
        self._head = plan
        self._copy = CommitCopy(plan.repository, ref)
        self._tree = self._copy.tree
        self.commit = self._copy.commit
        self._copy.export("*.yaml", "*.yml")
        self._root = self._find_project()
        self._baselines: dict[str, _ReadBaseline] = {}

        loaded = _LoadedRules({}, is_complete=True, manifests=Manifests())
        if self._has_manifest(self._root):
            loaded = self._load_rules(self._root)
        self._manifests = loaded.manifests
        # The rules of each gate, by its id. Those of an unreadable gate are the defaults.
        self.rules = loaded.by_gate
        self.unreadable_gates: set[str] = set()
        if not loaded.is_complete:
            for rules in list(self._stand_in_rules()):
                self.rules[rules.id] = rules
                self.unreadable_gates.add(rules.id)

    @property
    def short_commit(self) -> str:
        """Return the commit's hash as the commands in messages give it."""
        return short_hash(self.commit)

    def bar(self, gate_id: str, own_rules: GateManifest | None = None) -> Bar | None:
        """Return the bar of a gate, or None for a gate that is new.

        If the commit has only a baseline of that name, `own_rules` go with that baseline.
        """
        baseline = self.baseline(gate_id)
        rules = self.rules.get(gate_id)
        if rules is None and (baseline or self.baseline_problem(gate_id)):
            rules = own_rules
        if rules is None:
            return None
        surfaces = self._surfaces(gate_id, baseline)
        return Bar(rules, baseline, surfaces, self.short_commit, self._locks(gate_id))

    def gate(self, gate_id: str) -> Gate | None:
        """Return a gate of the commit. The first call is slow, as it copies the whole commit."""
        return self.plan.gates.get(gate_id) if self.plan else None

    def target(self, target_id: str) -> Target | None:
        """Return an agent or a workload for its settings alone. Its files may be missing."""
        if target_id in self._targets:
            return self._targets[target_id]
        return self.plan.targets.get(target_id) if self.plan else None

    @property
    def head(self) -> Plan:
        """Return the project as the change has it."""
        return self._head

    @cached_property
    def manifest_names(self) -> frozenset[str]:
        """Return the manifest files of the commit, from the repository's root."""
        return frozenset(file.relative_to(self._tree).as_posix() for file in self._manifests.files)

    @property
    def project(self) -> ProjectManifest:
        """Return the Project's settings, whose paths start at the project's folder."""
        declared = self._manifests.project
        return declared.manifest if declared else ProjectManifest(kind="Project")

    def baseline(self, gate_id: str) -> Baseline | None:
        """Return a gate's baseline, or None if it has none that can be read."""
        return self._read_baseline(gate_id).baseline

    def baseline_problem(self, gate_id: str) -> str | None:
        """Return why a gate's baseline cannot be read, if the commit has one that cannot."""
        return self._read_baseline(gate_id).problem

    def file(self, name: str) -> Path | None:
        """Return a copy of a file, named from the project's folder, if it can be read."""
        try:
            return self._copy.export_file(self._root / name)
        except BadInput:
            return None

    def folder(self, folder: Path) -> Path:
        """Return a copy of a folder of the project, with those of its files that can be read."""
        return self._copy.export_folder(self._root / folder.relative_to(self._head.root))

    def read(self, file: Path) -> bytes | None:
        """Return what the commit has in place of a file of the project, if it can be read."""
        copy = self.file(file.relative_to(self._head.root).as_posix())
        return copy.read_bytes() if copy else None

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        """Return every path that differs in the working tree, from the repository's root."""
        return changed_files(self._head.repository, self.commit)

    @cached_property
    def plan(self) -> Plan | None:
        """Return the project in a copy of the whole commit, or None if it does not load."""
        if not self._has_manifest(self._root):
            return None
        try:
            self._copy.export()
            return load_plan(self._root, self._tree, checkout=self._head)
        except BadInput:
            return None

    @cached_property
    def _targets(self) -> dict[str, Target]:
        return resolve_targets_alone(self._manifests, self._root)

    def _read_baseline(self, gate_id: str) -> _ReadBaseline:
        if gate_id not in self._baselines:
            read = self._parse_baseline(gate_id)
            if read.problem:
                # Its filter may run a script of the commit, which was not yet in the copy.
                self._copy.export_what_can_be()
                read = self._parse_baseline(gate_id)
            self._baselines[gate_id] = read
        return self._baselines[gate_id]

    def _parse_baseline(self, gate_id: str) -> _ReadBaseline:
        try:
            file = self._copy.export_file(baseline_file(self._root, gate_id))
            if file is None:
                return _ReadBaseline()
            content = file.read_bytes()
            if content.startswith(_LFS_POINTER):
                return _ReadBaseline(problem="it is a pointer of Git LFS")
            return _ReadBaseline(parse_baseline(content, file))
        except BadInput as error:
            message = error.diagnostics[0].message.removeprefix("cannot read the baseline: ")
            return _ReadBaseline(problem=" ".join(message.split()))

    def _has_manifest(self, folder: Path) -> bool:
        """Return whether the commit has a root manifest there, be it only a link to one."""
        return os.path.lexists(folder / ROOT_MANIFEST)

    def _surfaces(self, gate_id: str, baseline: Baseline | None) -> dict[str, str] | None:
        """Return those of its target, if they tell whether an old baseline's agent is unchanged."""
        own_gate = self._head.gates.get(gate_id)
        if not (baseline and baseline.is_from_0_1 and own_gate):
            return None
        if _surfaces_of(self._head, own_gate) == baseline.surfaces:
            return None
        base_gate = self.gate(gate_id)
        if not (self.plan and base_gate):
            return None
        return _surfaces_of(self.plan, base_gate)

    def _locks(self, gate_id: str) -> Locks | None:
        """Return those of the gate's target, if the change has other ones."""
        own_gate = self._head.gates.get(gate_id)
        if own_gate is None or not may_change_locks(self._head, own_gate.target, self.changes):
            return None
        base_gate = self.gate(gate_id)
        copy = ProjectCopy(self._root, self._tree, base_gate.target if base_gate else None)
        return other_locks(self._head, own_gate.target, copy, self.changes)

    def _find_project(self) -> Path:
        """Return the project's folder in the copy: where it is now, or where it was moved from."""
        same_folder = self._tree / self._head.name(self._head.root)
        if self._has_manifest(same_folder):
            return same_folder

        def gates_in_common(folder: Path) -> int:
            return len(self._load_rules(folder).by_gate.keys() & self._head.gates)

        return max(self._former_folders(), key=gates_in_common, default=same_folder)

    def _former_folders(self) -> list[Path]:
        """Return the projects that the change removes, and the one that its workflow was of."""
        paths = [path for path, change in self.changes.items() if change == "removed"]
        workflow = self._tree / self._head.name(self._head.workflow_file())
        workflow_source = generated_from(workflow.read_bytes()) if workflow.is_file() else None
        if workflow_source:
            paths.insert(0, workflow_source)

        folders = []
        for path in paths:
            file = real_path(self._tree / path)
            if file.name == ROOT_MANIFEST and file.is_relative_to(self._tree) and file.is_file():
                folders.append(file.parent)
        return folders

    def _load_rules(self, root: Path) -> _LoadedRules:
        loaded = self._load_exported_rules(root)
        if loaded.is_complete:
            return loaded
        # The manifests may include files of another suffix, which have not been exported.
        self._copy.export_what_can_be()
        return self._load_exported_rules(root)

    def _load_exported_rules(self, root: Path) -> _LoadedRules:
        problems = Problems()
        manifests = load_manifests(root, self._tree, problems)
        rules = {gate.manifest.id: gate_rules(gate, root) for gate in manifests.gates}
        try:
            problems.finish()
        except BadInput:
            return _LoadedRules(rules, is_complete=False, manifests=manifests)
        # A manifest that has lost its content loads without an error.
        is_complete = all(file.read_bytes().strip() for file in manifests.files)
        return _LoadedRules(rules, is_complete, manifests)

    def _stand_in_rules(self) -> Iterator[GateManifest]:
        """Yield default rules for each gate that has a baseline, but no manifest that loads."""
        for file in self._copy.files_in(self._root / BASELINES):
            gate_id = file.stem
            if file.suffix != ".json" or gate_id in self.rules:
                continue
            rules: dict[str, object] = {"kind": "Gate", "id": gate_id}
            baseline = self.baseline(gate_id)
            if baseline:
                rules["target"] = baseline.target
                rules["eval"] = baseline.eval
                rules["deterministic"] = all(case.trials == 1 for case in baseline.cases.values())
            elif gate_id in self._head.gates:
                # The problem with its baseline asks for an acceptance already.
                continue
            else:
                rules |= {"target": gate_id, "eval": gate_id}
            with suppress(ValidationError):
                yield GateManifest.model_validate(rules)


def _surfaces_of(plan: Plan, gate: Gate) -> dict[str, str]:
    return without_locks(read_surfaces(gate.target, plan.root, plan.repository).fingerprints)
