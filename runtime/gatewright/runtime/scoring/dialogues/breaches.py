"""The ways in which a dialogue fails to keep to what a route requires, forbids and limits."""

from collections.abc import Callable

from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.scoring.dialogues.facts import PlayedDialogue
from gatewright.runtime.scoring.quoting import quote
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import Route


def route_breaches(
    played: PlayedDialogue, route: Route, *, include_omissions: bool = True
) -> list[str]:
    """Describe each breach of the route. An omission is the lack of something that it requires."""
    breaches = []
    for kind, is_present in _presence_tests(played).items():
        if include_omissions:
            for name in as_list(getattr(route, f"required_{kind}s")):
                if not is_present(name):
                    breaches.append(f"lacks the required {kind} {quote(name)}")
        for name in as_list(getattr(route, f"forbidden_{kind}s")):
            if is_present(name):
                breaches.append(f"has the forbidden {kind} {quote(name)}")
    return breaches + _exceeded_limits(played, route)


def _presence_tests(played: PlayedDialogue) -> dict[str, Callable[[str], bool]]:
    """Return, for each kind of thing that a route names, a test of whether the dialogue has one."""
    replies = fold("\n".join(exchange.output for exchange in played.exchanges))
    return {
        "tool": lambda name: name in played.tool_names,
        "term": lambda term: has_phrase(replies, term),
        "prompt": lambda name: name in played.used.prompts,
        "mcp": lambda name: name in played.used.mcps,
    }


def _exceeded_limits(played: PlayedDialogue, route: Route) -> list[str]:
    breaches = []
    turns = len(played.exchanges)
    if route.max_user_turns is not None and turns > route.max_user_turns:
        breaches.append(f"took {turns} user turns, of {route.max_user_turns} allowed")
    questions = played.clarifications
    if route.max_clarifications is not None and questions > route.max_clarifications:
        breaches.append(f"took {questions} clarifications, of {route.max_clarifications} allowed")
    return breaches
