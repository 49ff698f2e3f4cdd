"""Which declared path a conversation is on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.runtime.matching.words import content_words, fold, has_phrase
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import Dialogue, DialoguePath

# The share of an expected reply's words that a paraphrase must keep.
_LEAST_LIKENESS = 0.6
# From a word of denial to the end of its clause.
_DENIED = re.compile(
    r"(?i)(?:\b(?:not|no|never|cannot|unable)\b|n['’]t\b)"
    r".*?(?=[.,;:!?](?:\s|$)| (?:and|but|so) |$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Beat:
    """A user's line, and the replies that keep to the path. With none, any does."""

    line: str
    accepted: list[str]


@dataclass(frozen=True)
class PathPosition:
    # The path that fits best, unless the conversation has left them all.
    path: DialoguePath | None
    next_line: str | None

    @property
    def is_complete(self) -> bool:
        return self.path is not None and self.next_line is None


def beats(path: DialoguePath) -> list[Beat]:
    found: list[Beat] = []
    for turn in path.turns:
        if turn.role == "user":
            found.append(Beat(turn.content or "", []))
        else:
            found[-1].accepted.extend(filter(str.strip, as_list(turn.expected or turn.content)))
    return found


def follow(dialogue: Dialogue, spoken: Sequence[tuple[str, str]]) -> PathPosition:
    """`spoken` pairs each user's line with its reply. Of paths that fit alike, the first wins."""
    paths = dialogue.paths
    if dialogue.play == "each" and spoken:
        opening = fold(spoken[0][0])
        paths = [path for path in paths if fold(beats(path)[0].line) == opening] or paths
    fits = [(fit, path) for path in paths if (fit := _fit(beats(path), spoken)) is not None]
    if not fits:
        return PathPosition(None, None)
    _, best = max(fits, key=lambda each: each[0])
    rest = beats(best)[len(spoken) :]
    return PathPosition(best, rest[0].line if rest else None)


def _fit(planned: Sequence[Beat], spoken: Sequence[tuple[str, str]]) -> float | None:
    if len(spoken) > len(planned):
        return None
    total = 0.0
    for number, (beat, (line, reply)) in enumerate(zip(planned, spoken, strict=False)):
        # A likeness is enough to choose the user's next line, but not to reach the goal.
        is_last = number == len(planned) - 1
        alike = max(
            (likeness(e, reply) * (not is_last or affirms(reply, e)) for e in beat.accepted),
            default=_LEAST_LIKENESS,
        )
        # The opening is the case's input, however a path words it.
        if alike < _LEAST_LIKENESS or (number and fold(line) != fold(beat.line)):
            return None
        total += alike
    return total


def affirms(reply: str, claim: str) -> bool:
    """Whether the reply has every word of the claim, outside what it denies."""
    said = fold(reply if _DENIED.search(claim) else _DENIED.sub(" ", reply))
    return all(has_phrase(said, word) for word in content_words(claim) or [claim])


def likeness(expected: str, reply: str) -> float:
    """How much of `expected` the reply has. A short reply never matches by being part of it."""
    folded = fold(reply)
    if has_phrase(folded, expected):
        return 1
    words = content_words(expected)
    lacking = [word for word in words if not has_phrase(folded, word)]
    if not words or any(character.isdigit() for character in "".join(lacking)):
        return 0
    return 0.99 * (1 - len(lacking) / len(words)) + 0.01 * _LEAST_LIKENESS
