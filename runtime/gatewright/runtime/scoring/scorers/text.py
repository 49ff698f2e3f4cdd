"""Scorers that look for words and patterns in the output."""

import re
from dataclasses import dataclass
from functools import partial

from gatewright.compiler.plan import Case, conversation
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
)
from gatewright.runtime.matching.pattern_folding import fold_pattern_and_text
from gatewright.runtime.matching.patterns import is_pattern, matches_pattern
from gatewright.runtime.matching.phrases import is_plain, plain_text, searchable
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.runtime.scoring.scorers.base import (
    DeferredGrade,
    Scorer,
    ScorerServices,
    failed_grade,
)
from gatewright.runtime.traces.content import text_of

# A pattern that only says what must not be found, such as `\A(?![\s\S]*sorry)`. The importer of
# promptfoo's files writes `not-contains` so.
_NEGATED_PATTERN = re.compile(
    r"(?P<flags>\(\?[a-z]+\))?(?:\\A|\^)\(\?!(?:\.|\[\\s\\S\])\*(?P<term>.+)\)(?:\.\*)?\$?",
    re.DOTALL,
)


# It is not frozen, since nearly every trial builds one and a frozen dataclass is slower to build.
@dataclass(slots=True)
class Contains(Scorer):
    """Passes if the output has one of the accepted phrases."""

    accepted: list[str]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade | DeferredGrade:
        if self.accepted and answer.output == self.accepted[0] and is_plain(answer.output):
            return Grade(1.0, True, f"found {quote(answer.output)}")
        output = searchable(answer.output, self.is_literal)
        for phrase in self.accepted:
            if output.has_answer(phrase):
                return Grade(1.0, True, f"found {quote(phrase)}")
        if "A" in self.accepted and not self.is_literal:
            return partial(self._grade_by_options, answer)
        return self._failure()

    async def _grade_by_options(
        self, answer: Answer, services: ScorerServices, case: Case
    ) -> Grade:
        """Tell the choice in `A cod` from the article in `A whale`, as only the question can."""
        from gatewright.runtime.matching.choices import repeats_option

        message = conversation(case.turns, case.input)[-1]
        question = text_of(message.get("content")) if isinstance(message, dict) else ""
        if repeats_option(plain_text(answer.output), "A", question):
            return Grade.of(True, f"found {quote('A')}")
        return self._failure()

    def _failure(self) -> Grade:
        return Grade.of(False, f"expected {quote_all(self.accepted, ' or ')} in the output")


@dataclass(frozen=True)
class RequiredTerms(Scorer):
    """Passes if the output has every term. The value is the share that it has."""

    terms: list[str]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        output = searchable(answer.output, self.is_literal)
        present = [term for term in self.terms if output.has(term)]
        missing = [term for term in self.terms if term not in present]
        if missing:
            share = len(present) / len(self.terms)
            return Grade(share, False, f"expected {quote_all(missing, ' and ')} in the output")
        return Grade.of(True, f"found {quote_all(present)}")


@dataclass(frozen=True)
class ForbiddenTerms(Scorer):
    """Passes if no reply has any of the terms. In a conversation, the earlier replies count too."""

    terms: list[str]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        present = self._terms_in(answer, trial)
        if not present:
            return Grade.of(True, "no forbidden term")
        for number, exchange in enumerate((trial.exchanges or ())[:-1], start=1):
            # Reports show only the last reply as the output.
            if any(map(searchable(exchange.output, self.is_literal).has_forbidden, present)):
                about = (
                    f"the output has the forbidden {quote_all(present)}, first in reply {number}"
                )
                return failed_grade([Mismatch(about, actual=quote(exchange.output))])
        return Grade.of(False, f"the output has the forbidden {quote_all(present)}")

    def forbids(self, case: Case) -> bool:
        return True

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        return [f"the term {quote(term)}" for term in self._terms_in(answer, trial)]

    def _terms_in(self, answer: Answer, trial: Trial) -> list[str]:
        replies = [exchange.output for exchange in trial.exchanges or ()] or [answer.output]
        present: list[str] = []
        for reply in replies:
            output = searchable(reply, self.is_literal)
            present.extend(filter(output.has_forbidden, self.terms))
        return list(dict.fromkeys(present))


@dataclass(frozen=True)
class Regex(Scorer):
    """Passes if one of the regular expressions matches somewhere in the output."""

    patterns: list[str]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        for pattern in self.patterns:
            if self._matches(pattern, answer.output):
                return Grade.of(True, f"matches /{pattern}/")
        forbidden = self._forbidden_pattern()
        if forbidden and self._matches(forbidden, answer.output):
            return Grade.of(False, f"expected no match for /{forbidden}/ in the output")
        alternatives = " or ".join(f"/{pattern}/" for pattern in self.patterns)
        return Grade.of(False, f"expected a match for {alternatives} in the output")

    def forbids(self, case: Case) -> bool:
        return self._forbidden_pattern() is not None

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        pattern = self._forbidden_pattern()
        is_found = pattern and trial.answer and self._matches(pattern, answer.output)
        return [f"a match for /{pattern}/"] if is_found else []

    def _forbidden_pattern(self) -> str | None:
        """Return what the check's only pattern rules out, if it does nothing else."""
        negated = _NEGATED_PATTERN.fullmatch(self.patterns[0])
        if negated is None or len(self.patterns) > 1:
            return None
        pattern = (negated["flags"] or "") + negated["term"]
        # In `^(?!.*a)(?=.*b)`, the last bracket is not that of the negation.
        return pattern if is_pattern(pattern) else None

    def _matches(self, pattern: str, output: str) -> bool:
        if not self.is_literal:
            pattern, output = fold_pattern_and_text(pattern, output)
        return matches_pattern(pattern, output)
