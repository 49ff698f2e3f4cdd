"""The commit that a change is measured against."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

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

_CHANGES: dict[str, FileChange] = {"A": "added", "D": "removed"}


class BaseCommit:
    def __init__(self, plan: Plan, ref: str | None) -> None:
        """`ref`, or else the merge base with the default branch."""
        self._head = plan
        self._copy = CommitCopy(plan.repository, ref)
        self.commit, self._tree = self._copy.commit, self._copy.tree
        self._copy.export("*.yaml", "*.yml")
        self._root = self._find_project()
        exists = (self._root / ROOT_MANIFEST).is_file()
        self.rules, is_sound = self._rules_at(self._root) if exists else ({}, True)
        self.unreadable = {} if is_sound else {rules.id: rules for rules in self._stand_ins()}
        self.rules |= self.unreadable

    def bar(self, gate: str, own: GateManifest | None = None) -> Bar | None:
        """None for a gate that is new, unless the base commit has a baseline of that name."""
        baseline = self.baseline(gate)
        rules = self.rules.get(gate) or (own if baseline else None)
        if rules is None:
            return None
        return Bar(rules, baseline, self._surfaces(gate, baseline))

    def _surfaces(self, id: str, baseline: Baseline | None) -> dict[str, str] | None:
        """Return those of its target, if they tell whether an old baseline's agent is unchanged."""
        head = self._head
        if not (baseline and baseline.is_from_0_1 and (now := head.gates.get(id))):
            return None
        if read_surfaces(now.target, head.root, head.repository).fingerprints == baseline.surfaces:
            return None
        if not (self.plan and (gate := self.gate(id))):
            return None
        return read_surfaces(gate.target, self.plan.root, self.plan.repository).fingerprints

    def gate(self, id: str) -> Gate | None:
        """Slow at first: it copies the whole commit."""
        return self.plan.gates.get(id) if self.plan else None

    def baseline(self, gate: str) -> Baseline | None:
        file = baseline_file(self._head.root, gate)
        # A damaged one counts as none, or no pull request could mend it.
        with suppress(BadInput):
            if (content := self.read(file)) is not None:
                return parse_baseline(content, file)
        return None

    def read(self, file: Path) -> bytes | None:
        """What the base commit has in place of a file of the project."""
        name = (self._root / file.relative_to(self._head.root)).relative_to(self._tree).as_posix()
        spec = f"{self.commit}:{name}\n".encode()
        found = git_or_refuse(
            self._head.repository, "cat-file", "--batch", "--follow-symlinks", input=spec
        )
        header, _, content = found.partition(b"\n")
        return content[:-1] if header.split()[1:2] == [b"blob"] else None

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        """Every path that differs in the working tree, from the repository's root."""
        repository = self._head.repository
        diff = git_or_refuse(
            repository, "diff", "--name-status", "--no-renames", "-z", self.commit, "--"
        )
        new = git_or_refuse(repository, "ls-files", "-z", "--others", "--exclude-standard")
        words = os.fsdecode(diff).split("\0")
        found = {
            n: _CHANGES.get(s, "edited") for s, n in zip(words[::2], words[1::2], strict=False)
        }
        untracked = (name for name in os.fsdecode(new).split("\0") if "__pycache__" not in name)
        return dict.fromkeys(filter(None, untracked), _CHANGES["A"]) | found

    @cached_property
    def plan(self) -> Plan | None:
        """The project in a copy of the whole commit. None if it does not load."""
        self._copy.export()
        with suppress(BadInput):
            if (self._root / ROOT_MANIFEST).is_file():
                return load_plan(self._root, self._tree)
        return None

    def _find_project(self) -> Path:
        """Where it is now, or else where this change moved it from."""
        head = self._head
        root = self._tree / head.name(head.root)
        if (root / ROOT_MANIFEST).is_file():
            return root
        gone = [name for name, change in self.changes.items() if change == "removed"]
        workflow = self._tree / head.name(head.workflow_file())
        owner = generated_from(workflow.read_bytes()) if workflow.is_file() else None
        folders = [
            file.parent
            for name in filter(None, [owner, *gone])
            if (file := real_path(self._tree / name)).name == ROOT_MANIFEST
            and file.is_relative_to(self._tree)
            and file.is_file()
        ]
        return max(
            folders, key=lambda f: len(self._rules_at(f)[0].keys() & head.gates), default=root
        )

    def _rules_at(self, root: Path) -> tuple[dict[str, GateManifest], bool]:
        """And whether the manifests are sound."""
        for is_last in (False, True):
            problems = Problems()
            gates = load_manifests(root, self._tree, problems).gates
            rules = {gate.manifest.id: gate_rules(gate, root) for gate in gates}
            with suppress(BadInput):
                problems.finish()
                return rules, True
            if not is_last:
                # They may include files of another suffix.
                self._copy.export()
        return rules, False

    def _stand_ins(self) -> Iterator[GateManifest]:
        """For the gates that have a baseline, and whose manifests do not load."""
        for file in sorted((self._root / BASELINES).glob("*.json")):
            if file.stem not in self.rules and (baseline := self.baseline(file.stem)):
                judged = {"target": baseline.target, "eval": baseline.eval}
                judged |= {"kind": "Gate", "id": file.stem}
                is_single = all(case.trials == 1 for case in baseline.cases.values())
                with suppress(ValidationError):
                    yield GateManifest.model_validate({**judged, "deterministic": is_single})
