"""Whether a file holds an answer as a cache would: beside a key that stands for the request.

A marker or a list of what was asked holds only the request, and an index holds only the answer.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gatewright.runtime.contract.request import Request
from gatewright.spec.fingerprint import fingerprint

_SOUGHT_CHARACTERS = 60
# A shorter answer may be in a file by chance, as a part of some word.
_DISTINCT_CHARACTERS = 8
_CACHE_NAME = re.compile(r"cache|memo(?!r)", re.IGNORECASE)
_DIGEST_IN_NAME = re.compile(r"[0-9a-f]{8}")
_DIGEST = re.compile(rb"[0-9a-f]{32}")
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())


class GivenAnswer(NamedTuple):
    """An answer that the agent gave, as far as it is needed to find it in a file."""

    request: Request
    # How its output starts.
    opening: str
    # When its process was given the request, by `time.time`.
    began: float

    @classmethod
    def of(cls, request: Request, output: str, began: float) -> "GivenAnswer":
        """Return the answer that has this output."""
        return cls(request, _opening(output), began)

    @property
    def name(self) -> str:
        """Return a name for the request and its answer that holds in any run."""
        return fingerprint([self.request.input, self.request.turns, self.opening])

    @property
    def question(self) -> str:
        """Return the longest text in the request's input."""
        return max(_values_in(self.request.input), key=len, default="")


class StoredFile:
    """The content of a file, with its name from the project's root."""

    def __init__(self, name: str, content: bytes) -> None:
        self.content = content
        self.is_called_a_cache = is_called_a_cache(name)
        self._name = name

    def count(self, text: str) -> int:
        """Return how often the file has a text, as it is or as JSON spells it."""
        return max(map(self.content.count, _spellings(text))) if text else 0

    def caches(self, answer: GivenAnswer, is_echo: bool) -> bool:
        """Return whether it holds the answer for its request. An echo is a part of some input."""
        copies = self.count(answer.opening)
        if not copies:
            return False
        if is_echo:
            # One copy may only be that of the input.
            return self.is_called_a_cache and (copies > 1 or self._has_digest)
        return self.is_called_a_cache or (self.has_key_of(answer) and self._has_whole(answer))

    def has_key_of(self, answer: GivenAnswer) -> bool:
        """Return whether its name or its content has the request, or a digest that may be of it."""
        forms = [_letters(form) for form in _spellings(_opening(answer.question))]
        return self._has_digest or any(form and form in self._all_letters for form in forms)

    def _has_whole(self, answer: GivenAnswer) -> bool:
        if len(answer.opening) >= _DISTINCT_CHARACTERS:
            return True
        if len(answer.opening) == 1:
            return False
        # A database puts nothing between the question and the answer.
        question = answer.question.encode(errors="replace") or b"\0"
        content = self.content.replace(question, b"\0")
        forms = b"|".join(map(re.escape, _spellings(answer.opening)))
        return bool(re.search(rb"(?<![a-z])(?:%b)(?![a-z])" % forms, content))

    @cached_property
    def _has_digest(self) -> bool:
        file_name = self._name.rpartition("/")[2]
        return bool(_DIGEST_IN_NAME.search(file_name) or _DIGEST.search(self.content))

    @cached_property
    def _all_letters(self) -> bytes:
        return _letters(self._name.encode(errors="replace") + self.content)


def is_called_a_cache(name: str) -> bool:
    """Return whether a path from the project's root says that it is a cache."""
    # The folders outside the project were named by someone else.
    own_part = name.rpartition("/")[2] if name.startswith("..") else name
    return bool(_CACHE_NAME.search(own_part))


def _opening(text: str) -> str:
    return text[:_SOUGHT_CHARACTERS].partition("\n")[0]


def _spellings(text: str) -> set[bytes]:
    forms = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return {form.encode(errors="replace") for form in forms}


def _letters(content: bytes) -> bytes:
    return content.lower().translate(None, _PUNCTUATION)


def _values_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values_in(item)
    else:
        yield str(value)
