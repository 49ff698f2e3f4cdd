"""Check a case's dialogue, and join it with what the eval's routes file adds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import Paths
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

Added = tuple[CaseRoutes, Place]


def routes_file(root: Path, eval: str) -> Path:
    return root / "routes" / f"{eval}.yaml"


def read_routes(file: Path, paths: Paths) -> dict[str, Added]:
    """By case id."""
    paths.named.add(file.relative_to(paths.repository).as_posix())
    source = read_source(file, None, paths.problems) if file.exists() else None
    for document in read_yaml(source, paths.problems).documents[:1] if source else ():
        if routes := validate(document, Routes, "routes", paths.problems):
            return {id: (each, document.place / "cases" / id) for id, each in routes.cases.items()}
    return {}


def resolve_dialogue(
    dialogue: Dialogue, place: Place, added: Added | None, has_user: bool, problems: Problems
) -> Dialogue:
    more, at = added or (CaseRoutes(), place)
    paths = [(p, place / "paths" / n) for n, p in enumerate(dialogue.paths)]
    paths += [(p, at / "paths" / n) for n, p in enumerate(more.paths)]
    _check_ids([(path.path_id, where / "path_id") for path, where in paths], "path", problems)
    for path, where in paths:
        _check_turns(path, where / "turns", problems)
    if (
        not dialogue.paths
        and not (dialogue.goal and has_user)
        and not problems.explains_part_of(place)
    ):
        hint = "add `paths`; or a `goal`, and to the Eval `user: {model: ...}` to play the user"
        problems.error(Code.MISSING_KEY, place, "nobody can play this dialogue's user", hint)
    if dialogue.route_policy and more.route_policy:
        message = "the case has a policy of its own"
        problems.error(Code.DUPLICATE_KEY, (at / "route_policy").key_location, message, "keep one")

    policy = dialogue.route_policy or more.route_policy
    whole = dialogue.model_copy(update={"paths": [path for path, _ in paths]})
    if policy is None:
        return whole
    written_at = (place if dialogue.route_policy else at) / "route_policy"
    routes = [(r, written_at / "routes" / n) for n, r in enumerate(policy.routes)]
    routes += [(r, at / "routes" / n) for n, r in enumerate(more.routes)]
    invalid = [(r, written_at / "invalid_routes" / n) for n, r in enumerate(policy.invalid_routes)]
    _check_ids([(route.id, where / "id") for route, where in routes + invalid], "route", problems)
    for name in policy.signals.keys() & {*FACTS, *LITERALS}:
        key = (written_at / "signals" / name).key_location
        problems.error(Code.BAD_VALUE, key, f"`{name}` has a meaning already", "rename the signal")
    for route, where in routes + invalid:
        _check_route(route, where, whole, policy, problems)
    for route, where in invalid:
        if route.model_fields_set <= {"id", "reason", "quality_weight"}:
            hint = "add `when`, `path_id`, or what it involves, such as `required_tools`"
            problems.error(Code.EMPTY_CHECK, where, "every dialogue would fit this route", hint)
    policy = policy.model_copy(update={"routes": [route for route, _ in routes]})
    return whole.model_copy(update={"route_policy": policy})


def plays(dialogue: Dialogue) -> Iterator[tuple[str, Dialogue]]:
    """The suffix of each case's id that the dialogue makes, and the dialogue as that plays it."""
    if dialogue.play == "first" or not dialogue.paths:
        yield "", dialogue
        return
    for first in dialogue.paths:
        paths = [first, *(path for path in dialogue.paths if path is not first)]
        yield f"/{first.path_id}", dialogue.model_copy(update={"paths": paths})


def check_condition(condition: str, known: Sequence[str], place: Place, problems: Problems) -> None:
    try:
        unknown = sorted(names_in(condition) - {*known})
    except ValueError as error:
        hint = "use names, literals, comparisons, `in`, `and`, `or` and `not`"
        problems.error(Code.BAD_VALUE, place, f"this is no condition: {error}", hint)
        return
    for name in unknown:
        message = f"the condition names `{name}`, which has no value"
        problems.error(Code.DANGLING_REFERENCE, place, message, suggest(name, known))


def _check_ids(ids: Sequence[tuple[str, Place]], noun: str, problems: Problems) -> None:
    for index, (id, place) in enumerate(ids):
        if any(id == earlier for earlier, _ in ids[:index]):
            problems.error(Code.DUPLICATE_ID, place, f"another {noun} is `{id}`", "rename one")


def _check_turns(path: DialoguePath, place: Place, problems: Problems) -> None:
    for index, turn in enumerate(path.turns):
        if turn.role == "user" and (not turn.content or turn.expected):
            hint = "give it `content`; `expected` is for the assistant"
            problems.error(Code.BAD_VALUE, place / index, "a user's turn is a line to say", hint)
        elif turn.role == "assistant" and (not index or path.turns[index - 1].role == turn.role):
            hint = "put a user's turn before it"
            problems.error(Code.BAD_VALUE, place / index, "this reply answers nothing", hint)
    if path.turns and not any(
        t.role == "assistant" and (t.expected or t.content) for t in path.turns
    ):
        hint = "add `{role: assistant, expected: ...}`"
        problems.error(Code.EMPTY_CHECK, place, "any reply would fit this path", hint)


def _check_route(
    route: Route, place: Place, dialogue: Dialogue, policy: RoutePolicy, problems: Problems
) -> None:
    ids = [path.path_id for path in dialogue.paths]
    if route.path_id and route.path_id not in ids:
        message, hint = f"there is no path `{route.path_id}`", suggest(route.path_id, ids)
        problems.error(Code.DANGLING_REFERENCE, place / "path_id", message, hint)
    if route.when is not None:
        check_condition(route.when, [*policy.signals, *FACTS], place / "when", problems)
