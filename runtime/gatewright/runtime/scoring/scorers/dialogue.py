"""The scorer of a dialogue: its goal, its route, and what it asked of the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Check
from gatewright.runtime.interface.grading import Provenance
from gatewright.runtime.records.trial import Answer, Exchange, Trial, Used
from gatewright.runtime.scoring.routes import Course, Rating, Taken, rate
from gatewright.runtime.scoring.scorers.base import Grade
from gatewright.runtime.scoring.scorers.tools import calls_for
from gatewright.spec.diagnostics import counted
from gatewright.spec.dialogues import Dialogue

WEIGHTS = {
    "goal_achievement": 0.35,
    "route_validity": 0.2,
    "route_optimality": 0.05,
    "user_burden": 0.15,
    "efficiency": 0.15,
    "process_alignment": 0.1,
}
_ROUTE_WEIGHTS = {
    "route_correctness": 0.35,
    "policy_fit": 0.35,
    "route_optimality": 0.2,
    "user_burden": 0.05,
    "efficiency": 0.05,
}
_MOST_OPTIMAL = {"novel": 0.78, "approved": 0.85, "acceptable": 0.85, "inapplicable": 0.55}
_VALID = ("best", "acceptable", "novel", "approved")
_MOST_WHEN_INVALID = 0.49


@dataclass(frozen=True)
class DialogueScorer:
    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        dialogue = Dialogue.model_validate(self.config["dialogue"])
        exchanges = trial.exchanges or [Exchange("", answer.output, len(trial.trajectory or ()))]
        calls = calls_for(Check("dialogue", "dialogue", self.config), trial)
        course = Course.of(dialogue, exchanges, [*calls.values()], answer.used or Used())
        rating = rate(course, self.config["reviews"])
        parts = _parts(course, rating)
        value = weighted(parts, WEIGHTS | {**dialogue.scoring_weights})
        if rating.standing == "invalid":
            value = min(value, _MOST_WHEN_INVALID)
        # Length costs points, and fails a dialogue only by a route's own limits.
        decisive = [parts[n] for n in ("route_validity", "process_alignment") if n in parts]
        failed = [part.reason for part in decisive if not part.passed]
        taken = Taken(
            path=course.path.path_id if course.path else None,
            strategy=course.path.strategy if course.path else None,
            route=rating.route.id if rating.route else None,
            standing=rating.standing,
            signature=None
            if rating.route or rating.standing in ("best", "lost")
            else course.signature,
            turns=len(exchanges),
            clarifications=course.clarifications,
            escalated=course.escalated,
        )
        is_modelled = not (dialogue.paths or dialogue.success_criteria)
        reason = "; ".join(failed) or rating.reason
        provenance: Provenance = "model" if is_modelled else "heuristic"
        return Grade(value, not failed, reason, parts, taken.model_dump(), provenance)


def weighted(parts: Mapping[str, Any], weights: Mapping[Any, float]) -> float:
    """The mean of the parts that there are."""
    shares = {name: weight for name, weight in weights.items() if name in parts}
    if not (total := sum(shares.values())):
        raise ValueError("every part of it that can be scored weighs 0")
    return float(min(sum(parts[name].value * weight for name, weight in shares.items()) / total, 1))


def _parts(course: Course, rating: Rating) -> dict[str, Grade]:
    turns, fewest, asked = len(course.exchanges), rating.fewest_turns, course.clarifications
    length = f"{counted(turns, 'turn')}, where {fewest} would do"
    burden = max(1 - 0.12 * (max(turns - fewest, 0) + max(asked - 1, 0)), 0)
    ratio = turns / fewest
    efficiency = (
        min(1, 1 - 0.6 * (ratio - 1)) if ratio <= 1.5 else max(0.7 - 0.5 * (ratio - 1.5), 0)
    )
    # A dialogue that goes nowhere is not efficient for being short.
    burden, efficiency = (each * course.goal_achieved for each in (burden, efficiency))
    optimality = 0.75 * rating.fit + 0.15 * burden + 0.1 * efficiency
    optimality = min(optimality, _MOST_OPTIMAL.get(rating.standing, 1))
    is_valid = rating.standing in _VALID
    parts = {
        "goal_achievement": Grade.of(course.goal_achieved, course.why),
        "route_optimality": Grade(optimality, optimality >= 0.6, rating.reason),
        "user_burden": Grade(burden, burden >= 0.65, f"{length}, and {counted(asked, 'question')}"),
    }
    # With no path there is no length to measure against.
    if course.dialogue.paths:
        parts["efficiency"] = Grade(efficiency, efficiency >= 0.6, length)
    if rating.route and is_valid:
        breaches = "; ".join(course.breaches(rating.route))
        told = f"the route `{rating.route.id}` {breaches or 'was kept to'}"
        parts["process_alignment"] = Grade.of(not breaches, told)

    policy = course.dialogue.route_policy
    own = {"route_correctness": Grade.of(is_valid, ""), "policy_fit": Grade(rating.fit, True, "")}
    validity = weighted(parts | own, _ROUTE_WEIGHTS | {**(policy.weights if policy else {})})
    validity = validity if is_valid else min(validity, _MOST_WHEN_INVALID)
    return parts | {"route_validity": Grade(validity, is_valid, rating.reason)}
