"""An eval's dialogues and their route policies, as its author declared them."""

from typing import NamedTuple

from gatewright.compiler.plan import Case, Eval
from gatewright.spec.conditions import condition_holds, names_in
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.dialogues import FACTS, Dialogue, Route, RoutePolicy


class DeclaredDialogue(NamedTuple):
    """A dialogue as it was written. With `play: each`, the compiler makes a case of each path."""

    # The id that was written, which all of those cases share.
    id: str
    # The first of them.
    case: Case
    dialogue: Dialogue


def declared_dialogues(eval: Eval) -> list[DeclaredDialogue]:
    """Return each of an eval's dialogues once. Raise BadInput if it has none."""
    by_id: dict[str, DeclaredDialogue] = {}
    for case in eval.cases:
        dialogue = dialogue_of(case)
        if dialogue:
            id = written_id(case)
            by_id.setdefault(id, DeclaredDialogue(id, case, dialogue))
    if not by_id:
        message = f"eval `{eval.id}` has no dialogue"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "give a case a `dialogue`"))
    return list(by_id.values())


def dialogue_of(case: Case) -> Dialogue | None:
    """Return a case's dialogue, if it has one."""
    return case.fixture.dialogue if case.fixture else None


def written_id(case: Case) -> str:
    """Return a case's id as it was written, without the `/PATH` that `play: each` adds."""
    dialogue = dialogue_of(case)
    if dialogue and dialogue.play == "each" and dialogue.paths:
        return case.id.removesuffix(f"/{dialogue.paths[0].path_id}")
    return case.id


def all_routes(policy: RoutePolicy) -> list[Route]:
    """Return a policy's acceptable routes, and then its invalid ones."""
    return [*policy.routes, *policy.invalid_routes]


def route_applies(route: Route, policy: RoutePolicy) -> bool | None:
    """Return whether a route's condition holds, or None if that depends on how the dialogue goes.

    Raise TypeError if the condition cannot be evaluated with the policy's signals.
    """
    if route.when and not names_in(route.when).isdisjoint(FACTS):
        return None
    return condition_holds(route.when, policy.signals)
