"""The variables that an agent's process is started with, in which dummies stand in for keys."""

import json
import os

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.recording.files import recorded_variables
from gatewright.runtime.gateway.server.confined_keys import confined_variables
from gatewright.runtime.hooks import gatewright_files, python_path_with_hooks
from gatewright.runtime.setup.activation import activated
from gatewright.runtime.setup.environment import (
    blanked_keys,
    given_variables,
    model_key_names,
    own_variables,
)
from gatewright.runtime.setup.file_log import log_file
from gatewright.runtime.setup.keys import NO_KEY, PREFIXED_DUMMIES
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import sources_variable
from gatewright.runtime.sidecar.finding import sidecar_variable
from gatewright.spec.providers import PRESETS

# The keys without which the clients of each protocol refuse to start.
_CLIENT_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")


def agent_environment(setup: RunSetup) -> dict[str, str]:
    """Return the variables that an agent is started with, apart from the gateway's URLs."""
    variables = {"PATH": os.defpath, **blanked_keys(setup), **given_variables(setup)}
    if setup.target.settings.sandbox:
        variables = confined_variables(variables, setup)
    env = activated(variables, setup) | sidecar_variable()
    if setup.run_folder:
        log = log_file(setup.run_folder, setup.role)
        env[gatewright_files.VARIABLE] = json.dumps([str(log), str(setup.repository or setup.root)])
    is_incremental_replay = setup.is_incremental and not setup.can_call_live
    dummies = PREFIXED_DUMMIES if is_incremental_replay else {}
    return env | {name: dummies.get(name, NO_KEY) for name in dummy_key_names(setup)}


def command_environment(setup: RunSetup) -> dict[str, str]:
    """Return the same for a command or a server, in which any Python installs the hooks."""
    env = agent_environment(setup) | sources_variable(setup)
    env["PYTHONPATH"] = python_path_with_hooks(env.get("PYTHONPATH"))
    return env


def dummy_key_names(setup: RunSetup) -> set[str]:
    """Return the variables that hold a dummy in place of a key.

    Unless the run is live, that is every key to a model, so that a client which goes round the
    gateway cannot spend. `load_dotenv` leaves a variable that is set alone.
    """
    variables = own_variables(setup)
    # The gateway adds the declared model's key, but a client will not start without one.
    needed_names = _keys_for_declared_model(setup.target)
    if setup.can_call_live:
        return needed_names - variables.keys()
    missing_names = needed_names.union(setup.target.secrets) - variables.keys()
    return missing_names | model_key_names(setup, variables) | _keys_for_clients(setup)


def _keys_for_clients(setup: RunSetup) -> set[str]:
    """Return what the agent's clients take their keys from, where no provider is called.

    An agent may choose its provider by the keys that it finds, so a replay gets those of the
    recording and no others.
    """
    if setup.mode != "replay":
        return set(_CLIENT_KEYS)
    recorded = recorded_variables(setup.recordings)
    if recorded is None:
        return {"OPENAI_API_KEY"}
    return set(recorded)


def _keys_for_declared_model(target: Target) -> set[str]:
    """Return the keys of the clients whose calls the gateway sends to the declared model."""
    if target.model is None:
        return set()
    if target.model.provider in ("anthropic", "google"):
        return {"OPENAI_API_KEY", PRESETS[target.model.provider].api_key_env or ""}
    return {"OPENAI_API_KEY"}
