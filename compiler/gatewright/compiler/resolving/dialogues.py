"""The checking of a case's dialogue, and its joining with what the eval's routes file adds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import JsonValue

from gatewright.compiler.plan import Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import ROUTES, Paths
from gatewright.compiler.resolving.references import report_unknown
from gatewright.compiler.validating.validate import validate
from gatewright.spec.conditions import LITERALS, names_in
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.dialogues import (
    FACTS,
    CaseRoutes,
    Dialogue,
    DialoguePath,
    Route,
    RoutePolicy,
    Routes,
)

T = TypeVar("T")

# A route that sets no other key says nothing of which dialogues fit it.
_DESCRIPTIVE_ROUTE_KEYS = {"id", "reason", "quality_weight"}


class AddedRoutes(NamedTuple):
    """What the routes file adds to one case's dialogue, and where it does."""

    additions: CaseRoutes
    place: Place


def routes_file(root: Path, eval: str) -> Path:
    """Return the path of an eval's routes file, which need not exist."""
    return root / ROUTES / f"{eval}.yaml"


def read_routes(file: Path, paths: Paths) -> dict[str, AddedRoutes]:
    """Return what a routes file adds, by case id."""
    problems = paths.problems
    paths.named.add(file.relative_to(paths.repository).as_posix())
    source = read_source(file, None, problems) if file.exists() else None
    if source is None:
        return {}
    documents = read_yaml(source, problems).documents
    routes = validate(documents[0], Routes, "routes", problems) if documents else None
    if routes is None:
        return {}
    place = documents[0].place / "cases"
    return {id: AddedRoutes(additions, place / id) for id, additions in routes.cases.items()}


def resolve_dialogue(
    dialogue: Dialogue, place: Place, added: AddedRoutes | None, has_user: bool, problems: Problems
) -> Dialogue:
    """Check a dialogue, and return it with the paths, routes and policy that were added."""
    added = added or AddedRoutes(CaseRoutes(), place)
    paths = _with_places(dialogue.paths, place / "paths")
    paths += _with_places(added.additions.paths, added.place / "paths")
    _check_unique_ids([(path.path_id, at / "path_id") for path, at in paths], "path", problems)
    for path, path_place in paths:
        _check_turns(path, path_place / "turns", problems)

    can_be_played = dialogue.paths or (dialogue.goal and has_user)
    if not can_be_played and not problems.explains_part_of(place):
        hint = "add `paths`; or a `goal`, and to the Eval `user: {model: ...}` to play the user"
        problems.error(Code.MISSING_KEY, place, "nobody can play this dialogue's user", hint)

    whole = dialogue.model_copy(update={"paths": [path for path, _ in paths]})
    policy = _resolve_policy(whole, place, added, problems)
    return whole.model_copy(update={"route_policy": policy}) if policy else whole


def dialogues_by_suffix(dialogue: Dialogue) -> Iterator[tuple[str, Dialogue]]:
    """Yield, for each case that a dialogue makes, the suffix of its id and what it plays."""
    if dialogue.play == "first" or not dialogue.paths:
        yield "", dialogue
        return
    for first in dialogue.paths:
        others = [path for path in dialogue.paths if path is not first]
        yield f"/{first.path_id}", dialogue.model_copy(update={"paths": [first, *others]})


def dialogue_check(dialogue: Dialogue, added: AddedRoutes | None) -> Check:
    """Return the check that scores a dialogue, with the decisions on its novel routes."""
    reviews = added.additions.reviews if added else []
    settings: JsonValue = {
        "dialogue": dialogue.model_dump(mode="json", exclude_defaults=True),
        "reviews": {review.route: review.decision for review in reviews},
    }
    return Check("dialogue", "dialogue", settings)


def _with_places(items: Sequence[T], place: Place) -> list[tuple[T, Place]]:
    return [(item, place / index) for index, item in enumerate(items)]


def _resolve_policy(
    dialogue: Dialogue, dialogue_place: Place, added: AddedRoutes, problems: Problems
) -> RoutePolicy | None:
    """Check the dialogue's policy, or else the added one, and return it with the added routes."""
    if dialogue.route_policy and added.additions.route_policy:
        key = (added.place / "route_policy").key_location
        problems.error(Code.DUPLICATE_KEY, key, "the case has a policy of its own", "keep one")
    policy = dialogue.route_policy or added.additions.route_policy
    if policy is None:
        return None
    place = (dialogue_place if dialogue.route_policy else added.place) / "route_policy"

    valid = _with_places(policy.routes, place / "routes")
    valid += _with_places(added.additions.routes, added.place / "routes")
    invalid = _with_places(policy.invalid_routes, place / "invalid_routes")
    _check_unique_ids([(route.id, at / "id") for route, at in valid + invalid], "route", problems)
    _check_signals(policy, place / "signals", problems)
    for route, route_place in valid + invalid:
        _check_route(route, route_place, dialogue, policy, problems)
    for route, route_place in invalid:
        if route.model_fields_set <= _DESCRIPTIVE_ROUTE_KEYS:
            message = "every dialogue would fit this route"
            hint = "add `when`, `path_id`, or what it involves, such as `required_tools`"
            problems.error(Code.EMPTY_CHECK, route_place, message, hint)
    return policy.model_copy(update={"routes": [route for route, _ in valid]})


def _check_unique_ids(ids: Sequence[tuple[str, Place]], noun: str, problems: Problems) -> None:
    seen = set()
    for id, place in ids:
        if id in seen:
            problems.error(Code.DUPLICATE_ID, place, f"another {noun} is `{id}`", "rename one")
        seen.add(id)


def _check_turns(path: DialoguePath, place: Place, problems: Problems) -> None:
    previous_role = None
    for index, turn in enumerate(path.turns):
        if turn.role == "user" and (not turn.content or turn.expected):
            hint = "give it `content`; `expected` is for the assistant"
            problems.error(Code.BAD_VALUE, place / index, "a user's turn is a line to say", hint)
        elif turn.role == "assistant" and previous_role in (None, "assistant"):
            hint = "put a user's turn before it"
            problems.error(Code.BAD_VALUE, place / index, "this reply answers nothing", hint)
        previous_role = turn.role
    if path.turns and not _expects_a_reply(path):
        hint = "add `{role: assistant, expected: ...}`"
        problems.error(Code.EMPTY_CHECK, place, "any reply would fit this path", hint)


def _expects_a_reply(path: DialoguePath) -> bool:
    return any(turn.expected or turn.content for turn in path.turns if turn.role == "assistant")


def _check_signals(policy: RoutePolicy, place: Place, problems: Problems) -> None:
    for name in policy.signals.keys() & {*FACTS, *LITERALS}:
        key = (place / name).key_location
        problems.error(Code.BAD_VALUE, key, f"`{name}` has a meaning already", "rename the signal")


def _check_route(
    route: Route, place: Place, dialogue: Dialogue, policy: RoutePolicy, problems: Problems
) -> None:
    path_ids = [path.path_id for path in dialogue.paths]
    if route.path_id and route.path_id not in path_ids:
        report_unknown("path", route.path_id, path_ids, place / "path_id", problems)
    if route.when is not None:
        _check_condition(route.when, [*policy.signals, *FACTS], place / "when", problems)


def _check_condition(condition: str, known: list[str], place: Place, problems: Problems) -> None:
    try:
        names = names_in(condition)
    except ValueError as error:
        hint = "use names, literals, comparisons, `in`, `and`, `or` and `not`"
        problems.error(Code.BAD_VALUE, place, f"this is no condition: {error}", hint)
        return
    for name in sorted(names.difference(known)):
        message = f"the condition names `{name}`, which has no value"
        problems.error(Code.DANGLING_REFERENCE, place, message, suggest(name, known))
