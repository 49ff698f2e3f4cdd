"""The graph engine. It runs in rounds, so that a trace never depends on which branch is quicker."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.compiler.workloads.graph import END, Edge, Node
from gatewright.runtime.contract.nodes import below, is_within
from gatewright.runtime.contract.reading import read_reply
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.trial import Answer, ErrorKind
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.accounts import visits_usage
from gatewright.runtime.targets.joining import join_replies
from gatewright.runtime.targets.workloads.endings import best_draft, supervised
from gatewright.runtime.targets.workloads.members import MemberRunner
from gatewright.runtime.targets.workloads.readings import Said
from gatewright.runtime.targets.workloads.values import Values
from gatewright.spec.workload import MAX_STEPS, Handoff


class GraphAdapter:
    def __init__(self, setup: RunSetup) -> None:
        self._target, self._members = setup.target, MemberRunner.all_of(setup)

    async def answer(self, attempt: Attempt) -> Reply:
        passage = _Passage(self._target, self._members, attempt)
        try:
            return await passage.run()
        finally:
            # Starting a member, and waiting for the judge, is not the workload's time.
            attempt.watch.restart(passage.seconds)
            attempt.latency = passage.seconds

    async def close(self) -> None:
        await asyncio.gather(*(member.close() for member in self._members.values()))


class _Arrival(NamedTuple):
    node: str
    prior: Said | None = None
    edge: Edge | None = None


class _Passage:
    """One request's way through a graph."""

    def __init__(
        self, target: Target, members: Mapping[str, MemberRunner], attempt: Attempt
    ) -> None:
        assert target.graph
        self._graph, self._members, self._attempt = target.graph, members, attempt
        self._timeout = target.settings.timeout_seconds
        self._values = Values(target.graph, attempt.request)
        self._order = {id: index for index, id in enumerate([*target.graph.nodes, END])}
        # Skipped steps count too, so that no loop of them is endless.
        self._entered = Counter[str]()
        # The `join: any` nodes that have run for branches which are still on their way.
        self._closed: set[str] = set()
        self.seconds = 0.0
        attempt.visits = []

    async def run(self) -> Reply:
        pending, ended = [_Arrival(id) for id in self._graph.start], list[_Arrival]()
        while pending:
            ready, pending = self._ready(pending)
            for node, said in (await self._round(ready)).items():
                for edge in await self._edges(self._graph.nodes[node], said):
                    for to in edge.to:
                        if to not in self._closed:
                            (ended if to == END else pending).append(_Arrival(to, said, edge))
            waiting = {arrival.node for arrival in pending}
            self._closed = {id for id in self._closed if waiting & self._graph.feeders[id]}
        history = self._values.history
        reply = join_replies(await self._answer(ended), [each.reply for each in history])
        if reply.answer.trace is not None:
            reply.answer.trace = [step for each in history for step in each.trace]
        reply.usage = visits_usage(self._attempt)
        return reply

    def _ready(self, pending: list[_Arrival]) -> tuple[dict[str, list[_Arrival]], list[_Arrival]]:
        """The arrivals that each node runs for now, and those that wait."""
        ready: dict[str, list[_Arrival]] = {}
        later, waiting = [], {arrival.node for arrival in pending}
        for arrival in sorted(pending, key=self._position):
            node = self._graph.nodes[arrival.node]
            if node.join == "all" and waiting & self._graph.feeders[node.id]:
                later.append(arrival)
            elif node.join == "all" or node.id not in ready:
                ready.setdefault(node.id, []).append(arrival)
            elif node.join == "each":
                later.append(arrival)
        self._closed |= {
            id
            for id in ready
            if self._graph.nodes[id].join == "any" and waiting & self._graph.feeders[id]
        }
        return ready, later

    def _position(self, arrival: _Arrival) -> tuple[int, int]:
        return self._order[arrival.node], self._order[arrival.edge.source] if arrival.edge else -1

    async def _round(self, ready: Mapping[str, list[_Arrival]]) -> dict[str, Said | None]:
        """What each node said. A step that is skipped passes on what it was given."""
        results: dict[str, Said | None] = {}
        attempts: dict[str, Attempt] = {}
        for id, arrivals in ready.items():
            node, priors = self._graph.nodes[id], [each.prior for each in arrivals if each.prior]
            results[id] = prior = Said.of_all(priors) if priors else None
            with self._routing(prior.node if prior else id):
                is_run = not node.when or await self._values.holds(node.when, prior)
                self._count(node, len(attempts) + is_run)
                if is_run:
                    request = await self._request(node, prior, arrivals)
                    if self._members[node.target].takes_chain:
                        request = replace(request, chain=await self._values.chain(prior))
                    attempts[id] = self._members[node.target].attempt_for(
                        id, request, self._attempt
                    )

        first = len(self._attempt.steps)
        asking = (
            self._members[self._graph.nodes[id].target].ask(id, c) for id, c in attempts.items()
        )
        outcomes = await asyncio.gather(*asking, return_exceptions=True)
        self._account(list(attempts.values()), first)
        # An outage in any branch leaves the trial unknown, whatever went wrong in another.
        for error in sorted(outcomes, key=lambda each: isinstance(each, AgentError)):
            if isinstance(error, BaseException):
                raise error
        for (id, attempt), outcome in zip(attempts.items(), outcomes, strict=True):
            assert isinstance(outcome, tuple) and attempt.visits
            results[id] = said = Said(
                id, attempt.request.input, *outcome, self._graph.routes_of(id)
            )
            attempt.visits[-1].route = said.route if said.routes else None
            self._values.history.append(said)
            self._values.visits[id] += 1
        if self.seconds > self._timeout:
            slowest = max(self._attempt.visits or (), key=lambda visit: visit.seconds)
            raise AgentError("timeout", str(AgentError.timeout(self._timeout)), slowest.node)
        return results

    def _count(self, node: Node, starting: int) -> None:
        self._entered[node.id] += 1
        most = self._graph.max_steps
        if self._entered[node.id] > (visits := node.max_visits or MAX_STEPS):
            message = f"`{node.id}` was to run again after {visits} visits (`max_visits`)"
            raise self._error("step-limit", message, node.id)
        if len(self._values.history) + starting > most:
            message = f"the workload had not ended after {most} steps (`max_steps`)"
            raise self._error("step-limit", message, self._entered.most_common(1)[0][0])

    async def _request(
        self, node: Node, prior: Said | None, arrivals: Sequence[_Arrival]
    ) -> Request:
        handoffs = [each.edge.handoff if each.edge else None for each in arrivals]
        if is_mixed := any(each != handoffs[0] for each in handoffs):
            prior = await self._handed_on(arrivals)
        input: Any
        if handoff := (None if is_mixed else handoffs[0]) or node.handoff:
            input = await self._values.fill(handoff, prior)
        elif prior is None:
            return self._attempt.request
        else:
            # A reply that only picks the way leaves the work as it was.
            input = prior.input if prior.routes and prior.is_only_a_route else prior.answer.output
        if input is self._attempt.request.input:
            return self._attempt.request
        return replace(self._attempt.request, input=input, turns=self._values.conversation[:-1])

    def _account(self, attempts: Sequence[Attempt], first: int) -> None:
        """Put the round's steps and visits in the order of their nodes."""
        whole = self._attempt
        assert whole.visits is not None
        if len(attempts) > 1:
            places = range(first, len(whole.steps))
            # Steps of other nodes around this graph may lie between them.
            own = [
                n for attempt in attempts for n in places if is_within(whole.steps[n], attempt.node)
            ]
            for place, step in zip(sorted(own), [whole.steps[n] for n in own], strict=True):
                whole.steps[place] = step
        for index, attempt in enumerate(attempts):
            for visit in (attempt.visits or [])[:1]:
                visit.concurrent = index > 0
            whole.visits += attempt.visits or ()
            whole.log += attempt.log
        self.seconds += max((attempt.latency for attempt in attempts), default=0)

    async def _edges(self, node: Node, said: Said | None) -> list[Edge]:
        leaving, chosen = self._graph.outgoing_edges[node.id], list[Edge]()
        with self._routing(node.id):
            for edge in leaving:
                is_open = not chosen or node.routing == "all"
                if edge.when and is_open and await self._values.holds(edge.when, said):
                    chosen.append(edge)
        chosen = chosen or [edge for edge in leaving if edge.is_default]
        chosen += [edge for edge in leaving if not (edge.when or edge.is_default)]
        if not chosen:
            route = said.route[:200] if said else ""
            raise self._error("routing", f"no edge from `{node.id}` takes `{route}`", node.id)
        return chosen

    async def _answer(self, ended: Sequence[_Arrival]) -> Answer:
        history = self._values.history
        if not history:
            raise self._error("routing", "every step was skipped", self._graph.start[0])
        with self._routing(history[-1].node):
            if self._graph.shape == "supervisor":
                return supervised(history)
            if self._graph.shape == "generator":
                return best_draft(history)
            return (await self._handed_on(sorted(ended, key=self._position)) or history[-1]).answer

    async def _handed_on(self, arrivals: Sequence[_Arrival]) -> Said | None:
        """Branches that share an edge's handoff fill it in once, together."""
        groups: list[tuple[Handoff | None, list[Said]]] = []
        for _, said, edge in arrivals:
            handoff = edge.handoff if edge else None
            group = next((each for known, each in groups if known == handoff), None)
            if said and group is None:
                groups.append((handoff, [said]))
            elif said and group and all(said is not each for each in group):
                group.append(said)
        parts = []
        for handoff, group in groups:
            said = Said.of_all(group)
            if handoff:
                value: Any = await self._values.fill(handoff, said)
                answer = read_reply({"output": "" if value is None else value}).answer
                answer.structured_output = None if isinstance(value, str) else value
                said = replace(said, reply=Reply(answer))
            parts.append(said)
        return Said.of_all(parts) if parts else None

    @contextmanager
    def _routing(self, node: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._error("routing", str(error), node) from None

    def _error(self, kind: ErrorKind, message: str, node: str) -> AgentError:
        return AgentError(kind, message, below(self._attempt.node, node))
