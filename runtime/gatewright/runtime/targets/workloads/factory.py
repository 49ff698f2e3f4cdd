"""A system that a Python factory builds. Its `delegate` steps tell which node is at work."""

from dataclasses import replace

from gatewright.runtime.gateway.meter import total
from gatewright.runtime.interface.seams import Completion, Event, ModelRequest, Seams, Usage
from gatewright.runtime.records.trial import Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import AgentError, Call, Reply
from gatewright.runtime.targets.python import PythonAdapter
from gatewright.runtime.targets.workloads.members import below
from gatewright.runtime.targets.workloads.readings import bare
from gatewright.spec.workload import MOST_STEPS


class FactoryAdapter:
    def __init__(self, setup: RunSetup) -> None:
        self._workers, self._max_steps = PythonAdapter(setup), setup.target.settings.max_steps

    async def answer(self, call: Call) -> Reply:
        nodes = _Nodes(call, self._max_steps or MOST_STEPS)
        inner = Call(
            call.request, call.watch, lambda: Seams(nodes.send, nodes.hook), node=call.node
        )
        try:
            reply = await self._workers.answer(inner)
            nodes.require_room()
            return reply
        except AgentError as failure:
            error = nodes.overrun or failure
            # Not the same error, which a pool may give to many trials.
            raise AgentError(error.kind, str(error), below(call.node, nodes.at_work)) from None
        finally:
            call.log, call.latency = inner.log, inner.latency
            nodes.close()

    async def close(self) -> None:
        await self._workers.close()


class _Nodes:
    def __init__(self, call: Call, max_steps: int) -> None:
        self._call, self._max_steps, self._steps = call, max_steps, 0
        self.overrun: AgentError | None = None
        self.at_work: str | None = None
        # The latest visit to each node, and when it began.
        self._latest: dict[str, tuple[Visit, float]] = {}

    async def send(self, request: ModelRequest) -> Completion:
        self.require_room()
        node = request.node or self.at_work
        self._note(node)
        completion = await self._call.seams.model(replace(request, node=node))
        if visit := self._note(node, completion.usage):
            visit.output = completion.content
        return completion

    async def hook(self, event: Event) -> None:
        if event.kind == "delegate":
            self._steps += 1
            self.require_room()
            if (last := self._note(self.at_work)) and bare(last.output or "") == bare(event.name):
                last.route = event.name
            self._latest.pop(event.name, None)
            self.at_work, event = event.name, replace(event, node=event.name)
        node = event.node or self.at_work
        self._note(node, event.usage)
        await self._call.seams.hook(replace(event, node=node))

    def require_room(self) -> None:
        if self._steps > self._max_steps:
            message = f"the workload had not ended after {self._max_steps} steps (`max_steps`)"
            self.overrun = AgentError("step-limit", message)
            raise self.overrun

    def close(self) -> None:
        self._note(self.at_work)

    def _note(self, node: str | None, usage: Usage | None = None) -> Visit | None:
        """That a node is still at work."""
        if node is None:
            return None
        call = self._call
        now = min(call.watch.elapsed, call.latency)
        if node not in self._latest:
            self._latest[node] = Visit(below(call.node, node) or node), now
            call.visits = call.visits or []
            call.visits.append(self._latest[node][0])
        visit, began = self._latest[node]
        visit.seconds = round(max(now - began, 0), 6)
        if usage:
            visit.usage = total(filter(None, [visit.usage, usage]))
        return visit
