"""The variables of a program that may run code which the agent wrote."""

import os
import re
from contextlib import suppress

from gatewright.runtime.gateway.server.agent_environment import agent_environment
from gatewright.runtime.sandbox.placeholders import env_with_folders
from gatewright.runtime.setup.coding_program import INHERITED_NAMES
from gatewright.runtime.setup.environment import model_key_names, read_env_file
from gatewright.runtime.setup.keys import SHORTEST_KEY
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.secrets import may_hold_a_secret, secrets_in

# These lead to a model, to Gatewright, to the user's keys, or to the later steps of a CI job.
_LEADS_ELSEWHERE = re.compile(
    r"(?:OPENAI|ANTHROPIC|GOOGLE_GEMINI|AZURE_OPENAI)_(?:BASE_URL|API_BASE|ENDPOINT)"
    r"|(?:GATEWRIGHT|ACTIONS)_.*|GITHUB_(?:ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|SSH_AUTH_SOCK"
)
# No program works without these, whatever they have in common with a secret.
_ALWAYS_KEPT = ("PATH", "HOME", "VIRTUAL_ENV", "CONDA_PREFIX")
# What tests go by, beside the variables that a coding agent inherits.
_FOR_TESTS = re.compile(r"(?:PYTHON|NODE_|CLASS|GEM_)PATH|GEM_HOME|LANG|LC_\w+|TZ|CI")


def variables_without_secrets(setup: RunSetup, folder: str) -> dict[str, str]:
    """Return the agent's variables in a workspace, without any secret or value from `.env`."""
    harmless = env_with_folders(_harmless_variables(setup), setup, folder)
    return in_workspace(harmless, folder) | {"PYTHONDONTWRITEBYTECODE": "1"}


def _harmless_variables(setup: RunSetup) -> dict[str, str]:
    variables = agent_environment(setup)
    secret_names = {*setup.secrets, *setup.helper_keys, *model_key_names(setup, variables)}
    secret_names.update(name for name, value in variables.items() if may_hold_a_secret(name, value))
    # One that is withheld from the agent may still be a part of another variable.
    values = [each.get(name, "") for each in (variables, os.environ) for name in secret_names]
    secrets = [value for value in values if len(value) >= SHORTEST_KEY]
    private_names = secret_names | _names_from_env_files(setup, variables)
    private_names |= _names_kept_from_agent(setup, variables)

    def is_harmless(name: str, value: str) -> bool:
        if name in private_names or _LEADS_ELSEWHERE.fullmatch(name):
            return False
        return not (secrets_in(value) or any(secret in value for secret in secrets))

    return {
        name: value
        for name, value in variables.items()
        if name in _ALWAYS_KEPT or is_harmless(name, value)
    }


def _names_kept_from_agent(setup: RunSetup, variables: dict[str, str]) -> set[str]:
    """Return those that a confined coding agent lacks, of which any may be a secret."""
    settings = setup.target.settings
    if not (settings.program and settings.sandbox):
        return set()
    undeclared = variables.keys() - {*settings.env, *settings.required_env}
    patterns = (INHERITED_NAMES, _FOR_TESTS)
    return {name for name in undeclared if not any(each.fullmatch(name) for each in patterns)}


def _names_from_env_files(setup: RunSetup, variables: dict[str, str]) -> set[str]:
    """Return the variables whose values are in a file, and not in the manifest."""
    names: set[str] = set()
    for file in [*setup.env_files, setup.root / ".env"]:
        with suppress(BadInput):
            names.update(name for name, _ in read_env_file(file).items() & variables.items())
    return names - setup.target.settings.env.keys()
