"""The scorer for an answer that is a plan."""

from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    as_json,
)
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.runtime.scoring.scorers.base import Scorer, failed_grade
from gatewright.runtime.scoring.structured import structured_value

# The keys under which a step may name its component. The first that it has counts.
_COMPONENT_KEYS = ("component", "tool", "uses", "name")
# The value of a plan is counted in points, out of ten.
_POINTS_IF_VALID = 7
_POINTS_FOR_FIRST_TRY = 1
_POINTS_FOR_COVERAGE = 2
_PENALTY_PER_FORBIDDEN = 3
_MAX_POINTS = 10


@dataclass(frozen=True)
class PlanScorer(Scorer):
    """Passes if the answer is a valid plan with every required component and no forbidden one."""

    config: dict[str, list[str]]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        try:
            plan = structured_value(answer)
            components = _read_components(plan, self.config.get("known"))
        except ValueError as error:
            given = answer.output if answer.structured_output is None else answer.structured_output
            return failed_grade(
                [Mismatch(f"there is no valid plan: {error}", actual=as_json(given))]
            )

        required = self.config.get("components", [])
        forbidden = [name for name in self.config.get("forbidden", ()) if name in components]
        coverage = _coverage(required, components)
        attempts = _read_attempts(plan)
        first_try = Grade.of(attempts <= 1, f"it came at attempt {attempts}")
        parts = {"first_try": first_try}
        if required:
            parts["coverage"] = coverage

        points = (
            _POINTS_IF_VALID
            + _POINTS_FOR_FIRST_TRY * first_try.value
            + _POINTS_FOR_COVERAGE * coverage.value
            - _PENALTY_PER_FORBIDDEN * len(forbidden)
        )
        reason = coverage.reason
        if forbidden:
            reason += f", and has the forbidden {quote_all(forbidden)}"
        value = max(points / _MAX_POINTS, 0)
        if coverage.passed and not forbidden:
            return Grade(value, True, reason, parts)
        mismatch = Mismatch(reason, actual=", ".join(map(as_json, components)))
        return failed_grade([mismatch], value)._replace(parts=parts)

    def forbids(self, case: Case) -> bool:
        return bool(self.config.get("forbidden"))

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        try:
            components = _read_components(structured_value(answer), known=None)
        except ValueError:
            return []
        forbidden = [name for name in self.config["forbidden"] if name in components]
        return [f"the component {quote(name)}" for name in forbidden]


def _coverage(required: list[str], components: list[str]) -> Grade:
    missing = [name for name in required if name not in components]
    if missing:
        share = 1 - len(missing) / len(required)
        return Grade(share, False, f"the plan lacks {quote_all(missing)}")
    return Grade.of(True, "the plan is complete")


def _read_components(plan: Any, known: list[str] | None) -> list[str]:
    """Return the component of each step. Raise ValueError if the plan is not valid."""
    steps = plan
    if isinstance(plan, dict):
        if plan.get("valid") is False:
            raise ValueError("the agent says that it is not valid")
        steps = plan.get("steps", plan.get("plan"))
    if not isinstance(steps, list) or not steps:
        raise ValueError("it is not a list of steps")

    components = [_read_component(step) for step in steps]
    if known is not None:
        unknown = [name for name in components if name not in known]
        if unknown:
            raise ValueError(f"there is no component {quote_all(unknown)}")
    return components


def _read_component(step: object) -> str:
    name = step
    if isinstance(step, dict):
        name = next((step[key] for key in _COMPONENT_KEYS if key in step), None)
    if not isinstance(name, str):
        raise ValueError("a step names no `component`")
    return name


def _read_attempts(plan: object) -> int:
    """Return how many attempts the agent says that it needed, which by default is one."""
    attempts = plan.get("attempts") if isinstance(plan, dict) else None
    return attempts if isinstance(attempts, int) else 1
