"""What a scorer is."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from gatewright.runtime.trial import Answer, Trial

_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Grade(NamedTuple):
    value: float
    passed: bool
    # Quotes the output whole or not at all, so that a secret in it can still be found and hidden.
    reason: str

    @classmethod
    def of(cls, passed: bool, reason: str) -> "Grade":
        return cls(float(passed), passed, reason)


class Scorer(Protocol):
    def grade(self, answer: Answer, trial: Trial) -> Grade:
        """Raising leaves the trial unknown."""


class ScorerFactory(Protocol):
    # Raise it whenever the same answer could get another grade: baselines then go stale.
    version: int

    def __call__(self, config: Any, /) -> Scorer: ...


def quote(values: Iterable[object], joiner: str = ", ") -> str:
    return joiner.join(map(_as_json, values))
