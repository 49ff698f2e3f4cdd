"""The scorer for whether a skill was used when it should be, and only then."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Case
from gatewright.compiler.plan.triggers import Trigger
from gatewright.runtime.contract.skill_use import skills_of
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.runtime.scoring.scorers.base import Scorer
from gatewright.runtime.scoring.visibility import Observable


@dataclass(frozen=True)
class SkillTrigger(Scorer):
    """Passes if the skill was used and should be, or was not and should not be."""

    settings: dict[str, Any]
    version = 1
    must_see_to_fail = True

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        trigger = Trigger(**self.settings)
        used = skills_of(answer)
        skill = quote(str(trigger.skill))
        if trigger.is_among(used):
            reason = f"used the skill {skill}"
            return Grade.of(True, reason) if trigger.should_trigger else _needless(reason)
        instead = f", but {quote_all(used)}" if used else ""
        return Grade.of(not trigger.should_trigger, f"did not use the skill {skill}{instead}")

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        yield Observable.SURFACES


def _needless(reason: str) -> Grade:
    return Grade.of(False, f"{reason}, which this query should not trigger")
