"""The variables that a run and its agent see."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import read_source
from gatewright.runtime.setup.helper_keys import may_load_env_files
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput

# For messages that say how to lead a client to the gateway.
BASE_URL_VARIABLES = (
    "OPENAI_BASE_URL, ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL or AZURE_OPENAI_ENDPOINT"
)


def load_env_files(files: Iterable[Path]) -> None:
    """Set the variables in these files. The environment wins over all, and an earlier file next."""
    for file in files:
        for name, value in read_env_file(file).items():
            if not os.getenv(name):
                os.environ[name] = value


def read_env_file(file: Path) -> dict[str, str]:
    """Return the variables in a file, and nothing if it is absent, as it is in CI."""
    if not file.is_file():
        return {}
    problems = Problems()
    source = read_source(file, None, problems)
    problems.finish()
    if source is None:
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=StringIO(source.text))
    return {name: value for name, value in values.items() if value and "\0" not in name + value}


def given_variables(setup: RunSetup) -> dict[str, str]:
    """Return the environment without the helpers' keys, and with the manifest's `env`."""
    withheld = setup.withheld_keys | setup.target.withheld_variables
    inherited = {name: value for name, value in os.environ.items() if name not in withheld}
    return inherited | dict(setup.target.settings.env)


def own_variables(setup: RunSetup) -> dict[str, str]:
    """Return the variables that the agent would have without Gatewright, once it has started."""
    inherited = given_variables(setup)
    not_empty = {name: value for name, value in inherited.items() if value}
    in_files = _variables_in_own_files(setup)
    loaded = {name: value for name, value in in_files.items() if name not in setup.withheld_keys}
    return loaded | not_empty


def blanked_keys(setup: RunSetup) -> dict[str, str]:
    """Return an empty value for each helper's key that the agent could load from a shared `.env`.

    Loaders leave a variable that is set alone, even if it is empty.
    """
    if not setup.withheld_keys:
        return {}
    names = setup.withheld_keys.intersection(_variables_in_own_files(setup))
    if names and may_load_env_files(setup.target, setup.root):
        return dict.fromkeys(names, "")
    return {}


def is_given(name: str, setup: RunSetup) -> bool:
    """Return whether the environment or the manifest sets a variable, and not the agent itself."""
    return bool(setup.target.settings.env.get(name) or os.environ.get(name))


def values_in_rival_files(name: str, setup: RunSetup) -> dict[Path, str]:
    """Return what a variable is in each of the files between which the agent's code chooses."""
    values = {}
    for file in setup.own_settings.rival_files:
        with suppress(BadInput, KeyError):
            values[file] = read_env_file(file)[name]
    return values


def model_key_names(setup: RunSetup, variables: Mapping[str, str]) -> set[str]:
    """Return those of these variables that hold a key to a model."""
    declared = [part.endpoint.api_key_env or "" for part in setup.target.parts if part.endpoint]
    return model_keys_in(variables, [*declared, *setup.model_keys])


def _variables_in_own_files(setup: RunSetup) -> dict[str, str]:
    """Return the variables in the agent's own `.env` files, of which an earlier one wins."""
    variables: dict[str, str] = {}
    for file in setup.own_settings.env_files:
        # A file that cannot be read is the agent's own affair.
        with suppress(BadInput):
            variables = read_env_file(file) | variables
    return variables
