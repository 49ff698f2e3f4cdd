"""Compare each contract with the base commit's, and check that it got the bump that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gatewright.compiler.definitions.definition import read_definition
from gatewright.compiler.loading.load import Manifests, load_manifests
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.features.skills.contracts.changes import ContractChange, contract_changes
from gatewright.features.skills.contracts.contract import (
    Contract,
    definition_contract,
    manifest_contract,
)
from gatewright.features.skills.contracts.pairing import pair_contracts
from gatewright.features.skills.contracts.semver import BUMP_SIZES, Bump, Version
from gatewright.features.skills.project import SkillsProject
from gatewright.spec.diagnostics import Code, Diagnostic

_MAX_REASONS_SHOWN = 3


@dataclass(frozen=True)
class ComparedContract:
    """How one contract compares with the base commit's."""

    name: str
    # From the repository's root.
    file: str
    # The two versions as they are written. A side that lacks the contract has none.
    before: str | None
    after: str | None
    state: Literal["ok", "fail", "new", "removed", "unversioned"]
    # Those that need the largest bump come first.
    changes: Sequence[ContractChange] = ()
    owes_live_eval: bool = False

    @property
    def needs(self) -> Bump:
        """Return the bump that its changes need."""
        return self.changes[0].needs if self.changes else "none"

    @property
    def is_versioned(self) -> bool:
        """Return whether it has a version on either side."""
        return bool(self.before or self.after)

    @property
    def has_changed(self) -> bool:
        """Return whether more than its prose differs."""
        return self.before != self.after or bool(self.changes) or self.state == "fail"


@dataclass(frozen=True)
class ContractComparison:
    """How the contracts of a project compare with those of a base commit."""

    # The base commit's hash.
    base: str
    # Each contract that has a version, or whose prose was edited.
    compared: list[ComparedContract]
    diagnostics: Sequence[Diagnostic]
    # Whether neither side has any definition or versioned manifest.
    is_empty: bool
    # Whether the Project says so on both sides. A change cannot switch off what it would fail.
    is_switched_off: bool

    @property
    def has_failed(self) -> bool:
        """Return whether any contract lacks its bump or cannot be read."""
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)


def compare_contracts(project: SkillsProject, ref: str | None) -> ContractComparison:
    """Compare the project's contracts with those at `ref`, which by default is the merge base."""
    commit_copy = CommitCopy(project.repository, ref)
    base = _load_at_commit(project, commit_copy)
    old_contracts = _read_contracts(base)
    new_contracts = _read_contracts(project)
    pairs = pair_contracts(old_contracts, base.repository, new_contracts, project.repository)

    problems = Problems()
    compared = [_compare(old, new, project.repository, problems) for old, new in pairs.current]
    compared += [_report_removal(old, base.repository, problems) for old in pairs.removed]
    notable = [row for row in compared if row.is_versioned or row.owes_live_eval]

    return ContractComparison(
        base=commit_copy.commit,
        compared=sorted(notable, key=lambda row: (row.file, row.name)),
        diagnostics=problems.ordered(),
        is_empty=not any(contract.is_tracked for contract in old_contracts + new_contracts),
        is_switched_off=not (_wants_contracts(base) or _wants_contracts(project)),
    )


def _load_at_commit(project: SkillsProject, commit_copy: CommitCopy) -> SkillsProject:
    """Return the project as the commit has it, exporting no more files than that needs."""
    commit_copy.export(":(icase)*.md", "*.yaml", "*.yml", "*.json")
    repository = commit_copy.tree
    root = repository / project.root.relative_to(project.repository)
    root.mkdir(parents=True, exist_ok=True)
    if not (root / ROOT_MANIFEST).is_file():
        return SkillsProject(root, repository, Manifests())

    problems = Problems()
    manifests = load_manifests(root, repository, problems)
    # The Project may include files of another suffix, and a contract's prompts may have any.
    if problems.ordered() or any(target.manifest.version for target in manifests.targets):
        commit_copy.export()
        manifests = load_manifests(root, repository, Problems())
    return SkillsProject(root, repository, manifests)


def _read_contracts(project: SkillsProject) -> list[Contract]:
    # What is wrong within a contract is for lint to report.
    problems = Problems()
    contracts = []
    # The lint settings do not choose the files, or a change could hide its own contract.
    for file in project.all_files():
        definition = read_definition(file, None, problems)
        if definition:
            contracts.append(definition_contract(definition, project.repository, problems))
    for target in project.manifests.targets:
        contracts.append(manifest_contract(target, problems))
    return contracts


def _wants_contracts(project: SkillsProject) -> bool:
    """Return whether the project has manifests, and they do not say `contracts: false`."""
    manifests = project.manifests
    if not manifests.files:
        return False
    return manifests.project is None or manifests.project.manifest.contracts is not False


def _report_removal(old: Contract, repository: Path, problems: Problems) -> ComparedContract:
    file = old.file.relative_to(repository).as_posix()
    if old.declares_version:
        message = f"the {old.kind} `{old.name}` is gone, with its contract ({file})"
        problems.warning(Code.VERSION_BUMP, None, message, "see that nothing still uses it")
    return ComparedContract(old.name, file, before=old.version_text, after=None, state="removed")


def _compare(
    old: Contract | None, new: Contract, repository: Path, problems: Problems
) -> ComparedContract:
    file = new.file.relative_to(repository).as_posix()
    if old is None:
        return ComparedContract(new.name, file, before=None, after=new.version_text, state="new")

    compared = ComparedContract(
        name=new.name,
        file=file,
        before=old.version_text,
        after=new.version_text,
        state="ok",
        owes_live_eval=old.is_tracked and old.prose != new.prose,
    )
    if old.declares_version and old.is_readable and not new.is_readable:
        message = f"the contract of `{new.name}` cannot be read"
        hint = "mend its front matter or its fields; `gatewright lint` shows how"
        problems.error(Code.BAD_CONTRACT, new.version_location, message, hint)
        return replace(compared, state="fail")

    compared = replace(compared, changes=contract_changes(old, new))
    if old.version is None:
        return replace(compared, state="new" if new.declares_version else "unversioned")

    fault = _version_fault(compared, old.version, new.version)
    if fault is None:
        return compared
    hint = f"write `version: {old.version.bumped(compared.needs)}`"
    problems.error(Code.VERSION_BUMP, new.version_location, fault, hint)
    return replace(compared, state="fail")


def _version_fault(contract: ComparedContract, old: Version, new: Version | None) -> str | None:
    """Say what is wrong with the new version, or return None if it is high enough."""
    if new is None:
        return f"`{contract.name}` had the version {contract.before}, and now has no valid one"
    if new < old:
        return f"the version of `{contract.name}` fell from {contract.before} to {contract.after}"
    if BUMP_SIZES[old.bump_to(new)] >= BUMP_SIZES[contract.needs]:
        return None

    reasons = [change.message for change in contract.changes if change.needs == contract.needs]
    shown = "; ".join(reasons[:_MAX_REASONS_SHOWN])
    if len(reasons) > _MAX_REASONS_SHOWN:
        shown += f"; and {len(reasons) - _MAX_REASONS_SHOWN:,} more"
    return f"`{contract.name}` needs a {contract.needs} bump from {contract.before}: {shown}"
