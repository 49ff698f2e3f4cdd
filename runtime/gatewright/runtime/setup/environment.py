"""The variables that a run and its agent see."""

import os
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import read_source
from gatewright.runtime.gateway.recordings import recorded_variables
from gatewright.runtime.setup.keys import NO_KEY, model_keys_in
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.providers import PRESETS

# The keys without which the clients of each protocol refuse to start.
_CLIENT_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")


def read_env_file(file: Path) -> dict[str, str]:
    """Return the variables in a file, and nothing if it is absent, as it is in CI."""
    problems = Problems()
    source = read_source(file, None, problems) if file.is_file() else None
    problems.finish()
    if source is None:
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=StringIO(source.text))
    return {name: value for name, value in values.items() if value and "\0" not in name + value}


def load_env_files(files: Iterable[Path]) -> None:
    """Set the variables in these files. The environment wins over all, and an earlier file next."""
    for file in files:
        os.environ.update({k: v for k, v in read_env_file(file).items() if not os.getenv(k)})


def variables_in_own_files(setup: RunSetup) -> dict[str, str]:
    """Return the variables in the agent's own `.env`."""
    variables: dict[str, str] = {}
    for file in setup.own_settings.env_files:
        # A file that cannot be read is the agent's own affair.
        with suppress(BadInput):
            variables = read_env_file(file) | variables
    return variables


def values_in_rival_files(name: str, setup: RunSetup) -> dict[Path, str]:
    """Return what a variable is in each of the files between which the agent's code chooses."""
    values = {}
    for file in setup.own_settings.rival_files:
        with suppress(BadInput, KeyError):
            values[file] = read_env_file(file)[name]
    return values


def is_given(name: str, setup: RunSetup) -> bool:
    """Return whether the environment or the manifest sets a variable, and not the agent itself."""
    return bool(setup.target.settings.env.get(name) or os.environ.get(name))


def own_variables(setup: RunSetup) -> dict[str, str]:
    """Return the variables that the agent would have without Gatewright, once it has started."""
    given = {**os.environ, **setup.target.settings.env}
    return variables_in_own_files(setup) | {name: value for name, value in given.items() if value}


def agent_environment(setup: RunSetup) -> dict[str, str]:
    """Return the variables that an agent is started with, apart from the gateway's URLs."""
    # So that `python` exists even where the environment is not activated.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    env = {**os.environ, "PATH": path, **setup.target.settings.env}
    return env | dict.fromkeys(names_without_a_key(setup), NO_KEY)


def names_without_a_key(setup: RunSetup) -> set[str]:
    """Return the variables that hold a dummy in place of a key.

    Unless the run is live, that is every key to a model, so that a client which goes round the
    gateway cannot spend. `load_dotenv` leaves a variable that is set alone.
    """
    variables = own_variables(setup)
    # The gateway adds the declared model's key, but a client will not start without one.
    needed = _keys_for_declared_model(setup.target)
    if setup.can_call_live:
        return needed - variables.keys()
    needed |= {*setup.target.secrets}
    return (needed - variables.keys()) | model_key_names(setup, variables) | _for_clients(setup)


def model_key_names(setup: RunSetup, variables: Mapping[str, str]) -> set[str]:
    """Return those of these variables that hold a key to a model."""
    declared = [each.endpoint.api_key_env or "" for each in setup.target.parts if each.endpoint]
    return model_keys_in(variables, [*declared, *setup.model_keys])


def _for_clients(setup: RunSetup) -> set[str]:
    """Return what the agent's clients take their keys from, where no provider is called.

    An agent may choose its provider by the keys that it finds, so a replay gets those of the
    recording and no others.
    """
    if setup.mode == "replay":
        recorded = recorded_variables(setup.recordings)
        return {"OPENAI_API_KEY"} if recorded is None else {*recorded}
    return {*_CLIENT_KEYS}


def _keys_for_declared_model(target: Target) -> set[str]:
    """Return the keys of the clients whose calls the gateway sends to the declared model."""
    if target.model is None:
        return set()
    if target.model.provider in ("anthropic", "google"):
        return {"OPENAI_API_KEY", PRESETS[target.model.provider].api_key_env or ""}
    return {"OPENAI_API_KEY"}
