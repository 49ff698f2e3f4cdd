"""Gather the secrets that an agent may get, from wherever it may get them."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.runtime.records.redaction.parts import embedded_secrets, whole_and_parts
from gatewright.runtime.records.redaction.secret import Secret
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.secrets import is_path, may_hold_a_secret, may_name_a_secret

# In a file of variables: long like a key, or a URL with a password, whatever its name.
_LIKE_A_SECRET = re.compile(r"(?=.*\d)[\w+/=.-]{24,}|[^\s/]{0,99}://[^/\s:]*:[^/\s]{1,999}@\S+")
# But not a model's name, such as claude-sonnet-4-5-20250929, which is made of short words.
_NAMES_A_MODEL = re.compile(r"(?i)MODEL|DEPLOYMENT|ENGINE|LLM")
_MODEL_NAME = re.compile(r"(?=.*[g-zG-Z])[A-Za-z0-9]{1,14}([-_./][A-Za-z0-9]{1,14})+")
_HOST_NAME = re.compile(r"(?:[a-z0-9-]+\.){2,}[a-z]{2,12}")
_NAMES_A_PLACE = re.compile(r"(?i)(?:^|_)(?:PATH|DIR|FILE|FOLDER|HOST|BUCKET|REGION|INDEX)$")


class KnownSecrets:
    """The secrets in some sets of variables. Of two with the same value, the later names it."""

    def __init__(self, declared: Collection[str] = ()) -> None:
        self._declared = declared
        self.secrets: list[Secret] = []
        # Values that are only as long as a key, such as the names of models, by their variables.
        self.ordinary: dict[str, str] = {}

    @classmethod
    def of(cls, scope: RunSetup | Plan) -> "KnownSecrets":
        """Return the secrets of a run, or of a whole project."""
        known = cls(scope.secrets)
        for target in _targets(scope):
            known.add_variables(target.settings.env)
        known.add_variables(os.environ)
        for file in _env_files(scope):
            # A file that cannot be read gives the agent nothing either.
            with suppress(BadInput):
                known.add_variables(read_env_file(file), is_from_file=True)
        return known

    def add_variables(self, variables: Mapping[str, str], is_from_file: bool = False) -> None:
        """Add the secrets in these variables. In a file, a value's shape may show it to be one."""
        surely_secret = {*self._declared, *model_keys_in(variables, ())}
        surely_secret.update(filter(may_name_a_secret, variables))
        for name in sorted(variables, key=lambda name: (name in surely_secret, name)):
            value = variables[name]
            is_secret = name in surely_secret or may_hold_a_secret(name, value)
            if is_secret or (is_from_file and self._is_shaped_like_a_secret(name, value)):
                self.secrets += whole_and_parts(name, value, name in self._declared)
            else:
                self.secrets += embedded_secrets(name, value)

    def _is_shaped_like_a_secret(self, name: str, value: str) -> bool:
        """Return whether a value looks like a secret, and note one that only nearly does."""
        is_model = _NAMES_A_MODEL.search(name) and _MODEL_NAME.fullmatch(value)
        if not is_model and not _LIKE_A_SECRET.fullmatch(value):
            return False
        is_place = _NAMES_A_PLACE.search(name) or _HOST_NAME.fullmatch(value) or is_path(value)
        if is_model or (is_place and "@" not in value):
            self.ordinary[name] = value
            return False
        return True


def _targets(scope: RunSetup | Plan) -> list[Target]:
    if isinstance(scope, RunSetup):
        return list(scope.target.parts)
    return [part for target in scope.targets.values() for part in target.parts]


def _env_files(scope: RunSetup | Plan) -> list[Path]:
    # Agents often load .env themselves.
    files = [*scope.env_files, scope.root / ".env"]
    if isinstance(scope, RunSetup):
        files += scope.own_env_files
    return list(dict.fromkeys(files))
