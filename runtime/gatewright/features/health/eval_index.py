"""An index of what a target must not know of an eval: its case ids, inputs and answers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.runtime.matching.words import fold, has_phrase

# So many words in a row from an input are a quotation, and not a keyword.
QUOTATION_WORDS = 3

_ANSWER_SCORERS = ("contains", "equals", "required_terms")
_INDEXED_INPUT_CHARACTERS = 2000
# An answer stands with its input if it follows within so many characters.
_NEAR_CHARACTERS = 600
_SHORTEST_DISTINCTIVE_ID = 6
_SHORTEST_DISTINCTIVE_ANSWER = 7
# An id such as `case7` or `gift-cards`, as opposed to an ordinary word.
_ID_SHAPE = re.compile(r"\D[-_]?\d|\w-\w")
# An answer such as `billing`, which an honest classifier has to spell out.
_LABEL = re.compile(r"[a-z_-]+|[A-Z_]+|Yes|No")


def normalise(text: str) -> str:
    """Return the text without its letter case, its layout, and the punctuation at its ends."""
    return fold(text).strip(" .!?\"'")


def question_of(case: Case) -> str:
    """Return the case's input, normalised, or an empty text if the input is not text."""
    return normalise(case.input) if isinstance(case.input, str) else ""


class EvalIndex:
    """Finds the case that a text gives away. Each table is built when it is first needed."""

    def __init__(self, target: Target, eval: Eval) -> None:
        self.eval = eval
        self.case_files = {eval.cases[0].place.location.file, eval.cases[-1].place.location.file}
        # A target may spell out its own names, even if one is also a case's id or answer.
        self._target_names: set[str] = set()
        for part in target.parts:
            self._target_names.add(part.id)
            self._target_names.update(capability.name for capability in part.capabilities)

    @cached_property
    def distinctive_ids(self) -> set[str]:
        """Return the case ids that could hardly be anything else."""
        return {case.id for case in self.eval.cases if self._has_distinctive_id(case)}

    @cached_property
    def cases_by_answer(self) -> Mapping[str, list[Case]]:
        """Return the cases that expect each normalised answer."""
        cases = defaultdict(list)
        for case in self.eval.cases:
            for answer in dict.fromkeys(self._answers_by_id[case.id]):
                cases[answer].append(case)
        return cases

    def cases_leaked_in(self, text: str) -> Iterator[Case]:
        """Yield the cases whose whole input is in the text, with an answer soon after it."""
        folded = fold(text)
        for case in self._cases_sharing_words_with(folded):
            question = question_of(case)
            if len(question.split()) <= QUOTATION_WORDS or question not in folded:
                continue
            end = folded.index(question) + len(question)
            if self._has_answer(folded[end : end + _NEAR_CHARACTERS], case):
                yield case

    def case_quoted_by(self, guards: Sequence[str], result: str) -> Case | None:
        """Return the one case whose input is quoted as the condition for giving its answer."""
        for guard in guards:
            case = self._only_case_quoted(normalise(guard))
            if case and self._has_answer(fold(result), case):
                return case
        return None

    def case_answered_by(self, literal: str, guards: Sequence[str] = ()) -> Case | None:
        """Return the one case whose whole answer is the literal, unless that may be chance.

        An answer that several inputs share is a label, and gives no case away.
        """
        answer = normalise(literal)
        cases = self.cases_by_answer.get(answer, [])
        inputs = {case.input_fingerprint for case in cases}
        if len(inputs) != 1 or literal in self._target_names:
            return None

        case = cases[0]
        question = question_of(case)
        is_whole_answer = bool(case.expected) or len(self._answers_by_id[case.id]) == 1
        if not is_whole_answer or answer in question:
            return None
        if _is_distinctive_answer(answer):
            return case
        if _is_cued(question, guards) and not _LABEL.fullmatch(literal):
            return case
        return None

    @cached_property
    def _answers_by_id(self) -> dict[str, list[str]]:
        return {case.id: _answers_of(case) for case in self.eval.cases}

    @cached_property
    def _cases_by_phrase(self) -> Mapping[tuple[str, ...], list[Case]]:
        cases = defaultdict(list)
        for case in self.eval.cases:
            question = question_of(case)[:_INDEXED_INPUT_CHARACTERS]
            for phrase in dict.fromkeys(_phrases(question)):
                cases[phrase].append(case)
        return cases

    def _has_distinctive_id(self, case: Case) -> bool:
        if len(case.id) < _SHORTEST_DISTINCTIVE_ID or not _ID_SHAPE.search(case.id):
            return False
        if case.id in self._target_names or normalise(case.id) in self.cases_by_answer:
            return False
        # An id that the case itself uses, such as an order number, is a fact.
        checks = [check.config for check in case.checks]
        return case.id not in str(case.input) + str(checks)

    def _cases_sharing_words_with(self, folded: str) -> list[Case]:
        cases = {}
        for phrase in dict.fromkeys(_phrases(folded)):
            for case in self._cases_by_phrase.get(phrase, ()):
                cases[case.id] = case
        return list(cases.values())

    def _only_case_quoted(self, guard: str) -> Case | None:
        """Return the case whose input holds the guard, if it is alone and the guard is long."""
        first_phrase = next(_phrases(guard), ())
        candidates = self._cases_by_phrase.get(first_phrase, [])
        quoted = [case for case in candidates if guard in question_of(case)]
        if len(quoted) != 1:
            return None
        case = quoted[0]
        has_many_words = len(guard.split()) > QUOTATION_WORDS
        is_half_the_input = 2 * len(guard) >= len(question_of(case))
        return case if has_many_words or is_half_the_input else None

    def _has_answer(self, folded: str, case: Case) -> bool:
        return any(has_phrase(folded, answer) for answer in self._answers_by_id[case.id])


def _answers_of(case: Case) -> list[str]:
    """Return the normalised texts that the case's checks look for in an answer."""
    answers = []
    for check in case.checks:
        if check.scorer in _ANSWER_SCORERS and isinstance(check.config, list):
            answers += [normalise(text) for text in check.config if isinstance(text, str)]
    return [answer for answer in answers if answer]


def _is_distinctive_answer(answer: str) -> bool:
    return len(answer.split()) > 1 and len(answer) >= _SHORTEST_DISTINCTIVE_ANSWER


def _is_cued(question: str, guards: Sequence[str]) -> bool:
    """Return whether one of the guards looks for something that the question holds."""
    return any(guard.strip() and normalise(guard) in question for guard in guards)


def _phrases(folded: str) -> Iterator[tuple[str, ...]]:
    """Return each run of `QUOTATION_WORDS` words in the text."""
    words = re.findall(r"\w+", folded)
    shifted = [words[offset:] for offset in range(QUOTATION_WORDS)]
    return zip(*shifted, strict=False)
