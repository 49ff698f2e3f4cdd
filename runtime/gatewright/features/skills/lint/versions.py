"""Hold each contract of a workspace to the one that the base commit has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import read_definition
from gatewright.compiler.loading.load import Manifests, load_manifests
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.features.skills.lint.bumps import (
    BUMPS,
    Bump,
    ContractChange,
    changes,
    given,
    least_version,
)
from gatewright.features.skills.lint.contracts import (
    Contract,
    definition_contract,
    manifest_contract,
)
from gatewright.features.skills.lint.workspace import Workspace
from gatewright.spec.diagnostics import Code, Diagnostic
from gatewright.spec.project import ProjectManifest


class ComparedContract(NamedTuple):
    """One side is absent for a contract that is new or removed."""

    name: str
    # From the repository's root.
    file: str
    before: str | None
    after: str | None
    state: str
    needs: Bump = "none"
    changes: Sequence[ContractChange] = ()
    owes_live_eval: bool = False


@dataclass(frozen=True)
class Contracts:
    base: str
    # Each that has a version, or whose prose was edited.
    compared: list[ComparedContract]
    diagnostics: Sequence[Diagnostic]
    # Whether either side has any definition or versioned manifest.
    is_empty: bool
    # Whether the Project says so on both sides. A change cannot switch off what it would fail.
    is_switched_off: bool
    base_project: ProjectManifest | None


def compare_contracts(workspace: Workspace, ref: str | None) -> Contracts:
    copy, problems = CommitCopy(workspace.repository, ref), Problems()
    earlier = _at_base(workspace, copy)
    olds = [*_contracts(earlier)]
    news = [*_contracts(workspace)]
    compared = []
    for old, new in _paired(olds, news, copy.tree, workspace.repository):
        each = new or old
        assert each
        file = each.file.relative_to(workspace.repository if new else copy.tree).as_posix()
        before, after = (
            side.version.text if side and side.version else None for side in (old, new)
        )
        row = ComparedContract(each.name, file, before, after, "removed" if old else "new")
        if old and new:
            row = _judged(row, old, new, problems)
        elif old and old.version:
            message = f"the {old.kind} `{old.name}` is gone, with its contract ({file})"
            problems.warning(Code.VERSION_BUMP, None, message, "see that nothing still uses it")
        compared += [row] if before or after or row.owes_live_eval else []
    sides = [side.manifests for side in (earlier, workspace) if side.manifests.files]
    return Contracts(
        copy.commit,
        sorted(compared, key=lambda row: (row.file, row.name)),
        problems.ordered(),
        is_empty=not any(each.version or each.kind != "target" for each in (*olds, *news)),
        base_project=earlier.manifests.project.manifest if earlier.manifests.project else None,
        is_switched_off=all(m.project and m.project.manifest.contracts is False for m in sides),
    )


def _at_base(workspace: Workspace, copy: CommitCopy) -> Workspace:
    copy.export(":(icase)*.md", "*.yaml", "*.yml", "*.json")
    root = copy.tree / workspace.root.relative_to(workspace.repository)
    root.mkdir(parents=True, exist_ok=True)
    manifests = Manifests()
    if (root / ROOT_MANIFEST).is_file():
        manifests = load_manifests(root, copy.tree, problems := Problems())
        # It may include files of another suffix, and a contract's prompts may have any.
        if problems.ordered() or any(t.manifest.version for t in manifests.targets):
            copy.export()
            manifests = load_manifests(root, copy.tree, Problems())
    return Workspace(root, copy.tree, manifests)


def _contracts(workspace: Workspace) -> Iterator[Contract]:
    problems = Problems()
    # Not by the lint settings, with which a change could hide its own contract.
    for file in workspace.every_file():
        if each := read_definition(file, None, problems):
            yield definition_contract(each, workspace.repository, problems)
    yield from (manifest_contract(each, problems) for each in workspace.manifests.targets)


def _paired(
    olds: list[Contract], news: list[Contract], tree: Path, repository: Path
) -> Iterator[tuple[Contract | None, Contract | None]]:
    """By file, name or text, so that neither moving nor renaming hides a change."""

    def place(each: Contract, top: Path) -> object:
        return each.name if each.kind == "target" else each.file.relative_to(top)

    by_place = {place(each, tree): each for each in olds}
    pairs = [(by_place.pop(place(new, repository), None), new) for new in news]
    left = [*by_place.values()]
    for likeness in (attrgetter("name"), attrgetter("description"), attrgetter("body")):
        alike = {likeness(each): each for each in left if likeness(each)}
        pairs = [(old or alike.pop(likeness(new), None), new) for old, new in pairs]
        taken = {id(old) for old, _ in pairs}
        left = [each for each in left if id(each) not in taken]
    yield from [*pairs, *((old, None) for old in left)]


def _judged(
    row: ComparedContract, old: Contract, new: Contract, problems: Problems
) -> ComparedContract:
    is_edited = old.prose != new.prose and bool(old.version or old.kind != "target")
    row = row._replace(state="ok", owes_live_eval=is_edited)
    if not new.is_readable and old.is_readable and old.version:
        message = f"the contract of `{new.name}` cannot be read"
        hint = "mend its front matter or its fields; `gatewright lint` shows how"
        problems.error(Code.BAD_CONTRACT, new.at, message, hint)
        return row._replace(state="fail")
    found = changes(old, new)
    needs = found[0].needs if found else "none"
    row = row._replace(needs=needs, changes=found)
    if not (old.version and old.version.numbers):
        return row._replace(state="new" if new.version else "unversioned")

    was, least = old.version.numbers, least_version(old.version.numbers, needs)
    if not (new.version and (now := new.version.numbers)):
        message = f"`{new.name}` had the version {old.version.text}, and now has no valid one"
    elif new.version.order < old.version.order:
        message = f"the version of `{new.name}` fell from {old.version.text} to {new.version.text}"
    elif BUMPS.index(given(was, now)) < BUMPS.index(needs):
        why = [change.message for change in found if change.needs == needs]
        more = f"; and {len(why) - 3:,} more" if why[3:] else ""
        message = f"`{new.name}` needs a {needs} bump from {old.version.text}: "
        message += "; ".join(why[:3]) + more
    else:
        return row
    problems.error(Code.VERSION_BUMP, new.at, message, f"write `version: {least}`")
    return row._replace(state="fail")
