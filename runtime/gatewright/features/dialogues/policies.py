"""Draft, explain and try out the route policies of an eval's dialogues, without any agent."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.features.scorers.probing import Remark
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer, Exchange, Record, Trial, Used
from gatewright.runtime.scoring.routes import Taken, leads_along
from gatewright.runtime.scoring.scorers.dialogue import DialogueScorer
from gatewright.runtime.targets.dialogues.following import beats
from gatewright.spec.base import as_list
from gatewright.spec.conditions import holds, names_in
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Severity, listed
from gatewright.spec.dialogues import FACTS, Dialogue, DialoguePath, Route, RoutePolicy, Strategy

_QUALITY: dict[Strategy, float] = {"direct": 1, "efficient": 1, "thorough": 0.9, "alternative": 0.8}


def dialogues(eval: Eval) -> dict[str, tuple[Case, Dialogue]]:
    """By the id that was written, which the cases of `play: each` share."""
    found: dict[str, tuple[Case, Dialogue]] = {}
    for case in eval.cases:
        if case.setting and (dialogue := case.setting.dialogue):
            found.setdefault(written_id(case), (case, dialogue))
    if not found:
        message, hint = f"eval `{eval.id}` has no dialogue", "give a case a `dialogue`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return found


def written_id(case: Case) -> str:
    dialogue = case.setting and case.setting.dialogue
    is_split = dialogue and dialogue.play == "each" and dialogue.paths
    return (
        case.id.removesuffix(f"/{dialogue.paths[0].path_id}") if dialogue and is_split else case.id
    )


def template(strategy: Strategy) -> RoutePolicy:
    other: Strategy = "alternative" if strategy == "recovery" else "recovery"
    return RoutePolicy(
        signals={"has_order_number": True},
        routes=[
            Route(
                id=strategy,
                strategy=strategy,
                when="has_order_number",
                required_tools=["order_lookup"],
                max_user_turns=2,
            ),
            Route(
                id=other,
                strategy=other,
                when="not has_order_number or tool_outage_detected",
                quality_weight=0.7,
            ),
        ],
        invalid_routes=[
            Route(
                id="needless_ticket",
                reason="It can be answered at once.",
                when="has_order_number",
                required_tools=["open_ticket"],
            )
        ],
    )


def draft(eval: Eval) -> dict[str, RoutePolicy]:
    """For each dialogue that has paths and no policy: a route for each path."""
    return {
        id: RoutePolicy(
            routes=[
                Route(
                    id=path.path_id,
                    path_id=path.path_id,
                    quality_weight=_QUALITY.get(path.strategy, 0.7),
                    max_user_turns=len(beats(path)),
                )
                for path in dialogue.paths
            ]
        )
        for id, (_, dialogue) in dialogues(eval).items()
        if dialogue.paths and not dialogue.route_policy
    }


def applies(route: Route, policy: RoutePolicy) -> bool | None:
    """None if that depends on how the dialogue goes."""
    if route.when and not names_in(route.when).isdisjoint(FACTS):
        return None
    return holds(route.when, policy.signals)


def lint_policies(eval: Eval, target: Target | None) -> list[Remark]:
    return [
        Remark(subject=f"{eval.id}: {id}", severity=severity, message=message)
        for id, (_, dialogue) in dialogues(eval).items()
        for severity, message in _faults(dialogue, target)
    ]


def _faults(dialogue: Dialogue, target: Target | None) -> Iterator[tuple[Severity, str]]:
    if (policy := dialogue.route_policy) is None:
        if dialogue.paths[1:]:
            yield "warning", "it has several paths and no policy; `route-policy draft` writes one"
        return
    every = [*policy.routes, *policy.invalid_routes]
    try:
        states = [applies(route, policy) for route in every]
    except TypeError as error:
        yield "error", f"a condition cannot be evaluated with these signals: {error}"
        return
    if policy.routes and all(state is False for state in states[: len(policy.routes)]):
        yield "error", "with these signals no route applies, so no declared path can pass"
    if bare := [p.path_id for p in dialogue.paths if not any(leads_along(r, p) for r in every)]:
        yield "warning", f"no route takes the path {listed(bare)}"
    named = set[str]().union(*(names_in(route.when) for route in every if route.when))
    if unused := sorted(policy.signals.keys() - named):
        yield "warning", f"no condition names the signal {listed(unused)}"
    if silent := [route.id for route in policy.invalid_routes if not route.reason]:
        yield "warning", f"the invalid route {listed(silent)} gives no `reason`"
    # A server's tools are known only once it runs.
    if target and not any(part.enabled("mcp") for part in target.parts):
        wanted = {name for route in policy.routes for name in as_list(route.required_tools)}
        declared = {tool.name for part in target.parts for tool in part.enabled("tool")}
        if lacking := sorted(wanted - declared):
            yield "error", f"routes require {listed(lacking)}, which `{target.id}` does not have"


class Rehearsal(Record):
    """How an agent would score that followed a route to the letter."""

    case: str
    route: str
    meant_to_pass: bool
    passed: bool
    score: float
    standing: str
    reason: str


def rehearse(eval: Eval) -> list[Rehearsal]:
    found = []
    for id, (case, dialogue) in dialogues(eval).items():
        policy = dialogue.route_policy or RoutePolicy()
        routes = policy.routes or [Route(id=p.path_id, path_id=p.path_id) for p in dialogue.paths]
        for route in (*routes, *policy.invalid_routes):
            paths = [path for path in dialogue.paths if leads_along(route, path)]
            # An invalid route whose condition does not hold cannot be tried.
            if paths and (route in routes or applies(route, policy)):
                found.append(
                    _rehearsal(
                        id, case, route, paths[0], route in routes and applies(route, policy)
                    )
                )
    return found


def _rehearsal(
    id: str, case: Case, route: Route, path: DialoguePath, is_open: bool | None
) -> Rehearsal:
    exchanges = [Exchange(beat.line, next(iter(beat.accepted), "…"), 0) for beat in beats(path)]
    exchanges[-1].output += "".join(f" {term}" for term in as_list(route.required_terms))
    calls: Sequence[Event] = [Event("tool", name) for name in as_list(route.required_tools)]
    used = Used(mcps=as_list(route.required_mcps), prompts=as_list(route.required_prompts))
    answer = Answer(exchanges[-1].output, used=used)
    trial = Trial(id, 0, 0, "static", "unknown", trajectory=[*calls], exchanges=exchanges)
    (config,) = [check.config for check in case.checks if check.scorer == "dialogue"]
    assert isinstance(config, dict)
    grade = DialogueScorer(config).grade(answer, trial)
    standing = Taken.model_validate(grade.details).standing
    return Rehearsal(
        case=id,
        route=route.id,
        meant_to_pass=standing != "inapplicable" if is_open is None else is_open,
        passed=grade.passed,
        score=round(grade.value, 4),
        standing=standing,
        reason=grade.reason,
    )
