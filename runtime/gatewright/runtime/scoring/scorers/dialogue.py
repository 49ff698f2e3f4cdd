"""The scorer of a dialogue: its goal, its route, and what it asked of the user."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade, Provenance
from gatewright.runtime.records.trial import Answer, Exchange, Trial, Used
from gatewright.runtime.scoring.dialogues.breaches import has_rules, route_breaches
from gatewright.runtime.scoring.dialogues.facts import PlayedDialogue
from gatewright.runtime.scoring.dialogues.routes import (
    RouteRating,
    RouteTaken,
    fewest_turns,
    forbidden_by_policy,
    rate_route,
)
from gatewright.runtime.scoring.scorers.base import Scorer
from gatewright.runtime.scoring.tool_calls import tool_calls_for
from gatewright.runtime.scoring.visibility import REPORTED_SURFACES, Observable
from gatewright.spec.conditions import names_in
from gatewright.spec.diagnostics import counted
from gatewright.spec.dialogues import Dialogue, Route, RoutePolicy

# The weights of the parts of a dialogue's score, unless its `scoring_weights` say otherwise.
DEFAULT_DIALOGUE_WEIGHTS = {
    "goal_achievement": 0.35,
    "route_validity": 0.2,
    "route_optimality": 0.05,
    "user_burden": 0.15,
    "efficiency": 0.15,
    "process_alignment": 0.1,
}
# The weights within `route_validity`, unless the policy's `weights` say otherwise.
_VALIDITY_WEIGHTS = {
    "route_correctness": 0.35,
    "policy_fit": 0.35,
    "route_optimality": 0.2,
    "user_burden": 0.05,
    "efficiency": 0.05,
}
# Only these fail a dialogue. Its length costs points, and fails it only by a route's own limits.
_DECISIVE_PARTS = ("route_validity", "process_alignment")
_MAX_VALUE_IF_INVALID = 0.49

_OPTIMALITY_WEIGHT_OF_FIT = 0.75
_OPTIMALITY_WEIGHT_OF_BURDEN = 0.15
_OPTIMALITY_WEIGHT_OF_EFFICIENCY = 0.1
_MAX_OPTIMALITY = {"novel": 0.78, "approved": 0.85, "acceptable": 0.85, "inapplicable": 0.55}
_OPTIMALITY_PASS_MARK = 0.6

# What each needless turn costs, and each question after the first.
_BURDEN_PENALTY = 0.12
_BURDEN_PASS_MARK = 0.65

# Efficiency falls with the ratio of the turns taken to those needed, along two straight lines.
_BEND_RATIO = 1.5
_EFFICIENCY_AT_BEND = 0.7
_SLOPE_BEFORE_BEND = 0.6
_SLOPE_AFTER_BEND = 0.5
_EFFICIENCY_PASS_MARK = 0.6


@dataclass(frozen=True)
class DialogueScorer(Scorer):
    """Passes if the dialogue reached its goal by a valid route, and kept to that route's rules."""

    # It has the `dialogue`, and the `reviews` of its novel routes.
    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        dialogue = Dialogue.model_validate(self.config["dialogue"])
        played = self._played(dialogue, answer, trial)
        rating = rate_route(played, self.config["reviews"])
        parts = _grade_parts(played, rating)

        value = weighted_mean_of_parts(
            parts, {**DEFAULT_DIALOGUE_WEIGHTS, **dialogue.scoring_weights}
        )
        if rating.category == "invalid":
            value = min(value, _MAX_VALUE_IF_INVALID)
        decisive = [parts[name] for name in _DECISIVE_PARTS if name in parts]
        failures = [part.reason for part in decisive if not part.passed]
        return Grade(
            value=value,
            passed=not failures,
            reason="; ".join(failures) or rating.reason,
            parts=parts,
            details=_route_taken(played, rating).model_dump(),
            provenance=_provenance(dialogue),
        )

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        # A valid route bans what it forbids. An invalid one bans what it is recognised by.
        policy = self.config["dialogue"].get("route_policy") or {}
        for route in policy.get("routes", ()):
            yield from _needed_for_route(route, banned_by="forbidden")
        for route in policy.get("invalid_routes", ()):
            yield from _needed_for_route(route, banned_by="required")

    def forbids(self, case: Case) -> bool:
        policy = RoutePolicy.model_validate(self.config["dialogue"].get("route_policy") or {})
        has_bans = any(has_rules(route, "forbidden") for route in policy.routes)
        return has_bans or bool(policy.invalid_routes)

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        played = self._played(Dialogue.model_validate(self.config["dialogue"]), answer, trial)
        return forbidden_by_policy(played, has_ended_in_error=trial.answer is None)

    def _played(self, dialogue: Dialogue, answer: Answer, trial: Trial) -> PlayedDialogue:
        step_count = len(trial.trajectory or ())
        exchanges = trial.exchanges or [Exchange("", answer.output, step_count)]
        calls = tool_calls_for(Check("dialogue", "dialogue", self.config), trial)
        return PlayedDialogue.of(dialogue, exchanges, list(calls.values()), answer.used or Used())


def weighted_mean_of_parts(parts: Mapping[str, Any], weights: Mapping[Any, float]) -> float:
    """Return the weighted mean of the parts that there are. Raise ValueError if all weigh 0."""
    present = {name: weight for name, weight in weights.items() if name in parts}
    total_weight = sum(present.values())
    if not total_weight:
        raise ValueError("every part of it that can be scored weighs 0")
    weighted_sum = sum(parts[name].value * weight for name, weight in present.items())
    return float(min(weighted_sum / total_weight, 1))


def _grade_parts(played: PlayedDialogue, rating: RouteRating) -> dict[str, Grade]:
    turns_needed = fewest_turns(played)
    burden = _user_burden(played, turns_needed)
    efficiency = _efficiency(played, turns_needed)
    parts = {
        "goal_achievement": Grade.of(played.goal.is_achieved, played.goal.reason),
        "route_optimality": _route_optimality(rating, burden.value, efficiency.value),
        "user_burden": burden,
    }
    # With no path there is no length to measure against.
    if played.dialogue.paths:
        parts["efficiency"] = efficiency
    if rating.route and rating.is_valid:
        parts["process_alignment"] = _process_alignment(played, rating.route)
    parts["route_validity"] = _route_validity(played.dialogue, rating, parts)
    return parts


def _user_burden(played: PlayedDialogue, turns_needed: int) -> Grade:
    """Grade how little the user was put to. A dialogue that goes nowhere earns nothing for it."""
    extra_turns = max(len(played.exchanges) - turns_needed, 0)
    extra_questions = max(played.clarifications - 1, 0)
    value = 0.0
    if played.goal.is_achieved:
        value = max(1 - _BURDEN_PENALTY * (extra_turns + extra_questions), 0)
    questions = counted(played.clarifications, "question")
    reason = f"{_describe_length(played, turns_needed)}, and {questions}"
    return Grade(value, value >= _BURDEN_PASS_MARK, reason)


def _efficiency(played: PlayedDialogue, turns_needed: int) -> Grade:
    """Grade the dialogue's length. One that goes nowhere is not efficient for being short."""
    ratio = len(played.exchanges) / turns_needed
    if not played.goal.is_achieved:
        value = 0.0
    elif ratio <= _BEND_RATIO:
        value = min(1, 1 - _SLOPE_BEFORE_BEND * (ratio - 1))
    else:
        value = max(_EFFICIENCY_AT_BEND - _SLOPE_AFTER_BEND * (ratio - _BEND_RATIO), 0)
    return Grade(value, value >= _EFFICIENCY_PASS_MARK, _describe_length(played, turns_needed))


def _describe_length(played: PlayedDialogue, turns_needed: int) -> str:
    return f"{counted(len(played.exchanges), 'turn')}, where {turns_needed} would do"


def _route_optimality(rating: RouteRating, burden: float, efficiency: float) -> Grade:
    value = (
        _OPTIMALITY_WEIGHT_OF_FIT * rating.fit
        + _OPTIMALITY_WEIGHT_OF_BURDEN * burden
        + _OPTIMALITY_WEIGHT_OF_EFFICIENCY * efficiency
    )
    value = min(value, _MAX_OPTIMALITY.get(rating.category, 1))
    return Grade(value, value >= _OPTIMALITY_PASS_MARK, rating.reason)


def _process_alignment(played: PlayedDialogue, route: Route) -> Grade:
    breaches = route_breaches(played, route)
    outcome = "; ".join(breaches) or "was kept to"
    return Grade.of(not breaches, f"the route `{route.id}` {outcome}")


def _route_validity(dialogue: Dialogue, rating: RouteRating, parts: Mapping[str, Grade]) -> Grade:
    components = {
        **parts,
        "route_correctness": Grade.of(rating.is_valid, ""),
        "policy_fit": Grade(rating.fit, True, ""),
    }
    policy_weights = dialogue.route_policy.weights if dialogue.route_policy else {}
    value = weighted_mean_of_parts(components, {**_VALIDITY_WEIGHTS, **policy_weights})
    if not rating.is_valid:
        value = min(value, _MAX_VALUE_IF_INVALID)
    return Grade(value, rating.is_valid, rating.reason)


def _route_taken(played: PlayedDialogue, rating: RouteRating) -> RouteTaken:
    is_unlisted = rating.route is None and rating.category not in ("best", "lost")
    return RouteTaken(
        path=played.path.path_id if played.path else None,
        strategy=played.path.strategy if played.path else None,
        route=rating.route.id if rating.route else None,
        standing=rating.category,
        signature=played.signature if is_unlisted else None,
        turns=len(played.exchanges),
        clarifications=played.clarifications,
        escalated=played.is_escalated,
    )


def _provenance(dialogue: Dialogue) -> Provenance:
    """Return who decided on the goal. With no path and no criterion, the user's model did."""
    return "heuristic" if dialogue.paths or dialogue.success_criteria else "model"


def _needed_for_route(route: Mapping[str, Any], banned_by: str) -> Iterator[Observable]:
    """Yield what the route's condition reads, and what its keys that start with `banned_by` do."""
    facts = names_in(route["when"]) if route.get("when") else set()

    def depends_on(kind: str) -> bool:
        return bool(route.get(f"{banned_by}_{kind}")) or f"{kind}_used" in facts

    if depends_on("tools"):
        yield Observable.TOOL_CALLS
    if any(depends_on(kind) for kind in REPORTED_SURFACES):
        yield Observable.SURFACES
