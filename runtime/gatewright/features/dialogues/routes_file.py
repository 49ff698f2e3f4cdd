"""Write drafted policies and decisions on novel routes to an eval's routes file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML

from gatewright.compiler.manifest_edits import as_yaml
from gatewright.compiler.plan import Eval, Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.resolving.dialogues import routes_file
from gatewright.features.dialogues.paths import Walk, walks
from gatewright.features.dialogues.policies import written_id
from gatewright.spec.base import Model
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed, suggest
from gatewright.spec.dialogues import DialoguePath, PathTurn, Review, Route, RoutePolicy


@dataclass(frozen=True)
class RouteDecision:
    case: str
    decision: Literal["approve", "reject", "convert"]
    # The novel route's signature. It may be left out where the case has just one.
    route: str | None
    route_id: str | None
    reason: str | None


def plain(model: Model) -> dict[str, Any]:
    return model.model_dump(exclude_defaults=True)


def add_policies(plan: Plan, eval: Eval, policies: Mapping[str, RoutePolicy]) -> Path:
    file, document = _read(plan, eval)
    for id, policy in policies.items():
        document["cases"].setdefault(id, {})["route_policy"] = plain(policy)
    write_atomically(file, as_yaml(document).encode())
    return file


def record_decision(plan: Plan, eval: Eval, folder: Path, wanted: RouteDecision) -> Path:
    walk, signature = _novel_walk(eval, folder, wanted)
    case = eval.by_id[walk.trial.case]
    assert case.setting and (dialogue := case.setting.dialogue)
    file, document = _read(plan, eval)
    entry = document["cases"].setdefault(written_id(case), {})
    reviews = [each for each in entry.pop("reviews", ()) if str(each["route"]) != signature]
    if wanted.decision == "convert":
        id, policy = wanted.route_id or signature, dialogue.route_policy
        routes = [*policy.routes, *policy.invalid_routes] if policy else []
        if id in [*(path.path_id for path in dialogue.paths), *(route.id for route in routes)]:
            raise BadInput(
                Diagnostic(Code.DUPLICATE_ID, f"`{id}` is taken", "give another --route-id")
            )
        # A declared path may only have lacked a route.
        if walk.taken.path is None:
            entry.setdefault("paths", []).append(plain(_as_path(id, walk)))
        if policy and policy.routes:
            tools = [*dict.fromkeys(call.name for call in walk.trial.tool_calls)] or None
            route = Route(
                id=id,
                path_id=walk.taken.path or id,
                quality_weight=0.8,
                required_tools=tools,
                reason=wanted.reason,
            )
            entry.setdefault("routes", []).append(plain(route))
    else:
        reviews.append(
            plain(Review(route=signature, decision=wanted.decision, reason=wanted.reason))
        )
    entry.update({"reviews": reviews} if reviews else {})
    write_atomically(file, as_yaml(document).encode())
    return file


def _novel_walk(eval: Eval, folder: Path, wanted: RouteDecision) -> tuple[Walk, str]:
    if wanted.case not in eval.by_id:
        message = f"eval `{eval.id}` has no case `{wanted.case}`"
        raise BadInput(
            Diagnostic(Code.DANGLING_REFERENCE, message, suggest(wanted.case, eval.by_id))
        )
    found = {
        w.taken.signature: w
        for w in walks(folder)
        if w.trial.case == wanted.case and w.taken.signature
    }
    signature = wanted.route or next(iter(found), "")
    if signature not in found or (len(found) > 1 and not wanted.route):
        has = f"the novel route {listed(found, 20)}" if found else "no novel route"
        message = f"in that run, case `{wanted.case}` has {has}"
        hint = "name one with --route" if found else "`path-compare` lists those that await review"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return found[signature], signature


def _as_path(id: str, walk: Walk) -> DialoguePath:
    turns = [
        turn
        for each in walk.trial.exchanges or ()
        for turn in (
            PathTurn(role="user", content=each.user),
            PathTurn(role="assistant", content=each.output),
        )
    ]
    return DialoguePath(path_id=id, strategy="alternative", turns=turns)


def _read(plan: Plan, eval: Eval) -> tuple[Path, Any]:
    """With its comments. The Plan has loaded it, so it is valid."""
    file, yaml = routes_file(plan.root, eval.id), YAML()
    require_inside(file, plan.repository)
    yaml.preserve_quotes = True
    document = (yaml.load(file.read_text("utf-8-sig")) if file.exists() else None) or {"format": 1}
    document.setdefault("cases", {})
    return file, document
