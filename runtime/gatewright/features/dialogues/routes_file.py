"""Write drafted policies, and decisions on novel routes, to an eval's routes file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML

from gatewright.compiler.manifest_edits import as_yaml
from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.resolving.dialogues import routes_file
from gatewright.features.dialogues.declared import all_routes, dialogue_of, written_id
from gatewright.features.dialogues.paths import DialogueTrial, dialogue_trials
from gatewright.runtime.records.trial import Trial
from gatewright.spec.base import Model
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed, suggest
from gatewright.spec.dialogues import Dialogue, DialoguePath, PathTurn, Review, Route, RoutePolicy

# The `quality_weight` of a converted route, which is that of a drafted alternative.
_CONVERTED_QUALITY = 0.8
_MOST_ROUTES_LISTED = 20

# A mapping of the routes file as ruamel.yaml loaded it, which keeps its comments.
_YamlMapping = dict[str, Any]


@dataclass(frozen=True)
class RouteDecision:
    """What a reviewer decided of a novel route that a case took."""

    case: str
    decision: Literal["approve", "reject", "convert"]
    # The novel route's signature. It may be left out where the case has just one.
    route: str | None
    # The id that a converted route gets. By default it is the signature.
    route_id: str | None
    reason: str | None


def as_written(model: Model) -> dict[str, Any]:
    """Return a model as a person would write it, without the keys that have their default."""
    return model.model_dump(exclude_defaults=True)


def add_policies(plan: Plan, eval: Eval, policies: Mapping[str, RoutePolicy]) -> Path:
    """Write policies, given by case id, to the eval's routes file, and return its path."""
    file, document = _read_routes_file(plan, eval)
    for id, policy in policies.items():
        entry = document["cases"].setdefault(id, {})
        entry["route_policy"] = as_written(policy)
    write_atomically(file, as_yaml(document).encode())
    return file


def record_decision(plan: Plan, eval: Eval, folder: Path, decided: RouteDecision) -> Path:
    """Write a decision to the eval's routes file, and return that file's path.

    `folder` holds the run that took the route. An earlier review of the same route is replaced.
    """
    signature, example = _find_novel_route(eval, folder, decided)
    case = eval.by_id[example.trial.case]
    dialogue = dialogue_of(case)
    assert dialogue

    file, document = _read_routes_file(plan, eval)
    entry = document["cases"].setdefault(written_id(case), {})
    reviews = [review for review in entry.pop("reviews", ()) if str(review["route"]) != signature]
    if decided.decision == "convert":
        _declare_route(entry, dialogue, example, decided.route_id or signature, decided.reason)
    else:
        review = Review(route=signature, decision=decided.decision, reason=decided.reason)
        reviews.append(as_written(review))
    if reviews:
        entry["reviews"] = reviews
    write_atomically(file, as_yaml(document).encode())
    return file


def _find_novel_route(
    eval: Eval, folder: Path, decided: RouteDecision
) -> tuple[str, DialogueTrial]:
    """Return the signature of the route that was decided on, and the last trial that took it."""
    if decided.case not in eval.by_id:
        message = f"eval `{eval.id}` has no case `{decided.case}`"
        hint = suggest(decided.case, eval.by_id)
        raise BadInput(Diagnostic(Code.DANGLING_REFERENCE, message, hint))

    by_signature = {}
    for scored in dialogue_trials(folder):
        if scored.trial.case == decided.case and scored.taken.signature:
            by_signature[scored.taken.signature] = scored
    if not by_signature:
        message = f"in that run, case `{decided.case}` has no novel route"
        hint = "`path-compare` lists those that await review"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))

    signature = decided.route
    if not signature and len(by_signature) == 1:
        (signature,) = by_signature
    if signature is None or signature not in by_signature:
        routes = listed(by_signature, _MOST_ROUTES_LISTED)
        message = f"in that run, case `{decided.case}` has the novel route {routes}"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "name one with --route"))
    return signature, by_signature[signature]


def _declare_route(
    entry: _YamlMapping, dialogue: Dialogue, example: DialogueTrial, id: str, reason: str | None
) -> None:
    """Add to a case's entry the path, and the route, that make a novel route a declared one."""
    if id in _ids_in_use(dialogue):
        raise BadInput(Diagnostic(Code.DUPLICATE_ID, f"`{id}` is taken", "give another --route-id"))

    # The trial may have followed a declared path that only lacked a route.
    if example.taken.path is None:
        entry.setdefault("paths", []).append(as_written(_as_path(id, example.trial)))
    if dialogue.route_policy and dialogue.route_policy.routes:
        distinct_tools = list(dict.fromkeys(call.name for call in example.trial.tool_calls))
        route = Route(
            id=id,
            path_id=example.taken.path or id,
            quality_weight=_CONVERTED_QUALITY,
            required_tools=distinct_tools or None,
            reason=reason,
        )
        entry.setdefault("routes", []).append(as_written(route))


def _ids_in_use(dialogue: Dialogue) -> set[str]:
    ids = {path.path_id for path in dialogue.paths}
    if dialogue.route_policy:
        ids.update(route.id for route in all_routes(dialogue.route_policy))
    return ids


def _as_path(id: str, trial: Trial) -> DialoguePath:
    turns = []
    for exchange in trial.exchanges or ():
        turns.append(PathTurn(role="user", content=exchange.user))
        turns.append(PathTurn(role="assistant", content=exchange.output))
    return DialoguePath(path_id=id, strategy="alternative", turns=turns)


def _read_routes_file(plan: Plan, eval: Eval) -> tuple[Path, _YamlMapping]:
    """Return the file's path and its content, or that of a new one. The Plan has validated it."""
    file = routes_file(plan.root, eval.id)
    require_inside(file, plan.repository)
    document = None
    if file.exists():
        yaml = YAML()
        yaml.preserve_quotes = True
        document = yaml.load(file.read_text("utf-8-sig"))
    if not document:
        document = {"format": 1}
    document.setdefault("cases", {})
    return file, document
