"""The scorer of a plan."""

from dataclasses import dataclass
from typing import Any

from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Grade, quote
from gatewright.runtime.scoring.scorers.structure import structured

_NAMES = ("component", "tool", "uses", "name")


@dataclass(frozen=True)
class PlanScorer:
    config: dict[str, list[str]]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        try:
            components, attempts = self._read(structured(answer))
        except ValueError as error:
            return Grade.of(False, f"there is no valid plan: {error}")
        wanted = self.config.get("components", [])
        lacking = [name for name in wanted if name not in components]
        forbidden = [name for name in self.config.get("forbidden", ()) if name in components]
        coverage = 1 - len(lacking) / len(wanted) if wanted else 1
        value = (7 + (attempts <= 1) + 2 * coverage - 3 * len(forbidden)) / 10

        covered = f"the plan lacks {quote(lacking)}" if lacking else "the plan is complete"
        parts = {"first_try": Grade.of(attempts <= 1, f"it came at attempt {attempts}")}
        parts |= {"coverage": Grade(coverage, not lacking, covered)} if wanted else {}
        reason = covered + (f", and has the forbidden {quote(forbidden)}" if forbidden else "")
        return Grade(max(value, 0), not (lacking or forbidden), reason, parts)

    def _read(self, plan: Any) -> tuple[list[str], int]:
        notes = plan if isinstance(plan, dict) else {}
        steps = notes.get("steps", notes.get("plan", plan))
        if notes.get("valid") is False:
            raise ValueError("the agent says that it is not valid")
        if not (isinstance(steps, list) and steps):
            raise ValueError("it is not a list of steps")
        named = (
            next((s[k] for k in _NAMES if k in s), None) if isinstance(s, dict) else s
            for s in steps
        )
        if len(components := [name for name in named if isinstance(name, str)]) < len(steps):
            raise ValueError("a step names no `component`")
        known = self.config.get("known", components)
        if unknown := [name for name in components if name not in known]:
            raise ValueError(f"there is no component {quote(unknown)}")
        attempts = notes.get("attempts")
        return components, attempts if isinstance(attempts, int) else 1
