"""The variables of the old agent: those of the new one, but for what the change itself sets."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.runtime.setup.environment import read_env_file


def with_own_variables(target: Target, old_plan: Plan, plan: Plan, new_target: Target) -> Target:
    """Return the old target with the environment and the secrets that the new one has.

    A committed env file is a part of the agent, so the old one gets its own commit's values.
    """
    private = ignored_paths(plan.env_files, plan.repository)
    loaded = _variables_in(plan.env_files)
    # What the environment itself sets wins over every file, for both agents.
    from_files = {name for name, value in loaded.items() if os.getenv(name, value) == value}
    old_values = _variables_in(old_plan.env_files)
    own = {}
    for name, value in old_values.items():
        is_free = name in from_files or not os.getenv(name)
        if is_free and name not in target.settings.env:
            own[name] = value
    shared = _variables_in(private).keys() | plan.secrets
    gained = frozenset(from_files - old_values.keys() - shared)

    def with_variables(part: Target) -> Target:
        settings = replace(part.settings, env={**own, **part.settings.env})
        return replace(part, settings=settings, withheld_variables=gained)

    secrets = sorted({*target.settings.secrets, *new_target.settings.secrets})
    target = replace(target, settings=replace(target.settings, secrets=secrets))
    return target.with_parts(with_variables)


def _variables_in(files: Iterable[Path]) -> dict[str, str]:
    """Return the variables in some files, of which an earlier one wins."""
    variables: dict[str, str] = {}
    for file in files:
        variables = read_env_file(file) | variables
    return variables
