"""The rating of a dialogue's route by its route policy.

A policy lists valid and invalid routes. A route is *open* if its `when` holds for the dialogue.
A *novel* route is one that reaches the goal and that the policy does not list. It passes until a
reviewer rejects it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from gatewright.runtime.matching.dialogue_paths import planned_turns
from gatewright.runtime.records.base import Record
from gatewright.runtime.scoring.dialogues.breaches import forbidden_in, has_rules, route_breaches
from gatewright.runtime.scoring.dialogues.facts import PlayedDialogue
from gatewright.runtime.scoring.dialogues.goal import success_phrases_in
from gatewright.runtime.scoring.quoting import quote
from gatewright.spec.conditions import condition_holds
from gatewright.spec.dialogues import DialoguePath, Route, RoutePolicy

RouteCategory = Literal[
    # An open route with the highest `quality_weight`.
    "best",
    # Another open route.
    "acceptable",
    # A novel route that nobody has reviewed.
    "novel",
    # A novel route that a reviewer has approved.
    "approved",
    # A valid route whose `when` does not hold.
    "inapplicable",
    # One of `invalid_routes`, or a route that was rejected or that breaches the open ones.
    "invalid",
    # The goal was not reached.
    "lost",
]

_INAPPLICABLE_FIT = 0.45
_NOVEL_FIT = 0.65
_APPROVED_FIT = 0.85
# An acceptable route's fit rises over this range as its quality nears that of the best route.
_LOWEST_ACCEPTABLE_FIT = 0.6
_ACCEPTABLE_FIT_RANGE = 0.25


class RouteTaken(Record):
    """The route of one trial. It is stored with the score, for `path-compare` and for review."""

    path: str | None
    strategy: str | None
    route: str | None
    standing: RouteCategory
    # Only a route that no path declares has one.
    signature: str | None
    turns: int
    clarifications: int
    escalated: bool


@dataclass(frozen=True)
class RouteRating:
    """What a policy makes of the route that a dialogue took."""

    category: RouteCategory
    # How well the route suits the situation, from 0 to 1.
    fit: float
    reason: str
    # The policy's route that was taken, if one was.
    route: Route | None = None

    @property
    def is_valid(self) -> bool:
        """Return whether a dialogue may pass by this route."""
        return self.category in ("best", "acceptable", "novel", "approved")


def rate_route(played: PlayedDialogue, reviews: Mapping[str, str]) -> RouteRating:
    """Rate the route. `reviews` has `approve` or `reject` for the signatures of novel routes."""
    policy = played.dialogue.route_policy or RoutePolicy()
    open_routes = _routes_that_apply(policy.routes, played, policy)

    invalid = _invalid_route_taken(played, policy)
    if invalid:
        reason = f"took the invalid route `{invalid.id}`"
        if invalid.reason:
            reason += f": {invalid.reason}"
        return RouteRating("invalid", 0, reason, invalid)
    if not played.goal.is_achieved:
        return RouteRating("lost", 0, played.goal.reason)

    taken = [route for route in open_routes if _takes(played, route)]
    if taken:
        return _rate_open_route(played, taken, open_routes)
    for route in policy.routes:
        if route not in open_routes and _takes_or_ends_like(played, route):
            reason = f"took `{route.id}`, which applies only when `{route.when}`"
            return RouteRating("inapplicable", _INAPPLICABLE_FIT, reason, route)
    return _rate_unlisted_route(played, policy, open_routes, reviews)


def forbidden_by_policy(played: PlayedDialogue, *, has_ended_in_error: bool) -> list[str]:
    """Name the invalid route that a dialogue took, and what it did that its own route forbids.

    If it took none of the open routes, that is what they all forbid.
    """
    policy = played.dialogue.route_policy or RoutePolicy()
    open_routes = _routes_that_apply(policy.routes, played, policy)
    routes = [route for route in open_routes if _takes(played, route)] or open_routes
    by_route = [forbidden_in(played, route) for route in routes] or [[]]
    things = [thing for thing in by_route[0] if all(thing in others for others in by_route)]

    invalid = _invalid_route_taken(played, policy)
    # An error alone can meet a route's condition, such as that the goal was not reached.
    if invalid and (has_rules(invalid, "required") or not has_ended_in_error):
        things.append(f"the invalid route {quote(invalid.id)}")
    return things


def fewest_turns(played: PlayedDialogue) -> int:
    """Return the number of user turns on the shortest path that was open to the agent."""
    policy = played.dialogue.route_policy or RoutePolicy()
    open_routes = _routes_that_apply(policy.routes, played, policy)
    open_paths = []
    for path in played.dialogue.paths:
        if any(route_follows_path(route, path) for route in open_routes):
            open_paths.append(path)
    lengths = [len(planned_turns(path)) for path in open_paths or played.dialogue.paths]
    return min(lengths, default=len(played.exchanges))


def route_follows_path(route: Route, path: DialoguePath) -> bool:
    """Return whether the route names the path or its strategy, or names neither of any path."""
    if route.path_id:
        return route.path_id == path.path_id
    return route.strategy is None or route.strategy == path.strategy


def _routes_that_apply(
    routes: Sequence[Route], played: PlayedDialogue, policy: RoutePolicy
) -> list[Route]:
    values = played.condition_values(policy)
    return [route for route in routes if condition_holds(route.when, values)]


def _invalid_route_taken(played: PlayedDialogue, policy: RoutePolicy) -> Route | None:
    """Return the first invalid route that applies, if the dialogue fits all that it says."""
    values = played.condition_values(policy)
    for route in policy.invalid_routes:
        is_taken = condition_holds(route.when, values) and _takes_or_ends_like(played, route)
        if is_taken and not route_breaches(played, route):
            return route
    return None


def _rate_open_route(
    played: PlayedDialogue, taken: Sequence[Route], open_routes: Sequence[Route]
) -> RouteRating:
    """Rate the best of the routes that were taken, preferring one that was not breached."""
    route = max(taken, key=lambda route: (not route_breaches(played, route), route.quality_weight))
    best = max(open_routes, key=lambda route: route.quality_weight)
    if route.quality_weight == best.quality_weight:
        return RouteRating("best", 1, f"took the best route, `{route.id}`", route)
    credit = _ACCEPTABLE_FIT_RANGE * route.quality_weight / best.quality_weight
    reason = f"took `{route.id}`, though `{best.id}` is better"
    return RouteRating("acceptable", _LOWEST_ACCEPTABLE_FIT + credit, reason, route)


def _rate_unlisted_route(
    played: PlayedDialogue,
    policy: RoutePolicy,
    open_routes: Sequence[Route],
    reviews: Mapping[str, str],
) -> RouteRating:
    """Rate a dialogue that reached its goal by none of the policy's routes."""
    breach = _breach_of_every_route(played, open_routes)
    if not breach and not played.is_novel:
        breach = _breaches_of_nearest_route(played, open_routes)
    if breach:
        return RouteRating("invalid", 0, f"kept to no route: it {breach}")
    if not played.is_novel and not policy.routes:
        return RouteRating("best", 1, played.goal.reason)

    name = f"the novel route {played.signature}"
    decision = reviews.get(played.signature)
    if decision == "reject":
        return RouteRating("invalid", 0, f"took {name}, which was rejected")
    if decision == "approve":
        return RouteRating("approved", _APPROVED_FIT, f"took {name}, which was approved")
    return RouteRating("novel", _NOVEL_FIT, f"{played.goal.reason} by {name}, which awaits review")


def _breach_of_every_route(played: PlayedDialogue, routes: Sequence[Route]) -> str | None:
    """Return something that the dialogue did and that all the routes forbid.

    A novel route may do without what the routes require, so omissions do not count.
    """
    if not routes:
        return None
    first, *others = (route_breaches(played, route, include_omissions=False) for route in routes)
    for breach in first:
        if all(breach in breaches for breaches in others):
            return breach
    return None


def _breaches_of_nearest_route(played: PlayedDialogue, routes: Sequence[Route]) -> str:
    """Describe the breaches of the least breached route among those that name no path."""
    candidates = [route_breaches(played, route) for route in routes if not _names_a_path(route)]
    if not candidates:
        return ""
    nearest = min(candidates, key=len)
    return "; ".join(nearest)


def _takes(played: PlayedDialogue, route: Route) -> bool:
    """Return whether it took the route. One that names no path is known by what it involves."""
    if not _names_a_path(route):
        return not route_breaches(played, route)
    return played.path is not None and route_follows_path(route, played.path)


def _takes_or_ends_like(played: PlayedDialogue, route: Route) -> bool:
    """Return whether it took the route, or reached the goal only by that route's own outcome."""
    if _takes(played, route):
        return True
    if not played.is_novel or not _names_a_path(route):
        return False
    last_reply = played.exchanges[-1].output
    if success_phrases_in(last_reply, played.dialogue):
        return False
    reached = [path for path in played.dialogue.paths if success_phrases_in(last_reply, path)]
    return all(route_follows_path(route, path) for path in reached)


def _names_a_path(route: Route) -> bool:
    return bool(route.path_id or route.strategy)
