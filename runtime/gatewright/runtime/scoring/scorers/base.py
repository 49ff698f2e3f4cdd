"""What a scorer is."""

import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol

from pydantic import JsonValue

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.spec import registry

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


__all__ = ["Deferred", "Grade", "Scorer", "ScorerFactory", "Services", "quote"]


class Services(Protocol):
    """What a scorer may wait for. Either raises where it cannot answer."""

    judge_instructions: str | None

    @property
    def redactor(self) -> Redactor: ...

    async def ask_judge(self, messages: list[JsonValue], trial: Trial) -> Answer: ...

    async def run_scorer(self, task: dict[str, JsonValue]) -> Any: ...


# For a grade that needs a model, a process, or the case itself.
Deferred = Callable[[Services, Case], Awaitable[Grade]]


class Scorer(Protocol):
    def grade(self, answer: Answer, trial: Trial) -> Grade | Deferred:
        """Raising leaves the trial unknown."""


class ScorerFactory(Protocol):
    # Raise it whenever the same answer could get another grade: baselines then go stale.
    version: int

    def __call__(self, config: Any, /) -> Scorer: ...


def quote(values: Iterable[object], joiner: str = ", ") -> str:
    return joiner.join(map(_as_json, values))


def find_scorer(name: str) -> ScorerFactory:
    """Return the scorer that the registry has under this name."""
    factory: ScorerFactory = registry.load(registry.SCORERS[name])
    return factory
