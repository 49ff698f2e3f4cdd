"""Keep secrets out of a sandbox. Stand-ins take the place of keys, and the gateway swaps them."""

import re
from collections.abc import Mapping

from gatewright.runtime.setup.environment import model_key_names, own_variables
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.secrets import may_hold_a_secret, names_a_field, secrets_in

_PREFIX = "gatewright-stand-in-for-"
_STAND_IN = re.compile(rf"{_PREFIX}(\w+)")


def confined_variables(given: Mapping[str, str], setup: RunSetup) -> dict[str, str]:
    """Return a confined agent's variables: stand-ins for keys, and no undeclared secret.

    It cannot read its own `.env` files, so their variables are among these.
    """
    settings = setup.target.settings
    declared = {*settings.secrets, *settings.required_env, *settings.env}
    variables = {
        name: value
        for name, value in (own_variables(setup) | dict(given)).items()
        if name in declared or not (name in setup.secrets or _is_secret(name, value))
    }
    return variables | {name: _PREFIX + name for name in kept_keys(setup)}


def kept_keys(setup: RunSetup) -> dict[str, str]:
    """Return the keys to models that stay outside the target's sandbox, by their variables.

    A declared key goes in if the agent may reach more than the gateway, as it may need it there.
    """
    allowed = setup.target.settings.sandbox
    if allowed is None:
        return {}
    variables = own_variables(setup)
    names = model_key_names(setup, variables)
    if allowed.network or allowed.hosts or allowed.ports:
        names = names.difference(setup.target.settings.secrets)
    return {name: variables[name] for name in names}


def with_real_keys(text: str, keys: Mapping[str, str]) -> str:
    """Return a header or a query with each stand-in replaced by its key."""
    return _STAND_IN.sub(lambda found: keys.get(found[1], found[0]).strip(), text)


def _is_secret(name: str, value: str) -> bool:
    return (may_hold_a_secret(name, value) and not names_a_field(name)) or bool(secrets_in(value))
