"""What a project holds that an agent in a sandbox or a workspace must not be shown."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Eval, Plan, Target


class PrivatePaths(NamedTuple):
    """Files and folders that would give the answers away. They need not exist."""

    # These are hidden whatever the agent's manifest says of them.
    always: frozenset[Path] = frozenset()
    # These are hidden unless they are, or hold, the agent's own code or files.
    unless_own: frozenset[Path] = frozenset()


def private_paths(
    plan: Plan, target: Target, evals: Iterable[Eval] = (), runs: Iterable[Path] = ()
) -> PrivatePaths:
    """Return them for a target of the plan. `evals` and `runs` are those beside the plan's own."""
    all_evals = {id(eval): eval for eval in (*plan.evals.values(), *evals)}.values()
    is_set_apart = any(
        part.settings.sandbox or part.traits.needs_workspace for part in target.parts
    )
    if not (is_set_apart or any(map(_has_workspace, all_evals))):
        return PrivatePaths()
    always = {*plan.manifest_files, *plan.env_files, plan.runs_dir}
    always.update(folder.absolute() for folder in runs)
    # A run without a skill would otherwise find it in the project.
    always.update(file for skill in target.absent_skills for file in skill.files)
    unless_own = {file for other in plan.targets.values() for file in other.traces}
    for eval in all_evals:
        always |= _cases_and_hidden_folders(eval)
        unless_own.update(plan.repository / name for name in eval.sources)
        unless_own.update(file for files in eval.code.values() for file in files)
    return PrivatePaths(frozenset(always), frozenset(unless_own))


def _has_workspace(eval: Eval) -> bool:
    return any(case.workspace for case in eval.cases)


def _cases_and_hidden_folders(eval: Eval) -> set[Path]:
    paths = {eval.cases[0].place.location.file} if eval.cases else set()
    for case in eval.cases:
        paths.update(each.hidden_folder for each in case.inspections if each.hidden_folder)
    return paths
