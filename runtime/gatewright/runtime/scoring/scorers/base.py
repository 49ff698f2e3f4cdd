"""The base class of scorers, and how one is found by its name."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import JsonValue

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    describe,
)
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.visibility import Observable
from gatewright.spec import registry

if TYPE_CHECKING:
    from gatewright.runtime.scoring.prompt_redaction import PromptRedactor, SupportsRedaction


class ScorerServices(Protocol):
    """The slow things that a scorer may wait for. Each method raises where it cannot answer."""

    # The eval's own instructions for the judge.
    judge_instructions: str | None

    @property
    def redactor(self) -> Redactor:
        """Return what hides the project's secrets."""

    def judge_redactor(self, trial: Trial, case: Case) -> "PromptRedactor":
        """Return what hides a trial's secrets from the judge."""

    async def ask_judge(
        self,
        messages: list[JsonValue],
        trial: Trial,
        redactor: "SupportsRedaction",
        *,
        with_room_to_think: bool = False,
    ) -> Answer:
        """Return the judge's reply to the messages, and charge its cost to the trial."""

    def was_judged_by_release_0_1(self, messages: list[JsonValue], trial: Trial) -> bool:
        """Return whether the run replays a reply to these messages that release 0.1.0 recorded."""

    async def run_scorer(self, task: dict[str, JsonValue]) -> Any:
        """Call a scorer of the user's own in a worker, and return what it returned."""


# What a scorer returns in place of a grade if it needs a model, a process, or the case itself.
DeferredGrade = Callable[[ScorerServices, Case], Awaitable[Grade]]


class Scorer(ABC):
    """A dataclass whose first field holds a check's settings. Most scorers define only `grade`."""

    __slots__ = ()

    # Raise it whenever the same answer could get another grade. Baselines then go stale.
    version: ClassVar[int]
    # Whether a failure too means nothing unless the run shows what `must_see` names.
    must_see_to_fail: ClassVar[bool] = False

    @abstractmethod
    def grade(self, answer: Answer, trial: Trial) -> Grade | DeferredGrade:
        """Grade the answer of a trial. An exception leaves the trial unknown."""

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterable[Observable]:
        """Return what the run must show of the agent for a pass to mean anything.

        Define it if the scorer forbids or limits steps, and so would pass where it sees none.
        """
        return ()

    def forbids(self, case: Case) -> bool:
        """Return whether the check forbids a tool, a step or a term. No gain offsets those."""
        return False

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        """Name each forbidden thing that the trial did, as in `the tool "wipe"`.

        It is asked only of a check that forbids something and has not passed. After an error, the
        answer is empty.
        """
        return []

    def grade_without_newly_seen(self, answer: Answer, trial: Trial) -> Grade | None:
        """Grade a trial without the steps that release 0.1.0 could not see (see `newly_seen.py`).

        Only a scorer of that release that counts steps defines it. A step that the check forbids
        is never left out.
        """
        return None


def failed_grade(mismatches: Sequence[Mismatch], value: float = 0.0) -> Grade:
    """Return the grade of a check that found these things wrong, which are also its reason."""
    return Grade(value, False, describe(mismatches), mismatches=mismatches)


class ScorerClass(Protocol):
    """A subclass of `Scorer`, as the registry holds it."""

    version: int

    def __call__(self, config: Any, /, *, is_literal: bool = False) -> Scorer:
        """Build a scorer from a check's settings. Only a scorer of text takes `is_literal`."""


def build_scorer(check: Check) -> Scorer:
    """Return the scorer that the check names, with the check's settings."""
    scorer_class = find_scorer(check.scorer)
    if check.is_literal:
        return scorer_class(check.config, is_literal=True)
    return scorer_class(check.config)


@cache
def find_scorer(name: str) -> ScorerClass:
    """Return the class that the registry has under this name."""
    scorer_class: ScorerClass = registry.load(registry.SCORERS[name])
    return scorer_class
