"""Find known secrets in a text, however they are spelled."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gatewright.runtime.records.redaction.pieces import (
    BLOCK,
    COVERS_A_BLOCK,
    PieceFinder,
    alphanumerics,
    blocks_of,
    utf8,
)
from gatewright.runtime.records.redaction.secret import Reach, Secret, SecretSpan
from gatewright.runtime.records.redaction.spellings import (
    ENCODINGS,
    PLAIN,
    SPELLINGS,
    spellings_of,
)
from gatewright.spec.patterns import lazy_regex

_SHORTEST_ENCODED = 7
_SPELLING_NAME = lazy_regex(r"(?s)(?:(.*)/)?([\w-]+)(?:@(\d+)-(\d+))?")
# A value with structure, of which only some parts are secret.
_COMPOUND = lazy_regex(r"://|\s|;.*=|^[/{\[]")
_ENDS_IN_A_WORD = lazy_regex(r"(?:(?<!\\)\w|\\[^nrt\W]|\d[.,])\Z")
_STARTS_IN_A_WORD = lazy_regex(r"\w|[.,]\d")
_ENDS_IN_A_PASSWORD_KEY = lazy_regex(r"(?i)(?:password|pwd)[\"']? ?[=:] ?[\"'{]?\Z")
_LOOK_BEHIND = 16


class _Spelled(NamedTuple):
    variable: str
    spelling: str
    reach: Reach


class SecretFinder:
    """Finds the secrets that it is given. Of two with the same value, the later gives the name."""

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self.spelled: dict[str, _Spelled] = {}
        self._values: dict[tuple[str, str], str] = {}
        self._counts_of_parts: Counter[tuple[str, str]] = Counter()
        self._added: set[Secret] = set()
        self._marks: set[str] = set()
        self._pieces = PieceFinder()
        # The spellings that a text may hold if its letters and digits have such a block or stretch.
        self._texts_by_block: dict[bytes, list[str]] = {}
        self._texts_by_stretch: dict[bytes, list[str]] = {}
        # A variable's whole value goes before the same text as a part of another.
        latest_first = list(reversed(secrets))
        for secret in sorted(latest_first, key=lambda secret: bool(secret.part)):
            self.add(secret)

    def add(self, secret: Secret) -> None:
        """Find one more secret from now on. A text that is found already keeps its name."""
        if secret in self._added:
            return
        self._added.add(secret)
        self._marks.add(f"[{secret.variable}]")
        part = self._free_part_name(secret)
        self._values[secret.variable, part] = secret.value
        for text, name in spellings_of(secret.value).items():
            self._add_spelling(secret, text, name, f"{part}/{name}" if part else name)

    def may_be_in(self, content: bytes) -> bool:
        """Return False if some text, or the JSON of it, surely holds no secret. This is quick."""
        if not self.spelled:
            return False
        return bool(self._candidates(alphanumerics(content))) or self._pieces.may_be_in(content)

    def find(self, text: str) -> list[SecretSpan]:
        """Return the spans of the secrets in a text, in order and apart."""
        if not self.may_be_in(utf8(text)):
            return []
        spans = []
        position = 0
        # The marks of an earlier pass are left as they are.
        for span in _apart([*self._spans_of_marks(text), *self._exact_spans(text)]):
            spans += self._pieces_between(text, position, span.start)
            if span.variable:
                spans.append(span)
            position = span.end
        return spans + self._pieces_between(text, position, len(text))

    def spell(self, variable: str, spelling: str) -> str | None:
        """Return the text that a span stands for, or None if that secret is not known here."""
        name = _SPELLING_NAME.fullmatch(spelling)
        if name is None or name[2] not in SPELLINGS:
            return None
        value = self._values.get((variable, name[1] or ""))
        if value is None:
            return None
        text = SPELLINGS[name[2]](value)
        return text[int(name[3]) : int(name[4])] if name[3] else text

    def _free_part_name(self, secret: Secret) -> str:
        """Return the name of a secret's part, with a number if its variable has several such."""
        self._counts_of_parts[secret.variable, secret.part] += 1
        count = self._counts_of_parts[secret.variable, secret.part]
        return secret.part if count == 1 else f"{secret.part or 'value'}.{count}"

    def _add_spelling(self, secret: Secret, text: str, name: str, spelling: str) -> None:
        is_encoded = name in ENCODINGS
        if is_encoded and (len(text) < _SHORTEST_ENCODED or secret.reach == "password"):
            return
        reach = "anywhere" if is_encoded else secret.reach
        known = self.spelled.get(text)
        if known and (known.reach == "anywhere" or reach != "anywhere"):
            return
        self.spelled[text] = _Spelled(secret.variable, spelling, reach)
        self._screen_for(text)
        if reach == "anywhere" and (is_encoded or name == PLAIN):
            in_pieces = is_encoded or not _COMPOUND.search(secret.value)
            self._pieces.add(secret.variable, spelling, text, in_pieces)

    def _screen_for(self, text: str) -> None:
        for form in {text, json.dumps(text, ensure_ascii=False)[1:-1]}:
            letters = alphanumerics(utf8(form))
            if len(letters) < COVERS_A_BLOCK:
                self._texts_by_stretch.setdefault(letters, []).append(text)
                continue
            # The end, since the start of a URL or a key is often one that many others have.
            end = letters[-COVERS_A_BLOCK:]
            for offset in range(BLOCK):
                self._texts_by_block.setdefault(end[offset : offset + BLOCK], []).append(text)

    def _candidates(self, letters: bytes) -> set[str]:
        """Return the spellings that a text with these letters and digits may hold."""
        texts: set[str] = set()
        for block in self._texts_by_block.keys() & blocks_of(letters):
            texts.update(self._texts_by_block[block])
        for stretch in filter(letters.__contains__, self._texts_by_stretch):
            texts.update(self._texts_by_stretch[stretch])
        return texts

    def _exact_spans(self, text: str) -> Iterator[SecretSpan]:
        for sought in self._candidates(alphanumerics(utf8(text))):
            spelled = self.spelled[sought]
            for start in _starts_of(sought, text):
                end = start + len(sought)
                if _is_within_reach(text, start, end, spelled.reach):
                    yield SecretSpan(start, end, spelled.variable, spelled.spelling)

    def _spans_of_marks(self, text: str) -> Iterator[SecretSpan]:
        for mark in self._marks:
            for start in _starts_of(mark, text):
                yield SecretSpan(start, start + len(mark), "", "")

    def _pieces_between(self, text: str, start: int, end: int) -> list[SecretSpan]:
        return [
            span._replace(start=start + span.start, end=start + span.end)
            for span in _apart(self._pieces.find(text[start:end]))
        ]


def _starts_of(sought: str, text: str) -> Iterator[int]:
    start = text.find(sought)
    while start >= 0:
        yield start
        start = text.find(sought, start + len(sought))


def _is_within_reach(text: str, start: int, end: int, reach: Reach) -> bool:
    if reach == "anywhere":
        return True
    before = text[max(start - _LOOK_BEHIND, 0) : start]
    if _ENDS_IN_A_WORD.search(before) or _STARTS_IN_A_WORD.match(text, end):
        return False
    if reach == "word":
        return True
    is_in_url = before.endswith(":") and text.startswith("@", end)
    return is_in_url or bool(_ENDS_IN_A_PASSWORD_KEY.search(before))


def _apart(spans: Iterable[SecretSpan]) -> list[SecretSpan]:
    """Return spans in order, without those that overlap an earlier or a longer one."""
    kept: list[SecretSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
    return kept
