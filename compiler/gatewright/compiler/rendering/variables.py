"""Work out how the repository's variables reach the step that runs a gate."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from gatewright.compiler.rendering.install_steps import secret_values
from gatewright.compiler.rendering.templating import Safe, quoted_or_none


class VariableValues(NamedTuple):
    """The variables as the templates need them. The keys of one step's `env` ignore case."""

    # Those that get a key of their own in that step.
    plain: list[dict[str, Safe]]
    # Those that differ from another key only in case, and so come through the step before.
    twins: list[dict[str, Safe]]
    # The names of both kinds, parted by spaces.
    names: Safe | None
    # Those that share their key with a secret of the same name.
    also_secrets: set[str]


def variable_values(variables: Collection[str], secrets: Collection[str]) -> VariableValues:
    """Share out the variables among the keys that the secrets leave free."""
    names = [name for name in variables if name not in secrets]
    plain = _with_a_free_key(names, secrets)
    twins = _with_a_free_key([name for name in names if name not in plain], ())
    return VariableValues(
        plain=secret_values(plain),
        twins=secret_values(twins),
        names=quoted_or_none(" ".join(names)),
        also_secrets=set(variables).intersection(secrets),
    )


def _with_a_free_key(names: Iterable[str], taken_names: Iterable[str]) -> list[str]:
    taken_keys = {name.upper() for name in taken_names}
    free = []
    for name in names:
        if name.upper() not in taken_keys:
            taken_keys.add(name.upper())
            free.append(name)
    return free
