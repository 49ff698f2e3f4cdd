"""Score an imaginary agent that follows each route to the letter, to test a route policy."""

from collections.abc import Iterator

from gatewright.compiler.plan import Eval
from gatewright.features.dialogues.declared import (
    DeclaredDialogue,
    declared_dialogues,
    route_applies,
)
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.matching.dialogue_paths import planned_turns
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.trial import Answer, Exchange, Trial, Used
from gatewright.runtime.scoring.dialogues.routes import RouteTaken, route_follows_path
from gatewright.runtime.scoring.scorers.dialogue import DialogueScorer
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import DialoguePath, Route, RoutePolicy

_SCORE_PLACES = 4
# The reply in a turn for which the path expects nothing in particular.
_ANY_REPLY = "…"


class Rehearsal(Record):
    """How an agent would score that followed one route to the letter."""

    case: str
    route: str
    meant_to_pass: bool
    passed: bool
    score: float
    standing: str
    reason: str

    @property
    def is_as_meant(self) -> bool:
        """Return whether the policy rates the route as its author meant it to."""
        return self.passed == self.meant_to_pass


def rehearse(eval: Eval) -> list[Rehearsal]:
    """Rehearse every route that leads along a declared path."""
    rehearsals: list[Rehearsal] = []
    for declared in declared_dialogues(eval):
        rehearsals.extend(_rehearse_dialogue(declared))
    return rehearsals


def _rehearse_dialogue(declared: DeclaredDialogue) -> Iterator[Rehearsal]:
    paths = declared.dialogue.paths
    policy = declared.dialogue.route_policy or RoutePolicy()
    # Where the policy names no acceptable route, every path is one.
    acceptable = policy.routes or [Route(id=path.path_id, path_id=path.path_id) for path in paths]
    for route in (*acceptable, *policy.invalid_routes):
        path = next((path for path in paths if route_follows_path(route, path)), None)
        if path is None:
            continue
        applies = route_applies(route, policy)
        if route in acceptable:
            yield _rehearse_route(declared, route, path, meant_to_pass=applies)
        elif applies:
            # An invalid route can be tried only if its condition is known to hold.
            yield _rehearse_route(declared, route, path, meant_to_pass=False)


def _rehearse_route(
    declared: DeclaredDialogue, route: Route, path: DialoguePath, meant_to_pass: bool | None
) -> Rehearsal:
    """Rehearse one route. With `meant_to_pass` None, it should pass if it turns out to apply."""
    grade = _grade_ideal_agent(declared, route, path)
    standing = RouteTaken.model_validate(grade.details).standing
    if meant_to_pass is None:
        meant_to_pass = standing != "inapplicable"
    return Rehearsal(
        case=declared.id,
        route=route.id,
        meant_to_pass=meant_to_pass,
        passed=grade.passed,
        score=round(grade.value, _SCORE_PLACES),
        standing=standing,
        reason=grade.reason,
    )


def _grade_ideal_agent(declared: DeclaredDialogue, route: Route, path: DialoguePath) -> Grade:
    """Grade a made-up trial that gives the path's replies and does all that the route requires."""
    exchanges = []
    for turn in planned_turns(path):
        reply = turn.accepted[0] if turn.accepted else _ANY_REPLY
        exchanges.append(Exchange(user=turn.line, output=reply, steps=0))
    for term in as_list(route.required_terms):
        exchanges[-1].output += f" {term}"

    used = Used(mcps=as_list(route.required_mcps), prompts=as_list(route.required_prompts))
    answer = Answer(exchanges[-1].output, used=used)
    trial = Trial(
        case=declared.id,
        number=0,
        seed=0,
        source="static",
        status="unknown",
        trajectory=[Event("tool", name) for name in as_list(route.required_tools)],
        exchanges=exchanges,
    )
    (config,) = [check.config for check in declared.case.checks if check.scorer == "dialogue"]
    assert isinstance(config, dict)
    return DialogueScorer(config).grade(answer, trial)
