"""Find gaps and contradictions in the route policies of an eval, without running any agent."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum

from gatewright.compiler.plan import Eval, Target
from gatewright.features.dialogues.declared import (
    all_routes,
    declared_dialogues,
    route_applies,
)
from gatewright.runtime.scoring.dialogues.routes import route_follows_path
from gatewright.spec.base import as_list
from gatewright.spec.conditions import names_in
from gatewright.spec.diagnostics import Diagnostic, listed
from gatewright.spec.dialogues import Dialogue, RoutePolicy


class PolicyLintCode(StrEnum):
    """What can be wrong with a dialogue's route policy."""

    BAD_CONDITION = "bad-condition"
    MISSING_REASON = "missing-reason"
    MISSING_TOOL = "missing-tool"
    NO_POLICY = "no-policy"
    NO_ROUTE_APPLIES = "no-route-applies"
    PATH_WITHOUT_ROUTE = "path-without-route"
    UNUSED_SIGNAL = "unused-signal"


def lint_policies(eval: Eval, target: Target | None) -> list[Diagnostic]:
    """Return what is wrong with each dialogue's policy. Raise BadInput if there is no dialogue.

    Given a target, also check that it has the tools that the routes require.
    """
    diagnostics = []
    for id, _, dialogue in declared_dialogues(eval):
        for diagnostic in _lint_dialogue(dialogue, target):
            diagnostics.append(replace(diagnostic, subject=f"{eval.id}: {id}"))
    return diagnostics


def _lint_dialogue(dialogue: Dialogue, target: Target | None) -> Iterator[Diagnostic]:
    policy = dialogue.route_policy
    if policy is None:
        if len(dialogue.paths) > 1:
            message = "it has several paths and no policy; `route-policy draft` writes one"
            yield Diagnostic(PolicyLintCode.NO_POLICY, message, severity="warning")
        return

    try:
        for route in all_routes(policy):
            route_applies(route, policy)
    except TypeError as error:
        message = f"a condition cannot be evaluated with these signals: {error}"
        yield Diagnostic(PolicyLintCode.BAD_CONDITION, message)
        return

    yield from _check_some_route_applies(policy)
    yield from _check_paths_have_routes(dialogue, policy)
    yield from _check_signals_are_used(policy)
    yield from _check_invalid_routes_have_reasons(policy)
    if target:
        yield from _check_target_has_tools(policy, target)


def _check_some_route_applies(policy: RoutePolicy) -> Iterator[Diagnostic]:
    if policy.routes and all(route_applies(route, policy) is False for route in policy.routes):
        message = "with these signals no route applies, so no declared path can pass"
        yield Diagnostic(PolicyLintCode.NO_ROUTE_APPLIES, message)


def _check_paths_have_routes(dialogue: Dialogue, policy: RoutePolicy) -> Iterator[Diagnostic]:
    without_route = []
    for path in dialogue.paths:
        if not any(route_follows_path(route, path) for route in all_routes(policy)):
            without_route.append(path.path_id)
    if without_route:
        message = f"no route takes the path {listed(without_route)}"
        yield Diagnostic(PolicyLintCode.PATH_WITHOUT_ROUTE, message, severity="warning")


def _check_signals_are_used(policy: RoutePolicy) -> Iterator[Diagnostic]:
    unused = set(policy.signals)
    for route in all_routes(policy):
        if route.when:
            unused.difference_update(names_in(route.when))
    if unused:
        message = f"no condition names the signal {listed(sorted(unused))}"
        yield Diagnostic(PolicyLintCode.UNUSED_SIGNAL, message, severity="warning")


def _check_invalid_routes_have_reasons(policy: RoutePolicy) -> Iterator[Diagnostic]:
    without_reason = [route.id for route in policy.invalid_routes if not route.reason]
    if without_reason:
        message = f"the invalid route {listed(without_reason)} gives no `reason`"
        yield Diagnostic(PolicyLintCode.MISSING_REASON, message, severity="warning")


def _check_target_has_tools(policy: RoutePolicy, target: Target) -> Iterator[Diagnostic]:
    if any(part.enabled("mcp") for part in target.parts):
        # An MCP server's tools are known only once it runs.
        return
    missing: set[str] = set()
    for route in policy.routes:
        missing.update(as_list(route.required_tools))
    for part in target.parts:
        missing.difference_update(tool.name for tool in part.enabled("tool"))
    if missing:
        message = f"routes require {listed(sorted(missing))}, which `{target.id}` does not have"
        yield Diagnostic(PolicyLintCode.MISSING_TOOL, message)
