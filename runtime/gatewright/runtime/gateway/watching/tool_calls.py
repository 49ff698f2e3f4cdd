"""Say what a model's tool call stands for, and whether two records are of the same call."""

import re
from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.interface.seams import Event, ToolCall
from gatewright.runtime.records.trial import HANDOFF_PREFIX
from gatewright.spec.near_misses import as_identifier

# pydantic-ai and ADK have the model give its structured answer as a call, which runs nothing.
_OUTPUT_TOOL = re.compile(r"final_result(_\w+)?|set_model_response")
# ADK has one tool for every hand-off, which takes the receiver as an argument.
_SHARED_HANDOFF_TOOL = "transfer_to_agent"


def is_output_tool(name: str) -> bool:
    """Return whether frameworks use a tool of this name to get a structured answer."""
    return _OUTPUT_TOOL.fullmatch(name) is not None


def declares_tool(target: Target, name: str) -> bool:
    """Return whether the manifest gives the target a tool of this name."""
    return any(tool.name == name for tool in target.enabled("tool"))


def handoff_receiver(call: ToolCall, caller: Target, description: str) -> str | None:
    """Return the agent that a call hands over to, or None for a call of an ordinary tool.

    `description` is the one with which the tool was offered.
    """
    if not call.name.startswith(HANDOFF_PREFIX):
        return None
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    if call.name == _SHARED_HANDOFF_TOOL and "agent_name" in arguments:
        return str(arguments["agent_name"])
    if declares_tool(caller, call.name):
        return None
    # A bank's `transfer_to_account` has arguments, and is not described as a hand-off.
    if arguments and not description.startswith("Handoff to"):
        return None
    return call.name.removeprefix(HANDOFF_PREFIX)


def may_be_report_of(reported: Event, observed: Event) -> bool:
    """Return whether a reported step may be the observed one. A hand-off is also a tool call."""
    if not is_within(reported, observed.node):
        return False
    if observed.kind == "tool":
        return reported.kind == "tool" and reported.name == observed.name
    if reported.kind == "tool":
        return reported.name in (f"{HANDOFF_PREFIX}{observed.name}", _SHARED_HANDOFF_TOOL)
    return as_identifier(reported.name) == as_identifier(observed.name)


def merge_steps(reported: Event, observed: Event) -> Event:
    """Return the reported step, with what it lacks filled in from the observed one."""
    arguments = observed.arguments if reported.arguments is None else reported.arguments
    if reported.result is not None:
        return replace(reported, arguments=arguments, error=reported.error or None)
    error = reported.error or observed.error
    return replace(reported, arguments=arguments, result=observed.result, error=error)


def find_in_history(call: ToolCall, history: list[ToolCall]) -> ToolCall | None:
    """Return the last call in a request's messages that is the one which the model asked for."""
    for candidate in reversed(history):
        if _is_same_call(call, candidate):
            return candidate
    return None


def _is_same_call(call: ToolCall, candidate: ToolCall) -> bool:
    if call.id and candidate.id:
        return call.id == candidate.id
    # Gemini may give no ids, and a framework then makes up its own.
    return call.name == candidate.name and (call.arguments or {}) == (candidate.arguments or {})
