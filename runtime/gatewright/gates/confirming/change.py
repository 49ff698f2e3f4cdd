"""The change: what the checkout holds, and the old agent must not use."""

import re
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.render import SESSIONS_FILE
from gatewright.compiler.repository.submodules import changed_files
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.tree import WorkingTree

_FOR_PEOPLE = re.compile(
    r"(?i)(README|CHANGELOG|LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTING|CODEOWNERS)(\.(md|rst|txt))?"
    r"|\.gitignore"
)


def changed_sources(plan: Plan, old_plan: Plan, commit: str) -> set[Path]:
    """Return the checkout's paths that differ from a commit, and could be a part of a program."""
    tree = WorkingTree(plan)
    sources = set()
    for name in changed_files(plan.repository, commit):
        path = plan.repository / name
        if not _is_for_others(tree, path):
            sources.add(path)
    # These steps may build the agent, or start a service.
    if plan.ci.settings.setup != old_plan.ci.settings.setup:
        sources.update(plan.manifest_files)
    return sources


def _is_for_others(tree: WorkingTree, path: Path) -> bool:
    name = tree.name(path)
    if tree.is_excluded(name) or tree.is_declaration(name) or name == SESSIONS_FILE:
        return True
    return bool(_FOR_PEOPLE.fullmatch(path.name)) or kinds.is_log(name) or kinds.is_report(path)
