"""What a check must be able to see before it may pass.

A check that forbids something passes when it finds nothing. That says nothing about an agent whose
steps nobody could see.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from typing import Any

from gatewright.compiler.plan import Case, Check
from gatewright.compiler.resolving.metadata_checks import process_rules
from gatewright.compiler.resolving.tool_names import step_of
from gatewright.runtime.records.trial import Trial
from gatewright.spec.base import as_list
from gatewright.spec.conditions import names_in
from gatewright.spec.registry import SCORER_FILE_KEY

HOW_TO_SHOW_CALLS = (
    "return `tool_calls` (`[]` if there were none) or emit tool events, or call the model with "
    "its tools through the base-URL variables that Gatewright sets, such as OPENAI_BASE_URL"
)
_SURFACES = ("skills", "plugins", "mcps", "prompts")
# A name that no sentence holds by chance, unlike `search`.
_IDENTIFIER = re.compile(r"\w[_.]\w|[a-z][A-Z]")


class Sight(Enum):
    """A part of an agent's work that a run may or may not show."""

    TOOL_CALLS = "tool calls"
    # A `process` check also reads the `trace` that an agent reports.
    TRACED_TOOL_CALLS = "tool calls, or a trace"
    STEPS = "tool calls or hand-offs"
    TRACED_STEPS = "tool calls, hand-offs, or a trace"
    MODEL_CALLS = "model calls"
    SURFACES = "skills, plugins, MCP servers and prompts"

    @property
    def why_unseen(self) -> str:
        if self is Sight.SURFACES:
            return f"no trial reported the {self.value} that it used; return them in `used`"
        return (
            f"the agent's steps were neither reported nor observed; to make them visible, "
            f"{HOW_TO_SHOW_CALLS}"
        )


def shown_by(trial: Trial) -> set[Sight]:
    """Return what the trial shows of the agent, even if that is that it did nothing."""
    kinds = {step.kind for step in trial.trajectory or ()}
    # Release 0.1.0 stored an empty trajectory for an empty `tool_calls`.
    reported_none = trial.tools_visible is None and trial.trajectory == []
    shown: set[Sight] = set()
    if trial.tools_visible or reported_none or "tool" in kinds:
        shown |= set(Sight) - {Sight.SURFACES}
    if "delegate" in kinds:
        shown |= {Sight.STEPS, Sight.TRACED_STEPS}
    if "model" in kinds:
        shown.add(Sight.MODEL_CALLS)
    if trial.answer and trial.answer.trace is not None:
        shown |= set(Sight) - {Sight.TOOL_CALLS, Sight.STEPS}
    if trial.answer and trial.answer.used is not None:
        shown.add(Sight.SURFACES)
    return shown


def needed_by(check: Check, case: Case, declared_tools: Collection[str]) -> Iterator[Sight]:
    """Yield what must be visible for a pass of this check to mean anything."""
    config: Any = check.config
    if check.metric == SCORER_FILE_KEY:
        yield from _for_process(process_rules(case.metadata or {}))
    elif check.scorer == "forbidden_tools":
        yield Sight.TOOL_CALLS
    elif check.scorer == "process":
        yield from _for_process(config)
    elif check.scorer == "trajectory" and _limits_calls(config):
        yield Sight.TOOL_CALLS
    elif check.scorer == "dialogue":
        yield from _for_routes(config["dialogue"].get("route_policy") or {})
    elif check.scorer == "rubric":
        texts = [criterion["text"] for criterion in config]
        if any(_mentions(text, tool) for text in texts for tool in declared_tools):
            yield Sight.TOOL_CALLS


def _for_process(rules: Mapping[str, Any]) -> Iterator[Sight]:
    if rules.get("forbidden_tools"):
        yield Sight.TRACED_TOOL_CALLS
    if rules.get("max_steps") is not None:
        yield Sight.STEPS
    if any(rules.get(f"forbidden_{kind}") for kind in _SURFACES):
        yield Sight.SURFACES
    by_kind = {
        "tool": Sight.TRACED_TOOL_CALLS,
        "delegate": Sight.TRACED_STEPS,
        "model": Sight.MODEL_CALLS,
    }
    for written in as_list(rules.get("forbidden_steps")):
        yield by_kind.get(step_of(str(written), is_forbidden=True).kind, Sight.SURFACES)


def _limits_calls(config: Mapping[str, Any]) -> bool:
    """Return whether a `trajectory` check sets a limit on the calls, beyond asking for some."""
    match = config.get("match")
    return (
        (config.get("expected_calls") is not None and match != "subset")
        or (config.get("expected_tools") is not None and match == "exact")
        or config.get("tool_registry") is not None
        or bool(config.get("optimal_steps"))
    )


def _for_routes(policy: Mapping[str, Any]) -> Iterator[Sight]:
    """A valid route bans what it forbids. An invalid one bans what it is recognised by."""
    for key, rule in (("routes", "forbidden"), ("invalid_routes", "required")):
        for route in policy.get(key, ()):
            facts = names_in(route["when"]) if route.get("when") else set()
            if route.get(f"{rule}_tools") or "tools_used" in facts:
                yield Sight.TOOL_CALLS
            if any(route.get(f"{rule}_{kind}") or f"{kind}_used" in facts for kind in _SURFACES):
                yield Sight.SURFACES


def _mentions(text: str, tool: str) -> bool:
    if f"`{tool}`" in text:
        return True
    return bool(_IDENTIFIER.search(tool) and re.search(rf"\b{re.escape(tool)}\b", text))
