"""Run a system that a Python factory builds. Its `delegate` steps tell which node is at work."""

from dataclasses import replace
from typing import NamedTuple

from gatewright.runtime.contract.nodes import below
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.interface.seams import Completion, Event, Usage
from gatewright.runtime.records.trial import Visit
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.python import PythonAdapter
from gatewright.runtime.targets.workloads.limits import too_many_steps
from gatewright.runtime.targets.workloads.routes import normalise_route
from gatewright.runtime.targets.workloads.visits import SECONDS_DIGITS
from gatewright.runtime.traces.reasoning_tags import split_reasoning
from gatewright.spec.workload import MAX_STEPS


class FactoryAdapter:
    """The adapter of a factory's workload, which runs as a Python agent whose nodes are tracked."""

    def __init__(self, setup: RunSetup) -> None:
        self._python = PythonAdapter(setup)
        self._max_steps = setup.target.settings.max_steps or MAX_STEPS

    async def answer(self, attempt: Attempt) -> Reply:
        tracker = _NodeTracker(attempt, self._max_steps)
        seams = Seams(tracker.send, tracker.hook)
        part = attempt.part(attempt.request, attempt.watch, lambda _: seams)
        try:
            reply = await self._python.answer(part)
            # The system may have caught the error that its last step raised.
            tracker.check_step_limit()
            return reply
        except AgentError as failure:
            error = tracker.step_limit_error or failure
            node = below(attempt.node, tracker.current_node)
            # The node goes on a new error, since a pool may give the same one to many trials.
            raise AgentError(error.kind, str(error), node, error.reasoning) from None
        finally:
            attempt.log = part.log
            attempt.latency = part.latency
            tracker.finish()

    async def close(self) -> None:
        await self._python.close()


class _OpenVisit(NamedTuple):
    """A node's latest visit, and the time into the attempt at which it began."""

    visit: Visit
    start_seconds: float


class _NodeTracker:
    """The seams of one attempt of a factory's workload, which turn its steps into visits.

    A model call or a step belongs to the node that it names, or else to the current node.
    """

    def __init__(self, attempt: Attempt, max_steps: int) -> None:
        self._attempt = attempt
        self._max_steps = max_steps
        self._delegations = 0
        self._open_visits: dict[str, _OpenVisit] = {}
        # The node that the last `delegate` named.
        self.current_node: str | None = None
        self.step_limit_error: AgentError | None = None

    async def send(self, request: ModelRequest) -> Completion:
        """Pass a model call on, and add its usage and its output to its node's visit."""
        self.check_step_limit()
        node = request.node or self.current_node
        self._extend_visit(node)
        completion = await self._attempt.seams.model(replace(request, node=node))
        visit = self._extend_visit(node, completion.usage)
        if visit:
            visit.output = completion.content and split_reasoning(completion.content).answer
        return completion

    async def hook(self, event: Event) -> None:
        """Pass a step on. A `delegate` begins a new visit to the node that it names."""
        if event.kind == "delegate":
            self._delegate_to(event.name)
            event = replace(event, node=event.name)
        node = event.node or self.current_node
        self._extend_visit(node, event.usage)
        await self._attempt.seams.hook(replace(event, node=node))

    def check_step_limit(self) -> None:
        """Raise AgentError if the system has delegated more often than `max_steps` allows."""
        if self._delegations > self._max_steps:
            self.step_limit_error = too_many_steps(self._max_steps)
            raise self.step_limit_error

    def finish(self) -> None:
        """Give the rest of the attempt's time to the current node."""
        self._extend_visit(self.current_node)

    def _delegate_to(self, node: str) -> None:
        """Make a node the current one. If the one before it said just that, it chose the route."""
        self._delegations += 1
        self.check_step_limit()
        previous = self._extend_visit(self.current_node)
        if previous and normalise_route(previous.output or "") == normalise_route(node):
            previous.route = node
        self._open_visits.pop(node, None)
        self.current_node = node

    def _extend_visit(self, node: str | None, usage: Usage | None = None) -> Visit | None:
        """Note that a node is still at work and has spent this much more, and return its visit."""
        if node is None:
            return None
        now = min(self._attempt.watch.elapsed, self._attempt.latency)
        if node not in self._open_visits:
            self._open_visits[node] = _OpenVisit(self._add_visit(node), now)
        visit, start_seconds = self._open_visits[node]
        visit.seconds = round(max(now - start_seconds, 0), SECONDS_DIGITS)
        if usage:
            visit.usage = total_usage([visit.usage, usage] if visit.usage else [usage])
        return visit

    def _add_visit(self, node: str) -> Visit:
        visit = Visit(below(self._attempt.node, node) or node)
        if self._attempt.visits is None:
            self._attempt.visits = []
        self._attempt.visits.append(visit)
        return visit
