"""Put marks in the place of secrets, in such a way that the secrets can be put back."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, TypeVar

from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction import Redactor, SecretSpan
from gatewright.runtime.records.redaction.json_texts import any_of_pattern, map_texts
from gatewright.runtime.records.redaction.secret import MarkedSpan, with_marks
from gatewright.runtime.records.redaction.spellings import PLAIN
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import TOKEN, may_name_a_secret

_KEY_PREFIX = lazy_regex(
    r"sk-(?:proj-|ant-|or-)?|(?:csk|xai|nvapi|glpat|xox[a-z])-"
    r"|(?:gsk|hf|gh[a-z]|github_pat|sk_live|sk_test)_|AKIA|AIza"
)
_SHORTEST_KEY = 20
# Release 0.1.0 left only the name of a variable. Models write `[YOUR_API_KEY]` by themselves.
_MARK_OF_0_1 = lazy_regex(r"\[(?!YOUR_|INSERT_|ENTER_)([A-Za-z_]\w{0,127})\]", re.ASCII)


_SpanT = TypeVar("_SpanT", MarkedSpan, SecretSpan)


class Marks:
    """The hidden values of one trial, to which it adds each new secret that it meets."""

    def __init__(
        self,
        redactor: Redactor,
        values: Iterable[HiddenValue] = (),
        *,
        real_text: str = "",
        adds: Literal["all", "variables", "none"] = "all",
    ) -> None:
        """Start from some values, and say which new secrets are added to them.

        `real_text` is all that will be hidden, so that no mark is chosen that stands in it.
        """
        self.values = list(values)
        self._redactor = redactor
        self._real_text = real_text
        self._adds = adds
        self._by_text = {value.text: value for value in self.values if value.text}
        # These are hidden although they are no secret on this machine.
        self._foreign = _as_words(
            text for text, value in self._by_text.items() if text != current_text(value, redactor)
        )

    def spans(self, text: str) -> list[MarkedSpan]:
        """Return the secrets in a text, in order and with no overlap."""
        spans = []
        for span in secret_spans(text, self._redactor):
            secret = text[span.start : span.end]
            value = self._by_text.get(secret)
            if value is None and self._is_added(span):
                value = self._add(secret, span.variable or None, span.spelling)
            if value:
                spans.append(MarkedSpan(span.start, span.end, value.mark))
        if self._foreign is None:
            return spans
        for match in self._foreign.finditer(text):
            spans.append(MarkedSpan(match.start(), match.end(), self._by_text[match[0]].mark))
        return _without_overlaps(spans)

    def hide_text(self, text: str) -> str:
        """Return a text with a mark in the place of each secret."""
        return with_marks(text, self.spans(text))

    def hide(self, value: object) -> Any:
        """Return a JSON value with a mark in the place of each secret."""
        return map_texts(value, self.hide_text)

    def _is_added(self, span: SecretSpan) -> bool:
        return self._adds == "all" or (self._adds == "variables" and bool(span.variable))

    def _add(self, text: str, variable: str | None, spelling: str | None) -> HiddenValue:
        value = HiddenValue(self._new_mark(variable or "secret"), variable, text=text)
        value.digest = value.digest_of(text)
        if variable and spelling != PLAIN:
            value.spelling = spelling
        prefix = _KEY_PREFIX.match(text)
        if prefix and len(text) >= _SHORTEST_KEY:
            value.key_prefix = prefix[0]
            value.key_length = len(text)
        self.values.append(value)
        self._by_text[text] = value
        return value

    def _new_mark(self, name: str) -> str:
        taken = {value.mark for value in self.values}
        mark = f"[{name}]"
        number = 1
        while mark in taken or mark in self._real_text:
            number += 1
            mark = f"[{name} {number}]"
        return mark


def secret_spans(text: str, redactor: Redactor) -> list[SecretSpan]:
    """Return the known secrets in a text, and with no variable all that is shaped like a key."""
    known = redactor.find(text)
    known_ends = {span.start: span.end for span in known}
    keys = [
        SecretSpan(key.start(), key.end(), "", "")
        for key in TOKEN.finditer(text)
        if known_ends.get(key.start(), 0) < key.end()
    ]
    return _without_overlaps([*known, *keys]) if keys else known


def current_text(value: HiddenValue, redactor: Redactor) -> str | None:
    """Return the value of its variable on this machine, spelled as the hidden text was."""
    if value.variable is None:
        return None
    return redactor.spell(value.variable, value.spelling or PLAIN)


def learn_from_variable(value: HiddenValue, redactor: Redactor) -> None:
    """Take the real text from its variable, if that still holds it.

    Release 0.1.0 stored no digest, so there the variable is believed.
    """
    text = current_text(value, redactor)
    if value.digest:
        value.learn(text)
    elif value.text is None:
        value.text = text


def values_hidden_by_0_1(
    text: str, redactor: Redactor, declared: Collection[str]
) -> list[HiddenValue]:
    """Return a value for each name of a secret that stands between brackets in a stored text."""
    values = []
    for name in dict.fromkeys(_MARK_OF_0_1.findall(text)):
        value = HiddenValue(f"[{name}]", name)
        is_named_so = name.isupper() and may_name_a_secret(name)
        if is_named_so or name in declared or current_text(value, redactor):
            values.append(value)
    return values


def _as_words(texts: Iterable[str]) -> re.Pattern[str] | None:
    pattern = any_of_pattern(texts)
    return re.compile(rf"(?<![A-Za-z0-9])(?:{pattern})(?![A-Za-z0-9])") if pattern else None


def _without_overlaps(spans: list[_SpanT]) -> list[_SpanT]:
    """Return spans in order. Of two that overlap, the earlier takes in the rest of the other."""
    kept: list[_SpanT] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end and isinstance(span, SecretSpan):
            kept[-1] = kept[-1]._replace(end=span.end)
    return kept
