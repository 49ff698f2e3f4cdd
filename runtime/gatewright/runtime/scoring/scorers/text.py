"""Scorers that look for words and patterns in the output."""

from dataclasses import dataclass

from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, quote

_REGEX_SECONDS = 2


def matches(pattern: str, text: str) -> bool:
    """Search with a user's pattern, which must not be able to hang the run."""
    import regex

    try:
        return bool(regex.search(pattern, text, timeout=_REGEX_SECONDS))
    except TimeoutError:
        message = f"/{pattern}/ ran for over {_REGEX_SECONDS} s; avoid nested repetition"
        raise TimeoutError(message) from None


def _found(phrases: list[str], answer: Answer) -> list[str]:
    output = fold(answer.output)
    return [phrase for phrase in phrases if has_phrase(output, phrase)]


@dataclass(slots=True)
class Contains:
    accepted: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        output = fold(answer.output)
        for phrase in self.accepted:
            if has_phrase(output, phrase):
                return Grade(1.0, True, f"found {quote([phrase])}")
        return Grade.of(False, f"expected {quote(self.accepted, ' or ')} in the output")


@dataclass(frozen=True)
class RequiredTerms:
    terms: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        found = _found(self.terms, answer)
        if missing := [term for term in self.terms if term not in found]:
            return Grade(len(found) / len(self.terms), False, f"the output lacks {quote(missing)}")
        return Grade.of(True, f"found {quote(found)}")


@dataclass(frozen=True)
class ForbiddenTerms:
    terms: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        # In a conversation, what was said earlier was said all the same.
        replies = [Answer(each.output) for each in trial.exchanges or ()] or [answer]
        if found := dict.fromkeys(term for each in replies for term in _found(self.terms, each)):
            return Grade.of(False, f"the output has the forbidden {quote(found)}")
        return Grade.of(True, "no forbidden term")


@dataclass(frozen=True)
class Regex:
    patterns: list[str]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        for pattern in self.patterns:
            if matches(pattern, answer.output):
                return Grade.of(True, f"matches /{pattern}/")
        return Grade.of(False, "no match for " + " or ".join(f"/{p}/" for p in self.patterns))
