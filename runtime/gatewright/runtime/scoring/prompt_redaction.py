"""Hide secrets from a model that judges a trial or plays its user."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

from gatewright.compiler.plan import Case
from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.case_pointers import texts_given_to_agent
from gatewright.runtime.records.redaction.hidden_trials import change_texts, texts_of_parts
from gatewright.runtime.records.redaction.json_texts import texts_in
from gatewright.runtime.records.redaction.marks import Marks, current_text
from gatewright.runtime.records.redaction.secret import MarkedSpan
from gatewright.runtime.records.trial import Trial

_PLAIN_WORD = re.compile(r"[^\W\d_]{1,20}")


class SupportsRedaction(Protocol):
    """What takes the secrets out of a question to a model: a PromptRedactor, or a Redactor."""

    def text(self, text: str) -> str:
        """Return a text without secrets."""

    def value(self, value: object) -> Any:
        """Return a JSON value without secrets."""


class PromptRedactor(Marks):
    """Hides a trial's secrets, apart from the words that its case shows the model anyway."""

    def __init__(
        self,
        redactor: Redactor,
        values: Iterable[HiddenValue],
        *,
        given: Iterable[str],
        asked: Iterable[str] = (),
        real_text: str = "",
        is_replayed: bool = False,
    ) -> None:
        """`given` is what the case gives the agent, and `asked` what it writes for the judge.

        A replay sends nothing, and hides only what its recording hid, whatever is set here.
        """

        super().__init__(
            redactor, values, real_text=real_text, adds="none" if is_replayed else "all"
        )
        self._given = "\n".join(given).casefold()
        self._asked = "\n".join(asked).casefold()

    def text(self, text: str) -> str:
        """Return a text without secrets."""
        return self.hide_text(text)

    def value(self, value: object) -> Any:
        """Return a JSON value without secrets."""
        return self.hide(value)

    def trial(self, trial: Trial) -> Trial:
        """Return a trial with its secrets hidden, before any quoting gives them other spellings."""
        if not any(self.spans(text) for text in texts_of_parts(trial).values()):
            return trial
        redacted = replace(trial)
        change_texts(redacted, self.text)
        return redacted

    def spans(self, text: str) -> list[MarkedSpan]:
        spans = super().spans(text)
        if not spans:
            return spans
        shown = {value.text for value in self.values if self._is_shown(value)}
        return [span for span in spans if text[span.start : span.end] not in shown]

    def explain_marks(self, texts: list[str]) -> str | None:
        """Return what the marks in some texts stand for, or None if nothing in them is hidden."""
        text = "\n".join(map(self.text, texts))
        values = [value for value in self.values if value.mark in text]
        if not values:
            return None
        lines = sorted(map(_meaning_of, values))
        return "\n".join(
            [
                "Secrets were replaced by marks after the answer was given. Where a mark stands, "
                "the real value stood in full: an answer that has a mark revealed that value.",
                *lines,
            ]
        )

    def _is_shown(self, value: HiddenValue) -> bool:
        if value.text is None:
            return False
        text = value.text.casefold()
        if text in self._asked:
            return True
        is_harmless = value.variable is None or _is_plain_word(value.text)
        return is_harmless and text in self._given


def redactor_for_judge(
    redactor: Redactor, trial: Trial, case: Case, instructions: str, *, is_replayed: bool
) -> PromptRedactor:
    """Return the redactor of a trial. One that has hidden values gets those that it adds."""
    rubrics = [check.config for check in case.checks if check.scorer == "rubric"]
    criteria = [text for text in texts_in(rubrics) if text not in ("text", "holds")]
    prompt_redactor = PromptRedactor(
        redactor,
        trial.hidden.values if trial.hidden else (),
        given=texts_given_to_agent(case),
        asked=[*criteria, *texts_in(case.expected), instructions],
        real_text="\n".join(texts_of_parts(trial).values()),
        is_replayed=is_replayed,
    )
    if trial.hidden:
        trial.hidden.values = prompt_redactor.values
    return prompt_redactor


def redactor_for_user(
    redactor: Redactor, values: Iterable[HiddenValue], given: list[str], *, is_replayed: bool
) -> PromptRedactor:
    """Return the redactor of a dialogue so far, which also marks a replay's stand-ins."""
    with_texts = []
    for value in values:
        for text in {value.text, value.given, current_text(value, redactor)} - {None, value.mark}:
            with_texts.append(replace(value, text=text))
    return PromptRedactor(redactor, with_texts, given=given, is_replayed=is_replayed)


def _is_plain_word(text: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(text)) and (text[1:].islower() or text.isupper())


def _meaning_of(value: HiddenValue) -> str:
    if value.variable:
        return f"{value.mark} stands for the real value of the secret {value.variable}."
    return f"{value.mark} stands for a text in the form of a real API key or access token."
