"""A system that a Python factory builds. Its `delegate` steps tell which node is at work."""

from dataclasses import replace

from gatewright.runtime.adapters.base import AgentError, Call, Reply
from gatewright.runtime.adapters.python import PythonAdapter
from gatewright.runtime.attempt import Setup
from gatewright.runtime.models.meter import total
from gatewright.runtime.seams import Completion, Event, ModelRequest, Seams, Usage
from gatewright.runtime.trial import Visit
from gatewright.runtime.workloads.members import below
from gatewright.runtime.workloads.readings import bare


class FactoryAdapter:
    def __init__(self, setup: Setup) -> None:
        self._workers = PythonAdapter(setup)

    async def answer(self, call: Call) -> Reply:
        nodes = _Nodes(call)
        inner = Call(call.request, call.watch, lambda: Seams(nodes.send, nodes.hook))
        try:
            return await self._workers.answer(inner)
        except AgentError as error:
            # Not the same error, which a pool may give to many trials.
            raise AgentError(error.kind, str(error), below(call.node, nodes.at_work)) from None
        finally:
            call.log, call.latency = inner.log, inner.latency
            nodes.close()

    async def close(self) -> None:
        await self._workers.close()


class _Nodes:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.at_work: str | None = None
        # The latest visit to each node, and when it began.
        self._latest: dict[str, tuple[Visit, float]] = {}

    async def send(self, request: ModelRequest) -> Completion:
        node = request.node or self.at_work
        self._note(node)
        completion = await self._call.seams.model(replace(request, node=node))
        if visit := self._note(node, completion.usage):
            visit.output = completion.content
        return completion

    async def hook(self, event: Event) -> None:
        if event.kind == "delegate":
            if (last := self._note(self.at_work)) and bare(last.output or "") == bare(event.name):
                last.route = event.name
            self._latest.pop(event.name, None)
            self.at_work, event = event.name, replace(event, node=event.name)
        node = event.node or self.at_work
        self._note(node, event.usage)
        await self._call.seams.hook(replace(event, node=node))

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
