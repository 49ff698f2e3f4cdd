"""The commit that a change is measured against."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from gatewright.compiler.loading.load import load_manifests
from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.files import generated_from
from gatewright.compiler.repository.git import git_or_refuse
from gatewright.compiler.repository.paths import BASELINES, ROOT_MANIFEST, real_path
from gatewright.compiler.resolving.gates import baseline_file, gate_rules
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, parse_baseline
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.gate import GateManifest

FileChange = Literal["added", "removed", "edited"]

# By the letters of `git diff --name-status`. Any other is an edit.
_CHANGES: dict[str, FileChange] = {"A": "added", "D": "removed"}
_SHORT_COMMIT_CHARACTERS = 12


class _LoadedRules(NamedTuple):
    by_gate: dict[str, GateManifest]
    # Whether the manifests loaded without an error, so that no gate can be missing.
    is_complete: bool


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

        loaded = _LoadedRules({}, is_complete=True)
        if (self._root / ROOT_MANIFEST).is_file():
            loaded = self._load_rules(self._root)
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
        return self.commit[:_SHORT_COMMIT_CHARACTERS]

    def bar(self, gate_id: str, own_rules: GateManifest | None = None) -> Bar | None:
        """Return the bar of a gate, or None for a gate that is new.

        If the commit has only a baseline of that name, `own_rules` go with that baseline.
        """
        baseline = self.baseline(gate_id)
        rules = self.rules.get(gate_id)
        if rules is None and baseline:
            rules = own_rules
        if rules is None:
            return None
        return Bar(rules, baseline, self._surfaces(gate_id, baseline))

    def gate(self, gate_id: str) -> Gate | None:
        """Return a gate of the commit. The first call is slow, as it copies the whole commit."""
        return self.plan.gates.get(gate_id) if self.plan else None

    def baseline(self, gate_id: str) -> Baseline | None:
        """Return a gate's baseline. A damaged one counts as none, or no change could mend it."""
        file = baseline_file(self._head.root, gate_id)
        try:
            content = self.read(file)
            return None if content is None else parse_baseline(content, file)
        except BadInput:
            return None

    def read(self, file: Path) -> bytes | None:
        """Return what the commit has in place of a file of the project, if anything."""
        in_copy = self._root / file.relative_to(self._head.root)
        path = in_copy.relative_to(self._tree).as_posix()
        request = f"{self.commit}:{path}\n".encode()
        reply = git_or_refuse(
            self._head.repository, "cat-file", "--batch", "--follow-symlinks", input=request
        )
        # A file comes as "HASH blob SIZE" and its content, each followed by a newline.
        header, _, content = reply.partition(b"\n")
        words = header.split()
        is_file = len(words) > 1 and words[1] == b"blob"
        return content.removesuffix(b"\n") if is_file else None

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        """Return every path that differs in the working tree, from the repository's root."""
        repository = self._head.repository
        diff = git_or_refuse(
            repository, "diff", "--name-status", "--no-renames", "-z", self.commit, "--"
        )
        untracked = git_or_refuse(repository, "ls-files", "-z", "--others", "--exclude-standard")

        changes: dict[str, FileChange] = {}
        for path in os.fsdecode(untracked).split("\0"):
            if path and "__pycache__" not in path:
                changes[path] = "added"
        fields = os.fsdecode(diff).split("\0")
        for status, path in zip(fields[::2], fields[1::2], strict=False):
            changes[path] = _CHANGES.get(status, "edited")
        return changes

    @cached_property
    def plan(self) -> Plan | None:
        """Return the project in a copy of the whole commit, or None if it does not load."""
        self._copy.export()
        if not (self._root / ROOT_MANIFEST).is_file():
            return None
        try:
            return load_plan(self._root, self._tree)
        except BadInput:
            return None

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

    def _find_project(self) -> Path:
        """Return the project's folder in the copy: where it is now, or where it was moved from."""
        same_folder = self._tree / self._head.name(self._head.root)
        if (same_folder / ROOT_MANIFEST).is_file():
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
        self._copy.export()
        return self._load_exported_rules(root)

    def _load_exported_rules(self, root: Path) -> _LoadedRules:
        problems = Problems()
        gates = load_manifests(root, self._tree, problems).gates
        rules = {gate.manifest.id: gate_rules(gate, root) for gate in gates}
        try:
            problems.finish()
        except BadInput:
            return _LoadedRules(rules, is_complete=False)
        return _LoadedRules(rules, is_complete=True)

    def _stand_in_rules(self) -> Iterator[GateManifest]:
        """Yield default rules for each gate that has a baseline, but no manifest that loads."""
        for file in sorted((self._root / BASELINES).glob("*.json")):
            gate_id = file.stem
            baseline = None if gate_id in self.rules else self.baseline(gate_id)
            if baseline is None:
                continue
            with suppress(ValidationError):
                yield GateManifest.model_validate(
                    {
                        "kind": "Gate",
                        "id": gate_id,
                        "target": baseline.target,
                        "eval": baseline.eval,
                        "deterministic": all(case.trials == 1 for case in baseline.cases.values()),
                    }
                )


def _surfaces_of(plan: Plan, gate: Gate) -> dict[str, str]:
    return read_surfaces(gate.target, plan.root, plan.repository).fingerprints
