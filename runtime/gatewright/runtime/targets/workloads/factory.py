"""A system that a Python factory builds. Its `delegate` steps tell which node is at work."""

from dataclasses import replace

from gatewright.runtime.contract.nodes import below
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.seams import Seams
from gatewright.runtime.interface.seams import Completion, Event, Usage
from gatewright.runtime.records.trial import Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.python import PythonAdapter
from gatewright.runtime.targets.workloads.readings import bare
from gatewright.spec.workload import MAX_STEPS


class FactoryAdapter:
    def __init__(self, setup: RunSetup) -> None:
        self._workers, self._max_steps = PythonAdapter(setup), setup.target.settings.max_steps

    async def answer(self, attempt: Attempt) -> Reply:
        nodes = _Nodes(attempt, self._max_steps or MAX_STEPS)
        inner = attempt.part(
            attempt.request, attempt.watch, lambda _: Seams(nodes.send, nodes.hook)
        )
        # Only the calls in the factory's reply are checked for having missed a fake.
        inner.steps = []
        try:
            reply = await self._workers.answer(inner)
            nodes.require_room()
            return reply
        except AgentError as failure:
            error = nodes.overrun or failure
            # Not the same error, which a pool may give to many trials.
            raise AgentError(error.kind, str(error), below(attempt.node, nodes.at_work)) from None
        finally:
            attempt.log, attempt.latency = inner.log, inner.latency
            nodes.close()

    async def close(self) -> None:
        await self._workers.close()


class _Nodes:
    def __init__(self, attempt: Attempt, max_steps: int) -> None:
        self._attempt, self._max_steps, self._steps = attempt, max_steps, 0
        self.overrun: AgentError | None = None
        self.at_work: str | None = None
        # The latest visit to each node, and when it began.
        self._latest: dict[str, tuple[Visit, float]] = {}

    async def send(self, request: ModelRequest) -> Completion:
        self.require_room()
        node = request.node or self.at_work
        self._note(node)
        completion = await self._attempt.seams.model(replace(request, node=node))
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
        await self._attempt.seams.hook(replace(event, node=node))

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
        attempt = self._attempt
        now = min(attempt.watch.elapsed, attempt.latency)
        if node not in self._latest:
            self._latest[node] = Visit(below(attempt.node, node) or node), now
            attempt.visits = attempt.visits or []
            attempt.visits.append(self._latest[node][0])
        visit, began = self._latest[node]
        visit.seconds = round(max(now - began, 0), 6)
        if usage:
            visit.usage = total_usage(filter(None, [visit.usage, usage]))
        return visit
