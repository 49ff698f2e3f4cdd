"""Find known secrets in a text, however they are spelled."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from gatewright.runtime.records.redaction.pieces import (
    BLOCK,
    COVERS_A_BLOCK,
    PieceFinder,
    alphanumerics,
    blocks_of,
    skeleton_of,
    utf8,
)
from gatewright.runtime.records.redaction.secret import Reach, Secret, SecretSpan
from gatewright.runtime.records.redaction.spellings import (
    ENCODINGS,
    ESCAPINGS,
    PLAIN,
    SPELLINGS,
    spellings_of,
)

_SHORTEST_ENCODED = 7
_SPELLING_NAME = re.compile(r"(?s)(?:(.*)/)?([\w-]+)(?:@(\d+)-(\d+))?")
# A value with structure, of which only some parts are secret.
_COMPOUND = re.compile(r"://|\s|;.*=|^[/{\[]")
_ENDS_IN_A_WORD = re.compile(r"(?:(?<!\\)\w|\\[^nrt\W]|\d[.,])\Z")
_STARTS_IN_A_WORD = re.compile(r"\w|[.,]\d")
_ENDS_IN_A_PASSWORD_KEY = re.compile(r"(?i)(?:password|pwd)[\"']? ?[=:] ?[\"'{]?\Z")
_LOOK_BEHIND = 16


class _Spelled(NamedTuple):
    variable: str
    spelling: str
    reach: Reach


class SecretFinder:
    """Finds a fixed set of secrets. Of two with the same value, the later gives the name."""

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self._values = {(secret.variable, secret.part): secret.value for secret in secrets}
        self._pieces = PieceFinder()
        self.spelled: dict[str, _Spelled] = {}
        # A variable's whole value goes before the same text as a part of another.
        by_rank = sorted(secrets, key=lambda secret: bool(secret.part))
        for secret in by_rank:
            self._add(secret)
        self._marks = {f"[{secret.variable}]" for secret in secrets}

        # A text that has none of these, in its letters and digits, holds no secret.
        self._blocks = set(self._pieces.places_by_block)
        self._short = set(self._pieces.short)
        for text in self.spelled:
            self._screen_for(text)
            self._screen_for(json.dumps(text, ensure_ascii=False))

    def may_be_in(self, content: bytes) -> bool:
        """Return False if some text, or the JSON of it, surely holds no secret. This is quick."""
        if not self.spelled:
            return False
        letters = alphanumerics(content)
        if self._passes_screen(letters):
            return True
        skeleton = skeleton_of(content)
        return skeleton != letters and self._passes_screen(skeleton)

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

    def _add(self, secret: Secret) -> None:
        is_compound = bool(_COMPOUND.search(secret.value))
        for text, name in spellings_of(secret.value).items():
            is_encoded = name in ENCODINGS
            if is_encoded and len(text) < _SHORTEST_ENCODED:
                continue
            spelling = f"{secret.part}/{name}" if secret.part else name
            reach = secret.reach if name in ESCAPINGS else "anywhere"
            if is_encoded and secret.reach == "password":
                continue
            known = self.spelled.get(text)
            if known is None or (known.reach != "anywhere" and reach == "anywhere"):
                self.spelled[text] = _Spelled(secret.variable, spelling, reach)
            if reach == "anywhere" and (is_encoded or name == PLAIN):
                self._pieces.add(secret.variable, spelling, text, is_encoded or not is_compound)

    def _screen_for(self, text: str) -> None:
        letters = alphanumerics(utf8(text))
        if len(letters) < COVERS_A_BLOCK:
            self._short.add(letters)
        else:
            # The end, since the start of a URL or a key is often one that many others have.
            end = letters[-COVERS_A_BLOCK:]
            self._blocks.update(end[offset : offset + BLOCK] for offset in range(BLOCK))

    def _passes_screen(self, letters: bytes) -> bool:
        if any(map(letters.__contains__, self._short)):
            return True
        return not self._blocks.isdisjoint(blocks_of(letters))

    def _exact_spans(self, text: str) -> Iterator[SecretSpan]:
        for sought, spelled in self.spelled.items():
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


@lru_cache(maxsize=16)
def finder_of(secrets: tuple[Secret, ...]) -> SecretFinder:
    """Return the finder of these secrets. Most redactors of a command have the same."""
    return SecretFinder(secrets)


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
