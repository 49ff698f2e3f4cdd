"""Ask a workload's members, through their own adapters and the workload's seams."""

import asyncio
from collections import Counter
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Caller
from gatewright.runtime.interface.seams import Event, ModelRequest, Seams, is_within
from gatewright.runtime.records.trial import NO_USAGE, Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.accounts import pass_on_tool_calls, usage_of, visits_usage
from gatewright.runtime.targets.base import Adapter, AgentError, Call, Reply, Request, make_adapter


def below(outer: str | None, inner: str | None) -> str | None:
    """The name of a node within another."""
    return "/".join(filter(None, [outer, inner])) or None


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

    def call(self, node: str, request: Request, within: Call) -> Call:
        watch = Stopwatch()
        caller, outer = Caller(self._target, watch), within.seams

        def send(asked: ModelRequest) -> ModelRequest:
            return replace(asked, node=below(node, asked.node), caller=asked.caller or caller)

        seams = Seams(
            lambda asked: outer.model(send(asked)),
            lambda event: outer.hook(replace(event, node=below(node, event.node))),
            outer.failures,
        )
        # Only a graph reads the oracle.
        request = request if self._target.graph else replace(request, oracle=None)
        return Call(request, watch, lambda: seams, within.steps, below(within.node, node))

    async def ask(self, node: str, call: Call) -> tuple[Reply, list[Event]]:
        """Leaves the visits in `call`, also after an error."""
        adapter = self._adapter = self._adapter or self._start()
        first, reply = len(call.steps), None

        def own_steps() -> list[Event]:
            return [step for step in call.steps[first:] if is_within(step, call.node)]

        try:
            async with self._turns:
                await call.seams.hook(Event("delegate", node))
                call.watch.restart()
                reply = await adapter.answer(call)
            await pass_on_tool_calls(reply.tool_calls or [], own_steps(), call.seams, self._target)
            return reply, own_steps()
        except AgentError as error:
            if error.node:
                raise
            raise AgentError(error.kind, f"`{call.node}`: {error}", call.node) from None
        finally:
            call.latency = max(min(call.watch.elapsed, call.latency), 0)
            steps, said = own_steps(), reply.usage if reply else visits_usage(call)
            usage = usage_of(said, steps, self._target)
            is_known = usage != NO_USAGE or any(step.usage for step in steps)
            whole = Visit(call.node or node, round(call.latency, 6), usage if is_known else None)
            whole.output = reply.answer.output if reply else None
            # A nested workload keeps its own nodes, unless it spent outside them.
            if not call.visits or usage.tokens != visits_usage(call).tokens:
                call.visits = [whole]

    async def close(self) -> None:
        if self._adapter:
            await self._adapter.close()

    def _start(self) -> Adapter:
        return make_adapter(self._setup)
