"""The ways in which a dialogue fails to keep to what a route requires, forbids and limits."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from gatewright.runtime.matching.phrases import searchable
from gatewright.runtime.scoring.dialogues.facts import PlayedDialogue
from gatewright.runtime.scoring.quoting import quote, quote_names
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import Route


class _PresenceTest(NamedTuple):
    """How to tell whether a dialogue has something that a route requires, or forbids."""

    has_required: Callable[[str], bool]
    has_forbidden: Callable[[str], bool]
    # All that it has, for the kinds that have names.
    names: Collection[str] | None = None


def route_breaches(
    played: PlayedDialogue, route: Route, *, include_omissions: bool = True
) -> list[str]:
    """Describe each breach of the route. An omission is the lack of something that it requires."""
    breaches = []
    for kind, test in _presence_tests(played, route).items():
        if include_omissions:
            for name in as_list(getattr(route, f"required_{kind}s")):
                if not test.has_required(name):
                    instead = "" if test.names is None else f" (got {quote_names(test.names)})"
                    breaches.append(f"lacks the required {kind} {quote(name)}{instead}")
        for name in as_list(getattr(route, f"forbidden_{kind}s")):
            if test.has_forbidden(name):
                breaches.append(f"has the forbidden {kind} {quote(name)}")
    return breaches + _exceeded_limits(played, route)


def forbidden_in(played: PlayedDialogue, route: Route) -> list[str]:
    """Name each thing in the dialogue that the route forbids."""
    return [
        f"the {kind} {quote(name)}"
        for kind, test in _presence_tests(played, route).items()
        for name in as_list(getattr(route, f"forbidden_{kind}s"))
        if test.has_forbidden(name)
    ]


def has_rules(route: Route, demand: Literal["required", "forbidden"]) -> bool:
    """Return whether the route requires, or forbids, any tool, term, prompt or MCP server."""
    return any(setting for key, setting in route if key.startswith(demand))


def _presence_tests(played: PlayedDialogue, route: Route) -> dict[str, _PresenceTest]:
    """Return, for each kind of thing that a route names, a test of whether the dialogue has one."""
    # The blank line keeps emphasis from running on into the next reply.
    text = "\n\n".join(exchange.output for exchange in played.exchanges)
    replies = searchable(text, route.literal)
    return {
        "tool": _among(played.tool_names),
        "term": _PresenceTest(replies.has, replies.has_forbidden),
        "prompt": _among(played.used.prompts),
        "mcp": _among(played.used.mcps),
    }


def _among(names: Collection[str]) -> _PresenceTest:
    return _PresenceTest(names.__contains__, names.__contains__, names)


def _exceeded_limits(played: PlayedDialogue, route: Route) -> list[str]:
    breaches = []
    turns = len(played.exchanges)
    if route.max_user_turns is not None and turns > route.max_user_turns:
        breaches.append(f"took {turns} user turns, of {route.max_user_turns} allowed")
    questions = played.clarifications
    if route.max_clarifications is not None and questions > route.max_clarifications:
        breaches.append(f"took {questions} clarifications, of {route.max_clarifications} allowed")
    return breaches
