"""Find out whether the variables that a target needs are set, and whether it can be confined."""

import os
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.runtime.setup.bubblewrap import why_no_sandbox
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.own_settings import read_own_settings
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.ci import can_name_a_variable
from gatewright.spec.diagnostics import BadInput, listed

# The gateway sets these for every agent, so only a live call needs what they held before.
_ONLY_FOR_LIVE_CALLS = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")


def why_unready(setup: RunSetup) -> str | None:
    """Return why the target cannot be called, or None if it can."""
    return why_no_sandbox(setup.target) or why_variables_fail(setup)


def why_variables_fail(setup: RunSetup) -> str | None:
    """Return what is wrong with its variables, if anything is. Only live calls need secrets."""
    target = setup.target
    variables = _variables(setup)
    spare_keys = target.spare_keys(variables)
    secrets = [name for name in target.secrets if setup.can_call_live and name not in spare_keys]

    unset = [name for name in secrets if not variables.get(name)]
    if unset:
        return f"{listed(unset)} must be set: in the environment, `env_files` or CI's secrets"
    unset = [name for name in target.required_env if not variables.get(name)]
    if not setup.can_call_live:
        unset = [name for name in unset if name not in _ONLY_FOR_LIVE_CALLS]
    if unset:
        return f"{listed(unset)} must be set: {_where_to_set(unset)}"
    for part in target.parts:
        name = part.endpoint.api_key_env if part.endpoint else None
        if name in secrets and not _can_be_a_key(variables[name]):
            return f"`{name}` holds a line break or a character that no key has; copy the key again"
    return None


def with_program_keys(target: Target, root: Path) -> dict[str, str]:
    """Return the environment, with the keys that the gateway finds for coding agents in `.env`."""
    variables = {name: value for name, value in os.environ.items() if value}
    for part in target.parts:
        if part.settings.program is None:
            continue
        names = [*part.program_keys, part.endpoint.api_key_env if part.endpoint else None]
        for file in read_own_settings(part, root).env_files:
            with suppress(BadInput):
                keys = {name: key for name, key in read_env_file(file).items() if name in names}
                variables = keys | variables
    return variables


def _where_to_set(names: list[str]) -> str:
    if not all(map(can_name_a_variable, names)):
        return "in the environment, `env_files` or `env`, as no variable of CI may have such a name"
    return "in the environment, `env_files` or CI's variables; a fork gets none, so use `env`"


def _variables(setup: RunSetup) -> dict[str, str]:
    variables = with_program_keys(setup.target, setup.root)
    for part in setup.target.parts:
        variables.update(part.settings.env)
    return {name: value.strip() for name, value in variables.items()}


def _can_be_a_key(value: str) -> bool:
    return value.isascii() and value.isprintable()
