"""Hide secrets in reports, where Gatewright's own words stand beside those from outside."""

import json
import re

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction.finder import SecretFinder
from gatewright.runtime.records.redaction.learning import learned
from gatewright.runtime.records.redaction.pieces import utf8
from gatewright.runtime.records.redaction.secret import Secret, is_like_a_word, with_marks
from gatewright.runtime.records.redaction.sources import KnownSecrets

# A string, with the key before it if that makes it a name by which records refer to each other.
_JSON_STRING = re.compile(r'("(?:id|case)": ?)?"(?:[^"\\]|\\.)*+"(:?)')


class ReportRedactor:
    """Hides the secrets that could be no word of a report, such as `passed` or a gate's id."""

    def __init__(self, plan: Plan) -> None:
        self._ids = {*plan.targets, *plan.evals, *plan.gates}
        self._finder = SecretFinder(list(filter(self._is_telling, KnownSecrets.of(plan).secrets)))
        self._learned = 0

    def text(self, text: str) -> str:
        """Return a text with `[VARIABLE]` in place of each secret."""
        self._catch_up()
        return with_marks(text, self._finder.find(text))

    def json(self, text: str) -> str:
        """Return a JSON document with the same layout, keys and ids, and no secret in its texts."""
        self._catch_up()
        if not self._finder.may_be_in(utf8(text)):
            return text
        return _JSON_STRING.sub(self._hidden_string, text)

    def _hidden_string(self, match: re.Match[str]) -> str:
        if match[1] or match[2] or not self._finder.may_be_in(utf8(match[0])):
            return match[0]
        text = json.loads(match[0])
        spans = self._finder.find(text)
        return json.dumps(with_marks(text, spans)) if spans else match[0]

    def _catch_up(self) -> None:
        secrets = learned.so_far()
        for secret in filter(self._is_telling, secrets[self._learned :]):
            self._finder.add(secret)
        self._learned = len(secrets)

    def _is_telling(self, secret: Secret) -> bool:
        if secret.reach == "password":
            return True
        return not is_like_a_word(secret.value) and secret.value not in self._ids
