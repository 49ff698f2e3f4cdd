"""Take a trial's steps from its model traffic, and square them with those that the agent reports.

A tool call is read from a model's reply, and its result from a later request. The step enters
the trajectory when the reply does. If the agent reports the same step, the two become one.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.nodes import is_at_or_below
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.calls.completions import read_thoughts
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Listener, Sender
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Body, ChatProtocol, tool_calls_in
from gatewright.runtime.gateway.watching.tool_calls import (
    declares_tool,
    find_in_history,
    handoff_receiver,
    is_output_tool,
    may_be_report_of,
    merge_steps,
)
from gatewright.runtime.interface.seams import Completion, Event, ToolCall, Usage
from gatewright.runtime.records.trial import BlindSpot, Traffic

FETCHED_LATER = (
    "a model's reply is fetched later, where the gateway does not read it; return `tool_calls` "
    "(`[]` if there were none)"
)


class UnreadCall(NamedTuple):
    """A model call whose reply the gateway did not get to read."""

    node: str | None
    # What happened, and how to make its steps visible.
    reason: str
    offers_tools: bool
    # Where it went, if that was round the gateway.
    host: str | None = None


class TrafficWatcher:
    """Watches the model calls of one attempt, and keeps its steps in `steps`."""

    def __init__(self, target: Target, steps: list[Event]) -> None:
        # What the agent's models thought, one text for each reply that had any thoughts.
        self.thoughts: list[str] = []
        self._target = target
        self._steps = steps
        self._protocol_names: set[str] = set()
        # The description of each tool that a model was offered, by its name.
        self._offered_tools: dict[str, str] = {}
        # The calls whose results have not been seen, by their index in `steps`.
        self._pending_calls: dict[int, ToolCall] = {}
        # The indexes of the observed steps that the agent may yet report.
        self._unreported_steps: list[int] = []
        # The usage of each call by the agent's own client, which it may report as a step too.
        self._unreported_usages: list[Usage] = []
        # While attachments are shown the observed steps, those come back to `add_step`.
        self._is_showing_steps = False
        self._unread_calls: set[UnreadCall] = set()
        self._nodes_offering_tools: set[str | None] = set()
        self._nodes_reporting_calls: set[str | None] = set()

    @property
    def has_unread_calls(self) -> bool:
        """Return whether a model was called whose tokens were not counted."""
        return bool(self._unread_calls)

    @property
    def direct_calls(self) -> list[str]:
        """Return the hosts of the model calls that went round the gateway, and were not stopped."""
        return sorted({call.host for call in self._unread_calls if call.host})

    @property
    def blind_spots(self) -> list[BlindSpot]:
        """Return where a model may have asked for tools unseen, and no report makes up for it."""
        return [
            BlindSpot(call.reason, call.node)
            for call in sorted(self._unread_calls, key=lambda call: (call.node or "", call.reason))
            if call.offers_tools
            and not any(is_at_or_below(call.node, node) for node in self._nodes_reporting_calls)
        ]

    def note_unread(self, call: UnreadCall) -> None:
        """Keep a model call whose reply will not be read."""
        self._unread_calls.add(call)

    def note_reported_calls(self, node: str | None) -> None:
        """Note that a node has listed its tool calls, even if it made none."""
        self._nodes_reporting_calls.add(node)

    def sees_tools_of(self, node: str | None) -> bool:
        """Return whether this node offered tools to a model through the gateway."""
        return any(is_at_or_below(offering, node) for offering in self._nodes_offering_tools)

    @property
    def sees_tools(self) -> bool:
        """Return whether a tool call of the agent's would have shown in the traffic."""
        return bool(self._offered_tools) or any(step.observed for step in self._steps)

    def traffic(self, bypassed: Collection[str]) -> Traffic | None:
        """Return what was seen, given the addresses of any calls that went round the gateway."""
        if not (self._protocol_names or bypassed):
            return None
        observed_count = sum(step.observed for step in self._steps)
        return Traffic(
            sorted(self._protocol_names),
            sorted(self._offered_tools),
            observed_count,
            sorted(bypassed),
        )

    def wrap_model(self, model: Sender) -> Sender:
        """Return a model client that takes steps from the calls to `model`."""
        return partial(self._send, model)

    def wrap_hook(self, hook: Listener) -> Listener:
        """Return a hook that drops the agent's report of a model call which was metered."""

        async def listen(event: Event) -> None:
            if event.kind == "model" and self._claim_metered_call(event):
                return
            await hook(event)

        return listen

    async def add_step(self, event: Event) -> None:
        """Add a step, or merge it with the observed step that it reports."""
        if event.kind == "model":
            self._steps.append(event)
            return
        if self._is_showing_steps:
            return
        index = self._find_observed_step(event)
        if index is None:
            self._steps.append(event)
        else:
            self._unreported_steps.remove(index)
            self._steps[index] = merge_steps(event, self._steps[index])

    def drop_output_calls(self, tools: Collection[str]) -> None:
        """Remove the last steps if they are the calls that gave a structured answer."""
        while self._steps and self._steps[-1].observed and self._steps[-1].name in tools:
            self._steps.pop()
            dropped = len(self._steps)
            self._pending_calls.pop(dropped, None)
            self._unreported_steps = [index for index in self._unreported_steps if index != dropped]

    def end_turn(self) -> None:
        """Keep what the agent reports from now on apart from the steps of earlier turns."""
        self._unreported_steps.clear()
        self._unreported_usages.clear()

    async def show_observed_steps(self, hook: Listener) -> None:
        """Pass the steps that no report brought to the attachments, now that they have results."""
        observed_steps = [step for step in self._steps if step.observed]
        self._is_showing_steps = True
        try:
            for step in observed_steps:
                await hook(step)
        finally:
            self._is_showing_steps = False

    async def _send(self, model: Sender, request: ModelRequest) -> Completion:
        protocol = protocol_of(request.path)
        caller = request.calling_target(self._target)
        # The provider adapter runs the tools itself, and reports each call.
        is_reported = request.client is None and caller.traits.is_model_loop
        if is_reported or not protocol.is_billed:
            return await model(request)

        self._protocol_names.add(protocol.name)
        if isinstance(protocol, ChatProtocol):
            with suppress(*UNREADABLE):
                self._read_request(protocol, request)
        try:
            completion = await model(request)
        except asyncio.CancelledError:
            self._note_cancellation(request)
            raise
        self._read_reply(request, completion, caller)
        return completion

    def _read_request(self, protocol: ChatProtocol, request: ModelRequest) -> None:
        tools = protocol.offered_tools(request.body)
        tools = [tool for tool in tools if not is_output_tool(tool.name)]
        if protocol.is_deferred(request.body):
            self.note_unread(UnreadCall(request.node, FETCHED_LATER, offers_tools=bool(tools)))
            return
        for tool in tools:
            self._offered_tools[tool.name] = tool.description
            self._nodes_offering_tools.add(request.node)
        self._read_tool_results(protocol, request.body)

    def _read_tool_results(self, protocol: ChatProtocol, body: Body) -> None:
        if not self._pending_calls:
            return
        history = tool_calls_in(protocol.messages(body))
        answered_calls = [call for call in history if call.result is not None]
        # From the end, since an earlier call may look the same.
        for index, call in reversed(list(self._pending_calls.items())):
            answered_call = find_in_history(call, answered_calls)
            if answered_call:
                answered_calls.remove(answered_call)
                del self._pending_calls[index]
                self._add_result(index, answered_call)

    def _note_cancellation(self, request: ModelRequest) -> None:
        """Add a step for a stream that was cut off, which has cost tokens that nobody counted."""
        if request.has_started_reply and not request.client_timeout:
            name = request.model or "model"
            self._steps.append(Event("model", name, usage=Usage(), node=request.node))

    def _read_reply(self, request: ModelRequest, completion: Completion, caller: Target) -> None:
        if request.client:
            self._unreported_usages.append(completion.usage)
            if request.client.relay.is_lost:
                return
        thoughts = read_thoughts(request, completion)
        if thoughts and not caller.traits.is_model_loop:
            self.thoughts.append(thoughts)
        for call in completion.tool_calls:
            self._add_call(call, caller, request.node)

    def _add_call(self, call: ToolCall, caller: Target, node: str | None) -> None:
        if is_output_tool(call.name) and not declares_tool(caller, call.name):
            return
        index = len(self._steps)
        self._unreported_steps.append(index)
        receiver = handoff_receiver(call, caller, self._offered_tools.get(call.name, ""))
        if receiver:
            self._steps.append(Event("delegate", receiver, node=node, observed=True))
            return
        self._steps.append(Event("tool", call.name, call.arguments, node=node, observed=True))
        if call.result is None and call.error is None:
            self._pending_calls[index] = call
        else:
            self._add_result(index, call)

    def _add_result(self, index: int, call: ToolCall) -> None:
        step = self._steps[index]
        if step.kind == "tool" and step.result is None and step.error is None:
            result = None if call.error else call.result
            self._steps[index] = replace(step, result=result, error=call.error)

    def _find_observed_step(self, reported: Event) -> int | None:
        """Return the index of the observed step that this reports, by its arguments if possible."""
        first_candidate = None
        for index in self._unreported_steps:
            observed = self._steps[index]
            if not may_be_report_of(reported, observed):
                continue
            if observed.arguments == reported.arguments:
                return index
            if first_candidate is None:
                first_candidate = index
        return first_candidate

    def _claim_metered_call(self, event: Event) -> bool:
        """Return whether a reported model call was metered. Each is claimed only once."""
        reported_tokens = event.usage.tokens if event.usage else None
        for metered in self._unreported_usages:
            if metered.tokens is None:
                continue
            without_extra = metered.tokens - (metered.extra_tokens or 0)
            if reported_tokens in (None, metered.tokens, without_extra):
                self._unreported_usages.remove(metered)
                return True
        # One report may stand for all the calls of a loop.
        if reported_tokens and reported_tokens == total_usage(self._unreported_usages).tokens:
            self._unreported_usages.clear()
            return True
        return False
