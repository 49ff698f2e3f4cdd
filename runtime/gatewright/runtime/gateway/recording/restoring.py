"""Put back the secrets that a recording hides, or the nearest thing that this machine has."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gatewright.runtime.contract.replay_request import hidden_values_of
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.alignment import Alignment
from gatewright.runtime.gateway.recording.deltas import edit_bodies
from gatewright.runtime.gateway.recording.origins import texts_of_request
from gatewright.runtime.gateway.recording.stored_calls import RecordedCall
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.records.hidden_values import Hidden, HiddenValue
from gatewright.runtime.records.redaction import Redactor, SecretSpan
from gatewright.runtime.records.redaction.json_texts import map_texts, replacer, texts_in
from gatewright.runtime.records.redaction.marks import (
    current_text,
    learn_from_variable,
    secret_spans,
)
from gatewright.runtime.setup.keys import NO_KEY, PREFIXED_DUMMIES

# What an agent makes of a variable that holds a dummy, or is not set.
_ABSENT_VALUES = (NO_KEY, "None", "null", "undefined")
# How many places are tried as the end of a text that may be the hidden one, and its most length.
_MOST_GUESSES = 3
_LONGEST_GUESS = 4096
_WORD = re.compile(r"[\w-]*")


class RecordedSecrets:
    """The hidden values of one recording, and what its replay has learned of them."""

    def __init__(self, values: list[HiddenValue], attempt: Attempt, redactor: Redactor) -> None:
        self._values = [replace(value) for value in values]
        self._attempt = attempt
        self._redactor = redactor
        # The other secrets that requests had in the place of marks, as after a rotation.
        self._rotated: dict[str, str] = {}
        self._notes = Hidden(self._values)
        if self._values:
            attempt.gateway.hidden = self._notes
        for value in self._values:
            learn_from_variable(value, redactor)
            for found in hidden_values_of(attempt.request):
                if found.digest == value.digest:
                    value.learn(found.text)

    @property
    def has_any(self) -> bool:
        """Return whether the recording hides anything."""
        return bool(self._values)

    @property
    def known(self) -> list[HiddenValue]:
        """Return the values whose real text is known."""
        return [value for value in self._values if value.digest and value.text]

    @property
    def has_given_a_stand_in(self) -> bool:
        """Return whether a replayed reply had anything but the real text in the place of a mark."""
        return any(value.given not in (None, value.text) for value in self._values)

    def lacks_any_in(self, response: object) -> bool:
        """Return whether a recorded response hides a text that is not known."""
        return any(value.text is None for value in self._marked_in(response))

    def require_real_replies(self) -> None:
        """Raise Unavailable if a reply had a stand-in, which a recording must not take for real."""
        for value in self._values:
            if value.given and value.text is None:
                raise Unavailable(
                    f"a call cannot be added to a recording whose replies hide {value.name}, which "
                    "is not known here; record the whole trial with --mode live --record"
                )

    def align(self, call: RecordedCall, node: str | None, body: Any) -> "AlignedRequest":
        """Return a request with the marks of a recorded one, wherever they fit."""
        if not self._values:
            return AlignedRequest(node, body, {})
        alignment = Alignment(self._values, call.fresh, self._find_stand_in)
        node = alignment.with_marks(call.node, node)
        body = alignment.with_marks(call.request, body)
        return AlignedRequest(node, body, alignment.stand_ins)

    def accept(self, stand_ins: Mapping[str, str]) -> None:
        """Note what a request had for each mark, now that a recorded call answers it."""
        for value in self._values:
            text = stand_ins.get(value.mark)
            if text == value.mark and value.digest is None and value.given is None:
                # The agent itself writes what only looked like a mark of release 0.1.0.
                value.text = text
            elif text and text not in (value.text, value.mark, *_ABSENT_VALUES):
                self._rotated[value.mark] = text

    def restore(self, response: Any) -> Any:
        """Return a recorded response with a text in the place of each mark."""
        texts = {}
        for value in self._marked_in(response):
            # The agent may have loaded the secret since its first call.
            learn_from_variable(value, self._redactor)
            value.given = value.given or self._text_for(value, response)
            texts[value.mark] = value.given
        if not texts:
            return response
        return edit_bodies(response, lambda bodies: map_texts(bodies, replacer(texts)))

    def note_reply(self, completion: Completion) -> None:
        """Note the hidden values that a reply brings where an agent reads it."""
        if not self._values:
            return
        self._notes.last_reply = completion.content
        calls = [[call.name, call.arguments] for call in completion.tool_calls]
        text = "\n".join(texts_in([completion.content, completion.refusal, calls]))
        for value in self._values:
            if value.given and value.given in text:
                self._notes.replayed_marks.append(value.mark)

    def advice(self) -> str:
        """Return how to mend a miss that an unknown value may have caused, or an empty text."""
        for value in self._values:
            if value.text is None and value.variable:
                return (
                    f"record it with --record, or since it hides {value.name}, set that as it was"
                )
        return ""

    def _marked_in(self, response: object) -> list[HiddenValue]:
        if not self._values:
            return []
        text = "\n".join(texts_in(response))
        return [value for value in self._values if value.mark in text]

    def _text_for(self, value: HiddenValue, response: object) -> str:
        """Choose what the agent gets: what it sent itself, the real text, or the nearest to it."""
        rotated = self._rotated.get(value.mark)
        if value.text and not rotated:
            return value.text
        stand_in = rotated or current_text(value, self._redactor) or _made_up_key(value)
        # It must be told from every other text, to be taken out of the answer again.
        others = [*texts_in(response), *(other.given or "" for other in self._values)]
        if stand_in and not any(stand_in in text for text in others):
            return stand_in
        return value.text or value.mark

    def _find_stand_in(
        self, value: HiddenValue, sent: str, start: int, following: str
    ) -> str | None:
        for text in self._stand_ins(value, sent, start, following):
            if text is not None and sent.startswith(text + following, start):
                return text
        return None

    def _stand_ins(
        self, value: HiddenValue, sent: str, start: int, following: str
    ) -> Iterator[str | None]:
        """Yield the texts that may stand for a value at a place in a request, the best first."""
        yield from (value.text, value.given, value.mark, current_text(value, self._redactor))
        is_set = current_text(value, self._redactor) is not None
        yield from PREFIXED_DUMMIES.values()
        yield from (NO_KEY,) if is_set else _ABSENT_VALUES
        for span in secret_spans(sent, self._redactor):
            text = sent[span.start : span.end]
            if span.start == start and (value.learn(text) or self._is_rotated(value, span, text)):
                yield text
        for guess in _guesses(sent, start, following):
            if value.learn(guess):
                yield guess
        if not is_set:
            yield ""

    def _is_rotated(self, value: HiddenValue, span: SecretSpan, text: str) -> bool:
        """Return whether a secret is the successor of a hidden one, and not an edit to the case."""
        if value.variable and span.variable:
            return value.variable == span.variable
        if value.variable and not value.key_prefix:
            return False
        return not any(text in given for given in texts_of_request(self._attempt.request))


class AlignedRequest(NamedTuple):
    """A request with the marks of a recorded one, and what it had for each."""

    node: str | None
    body: Any
    stand_ins: Mapping[str, str]


def _guesses(sent: str, start: int, following: str) -> Iterator[str]:
    """Yield the texts at an offset that may be a word which only the recording's machine hid."""
    window = sent[start : start + _LONGEST_GUESS + len(following)]
    if not following:
        yield window
        word = _WORD.match(window)
        yield word[0] if word else ""
        return
    end = 0
    for _ in range(_MOST_GUESSES):
        end = window.find(following, end + 1)
        if end < 0:
            return
        yield window[:end]


def _made_up_key(value: HiddenValue) -> str | None:
    """Return a key of the hidden one's shape, so that code which looks for keys still finds it."""
    if not (value.key_prefix and value.key_length):
        return None
    filler = f"{value.digest}0HIDDEN".upper()
    length = min(value.key_length, _LONGEST_GUESS)
    return (value.key_prefix + filler * length)[:length]
