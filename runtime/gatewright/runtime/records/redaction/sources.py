"""Gather the secrets that an agent may get, from wherever it may get them."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.compiler.repository.modules import local_modules
from gatewright.compiler.repository.paths import find_repository
from gatewright.runtime.records.redaction.parts import embedded_secrets, whole_and_parts
from gatewright.runtime.records.redaction.secret import Secret, is_like_a_word
from gatewright.runtime.records.redaction.secret_files import (
    is_surely_for_secrets,
    likely_files,
    may_hold_variables,
    secrets_in_file,
)
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import is_path, may_hold_a_secret, may_name_a_secret

# A project with more files than these has data in them, and the nearer ones come first.
_MOST_FILES_ASKED_ABOUT = 500
_MOST_FILES_READ = 100
# In a file of variables: long like a key, or a URL with a password, whatever its name.
_LIKE_A_SECRET = lazy_regex(r"(?=.*\d)[\w+/=.-]{24,}|[^\s/]{0,99}://[^/\s:]*:[^/\s]{1,999}@\S+")
# But not a model's name, such as claude-sonnet-4-5-20250929, which is made of short words.
_NAMES_A_MODEL = lazy_regex(r"(?i)MODEL|EMBEDDING|DEPLOYMENT|ENGINE|LLM")
_MODEL_NAME = lazy_regex(r"(?=.*[g-zG-Z])[A-Za-z0-9]{1,14}([-_./][A-Za-z0-9]{1,14})+")
_HOST_NAME = lazy_regex(r"(?:[a-z0-9-]+\.){2,}[a-z]{2,12}")
_NAMES_A_PLACE = lazy_regex(r"(?i)(?:^|_)(?:PATH|DIR|FILE|FOLDER|HOST|BUCKET|REGION|INDEX)$")
_NAMES_A_FILE = lazy_regex(r"(?i)_(?:FILE|PATH|FILE_?PATH|FILENAME|LOCATION)$")
_NAMES_SETTINGS = lazy_regex(
    r"(?i)CONFIG|SETTINGS|ENV_?(?:FILE|PATH)|DOTENV|ACCOUNT|NETRC|PASSFILE"
)


class KnownSecrets:
    """The secrets in some sets of variables. Of two with the same value, the later names it."""

    def __init__(self, declared: Collection[str] = (), root: Path = Path()) -> None:
        self._declared = declared
        self._root = root
        self._files_pointed_to: set[Path] = set()
        self.secrets: list[Secret] = []
        # Values that are only as long as a key, such as the names of models, by their variables.
        self.ordinary: dict[str, str] = {}

    @classmethod
    def of(cls, scope: RunSetup | Plan) -> "KnownSecrets":
        """Return the secrets of a run, or of a whole project."""
        known = cls(scope.secrets, scope.root)
        targets = _targets(scope)
        own_files = frozenset(file for each in targets for file in (*each.entry_files, *each.files))
        known.secrets += _secrets_lying_in(scope.root, scope.secrets, own_files)
        for target in targets:
            known.add_variables(_without_settings(target.settings.env, scope.secrets))
        known.add_variables(os.environ)
        for file in _env_files(scope):
            known.add_env_file(file)
        return known

    def add_env_file(self, file: Path) -> None:
        """Add the secrets in a file of variables, unless it cannot be read."""
        with suppress(BadInput, OSError):
            self.add_variables(read_env_file(file), is_from_file=True)

    def add_private_files(self, files: Collection[Path], repository: Path) -> None:
        """Add the secrets in files of variables or of secrets, and in others that git ignores."""
        others = [file for file in files if not may_hold_variables(file)]
        # Asking git costs more than reading one file, and less than reading many.
        if len(others) == 1 and not secrets_in_file(others[0]):
            others = []
        ignored = ignored_files(others[:_MOST_FILES_ASKED_ABOUT], repository)
        private = [file for file in others if file in ignored or is_surely_for_secrets(file)]
        for file in private[:_MOST_FILES_READ]:
            self.secrets += secrets_in_file(file)
        for file in filter(may_hold_variables, files):
            self.add_env_file(file)

    def add_variables(self, variables: Mapping[str, str], is_from_file: bool = False) -> None:
        """Add the secrets in these variables. In a file, a value's shape may show it to be one."""
        surely_secret = {*self._declared, *model_keys_in(variables, ())}
        surely_secret.update(filter(may_name_a_secret, variables))
        for name in sorted(variables, key=lambda name: (name in surely_secret, name)):
            value = variables[name]
            self._add_file_at(name, value)
            if name not in self._declared and self._is_path_of_a_key(name, value):
                self.ordinary[name] = value
                continue
            is_secret = name in surely_secret or may_hold_a_secret(name, value)
            if is_secret or (is_from_file and self._is_shaped_like_a_secret(name, value)):
                self.secrets += whole_and_parts(name, value, name in self._declared)
            else:
                self.secrets += embedded_secrets(name, value)

    def _add_file_at(self, name: str, value: str) -> None:
        """Add the secrets in the file that a variable points to, as `DB_PASSWORD_FILE` does."""
        stem = _NAMES_A_FILE.sub("", name)
        is_for_a_secret = name in self._declared or may_hold_a_secret(stem, "value")
        if not (is_for_a_secret or _NAMES_SETTINGS.search(name)):
            return
        file = self._root / os.path.expanduser(value) if "\0" not in value else self._root
        if file in self._files_pointed_to or not os.path.isfile(file):
            return
        self._files_pointed_to.add(file)
        if may_hold_variables(file):
            self.add_env_file(file)
        else:
            self.secrets += secrets_in_file(file, stem if is_for_a_secret else None)

    def _is_path_of_a_key(self, name: str, value: str) -> bool:
        """Return whether a variable such as `SSH_KEY` only says where the secret is."""
        return may_name_a_secret(name) and is_path(value) and os.path.isfile(self._root / value)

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


@cache
def _secrets_lying_in(
    root: Path, declared: frozenset[str], own_files: frozenset[Path]
) -> list[Secret]:
    """Return the secrets in a project's private files, whether or not an agent reads them.

    A program of any language may. But one that does not must keep its words, such as `testing`,
    so a word counts only if it is in `own_files` or in a module that they import.
    """
    files = likely_files(root)
    repository = find_repository(root)
    known = KnownSecrets(declared, root)
    known.add_private_files(files, repository)
    words = [secret for secret in known.secrets if is_like_a_word(secret.value)]
    if not words:
        return known.secrets
    code = [file for file in own_files if file.suffix == ".py"]
    used_files = own_files.union(local_modules(code, root, repository))
    used = KnownSecrets(declared, root)
    used.add_private_files([file for file in files if file in used_files], repository)
    unused_words = set(words).difference(used.secrets)
    return [secret for secret in known.secrets if secret not in unused_words]


def _without_settings(env: Mapping[str, str], declared: Collection[str]) -> dict[str, str]:
    """Return a manifest's variables without those such as `SORT_KEY: created_at`."""
    return {
        name: value
        for name, value in env.items()
        if name in declared or not (name.endswith("_KEY") and is_like_a_word(value))
    }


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
