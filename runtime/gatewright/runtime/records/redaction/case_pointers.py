"""Find a hidden text in its own case, which every checkout has, with or without the secrets."""

from collections.abc import Iterable, Iterator
from itertools import islice

from gatewright.compiler.plan import Case
from gatewright.runtime.records.hidden_values import CasePointer, HiddenValue
from gatewright.runtime.records.redaction.json_texts import texts_in

# Each candidate costs a slow digest.
_MOST_CANDIDATES = 24
_SHORTEST_TERM = 6


def point_into_case(values: Iterable[HiddenValue], case: Case) -> None:
    """Note where each known value stands in the case, if it does, in any letter case."""
    texts = texts_of_case(case)
    for value in values:
        if value.text:
            value.in_case = _pointer_to(value.text, texts)


def learn_from_case(value: HiddenValue, case: Case) -> None:
    """Take the real text from where the value points, unless the case has changed there."""
    if value.text is None and value.in_case:
        _learn_any(value, _pointed_at(value.in_case, texts_of_case(case)))


def learn_from_terms(value: HiddenValue, case: Case) -> None:
    """Take the real text from the words of a case that has been edited since it was hidden."""
    if value.text is not None:
        return
    configs = [check.config for check in case.checks]
    words = []
    for text in texts_in([configs, list((case.metadata or {}).values())]):
        words += [word for word in text.split() if len(word) >= _SHORTEST_TERM]
    _learn_any(value, words)


def texts_given_to_agent(case: Case) -> list[str]:
    """Return the texts of a case's input, turns, dialogue and faked tools."""
    parts: list[object] = [case.input, case.turns]
    if case.fixture:
        for part in (case.fixture.dialogue, *case.fixture.tool_replies):
            if part:
                parts.append(part.model_dump(mode="json"))
    return list(texts_in(parts))


def texts_of_case(case: Case) -> list[str]:
    """Return every text of a case. Those of the input come first, since they change least."""
    configs = [check.config for check in case.checks]
    return [*texts_given_to_agent(case), *texts_in([case.expected, configs, case.metadata])]


def _pointer_to(secret: str, texts: list[str]) -> CasePointer | None:
    for text in texts:
        start = text.find(secret)
        if start < 0:
            start = text.lower().find(secret.lower())
        end = start + len(secret)
        if start >= 0 and secret in _letter_cases(text[start:end]):
            return CasePointer(len(text), start, end)
    return None


def _pointed_at(pointer: CasePointer, texts: list[str]) -> Iterator[str]:
    for text in texts:
        if len(text) == pointer.length:
            yield from _letter_cases(text[pointer.start : pointer.end])


def _letter_cases(text: str) -> list[str]:
    return [text, text.lower(), text.capitalize(), text.upper()]


def _learn_any(value: HiddenValue, candidates: Iterable[str]) -> None:
    for candidate in islice(dict.fromkeys(candidates), _MOST_CANDIDATES):
        if value.learn(candidate):
            return
