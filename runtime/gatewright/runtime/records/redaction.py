"""Keep secrets out of all that is stored or shown."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.trial import Trial, read_trial, trial_json
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.secrets import TOKEN, may_name_a_secret

# Shorter values are placeholders such as "none", and hiding them would garble ordinary text.
_SHORTEST = 6
# In a file of variables: long like a key, or a URL with a password, whatever its name.
_LIKE_A_SECRET = re.compile(r"(?=.*\d)[\w+/=.-]{24,}|\S*://[^/\s]*:[^/\s]+@\S+")
# But not a model's name, such as claude-sonnet-4-5-20250929, which is made of short words.
_NAMES_A_MODEL = re.compile(r"(?i)MODEL|DEPLOYMENT|ENGINE|LLM")
_MODEL_NAME = re.compile(r"(?=.*[g-zG-Z])[A-Za-z0-9]{1,14}([-_./][A-Za-z0-9]{1,14})+")
_FIELDS_WITH_FREE_TEXT = (
    "answer",
    "fault",
    "trajectory",
    "exchanges",
    "visits",
    "blame",
    "log",
    "scores",
)
_KEYS_OF_KINDS = {"kind", "metric", "provenance", "scorer", "ending"}
_MATCHES_NOTHING = "(?!)"


class _Secret(NamedTuple):
    variable: str
    value: str


class Redactor:
    """Hides the declared secrets, and any other variable that looks like one.

    It is made for one run's set-up, or for a whole project.
    """

    def __init__(self, scope: RunSetup | Plan) -> None:
        # The names of models in `.env` files, by their variables.
        self._model_names: dict[str, str] = {}
        names = scope.secrets.union(
            filter(may_name_a_secret, os.environ), model_keys_in(os.environ, ())
        )
        secrets = [_Secret(name, os.environ.get(name, "")) for name in sorted(names)]
        for file in _env_files(scope):
            with suppress(BadInput):
                secrets.extend(self._secrets_in(file, names))

        self._variable_by_spelling = _variable_by_spelling(secrets)
        longest_first = sorted(self._variable_by_spelling, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING)
        self._spellings_in_json = [
            json.dumps(spelling, ensure_ascii=False)[1:-1].encode(errors="replace")
            for spelling in self._variable_by_spelling
        ]

    @property
    def spellings(self) -> list[str]:
        """Return every text that is hidden."""
        return list(self._variable_by_spelling)

    def text(self, text: str) -> str:
        """Return a text with `[VARIABLE]` in place of each secret."""
        return self._pattern.sub(lambda match: f"[{self._variable_by_spelling[match[0]]}]", text)

    def with_model_names(self, text: str) -> str:
        """Return a text with the names of models in `.env` where it has them hidden."""
        for name, value in self._model_names.items():
            text = text.replace(f"[{name}]", value)
        return text

    def content(self, content: bytes) -> bytes:
        """Return a file's content without secrets, and without what is shaped like a key."""
        text = _without_tokens(self.text(content.decode(errors="surrogateescape")))
        return text.encode(errors="surrogateescape")

    def value(self, value: object) -> object:
        """Return a JSON value without secrets, in its keys too."""
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, Mapping):
            return {self.text(key): self.value(inner) for key, inner in value.items()}
        return self.text(value) if isinstance(value, str) else value

    def trial(self, trial: Trial) -> tuple[Trial, bytes]:
        """Return the trial without secrets, and its JSON."""
        line = trial_json(trial)
        if any(map(line.__contains__, self._spellings_in_json)):
            trial = self._trial_without_secrets(line)
        elif not (trial.log or trial.fault):
            return trial, line
        # Not in the answer, where a case may be checking for a made-up key.
        trial.log = _without_tokens(trial.log)
        if trial.fault:
            trial.fault.message = _without_tokens(trial.fault.message)
        return trial, trial_json(trial)

    def _trial_without_secrets(self, line: bytes) -> Trial:
        fields = json.loads(line)
        for name in _FIELDS_WITH_FREE_TEXT:
            if name in fields:
                fields[name] = self._record_without_secrets(fields[name])
        return read_trial(json.dumps(fields))

    def _record_without_secrets(self, record: object) -> object:
        """Keep a record's own keys and kinds, even if a secret happens to be such a word."""
        if isinstance(record, list):
            return [self._record_without_secrets(item) for item in record]
        if isinstance(record, dict):
            return {
                key: value if key in _KEYS_OF_KINDS else self.value(value)
                for key, value in record.items()
            }
        return self.value(record)

    def _secrets_in(self, file: Path, secret_names: Collection[str]) -> list[_Secret]:
        """Return the secrets in a file of variables, and note the names of models in it."""
        secrets = []
        for name, value in read_env_file(file).items():
            if name in secret_names or may_name_a_secret(name):
                secrets.append(_Secret(name, value))
            elif _NAMES_A_MODEL.search(name) and _MODEL_NAME.fullmatch(value):
                self._model_names[name] = value
            elif _LIKE_A_SECRET.fullmatch(value):
                secrets.append(_Secret(name, value))
        return secrets


def _env_files(scope: RunSetup | Plan) -> set[Path]:
    # Agents often load .env themselves.
    files = {*scope.env_files, scope.root / ".env"}
    if isinstance(scope, RunSetup):
        files.update(scope.own_env_files)
    return files


def _variable_by_spelling(secrets: Iterable[_Secret]) -> dict[str, str]:
    variables = {}
    for secret in secrets:
        value = secret.value.strip()
        if len(value) >= _SHORTEST:
            variables.update(dict.fromkeys(_spellings(value), secret.variable))
    return variables


def _spellings(value: str) -> set[str]:
    """Return a value as it is, and as JSON, Python and a URL write it."""
    in_url = quote(value, safe="", errors="surrogateescape")
    return {value, json.dumps(value)[1:-1], repr(value)[1:-1], in_url}


def _without_tokens(text: str) -> str:
    """Hide all that is shaped like a well-known kind of key, whatever variable it came from."""
    return TOKEN.sub("[secret]", text)
