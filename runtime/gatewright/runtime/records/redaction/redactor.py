"""Put marks in place of secrets: in a text, a file, a JSON value or a trial."""

import json
from functools import cached_property
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction.finder import SecretFinder
from gatewright.runtime.records.redaction.json_texts import map_strings
from gatewright.runtime.records.redaction.learning import learned
from gatewright.runtime.records.redaction.secret import SecretSpan, with_marks
from gatewright.runtime.records.redaction.sources import KnownSecrets
from gatewright.runtime.records.redaction.split_secrets import hide_split_secrets
from gatewright.runtime.records.trial import Trial, read_trial, trial_json
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.secrets import TOKEN

if TYPE_CHECKING:
    from gatewright.runtime.records.redaction.release_0_1 import EarlierRedactor

# The fields of a trial in which a target has no say. All others may hold its words.
_FIELDS_OF_OUR_OWN = {
    *("case", "source", "status", "fingerprint", "input"),
    *("usage", "judge_usage", "user_usage", "newly_seen", "attachments", "charges"),
}
_KEYS_OF_KINDS = {
    "kind",
    "metric",
    "provenance",
    "scorer",
    "ending",
    "usage",
    "in_0_1",
    "protocols",
    "kept_grades",
}
_MOST_PROMPTS_KEPT = 256


class Redactor:
    """Hides the declared secrets, and any other value that looks like one.

    It is made for one run's set-up, or for a whole project.
    """

    def __init__(self, scope: RunSetup | Plan) -> None:
        self._scope = scope
        self._known = KnownSecrets.of(scope)
        self._own_finder = SecretFinder(self._known.secrets)
        self._learned = 0
        # Every trial repeats the system prompt and the tools, so the latest are searched once.
        self._hidden_prompts: dict[str, str] = {}

    @property
    def _finder(self) -> SecretFinder:
        """Return the finder, once it knows all that running agents have brought to light."""
        secrets = learned.so_far()
        while self._learned < len(secrets):
            self._own_finder.add(secrets[self._learned])
            self._learned += 1
            self._hidden_prompts.clear()
        return self._own_finder

    @cached_property
    def of_release_0_1(self) -> "EarlierRedactor":
        """Return what hides secrets as release 0.1.0 did, by which its recordings are found."""
        from gatewright.runtime.records.redaction.release_0_1 import EarlierRedactor

        return EarlierRedactor(self._scope)

    def may_be_in(self, content: bytes) -> bool:
        """Return False if a text, or the JSON of one, surely holds no secret. This is quick."""
        return self._finder.may_be_in(content)

    def find(self, text: str) -> list[SecretSpan]:
        """Return the spans of the secrets in a text, in order and apart."""
        return self._finder.find(text)

    def spell(self, variable: str, spelling: str) -> str | None:
        """Return the text that a span stands for, or None if that secret is not known here.

        A secret that was wrapped over lines, or escaped in an unusual way, comes back without that.
        """
        return self._finder.spell(variable, spelling)

    def text(self, text: str) -> str:
        """Return a text with `[VARIABLE]` in place of each secret."""
        return with_marks(text, self.find(text))

    def prompt(self, text: str) -> str:
        """Return a text of a model call without secrets, and without what is shaped like a key."""
        finder = self._finder
        if text not in self._hidden_prompts:
            if len(self._hidden_prompts) >= _MOST_PROMPTS_KEPT:
                self._hidden_prompts.clear()
            self._hidden_prompts[text] = _without_tokens(with_marks(text, finder.find(text)))
        return self._hidden_prompts[text]

    def with_model_names(self, text: str) -> str:
        """Return a text with the models, hosts and paths in `.env` where it has them hidden."""
        for name, value in self._known.ordinary.items():
            text = text.replace(f"[{name}]", value)
        return text

    def content(self, content: bytes) -> bytes:
        """Return a file's content without secrets, and without what is shaped like a key."""
        text = _without_tokens(self.text(content.decode(errors="surrogateescape")))
        return text.encode(errors="surrogateescape")

    def value(self, value: object) -> object:
        """Return a JSON value without secrets, in its keys too."""
        finder = self._finder
        return map_strings(value, lambda text: with_marks(text, finder.find(text)))

    def trial(self, trial: Trial) -> tuple[Trial, bytes]:
        """Return the trial without secrets, and its JSON."""
        line = trial_json(trial)
        finder = self._finder
        may_hold_one = finder.may_be_in(line)
        if may_hold_one or (finder.spelled and _has_lists_of_records(trial)):
            fields = json.loads(line)
            free = {name: fields[name] for name in fields.keys() - _FIELDS_OF_OUR_OWN}
            if hide_split_secrets(free, finder) or may_hold_one:
                hidden = {name: self._record_without_secrets(free[name]) for name in free}
                trial = read_trial(json.dumps(fields | hidden))
                line = trial_json(trial)
        if not (trial.log or trial.fault):
            return trial, line
        # Not in the answer, where a case may be checking for a made-up key.
        trial.log = _without_tokens(trial.log)
        if trial.fault:
            trial.fault.message = _without_tokens(trial.fault.message)
        return trial, trial_json(trial)

    def _record_without_secrets(self, record: object) -> object:
        """Keep a record's own keys and kinds, even if a secret happens to be such a word."""
        if isinstance(record, list):
            return [self._record_without_secrets(item) for item in record]
        if not isinstance(record, dict):
            return self.value(record)
        hidden: dict[str, object] = {}
        for key, value in record.items():
            if key == "parts":
                hidden[key] = {name: self._record_without_secrets(value[name]) for name in value}
            elif key in ("changes", "observations", "mismatches"):
                hidden[key] = self._record_without_secrets(value)
            else:
                hidden[key] = value if key in _KEYS_OF_KINDS else self.value(value)
        return hidden


def _has_lists_of_records(trial: Trial) -> bool:
    """Return whether a secret could be split over records, whose keys would stand between."""
    if trial.trajectory or trial.exchanges or trial.visits or trial.end_state:
        return True
    answer = trial.answer
    if answer is None:
        return False
    return bool(answer.structured_output or answer.messages or answer.evidence or answer.metadata)


def _without_tokens(text: str) -> str:
    """Hide all that is shaped like a well-known kind of key, whatever variable it came from."""
    return TOKEN.sub("[secret]", text)
