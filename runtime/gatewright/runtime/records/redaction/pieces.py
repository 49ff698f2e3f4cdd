"""Find a secret that was cut short, wrapped over lines, or escaped in an unusual way.

Text and secret are compared by their skeletons: the ASCII letters and digits that are left once
escapes are taken out. The text's skeleton is cut into blocks, and each is looked up among all the
blocks of the secrets, so the time does not grow with their number.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from os.path import commonprefix
from typing import NamedTuple

from gatewright.runtime.records.redaction.secret import SecretSpan, is_distinctive
from gatewright.spec.patterns import lazy_regex

BLOCK = 6
# Wherever a stretch of this length stands in a text, it covers a whole block.
COVERS_A_BLOCK = 2 * BLOCK - 1
_SHORTEST_PIECE = 12
# A secret that repeats itself would otherwise be tried at each of its offsets.
_MOST_PLACES_OF_A_BLOCK = 8
_ESCAPE = (
    r"%(?:25)?[0-9A-Fa-f]{2}|\\(?:u001b\[[0-9;]{0,20}m|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[nrt])"
    r"|&(?:amp;)?(?:#[xX]?[0-9A-Fa-f]{1,6}|quot|amp|lt|gt|apos);|\x1b\[[0-9;]{0,20}m"
)
_ESCAPES = lazy_regex(_ESCAPE.encode())
_ESCAPE_OR_WORD = lazy_regex(f"{_ESCAPE}|([A-Za-z0-9]+)")
_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_SPACE_IN_A_LINE = lazy_regex(r"[A-Za-z] [A-Za-z0-9]")

blocks_of = re.compile(b".{%d}" % BLOCK).findall


def alphanumerics(content: bytes) -> bytes:
    """Return the ASCII letters and digits of some content, those of its escapes included."""
    return content.translate(None, _NOT_ALPHANUMERIC)


def skeleton_of(content: bytes) -> bytes:
    """Return the ASCII letters and digits of some content that are no part of an escape."""
    return alphanumerics(_ESCAPES.sub(b"", content))


def utf8(text: str) -> bytes:
    """Return a text's bytes, whatever surrogates it holds."""
    return text.encode(errors="replace")


class _Positions:
    """Says where each character of a skeleton stands in its text."""

    def __init__(self, text: str) -> None:
        self._in_skeleton: list[int] = []
        self._in_text: list[int] = []
        length = 0
        for match in _ESCAPE_OR_WORD.finditer(text):
            if match[1]:
                self._in_skeleton.append(length)
                self._in_text.append(match.start())
                length += len(match[1])

    def of(self, index: int) -> int:
        word = bisect_right(self._in_skeleton, index) - 1
        return self._in_text[word] + index - self._in_skeleton[word]


class _Sought(NamedTuple):
    variable: str
    spelling: str
    text: str
    skeleton: bytes
    # Whether a piece of it is secret too, as that of a key is and that of a URL is not.
    in_pieces: bool


class _Match(NamedTuple):
    """A stretch that the skeletons of a text and a secret share."""

    sought: _Sought
    in_text: int
    in_secret: int
    length: int

    @property
    def is_whole(self) -> bool:
        return self.length == len(self.sought.skeleton)

    @property
    def is_telling(self) -> bool:
        """Return whether it is too long and too odd to be there by chance."""
        if self.is_whole:
            return True
        shared = self.sought.skeleton[self.in_secret : self.in_secret + self.length]
        is_long = self.sought.in_pieces and self.length >= _SHORTEST_PIECE
        return is_long and is_distinctive(shared.decode())


class PieceFinder:
    """Finds the secrets that were added to it by their skeletons."""

    def __init__(self) -> None:
        self._places_by_block: dict[bytes, list[tuple[_Sought, int]]] = {}
        # Those that may cover no block, by their skeletons.
        self._short: dict[bytes, _Sought] = {}
        self._skeletons: set[bytes] = set()

    def add(self, variable: str, spelling: str, text: str, in_pieces: bool) -> None:
        """Look for one spelling of a secret from now on, unless it is too like ordinary text."""
        skeleton = skeleton_of(utf8(text))
        if skeleton in self._skeletons or not is_distinctive(skeleton.decode()):
            return
        self._skeletons.add(skeleton)
        sought = _Sought(variable, spelling, text, skeleton, in_pieces)
        if len(skeleton) < COVERS_A_BLOCK:
            self._short[skeleton] = sought
            return
        for offset in range(len(skeleton) - BLOCK + 1):
            places = self._places_by_block.setdefault(skeleton[offset : offset + BLOCK], [])
            if len(places) < _MOST_PLACES_OF_A_BLOCK:
                places.append((sought, offset))

    def may_be_in(self, content: bytes) -> bool:
        """Return False if some content surely holds no piece of a secret."""
        skeleton = skeleton_of(content)
        if any(map(skeleton.__contains__, self._short)):
            return True
        return not self._places_by_block.keys().isdisjoint(blocks_of(skeleton))

    def find(self, text: str) -> Iterator[SecretSpan]:
        """Yield the spans of secrets and their pieces. They may overlap."""
        skeleton = skeleton_of(utf8(text))
        matches = [*self._long_matches(skeleton), *self._short_matches(skeleton)]
        if not matches:
            return
        positions = _Positions(text)
        for match in matches:
            start = positions.of(match.in_text)
            end = positions.of(match.in_text + match.length - 1) + 1
            if not _is_prose(text[start:end], match):
                yield SecretSpan(start, end, match.sought.variable, _spelling_of(match))

    def _long_matches(self, skeleton: bytes) -> Iterator[_Match]:
        covered = 0
        for start in range(0, len(skeleton), BLOCK):
            places = self._places_by_block.get(skeleton[start : start + BLOCK])
            if not places or start + BLOCK <= covered:
                continue
            matches = [_extended(skeleton, start, sought, offset) for sought, offset in places]
            longest = max(matches, key=lambda match: (match.is_telling, match.length))
            covered = longest.in_text + longest.length
            if longest.is_telling:
                yield longest

    def _short_matches(self, skeleton: bytes) -> Iterator[_Match]:
        for short, sought in self._short.items():
            if short in skeleton:
                for match in re.finditer(short, skeleton):
                    yield _Match(sought, match.start(), 0, len(short))


def _extended(skeleton: bytes, start: int, sought: _Sought, offset: int) -> _Match:
    """Return all that text and secret share around a block."""
    rest = sought.skeleton[offset:]
    after = len(commonprefix([rest, skeleton[start : start + len(rest)]]))
    preceding = skeleton[max(start - offset, 0) : start]
    before = len(commonprefix([sought.skeleton[:offset][::-1], preceding[::-1]]))
    return _Match(sought, start - before, offset - before, before + after)


def _is_prose(found: str, match: _Match) -> bool:
    """Return whether these are only words that a secret such as `refund-policy-2024` also has."""
    if match.is_whole and not match.sought.skeleton.islower():
        return False
    return " " not in match.sought.text and bool(_SPACE_IN_A_LINE.search(found))


def _spelling_of(match: _Match) -> str:
    positions = _Positions(match.sought.text)
    start = positions.of(match.in_secret)
    end = positions.of(match.in_secret + match.length - 1) + 1
    return f"{match.sought.spelling}@{start}-{end}"
