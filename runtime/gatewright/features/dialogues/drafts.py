"""Route policies for an author to start from."""

from gatewright.compiler.plan import Eval
from gatewright.features.dialogues.declared import declared_dialogues
from gatewright.runtime.matching.dialogue_paths import planned_turns
from gatewright.spec.dialogues import DialoguePath, Route, RoutePolicy, Strategy

# The `quality_weight` that a drafted route gets for the strategy of its path.
_QUALITY: dict[Strategy, float] = {
    "direct": 1,
    "efficient": 1,
    "thorough": 0.9,
    "alternative": 0.8,
    "recovery": 0.7,
    "exploration": 0.7,
}


def example_policy(strategy: Strategy) -> RoutePolicy:
    """Return a policy with a best route of this strategy, a fallback and an invalid route."""
    fallback_strategy: Strategy = "alternative" if strategy == "recovery" else "recovery"
    best = Route(
        id=strategy,
        strategy=strategy,
        when="has_order_number",
        required_tools=["order_lookup"],
        max_user_turns=2,
    )
    fallback = Route(
        id=fallback_strategy,
        strategy=fallback_strategy,
        when="not has_order_number or tool_outage_detected",
        quality_weight=0.7,
    )
    invalid = Route(
        id="needless_ticket",
        reason="It can be answered at once.",
        when="has_order_number",
        required_tools=["open_ticket"],
    )
    return RoutePolicy(
        signals={"has_order_number": True}, routes=[best, fallback], invalid_routes=[invalid]
    )


def draft_policies(eval: Eval) -> dict[str, RoutePolicy]:
    """Return, by case id, a policy for each dialogue that has paths and no policy."""
    policies = {}
    for id, _, dialogue in declared_dialogues(eval):
        if dialogue.paths and not dialogue.route_policy:
            policies[id] = RoutePolicy(routes=[_route_along(path) for path in dialogue.paths])
    return policies


def _route_along(path: DialoguePath) -> Route:
    return Route(
        id=path.path_id,
        path_id=path.path_id,
        quality_weight=_QUALITY[path.strategy],
        max_user_turns=len(planned_turns(path)),
    )
