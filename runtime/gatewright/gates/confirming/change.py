"""The change: what the checkout holds, and the old agent must not use."""

import re
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.rendering.render import SESSIONS_FILE
from gatewright.compiler.repository.submodules import changed_files
from gatewright.gates.confirming.search import FoundAgent
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.rules.supply import NotRunnable
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.tree import ABSENT, WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles, parse_log

_FOR_PEOPLE = re.compile(
    r"(?i)(README|CHANGELOG|LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTING|CODEOWNERS)(\.(md|rst|txt))?"
    r"|\.gitignore"
)


def changed_sources(plan: Plan, commit: str) -> set[Path]:
    """Return the checkout's paths that differ from a commit, and could be a part of a program."""
    tree = WorkingTree(plan)
    paths = (plan.repository / name for name in changed_files(plan.repository, commit))
    return {path for path in paths if not _is_for_others(tree, path)}


def created_files(plan: Plan, log: Path) -> set[Path]:
    """Return what the new agent has made in the checkout, going by the log of its files."""
    created = set()
    seen = set()
    for use, name, stamp in parse_log(log.read_bytes()):
        if use in ("write", "update") and not stamp and name not in seen:
            created.add(Path(name))
        if stamp:
            seen.add(name)
    return _with_content(path for path in created if path.is_relative_to(plan.repository))


def created_in_closed_run(plan: Plan, folder: Path) -> set[Path]:
    """Return the same for a run whose log is gone: what the agent found absent, and then wrote."""
    used = UsedFiles.read(folder) or UsedFiles()
    absent = (name for (_, _, name), state in used.states.items() if state == ABSENT)
    return _with_content(plan.repository / name for name in absent if used.is_written(name))


def require_same_set_up(plan: Plan, gate: Gate, old: FoundAgent, base: BaseCommit | None) -> None:
    """Raise NotRunnable if the change sets up the machine in a way that both agents would get.

    An earlier change of this kind was judged without the old agent then, and so counts no more.
    """
    before = base.project.ci if base else old.plan.ci.settings
    now = plan.ci.settings
    if (before.setup, before.python) != (now.setup, now.python):
        raise NotRunnable("this change edits `ci.setup` or `ci.python`, which both agents run on")

    changes = base.changes if base else changed_files(plan.repository, old.copy.commit)
    has_own = {install.language for install in old.target.installs}
    for install in gate.target.installs:
        name = plan.name(install.files[0] if install.files else install.folder)
        if install.language not in has_own and name in changes:
            raise NotRunnable(f"it has no lock, and so would run on this change's `{name}`")


def _with_content(paths: Iterable[Path]) -> set[Path]:
    # An empty file may be the lock of one that both agents use.
    return {path for path in paths if path.exists() and path.stat().st_size}


def _is_for_others(tree: WorkingTree, path: Path) -> bool:
    name = tree.name(path)
    if tree.is_excluded(name) or tree.is_declaration(name) or name == SESSIONS_FILE:
        return True
    return bool(_FOR_PEOPLE.fullmatch(path.name)) or kinds.is_log(name) or kinds.is_report(path)
