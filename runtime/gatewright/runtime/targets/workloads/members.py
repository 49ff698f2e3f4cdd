"""Ask a workload's members, through their own adapters and the workload's seams."""

import asyncio
from collections import Counter
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.nodes import below, is_within
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.model_request import Caller, ModelRequest
from gatewright.runtime.gateway.seams import Seams
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import NO_USAGE, Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.accounts import pass_on_tool_calls, usage_of, visits_usage
from gatewright.runtime.targets.base import Adapter, make_adapter


class MemberRunner:
    """It starts when it is first asked."""

    def __init__(self, setup: RunSetup, target: Target, uses: int) -> None:
        own_setup = setup.for_member(target)
        self._target = own_setup.target
        self._turns: AbstractAsyncContextManager[object] = nullcontext()
        lanes = setup.lanes * uses
        if target.settings.has_own_concurrency:
            lanes = target.settings.concurrency
            self._turns = asyncio.Semaphore(lanes)
        self._setup = replace(own_setup, concurrency=lanes)
        self._adapter: Adapter | None = None
        self.takes_chain = target.settings.convention is not None

    @classmethod
    def all_of(cls, setup: RunSetup) -> dict[str, "MemberRunner"]:
        assert setup.target.graph
        uses = Counter(node.target for node in setup.target.graph.nodes.values())
        return {id: cls(setup, each, uses[id]) for id, each in setup.target.members.items()}

    def attempt_for(self, node: str, request: Request, whole: Attempt) -> Attempt:
        """Return the part of the workload's attempt in which this member answers at a node."""
        caller = Caller(self._target, Stopwatch())

        def as_members(asked: ModelRequest) -> ModelRequest:
            return replace(asked, node=below(node, asked.node), caller=asked.caller or caller)

        def within_node(outer: Seams) -> Seams:
            return Seams(
                lambda asked: outer.model(as_members(asked)),
                lambda event: outer.hook(replace(event, node=below(node, event.node))),
            )

        # Only a graph reads the oracle.
        request = request if self._target.graph else replace(request, oracle=None)
        part = whole.part(request, caller.watch, within_node)
        part.node = below(whole.node, node)
        return part

    async def ask(self, node: str, attempt: Attempt) -> tuple[Reply, list[Event]]:
        """Leaves the visits in `attempt`, also after an error."""
        adapter = self._adapter = self._adapter or self._start()
        first, reply = len(attempt.steps), None

        def own_steps() -> list[Event]:
            return [step for step in attempt.steps[first:] if is_within(step, attempt.node)]

        try:
            async with self._turns:
                await attempt.seams.hook(Event("delegate", node))
                attempt.watch.restart()
                reply = await adapter.answer(attempt)
            await pass_on_tool_calls(
                reply.tool_calls or [], own_steps(), attempt.seams, self._target
            )
            return reply, own_steps()
        except AgentError as error:
            if error.node:
                raise
            raise AgentError(error.kind, f"`{attempt.node}`: {error}", attempt.node) from None
        finally:
            attempt.latency = attempt.seconds
            steps, said = own_steps(), reply.usage if reply else visits_usage(attempt)
            usage = usage_of(said, steps, self._target)
            is_known = usage != NO_USAGE or any(step.usage for step in steps)
            whole = Visit(
                attempt.node or node, round(attempt.latency, 6), usage if is_known else None
            )
            whole.output = reply.answer.output if reply else None
            # A nested workload keeps its own nodes, unless it spent outside them.
            if not attempt.visits or usage.tokens != visits_usage(attempt).tokens:
                attempt.visits = [whole]

    async def close(self) -> None:
        if self._adapter:
            await self._adapter.close()

    def _start(self) -> Adapter:
        return make_adapter(self._setup)
