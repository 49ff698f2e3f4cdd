"""The matching of a conversation to the paths that its dialogue declares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gatewright.runtime.matching.phrases import ProseText, key_words, plain_text
from gatewright.runtime.matching.words import fold
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import Dialogue, DialoguePath

# The share of an expected reply's words that a paraphrase must keep.
_MIN_SIMILARITY = 0.6
# Matches from a word of denial to the end of its clause.
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|no|never|cannot|unable)\b|n['’]t\b)"
    r".*?(?=[.,;:!?](?:\s|$)| (?:and|but|so) |$)",
    re.MULTILINE,
)


class SpokenTurn(Protocol):
    """What the user said and what the agent replied, as a trial's `Exchange` holds them."""

    user: str
    output: str


@dataclass(frozen=True)
class PlannedTurn:
    """A user's line in a declared path, and the replies that keep to that path."""

    line: str
    # If it is empty, any reply keeps to the path.
    accepted: list[str]


@dataclass(frozen=True)
class PathPosition:
    """Where a conversation stands among the declared paths."""

    # The path that fits best, or None if the conversation has left them all.
    path: DialoguePath | None
    # What the user says next on that path, or None if there is nothing more to say.
    next_line: str | None

    @property
    def is_complete(self) -> bool:
        """Return whether a path was followed to its end."""
        return self.path is not None and self.next_line is None


def planned_turns(path: DialoguePath) -> list[PlannedTurn]:
    """Return each user's line of the path, with the replies that are accepted for it."""
    planned: list[PlannedTurn] = []
    for turn in path.turns:
        if turn.role == "user":
            planned.append(PlannedTurn(turn.content or "", []))
        else:
            replies = as_list(turn.expected or turn.content)
            planned[-1].accepted.extend(reply for reply in replies if reply.strip())
    return planned


def find_position(dialogue: Dialogue, spoken: Sequence[SpokenTurn]) -> PathPosition:
    """Return the path that fits the conversation best. Of paths that fit alike, the first wins."""
    position = PathPosition(path=None, next_line=None)
    best_fit = None
    for path in _candidate_paths(dialogue, spoken):
        planned = planned_turns(path)
        fit = _path_fit(planned, spoken)
        if fit is None:
            continue
        if best_fit is None or fit > best_fit:
            best_fit = fit
            remaining = planned[len(spoken) :]
            position = PathPosition(path, remaining[0].line if remaining else None)
    return position


def affirms(reply: str, claim: str) -> bool:
    """Return whether the reply has every word of the claim, outside the clauses that it denies."""
    is_claim_a_denial = _DENIAL.search(plain_text(claim)) is not None
    if not is_claim_a_denial:
        reply = _DENIAL.sub(" ", plain_text(reply))
    words = key_words(claim) or [plain_text(claim)]
    return all(map(ProseText(reply).has, words))


def _candidate_paths(dialogue: Dialogue, spoken: Sequence[SpokenTurn]) -> list[DialoguePath]:
    """Return the paths to try. Where each path is a case, prefer those with this opening line."""
    if dialogue.play != "each" or not spoken:
        return dialogue.paths
    opening = fold(spoken[0].user)
    same_opening = [path for path in dialogue.paths if fold(planned_turns(path)[0].line) == opening]
    return same_opening or dialogue.paths


def _path_fit(planned: Sequence[PlannedTurn], spoken: Sequence[SpokenTurn]) -> float | None:
    """Return the sum of the replies' similarities, or None if the conversation left the path."""
    if len(spoken) > len(planned):
        return None
    total = 0.0
    for index, turn in enumerate(spoken):
        # The opening is the case's input, however a path words it.
        if index > 0 and fold(turn.user) != fold(planned[index].line):
            return None
        is_last = index == len(planned) - 1
        similarity = _best_similarity(planned[index].accepted, turn.output, must_affirm=is_last)
        if similarity < _MIN_SIMILARITY:
            return None
        total += similarity
    return total


def _best_similarity(accepted: Sequence[str], reply: str, must_affirm: bool) -> float:
    """Return the reply's similarity to the nearest accepted one.

    A paraphrase is enough to choose the user's next line. To reach the goal, the last reply must
    also affirm what was expected.
    """
    if not accepted:
        return _MIN_SIMILARITY
    if must_affirm:
        accepted = [expected for expected in accepted if affirms(reply, expected)]
    return max((_reply_similarity(expected, reply) for expected in accepted), default=0)


def _reply_similarity(expected: str, reply: str) -> float:
    """Return how much of `expected` the reply has. Being a part of it is not enough to match."""
    prose = ProseText(reply)
    if prose.has(expected):
        return 1
    words = key_words(expected)
    missing = [word for word in words if not prose.has(word)]
    lacks_a_figure = any(character.isdigit() for character in "".join(missing))
    if not words or lacks_a_figure:
        return 0
    share = 1 - len(missing) / len(words)
    # Moving the share a little towards the threshold keeps a paraphrase below the exact phrase.
    return 0.99 * share + 0.01 * _MIN_SIMILARITY
