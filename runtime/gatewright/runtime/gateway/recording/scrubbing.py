"""Keep secrets and the name of the scratch folder out of a recording."""

import json
from typing import Any

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.redaction import Redactor

_FOLDER_PLACEHOLDER = "[scratch-folder]"


class Scrubber:
    """Makes the values of one attempt safe to commit, and the same on every machine."""

    def __init__(self, redactor: Redactor, attempt: Attempt) -> None:
        self._redactor = redactor
        self._attempt = attempt

    @property
    def hidden_texts(self) -> set[str]:
        """Return every text that `scrub` replaces."""
        texts = set(self._redactor.spellings)
        if self._attempt.request.folder:
            texts.add(self._attempt.request.folder)
        return texts

    def scrub(self, value: object) -> Any:
        """Return a JSON value without secrets, and with a placeholder for the scratch folder."""
        value = self._redactor.value(value)
        folder = self._attempt.request.folder
        if not folder:
            return value
        return json.loads(json.dumps(value).replace(_json_escaped(folder), _FOLDER_PLACEHOLDER))

    def restore_folder(self, json_text: str) -> str:
        """Return a recorded reply with this attempt's scratch folder for the placeholder."""
        folder = self._attempt.request.folder
        if not folder:
            return json_text
        return json_text.replace(_FOLDER_PLACEHOLDER, _json_escaped(folder))


def _json_escaped(text: str) -> str:
    return json.dumps(text)[1:-1]
