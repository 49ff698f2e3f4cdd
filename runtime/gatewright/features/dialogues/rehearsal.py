"""Score an imaginary agent that follows each route to the letter, to test a route policy."""

from collections.abc import Iterator, Sequence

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
# A route with no other key asks nothing of what the agent does along its path.
_OUTRIGHT_ROUTE_KEYS = {
    "id",
    "reason",
    "quality_weight",
    "path_id",
    "strategy",
    "when",
}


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
    for route in policy.routes or _implied_routes(paths, policy):
        path = _first_path_of(route, paths)
        if path:
            yield _rehearse_route(declared, route, path, meant_to_pass=route_applies(route, policy))
    for route in policy.invalid_routes:
        path = _first_path_of(route, paths)
        # An invalid route can be tried only if its condition is known to hold.
        if path and route_applies(route, policy):
            yield _rehearse_route(declared, route, path, meant_to_pass=False)


def _implied_routes(paths: Sequence[DialoguePath], policy: RoutePolicy) -> list[Route]:
    """Return the acceptable routes of a policy that names none: the paths it does not forbid.

    If it forbids them all, they are all returned, to show that no agent could pass.
    """
    allowed = [path for path in paths if not _is_forbidden(path, policy)]
    return [Route(id=path.path_id, path_id=path.path_id) for path in allowed or paths]


def _is_forbidden(path: DialoguePath, policy: RoutePolicy) -> bool:
    """Return whether an invalid route rules the path out, whatever the agent does along it."""
    for route in policy.invalid_routes:
        is_outright = route.model_fields_set <= _OUTRIGHT_ROUTE_KEYS
        if is_outright and route_follows_path(route, path) and route_applies(route, policy):
            return True
    return False


def _first_path_of(route: Route, paths: Sequence[DialoguePath]) -> DialoguePath | None:
    return next((path for path in paths if route_follows_path(route, path)), None)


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
