"""The search for names in checks that misspell a real tool. Such a ban would never be broken."""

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
from gatewright.spec.trajectories import STEP_KEYS, STEP_KINDS

_GLOB_CHARACTERS = frozenset("*?[")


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

    @property
    def names(self) -> set[str]:
        """Return the names that were offered or called."""
        return {*self.offered, *self.called}

    def misspelt_by(self, step: NamedStep) -> str | None:
        """Return the name that the step misspells, or None if it is right or is like none."""
        if step.name in self.called:
            return None
        return near_miss(step.name, self.names if step.is_forbidden else set(self.offered))


def declared_tools(target: Target) -> set[str]:
    """Return the tools of the target and its members, also those that are switched off."""
    names = set()
    for part in target.parts:
        names |= {capability.name for capability in part.capabilities if capability.kind == "tool"}
    return names


def check_declared_names(target: Target, cases: Iterable[Case], problems: Problems) -> None:
    """Report the near misses that the manifests alone show."""
    # The name may be right for a tool of an MCP server, and those are known only in a run.
    has_server = any(part.enabled("mcp") for part in target.parts)
    declared = set() if has_server else declared_tools(target)
    check_step_names(target, cases, {"tool": KnownNames(declared)}, problems)


def check_step_names(
    target: Target, cases: Iterable[Case], known: Mapping[str, KnownNames], problems: Problems
) -> None:
    """Report each near miss once, where it is first written. `known` is by the kind of step."""
    examined: set[NamedStep] = set()
    for case in cases:
        for check in case.checks:
            if check.metric == "expected":
                # It names no step, and most checks of a large eval are such.
                continue
            for step in named_steps(check, case.metadata):
                if step in examined or step.kind not in known:
                    continue
                examined.add(step)
                hint = _how_to_mend(step, known)
                if hint:
                    noun = "tool" if step.kind == "tool" else "hand-off to"
                    message = f"`{target.id}` has no {noun} `{step.name}`"
                    problems.error(Code.UNKNOWN_TOOL, check.place or case.place, message, hint)


def named_steps(check: Check, metadata: Mapping[str, object] | None = None) -> Iterator[NamedStep]:
    """Yield every tool and step that the check names. A scorer file reads `metadata`."""
    config: Any = check.config
    if check.metric == SCORER_FILE_KEY:
        yield from _steps_in_rules(process_rules(metadata or {}))
    elif not config:
        return
    elif check.scorer in ("required_tools", "forbidden_tools"):
        yield from _steps_in_rules({check.scorer: config})
    elif check.scorer == "process":
        yield from _steps_in_rules(config)
    elif check.scorer == "per_turn":
        for turn in config:
            yield from _tool_steps(turn.get("tools"))
    elif check.scorer == "trajectory":
        yield from _steps_in_trajectory(config)
    elif check.scorer == "dialogue":
        yield from _steps_in_policy(config["dialogue"].get("route_policy") or {})


def parse_step(written: str, is_forbidden: bool) -> NamedStep:
    """Read `kind:name`, or the bare name of a tool."""
    kind, colon, name = written.partition(":")
    if not colon or kind not in STEP_KINDS:
        return NamedStep("tool", written, is_forbidden)
    if kind == "delegate":
        name = as_identifier(name)
    return NamedStep(kind, name, is_forbidden)


def _how_to_mend(step: NamedStep, known: Mapping[str, KnownNames]) -> str | None:
    """Return what to write in place of a name that no step can have, or None if it may be right."""
    is_tool = step.kind == "tool"
    if is_tool and step.is_forbidden and "*" in step.name:
        return "this check takes no patterns; list each tool by its name"
    meant = known[step.kind].misspelt_by(step)
    if meant and is_tool:
        return f"did you mean `{meant}`? If it is another tool, add it to the target's `tools`"
    if meant:
        return f"did you mean `{meant}`?"
    if not step.is_forbidden or step.name in known[step.kind].names or "delegate" not in known:
        return None
    handoff = _handoff_meant_by(step, known["delegate"].names)
    if handoff:
        return f"to forbid that hand-off, list `delegate:{handoff}` under `forbidden_steps`"
    return None


def _handoff_meant_by(step: NamedStep, handoffs: set[str]) -> str | None:
    """Return the hand-off that a ban names in a way that would not match it."""
    name = as_identifier(step.name)
    agent = name.removeprefix("transfer_to_")
    is_bare = agent == name
    if agent in handoffs:
        return agent if step.kind == "tool" and is_bare else None
    # A bare `refund` may well be a tool of the refund agent's, which this run never reached.
    is_about_a_handoff = step.kind == "delegate" or not is_bare
    if is_about_a_handoff and f"{agent}_agent" in handoffs:
        return f"{agent}_agent"
    return None


def _tool_steps(names: object, is_forbidden: bool = False) -> list[NamedStep]:
    return [NamedStep("tool", str(name), is_forbidden) for name in as_list(names)]


def _steps_in_rules(rules: Mapping[str, Any]) -> Iterator[NamedStep]:
    yield from _tool_steps(rules.get("required_tools"))
    yield from _tool_steps(rules.get("forbidden_tools"), is_forbidden=True)
    for key in STEP_KEYS:
        for written in as_list(rules.get(key)):
            yield parse_step(str(written), is_forbidden=key == "forbidden_steps")


def _steps_in_policy(policy: Mapping[str, Any]) -> Iterator[NamedStep]:
    for route in policy.get("routes", ()):
        yield from _steps_in_rules(route)
    for route in policy.get("invalid_routes", ()):
        for step in _steps_in_rules(route):
            yield step._replace(is_forbidden=True)


def _steps_in_trajectory(config: Mapping[str, Any]) -> list[NamedStep]:
    names = list(as_list(config.get("expected_tools")))
    for call in as_list(config.get("expected_calls")):
        # A call that cannot be read has been reported already.
        with suppress(ValueError):
            names.append(read_expected_call(call).name)
    for key in ("tools", "read_only", "ignore_tools"):
        names += [name for name in config.get(key) or () if _GLOB_CHARACTERS.isdisjoint(name)]
    # The registry is a declaration of its own.
    registry = config.get("tool_registry") or ()
    return _tool_steps([name for name in names if name not in registry])
