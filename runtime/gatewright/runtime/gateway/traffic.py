"""Take a trial's steps from its model traffic, and square them with those that the agent reports.

A tool call is read from a model's reply, and its result from a later request. The step enters
the trajectory when the reply does. If the agent reports the same step, the two become one.
"""

import asyncio
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Conversation, tool_calls_in
from gatewright.runtime.gateway.seams import Listener, Sender
from gatewright.runtime.interface.seams import Completion, Event, ToolCall, Usage
from gatewright.runtime.records.trial import HANDOFF_PREFIX, Traffic
from gatewright.spec.near_misses import as_identifier

# pydantic-ai and ADK have the model give its structured answer as a call, which runs nothing.
_OUTPUT_TOOL = re.compile(r"final_result(_\w+)?|set_model_response")


class TrafficWatcher:
    """Watches the model calls of one attempt, and keeps its steps in `steps`."""

    def __init__(self, target: Target, steps: list[Event]) -> None:
        self._target = target
        self._steps = steps
        self._protocols: set[str] = set()
        # The description of each tool that a model was offered, by its name.
        self._offered: dict[str, str] = {}
        # The calls whose results have not been seen, and the observed steps that the agent may
        # yet report, each by its place in `steps`.
        self._awaited: dict[int, ToolCall] = {}
        self._unreported: list[int] = []
        # The usage of each call by the agent's own client, which it may report as a step too.
        self._unreported_calls: list[Usage] = []
        self._is_showing = False

    @property
    def sees_tools(self) -> bool:
        """Return whether a tool call of the agent's would have shown in the traffic."""
        return bool(self._offered) or any(step.observed for step in self._steps)

    def traffic(self, bypassed: Collection[str]) -> Traffic | None:
        """Return what was seen, given the addresses of any calls that went round the gateway."""
        if not (self._protocols or bypassed):
            return None
        observed = sum(step.observed for step in self._steps)
        return Traffic(sorted(self._protocols), sorted(self._offered), observed, sorted(bypassed))

    def watching(self, model: Sender) -> Sender:
        return partial(self._send, model)

    def without_repeated_calls(self, hook: Listener) -> Listener:
        """Return a hook that drops the agent's report of a model call which was metered."""

        async def listen(event: Event) -> None:
            if event.kind != "model" or not self._claim_model_call(event):
                await hook(event)

        return listen

    async def keep(self, event: Event) -> None:
        """Add a step, or merge it with the observed step that it reports."""
        if self._is_showing and event.kind != "model":
            return
        index = self._reported_by(event) if event.kind != "model" else None
        if index is None:
            self._steps.append(event)
            return
        self._unreported.remove(index)
        seen = self._steps[index]
        self._steps[index] = replace(
            event,
            arguments=seen.arguments if event.arguments is None else event.arguments,
            result=seen.result if event.result is None else event.result,
            error=event.error or (seen.error if event.result is None else None),
        )

    def drop_output_calls(self, tools: Collection[str]) -> None:
        """Remove the last steps if they are the calls that gave a structured answer."""
        while self._steps and self._steps[-1].observed and self._steps[-1].name in tools:
            self._steps.pop()
            index = len(self._steps)
            self._awaited.pop(index, None)
            self._unreported = [each for each in self._unreported if each != index]

    def end_turn(self) -> None:
        """Keep what the agent reports from now on apart from the steps of earlier turns."""
        self._unreported.clear()
        self._unreported_calls.clear()

    async def show_observed_steps(self, hook: Listener) -> None:
        """Pass the steps that no report brought to the attachments, now that they have results."""
        self._is_showing = True
        try:
            for step in [step for step in self._steps if step.observed]:
                await hook(step)
        finally:
            self._is_showing = False

    async def _send(self, model: Sender, request: ModelRequest) -> Completion:
        protocol = protocol_of(request.path)
        caller = request.caller.target if request.caller else self._target
        # The provider adapter runs the tools itself, and reports each call.
        is_reported = request.client is None and caller.traits.is_model_loop
        if is_reported or not protocol.is_billed:
            return await model(request)

        self._protocols.add(protocol.name)
        if isinstance(protocol, Conversation) and not protocol.is_deferred(request.body):
            with suppress(*UNREADABLE):
                self._read_request(protocol, request)
        try:
            completion = await model(request)
        except asyncio.CancelledError:
            if (
                request.client
                and request.client.relay.has_started
                and not request.client.relay.timed_out
            ):
                # A stream that was cut off has cost tokens that nobody counted.
                name = request.model or "model"
                self._steps.append(Event("model", name, usage=Usage(), node=request.node))
            raise
        if request.client:
            self._unreported_calls.append(completion.usage)
        if request.client is None or not request.client.relay.is_lost:
            for call in completion.tool_calls:
                self._add_call(call, caller, request.node)
        return completion

    def _read_request(self, protocol: Conversation, request: ModelRequest) -> None:
        for tool in protocol.offered_tools(request.body):
            if not _OUTPUT_TOOL.fullmatch(tool.name):
                self._offered[tool.name] = tool.description
        if not self._awaited:
            return
        history = tool_calls_in(protocol.messages(request.body))
        answered = [call for call in history if call.result is not None]
        # From the end, since an earlier call may look the same.
        for index, call in reversed(list(self._awaited.items())):
            found = next((each for each in reversed(answered) if _is_same_call(call, each)), None)
            if found:
                answered.remove(found)
                del self._awaited[index]
                self._add_result(index, found)

    def _add_result(self, index: int, call: ToolCall) -> None:
        step = self._steps[index]
        if step.kind == "tool" and step.result is None and step.error is None:
            result = None if call.error else call.result
            self._steps[index] = replace(step, result=result, error=call.error)

    def _add_call(self, call: ToolCall, caller: Target, node: str | None) -> None:
        if _OUTPUT_TOOL.fullmatch(call.name) and not _declares(caller, call.name):
            return
        index = len(self._steps)
        self._unreported.append(index)
        if receiver := self._receiver_of(call, caller):
            self._steps.append(Event("delegate", receiver, node=node, observed=True))
            return
        self._steps.append(Event("tool", call.name, call.arguments, node=node, observed=True))
        if call.result is None and call.error is None:
            self._awaited[index] = call
        else:
            self._add_result(index, call)

    def _receiver_of(self, call: ToolCall, caller: Target) -> str | None:
        """Return the agent that a call hands over to, or None for a call of an ordinary tool."""
        if not call.name.startswith(HANDOFF_PREFIX):
            return None
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        if call.name == "transfer_to_agent" and "agent_name" in arguments:
            return str(arguments["agent_name"])
        if _declares(caller, call.name):
            return None
        # A bank's `transfer_to_account` has arguments, and is not described as a hand-off.
        is_hand_off = not arguments or self._offered.get(call.name, "").startswith("Handoff to")
        return call.name.removeprefix(HANDOFF_PREFIX) if is_hand_off else None

    def _reported_by(self, event: Event) -> int | None:
        """Return the place of the observed step that this is a report of."""
        alike = list(self._alike(event))
        same = (index for index in alike if self._steps[index].arguments == event.arguments)
        return next(same, alike[0] if alike else None)

    def _alike(self, event: Event) -> Iterator[int]:
        for index in self._unreported:
            seen = self._steps[index]
            if is_within(event, seen.node) and _reports(event, seen):
                yield index

    def _claim_model_call(self, event: Event) -> bool:
        """Return whether a reported model call is one that the gateway has metered."""
        reported = event.usage or Usage()
        for metered in self._unreported_calls:
            left_out = metered.extra_tokens or 0
            totals = (None, metered.tokens, (metered.tokens or 0) - left_out)
            if metered.tokens is not None and reported.tokens in totals:
                self._unreported_calls.remove(metered)
                return True
        # One report may stand for all the calls of a loop.
        if reported.tokens and reported.tokens == total_usage(self._unreported_calls).tokens:
            self._unreported_calls.clear()
            return True
        return False


def _declares(target: Target, tool: str) -> bool:
    return any(each.name == tool for each in target.enabled("tool"))


def _reports(event: Event, seen: Event) -> bool:
    """Return whether a reported step may be the observed one. A hand-off is also a tool call."""
    if seen.kind == "tool":
        return event.kind == "tool" and event.name == seen.name
    if event.kind == "tool":
        return event.name in (f"{HANDOFF_PREFIX}{seen.name}", "transfer_to_agent")
    return as_identifier(event.name) == as_identifier(seen.name)


def _is_same_call(asked: ToolCall, in_history: ToolCall) -> bool:
    if asked.id and asked.id == in_history.id:
        return True
    # Gemini may give no ids, and a framework then makes up its own.
    is_alike = (asked.name, asked.arguments or {}) == (in_history.name, in_history.arguments or {})
    return is_alike and not (asked.id and in_history.id)
