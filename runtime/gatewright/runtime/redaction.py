"""Keep the values of secret variables out of all that is stored or shown."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from gatewright.runtime.trial import Trial
from gatewright.spec.secrets import names_a_secret

# Shorter values are placeholders such as "none", and hiding them would garble ordinary text.
_SHORTEST = 6
_FREE_TEXT = ("answer", "fault", "trajectory", "log")
_STRUCTURE = {"kind", "metric"}


class Redactor:
    """Hides the declared secrets, and any other variable whose name says that it is one."""

    def __init__(self, declared: Iterable[str]) -> None:
        self._names: dict[str, str] = {}
        for name in {*declared, *filter(names_a_secret, os.environ)}:
            value = os.environ.get(name, "").strip()
            if len(value) >= _SHORTEST:
                spellings = value, json.dumps(value)[1:-1], repr(value)[1:-1], _in_url(value)
                self._names |= dict.fromkeys(spellings, name)
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._in_json = {json.dumps(text, ensure_ascii=False)[1:-1] for text in self._names}

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda match: f"[{self._names[match[0]]}]", text)

    def content(self, content: bytes) -> bytes:
        return self.text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def trial(self, trial: Trial) -> tuple[Trial, str]:
        """The trial without secrets, and its JSON."""
        line = trial.model_dump_json(exclude_defaults=True)
        if not any(spelling in line for spelling in self._in_json):
            return trial, line
        parts = json.loads(line)
        parts |= {key: self._walk(parts[key]) for key in (*_FREE_TEXT, "scores") if key in parts}
        trial = Trial.model_validate(parts)
        return trial, trial.model_dump_json(exclude_defaults=True)

    def _walk(self, value: object, depth: int = 0) -> object:
        if isinstance(value, list):
            return [self._walk(item, depth) for item in value]
        if isinstance(value, dict) and depth == 0:
            # The record's own keys and kinds stay, even if a secret happens to be such a word.
            return {k: v if k in _STRUCTURE else self._walk(v, 1) for k, v in value.items()}
        if isinstance(value, dict):
            return {self.text(key): self._walk(inner, depth) for key, inner in value.items()}
        return self.text(value) if isinstance(value, str) else value


def _in_url(value: str) -> str:
    return quote(value, safe="", errors="surrogateescape")
