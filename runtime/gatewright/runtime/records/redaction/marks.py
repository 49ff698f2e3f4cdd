"""Put marks in the place of secrets, in such a way that the secrets can be put back."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from gatewright.runtime.records.hidden_values import HiddenValue
from gatewright.runtime.records.redaction import Redactor, SecretSpan
from gatewright.runtime.records.redaction.spellings import PLAIN
from gatewright.spec.secrets import TOKEN, may_name_a_secret

# The only key of the object that stands for a JSON number which is a secret, such as a PIN.
NUMBER_KEY = "[number]"

_KEY_PREFIX = re.compile(
    r"sk-(?:proj-|ant-|or-)?|(?:csk|xai|nvapi|glpat|xox[a-z])-"
    r"|(?:gsk|hf|gh[a-z]|github_pat|sk_live|sk_test)_|AKIA|AIza"
)
_SHORTEST_KEY = 20
_SMALLEST_SECRET_FLOAT = 10**5
# Release 0.1.0 left only the name of a variable. Models write `[YOUR_API_KEY]` by themselves.
_MARK_OF_0_1 = re.compile(r"\[(?!YOUR_|INSERT_|ENTER_)([A-Za-z_]\w{0,127})\]", re.ASCII)
_WHOLE_NUMBER = re.compile(r"-?[1-9]\d{0,99}(\.0)?", re.ASCII)


class MarkedSpan(NamedTuple):
    """A part of a text, and the mark that takes its place."""

    start: int
    end: int
    mark: str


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
        pieces = []
        offset = 0
        for span in self.spans(text):
            pieces += [text[offset : span.start], span.mark]
            offset = span.end
        return "".join(pieces) + text[offset:]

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


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON value with each of its strings, keys and whole numbers changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    if isinstance(value, Mapping):
        if len(value) == 1 and isinstance(value.get(NUMBER_KEY), str):
            return _as_number(change(value[NUMBER_KEY]))
        return {change(key): map_texts(inner, change) for key, inner in value.items()}
    if _is_whole_number(value):
        text = change(str(value))
        return value if text == str(value) else _as_number(text)
    return value


def strings_in(value: object) -> Iterator[str]:
    """Yield the keys, the strings and the whole numbers of a JSON value."""
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, str) or _is_whole_number(value):
        yield str(value)


def replacer(new_by_old: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that makes all these replacements in a text at once."""
    if not new_by_old:
        return str
    pattern = re.compile(any_of_pattern(new_by_old))
    return lambda text: pattern.sub(lambda match: new_by_old[match[0]], text)


def any_of_pattern(texts: Iterable[str]) -> str:
    """Return a pattern that matches any of these texts, and prefers the longest."""
    longest_first = sorted(texts, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first))


def _is_whole_number(value: object) -> bool:
    if isinstance(value, float):
        # A short one is a score or a setting.
        return value.is_integer() and abs(value) >= _SMALLEST_SECRET_FLOAT
    return isinstance(value, int) and not isinstance(value, bool)


def _as_number(text: str) -> object:
    number = _WHOLE_NUMBER.fullmatch(text)
    if number is None:
        return {NUMBER_KEY: text}
    return float(text) if number[1] else int(text)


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
