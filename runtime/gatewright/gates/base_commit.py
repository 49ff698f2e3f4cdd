"""The bar that the base commit sets, and whether a change lowers it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gatewright.compiler.load import load_manifests
from gatewright.compiler.paths import ROOT_MANIFEST
from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.problems import Problems
from gatewright.gates.baseline import Baseline, parse_baseline
from gatewright.runtime.git import commit_of, git
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.gate import GateManifest

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_NOT_RULES = {"description", "budget"}
_STRICTER_WHEN_HIGHER = {"false_alarm_rate", "max_trials", "baseline_trials"}
_STRICTER_WHEN_LOWER = {"tolerance", "drop_to_catch"}


@dataclass(frozen=True)
class Bar:
    """What a target is held to."""

    rules: GateManifest
    baseline: Baseline | None

    @property
    def fingerprint(self) -> str:
        rules = self.rules.model_dump(exclude_defaults=True, exclude=_NOT_RULES)
        baseline = self.baseline and self.baseline.model_dump(mode="json", exclude_defaults=True)
        return fingerprint([rules, baseline])

    def accepted_over(self, base: "Bar") -> str | None:
        """The reason given for replacing exactly `base` with exactly this."""
        if not (self.baseline and (acceptance := self.baseline.acceptance)):
            return None
        bare = Bar(self.rules, self.baseline.model_copy(update={"acceptance": None}))
        holds = (acceptance.replaces, acceptance.accepts) == (base.fingerprint, bare.fingerprint)
        return acceptance.reason if holds else None


class BaseCommit:
    def __init__(self, plan: Plan, ref: str | None) -> None:
        """`ref`, or else the merge base with the default branch."""
        self._plan = plan
        commit = _merge_base(plan.root) if ref is None else commit_of(plan.root, ref)
        if commit is None:
            message = "found no default branch" if ref is None else f"`{ref}` is not a commit here"
            hint = "name a commit of this repository with --base; fetch it if the clone is shallow"
            raise BadInput(Diagnostic(Code.GIT, message, hint))
        self.commit = commit
        self._rules = self._read_rules()

    def bar(self, gate: Gate) -> Bar | None:
        """None for a gate that is new."""
        baseline = self.baseline(gate)
        if gate.id not in self._rules and baseline is None:
            return None
        # Manifests that the base commit cannot load do not free a change from its baseline.
        return Bar(self._rules.get(gate.id, gate.rules), baseline)

    def baseline(self, gate: Gate) -> Baseline | None:
        name = gate.baseline_file.relative_to(self._plan.repository).as_posix()
        content = git(self._plan.repository, "cat-file", "blob", f"{self.commit}:{name}")
        try:
            return None if content is None else parse_baseline(content, gate.baseline_file)
        except BadInput:
            # Otherwise no pull request could mend it.
            return None

    def _read_rules(self) -> dict[str, GateManifest]:
        repository = self._plan.repository
        with tempfile.TemporaryDirectory(prefix="gatewright-") as name:
            copy, env = Path(name).resolve() / "tree", {"GIT_INDEX_FILE": str(Path(name, "index"))}
            git(repository, "read-tree", self.commit, env=env)
            files = git(repository, "ls-files", "-z", "*.yaml", "*.yml", env=env)
            export = "checkout-index", "-z", "--stdin", f"--prefix={copy}/"
            if files is None or git(repository, *export, input=files, env=env) is None:
                message = f"cannot read the manifests of {self.commit[:12]}"
                raise BadInput(Diagnostic(Code.GIT, message, "fetch that commit in full"))
            root = copy / self._plan.root.relative_to(repository)
            if not (root / ROOT_MANIFEST).is_file():
                return {}
            gates = load_manifests(root, copy, Problems()).gates
        return {gate.manifest.id: gate.manifest for gate in gates}


def _merge_base(folder: Path) -> str | None:
    found = (git(folder, "merge-base", "HEAD", branch) for branch in _DEFAULT_BRANCHES)
    return next((commit.decode().strip() for commit in found if commit), None)


def loosened(base: GateManifest, head: GateManifest) -> Iterator[str]:
    """The keys of `head` that ask for less than, or for something other than, those of `base`."""
    for key, old in base:
        new = getattr(head, key)
        if old != new and key not in _NOT_RULES and not _is_stricter(key, old, new):
            yield key


def _is_stricter(key: str, old: Any, new: Any) -> bool:
    if isinstance(old, list):
        return set(old) <= set(new)
    if isinstance(old, dict):
        return all(new.get(k, -1) >= floor for k, floor in old.items())
    if key.startswith(("min_", "require_")) or key in _STRICTER_WHEN_HIGHER:
        return old is None or (new is not None and new > old)
    if key.startswith("max_") or key in _STRICTER_WHEN_LOWER:
        return old is None or (new is not None and new < old)
    return (key, new) == ("on_inconclusive", "fail")
