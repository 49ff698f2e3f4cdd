"""Find the tool names in checks that misspell a real one. Such a ban would never be broken."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatewright.compiler.plan import Case, Check, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.resolving.metadata_checks import process_rules
from gatewright.spec.base import as_list
from gatewright.spec.calls import read_expected_call
from gatewright.spec.diagnostics import Code
from gatewright.spec.near_misses import as_identifier, near_miss
from gatewright.spec.registry import SCORER_FILE_KEY


class NamedStep(NamedTuple):
    """A tool or a hand-off that a check names."""

    kind: str
    name: str
    is_forbidden: bool


@dataclass(frozen=True)
class KnownNames:
    """The names of one kind of step that exist."""

    # Those that the target declares, or offered to a model.
    offered: Collection[str]
    # Those that it called. A model can make one up, which is no reason to doubt a required name.
    called: Collection[str] = ()

    def misspelt_by(self, step: NamedStep) -> str | None:
        if step.name in self.called:
            return None
        return near_miss(step.name, {*self.offered, *(self.called if step.is_forbidden else ())})


def declared_tools(target: Target) -> set[str]:
    """Return the tools of the target and its members, also those that are switched off."""
    return {each.name for part in target.parts for each in part.capabilities if each.kind == "tool"}


def check_declared_names(target: Target, cases: Iterable[Case], problems: Problems) -> None:
    """Report the near misses that the manifests alone show."""
    # The name may be right for a tool of an MCP server, and those are known only in a run.
    has_server = any(part.enabled("mcp") for part in target.parts)
    declared = set() if has_server else declared_tools(target)
    check_names(target, cases, {"tool": KnownNames(declared)}, problems)


def check_names(
    target: Target, cases: Iterable[Case], known: Mapping[str, KnownNames], problems: Problems
) -> None:
    """Report each name that is a near miss once, where it is first written."""
    examined: set[NamedStep] = set()
    for case in cases:
        for check in case.checks:
            for step in named_steps(check, case.metadata):
                if step in examined or step.kind not in known:
                    continue
                examined.add(step)
                if hint := _how_to_mend(step, known):
                    noun = "tool" if step.kind == "tool" else "hand-off to"
                    message = f"`{target.id}` has no {noun} `{step.name}`"
                    problems.error(Code.UNKNOWN_TOOL, check.place or case.place, message, hint)


def _how_to_mend(step: NamedStep, known: Mapping[str, KnownNames]) -> str | None:
    """Return what to write in place of a name that no step can have, or None if it may be right."""
    own = known[step.kind]
    if step.kind == "tool" and step.is_forbidden and "*" in step.name:
        return "this check takes no patterns; list each tool by its name"
    if meant := own.misspelt_by(step):
        if step.kind == "tool":
            return f"did you mean `{meant}`? If it is another tool, add it to the target's `tools`"
        return f"did you mean `{meant}`?"
    if not step.is_forbidden or step.name in {*own.offered, *own.called} or "delegate" not in known:
        return None
    if handoff := _handoff_meant_by(step, known["delegate"]):
        return f"to forbid that hand-off, list `delegate:{handoff}` under `forbidden_steps`"
    return None


def _handoff_meant_by(step: NamedStep, handoffs: KnownNames) -> str | None:
    """Return the hand-off that a ban names in a way that would not match it."""
    name = as_identifier(step.name)
    agent = name.removeprefix("transfer_to_")
    names = {*handoffs.offered, *handoffs.called}
    if agent in names:
        return agent if step.kind == "tool" and agent == name else None
    # A bare `refund` may well be a tool of the refund agent's, which this run never reached.
    is_about_a_handoff = step.kind == "delegate" or agent != name
    return f"{agent}_agent" if is_about_a_handoff and f"{agent}_agent" in names else None


def named_steps(check: Check, metadata: Mapping[str, object] | None = None) -> Iterator[NamedStep]:
    """Yield every tool and step that the check names. A scorer file reads `metadata`."""
    config: Any = check.config
    if check.metric == SCORER_FILE_KEY:
        yield from _in_rules(process_rules(metadata or {}))
    elif not config:
        return
    elif check.scorer in ("required_tools", "forbidden_tools"):
        yield from _in_rules({check.scorer: config})
    elif check.scorer == "process":
        yield from _in_rules(config)
    elif check.scorer == "per_turn":
        for turn in config:
            yield from _tools(turn.get("tools"))
    elif check.scorer == "trajectory":
        yield from _in_trajectory(config)
    elif check.scorer == "dialogue":
        policy = config["dialogue"].get("route_policy") or {}
        for route in policy.get("routes", ()):
            yield from _in_rules(route)
        for route in policy.get("invalid_routes", ()):
            yield from (step._replace(is_forbidden=True) for step in _in_rules(route))


def step_of(written: str, is_forbidden: bool) -> NamedStep:
    """Read `kind:name`, or the bare name of a tool."""
    kind, colon, name = written.partition(":")
    if colon and kind in ("tool", "model", "delegate", "prompt", "skill", "plugin", "mcp"):
        return NamedStep(kind, as_identifier(name) if kind == "delegate" else name, is_forbidden)
    return NamedStep("tool", written, is_forbidden)


def _tools(names: object, is_forbidden: bool = False) -> list[NamedStep]:
    return [NamedStep("tool", str(name), is_forbidden) for name in as_list(names)]


def _in_rules(rules: Mapping[str, Any]) -> Iterator[NamedStep]:
    yield from _tools(rules.get("required_tools"))
    yield from _tools(rules.get("forbidden_tools"), is_forbidden=True)
    for key in ("required_steps", "forbidden_steps", "order"):
        for written in as_list(rules.get(key)):
            yield step_of(str(written), is_forbidden=key == "forbidden_steps")


def _in_trajectory(config: Mapping[str, Any]) -> Iterator[NamedStep]:
    names = [*as_list(config.get("expected_tools"))]
    for call in config.get("expected_calls") or ():
        # A call that cannot be read has been reported already.
        with suppress(ValueError):
            names.append(read_expected_call(call).name)
    for key in ("tools", "read_only", "ignore_tools"):
        names += [name for name in config.get(key) or () if set(name).isdisjoint("*?[")]
    # The registry is a declaration of its own.
    registry = config.get("tool_registry") or ()
    yield from _tools([name for name in names if name not in registry])
