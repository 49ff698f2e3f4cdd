"""Keep secrets out of all that is stored or shown."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from gatewright.runtime.records.trial import Trial, read_trial, trial_json
from gatewright.runtime.setup.environment import read_env_file
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.setup.own_settings import read_own_settings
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
_FREE_TEXT = ("answer", "fault", "trajectory", "exchanges", "visits", "blame", "log", "scores")
_STRUCTURE = {"kind", "metric", "provenance", "scorer", "ending"}


class _Secretive(Protocol):
    """A run's set-up, or a whole project."""

    @property
    def secrets(self) -> frozenset[str]: ...
    @property
    def env_files(self) -> tuple[Path, ...]: ...
    @property
    def root(self) -> Path: ...


class Redactor:
    """Hides the declared secrets, and any other variable that looks like one."""

    def __init__(self, setup: _Secretive) -> None:
        names = {
            *setup.secrets,
            *filter(may_name_a_secret, os.environ),
            *model_keys_in(os.environ, ()),
        }
        secrets = [(name, os.environ.get(name, "")) for name in sorted(names)]
        # Agents often load .env themselves.
        files = {*setup.env_files, setup.root / ".env"}
        if isinstance(setup, RunSetup):
            members = (read_own_settings(each, setup.root) for each in setup.target.parts[1:])
            files.update(*(own.env_files for own in (setup.own_settings, *members)))
        self._model_names: dict[str, str] = {}
        for file in files:
            with suppress(BadInput):
                for name, value in read_env_file(file).items():
                    if name in names or may_name_a_secret(name):
                        secrets.append((name, value))
                    elif _NAMES_A_MODEL.search(name) and _MODEL_NAME.fullmatch(value):
                        self._model_names[name] = value
                    elif _LIKE_A_SECRET.fullmatch(value):
                        secrets.append((name, value))
        self._names = {
            spelling: name
            for name, value in secrets
            if len(value.strip()) >= _SHORTEST
            for spelling in _spellings(value.strip())
        }
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._in_json = [
            json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace")
            for text in self._names
        ]

    @property
    def spellings(self) -> list[str]:
        """Return every text that is hidden."""
        return list(self._names)

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda match: f"[{self._names[match[0]]}]", text)

    def with_model_names(self, text: str) -> str:
        """Return a text with the names of models in `.env` where it has them hidden."""
        for name, value in self._model_names.items():
            text = text.replace(f"[{name}]", value)
        return text

    def content(self, content: bytes) -> bytes:
        text = _without_tokens(self.text(content.decode(errors="surrogateescape")))
        return text.encode(errors="surrogateescape")

    def value(self, value: object) -> object:
        """A JSON value."""
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, Mapping):
            return {self.text(key): self.value(inner) for key, inner in value.items()}
        return self.text(value) if isinstance(value, str) else value

    def trial(self, trial: Trial) -> tuple[Trial, bytes]:
        """The trial without secrets, and its JSON."""
        line = trial_json(trial)
        if any(map(line.__contains__, self._in_json)):
            parts = json.loads(line)
            parts |= {key: self._record(parts[key]) for key in _FREE_TEXT if key in parts}
            trial = read_trial(json.dumps(parts))
        elif not (trial.log or trial.fault):
            return trial, line
        # Not in the answer, where a case may be checking for a made-up key.
        trial.log = _without_tokens(trial.log)
        if trial.fault:
            trial.fault.message = _without_tokens(trial.fault.message)
        return trial, trial_json(trial)

    def _record(self, part: object) -> object:
        """The record's own keys and kinds stay, even if a secret happens to be such a word."""
        if isinstance(part, list):
            return [self._record(item) for item in part]
        if isinstance(part, dict):
            return {key: v if key in _STRUCTURE else self.value(v) for key, v in part.items()}
        return self.value(part)


def _spellings(value: str) -> set[str]:
    in_url = quote(value, safe="", errors="surrogateescape")
    return {value, json.dumps(value)[1:-1], repr(value)[1:-1], in_url}


def _without_tokens(text: str) -> str:
    return TOKEN.sub("[secret]", text)
