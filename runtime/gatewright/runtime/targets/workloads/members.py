"""Ask a workload's members, through their own adapters and the workload's seams."""

import asyncio
from collections import Counter
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.nodes import below, is_within
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import Caller, ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.interface.seams import Completion, Event
from gatewright.runtime.records.trial import NO_USAGE, Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.accounts import pass_on_tool_calls, usage_of, visits_usage
from gatewright.runtime.targets.base import Adapter, make_adapter
from gatewright.runtime.targets.workloads.visits import SECONDS_DIGITS


class MemberReply(NamedTuple):
    """A member's reply at one node, and the steps that it took there."""

    reply: Reply
    steps: list[Event]


class MemberRunner:
    """One agent or workload that a graph's nodes use. It starts when it is first asked."""

    def __init__(self, setup: RunSetup, target: Target, node_count: int) -> None:
        member_setup = setup.for_member(target)
        self._target = member_setup.target
        self._concurrency_limit: AbstractAsyncContextManager[object]
        if target.settings.has_own_concurrency:
            concurrency = target.settings.concurrency
            self._concurrency_limit = asyncio.Semaphore(concurrency)
        else:
            # All its nodes may run at once, in every trial that is in flight.
            concurrency = setup.lanes * node_count
            self._concurrency_limit = nullcontext()
        self._setup = replace(member_setup, concurrency=concurrency)
        self._adapter: Adapter | None = None
        # Whether it has another tool's calling convention, and so is told of the nodes before it.
        self.takes_chain = target.settings.convention is not None

    def attempt_for(self, node: str, request: Request, workload_attempt: Attempt) -> Attempt:
        """Return the part of the workload's attempt in which this member answers at a node."""
        if not self._target.graph:
            # Only a graph reads the oracle.
            request = replace(request, oracle=None)
        caller = Caller(self._target, Stopwatch())
        attempt = workload_attempt.part(request, caller.watch, partial(_node_seams, node, caller))
        attempt.node = below(workload_attempt.node, node)
        return attempt

    def furnish(self, workspace: Path) -> None:
        """Give a workspace what the member needs there, as a coding agent does its skills."""
        if any(part.traits.needs_workspace for part in self._target.parts):
            self._adapter = self._adapter or make_adapter(self._setup)
            furnish = getattr(self._adapter, "furnish", None)
            if furnish:
                furnish(workspace)

    async def ask(self, node: str, attempt: Attempt) -> MemberReply:
        """Return the member's reply, and leave its visits in `attempt`, also after an error."""
        if self._adapter is None:
            self._adapter = make_adapter(self._setup)
        first_step = len(attempt.steps)
        reply = None
        try:
            async with self._concurrency_limit:
                await attempt.seams.hook(Event("delegate", node))
                attempt.watch.restart()
                reply = await self._adapter.answer(attempt)
            attempt.gateway.note_cut(reply.answer)
            self._note_reported_calls(attempt, reply)
            steps = _steps_of(attempt, first_step)
            await pass_on_tool_calls(reply.tool_calls or [], steps, attempt.seams, self._target)
            return MemberReply(reply, _steps_of(attempt, first_step))
        except AgentError as error:
            if error.node:
                raise
            message = f"`{attempt.node}`: {error}"
            raise AgentError(error.kind, message, attempt.node, error.reasoning) from None
        finally:
            attempt.latency = attempt.seconds
            self._record_visit(node, attempt, reply, _steps_of(attempt, first_step))

    async def close(self) -> None:
        """End the member's adapter, if it was started."""
        if self._adapter:
            await self._adapter.close()

    def _note_reported_calls(self, attempt: Attempt, reply: Reply) -> None:
        """Tell the watcher if all of the member's calls are known, whatever its traffic shows."""
        target = self._target
        has_listed_calls = reply.tool_calls is not None and not target.graph
        if attempt.gateway.watcher and (has_listed_calls or target.traits.is_model_loop):
            attempt.gateway.watcher.note_reported_calls(attempt.node)

    def _record_visit(
        self, node: str, attempt: Attempt, reply: Reply | None, steps: list[Event]
    ) -> None:
        """Leave one visit for the node in its attempt.

        A nested workload keeps the visits of its own nodes instead, unless it spent outside them.
        """
        inner_usage = visits_usage(attempt)
        usage = usage_of(reply.usage if reply else inner_usage, steps, self._target)
        if attempt.visits and usage.tokens == inner_usage.tokens:
            return
        has_usage = usage != NO_USAGE or any(step.usage for step in steps)
        visit = Visit(
            node=attempt.node or node,
            seconds=round(attempt.latency, SECONDS_DIGITS),
            usage=usage if has_usage else None,
            output=reply.answer.output if reply else None,
            tools_visible=self._shows_tool_calls(attempt, reply, steps) if reply else None,
        )
        attempt.visits = [visit]

    def _shows_tool_calls(self, attempt: Attempt, reply: Reply, steps: list[Event]) -> bool | None:
        """Return whether the member's calls could be seen, or None if that is not in doubt."""
        target = self._target
        if target.graph or target.traits.is_model_loop or not target.enabled("tool"):
            return None
        if reply.tool_calls is not None or reply.answer.trace is not None:
            return True
        watcher = attempt.gateway.watcher
        if watcher and watcher.sees_tools_of(attempt.node):
            return True
        return any(step.kind == "tool" for step in steps)


def member_runners(setup: RunSetup) -> dict[str, MemberRunner]:
    """Return a runner for each member of the set-up's workload, by the member's id."""
    workload = setup.target
    assert workload.graph
    node_counts = Counter(node.target for node in workload.graph.nodes.values())
    return {
        member_id: MemberRunner(setup, member, node_counts[member_id])
        for member_id, member in workload.members.items()
    }


def _node_seams(node: str, caller: Caller, outer: Seams) -> Seams:
    """Return seams that mark every model call and step as this node's, and pass it outwards."""

    async def send(request: ModelRequest) -> Completion:
        marked = replace(request, node=below(node, request.node), caller=request.caller or caller)
        return await outer.model(marked)

    async def hook(event: Event) -> None:
        await outer.hook(replace(event, node=below(node, event.node)))

    return Seams(send, hook)


def _steps_of(attempt: Attempt, first_step: int) -> list[Event]:
    """Return the steps of the attempt's node. Nodes that run at once share one list of steps."""
    return [step for step in attempt.steps[first_step:] if is_within(step, attempt.node)]
