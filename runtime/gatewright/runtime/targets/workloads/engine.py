"""The graph engine, which runs every shape of workload but a factory.

It runs in rounds. All the nodes that are ready run at once, and the next round begins when the
last of them has answered. So a trace never depends on which branch is quicker.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.compiler.workloads.graph import Node
from gatewright.runtime.contract.nodes import below
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.accounts import visits_usage
from gatewright.runtime.targets.joining import join_replies
from gatewright.runtime.targets.workloads.edges import choose_edges
from gatewright.runtime.targets.workloads.endings import best_draft, supervisor_answer
from gatewright.runtime.targets.workloads.handoffs import hand_on, request_for_node
from gatewright.runtime.targets.workloads.limits import StepLimits
from gatewright.runtime.targets.workloads.members import MemberReply, MemberRunner, member_runners
from gatewright.runtime.targets.workloads.node_result import NodeResult, join_results
from gatewright.runtime.targets.workloads.schedule import Arrival, RoundSchedule
from gatewright.runtime.targets.workloads.values import GraphValues
from gatewright.runtime.targets.workloads.visits import record_round


class GraphAdapter:
    """The adapter of chains, graphs of nodes, supervisors and generators."""

    def __init__(self, setup: RunSetup) -> None:
        self._target = setup.target
        self._members = member_runners(setup)

    def furnish(self, workspace: Path) -> None:
        """Give a workspace what each member needs there."""
        for member in self._members.values():
            member.furnish(workspace)

    async def answer(self, attempt: Attempt) -> Reply:
        run = _GraphRun(self._target, self._members, attempt)
        try:
            return await run.answer()
        finally:
            # Starting a member, and waiting for the judge, is not the workload's time.
            attempt.watch.restart(run.seconds)
            attempt.latency = run.seconds

    async def close(self) -> None:
        await asyncio.gather(*(member.close() for member in self._members.values()))


class _NodeCall(NamedTuple):
    """A node that is about to run, with its member and its part of the workload's attempt."""

    node: str
    member: MemberRunner
    attempt: Attempt


class _GraphRun:
    """One request's way through a graph."""

    def __init__(
        self, target: Target, members: Mapping[str, MemberRunner], attempt: Attempt
    ) -> None:
        assert target.graph
        self._graph = target.graph
        self._timeout_seconds = target.settings.timeout_seconds
        self._members = members
        self._attempt = attempt
        self._schedule = RoundSchedule(target.graph)
        self._limits = StepLimits(target.graph, attempt.node)
        self._values = GraphValues(target.graph, attempt.request)
        # The workload's own time, which is that of the slowest node in each round.
        self.seconds = 0.0
        attempt.visits = []

    async def answer(self) -> Reply:
        """Run rounds until every branch has ended, and return the workload's reply."""
        while self._schedule.has_pending:
            await self._run_round()
        return await self._reply()

    async def _run_round(self) -> None:
        """Run the nodes that are ready, and send their results along their edges."""
        ready = self._schedule.start_round()
        priors = {node: _prior_result(arrivals) for node, arrivals in ready.items()}

        calls = []
        for node, arrivals in ready.items():
            call = await self._prepare_call(self._graph.nodes[node], priors[node], arrivals)
            if call:
                calls.append(call)

        results = await self._call_at_once(calls)
        self._check_timeout()

        for node in ready:
            # A node that was skipped passes on what it was given.
            await self._follow_edges(node, results.get(node, priors[node]))
        self._schedule.end_round()

    async def _prepare_call(
        self, node: Node, prior: NodeResult | None, arrivals: Sequence[Arrival]
    ) -> _NodeCall | None:
        """Return the call of a node, or None if its `when` has it skipped."""
        member = self._members[node.target]
        with self._routing_errors_at(prior.node if prior else node.id):
            is_skipped = bool(node.when and not await self._values.holds(node.when, prior))
            self._limits.enter(node, is_skipped=is_skipped)
            if is_skipped:
                return None
            request = await request_for_node(node, prior, arrivals, self._values)
            if member.takes_chain:
                request = replace(request, chain=await self._values.chain(prior))
            return _NodeCall(node.id, member, member.attempt_for(node.id, request, self._attempt))

    async def _call_at_once(self, calls: Sequence[_NodeCall]) -> dict[str, NodeResult]:
        """Return each node's result. Steps, visits and time are recorded even if a node fails."""
        first_step = len(self._attempt.steps)
        asking = [call.member.ask(call.node, call.attempt) for call in calls]
        outcomes = await asyncio.gather(*asking, return_exceptions=True)

        parts = [call.attempt for call in calls]
        record_round(self._attempt, parts, first_step)
        self.seconds += max((part.latency for part in parts), default=0)

        replies = _replies_or_raise(outcomes)
        return {
            call.node: self._keep_result(call, reply)
            for call, reply in zip(calls, replies, strict=True)
        }

    def _keep_result(self, call: _NodeCall, member_reply: MemberReply) -> NodeResult:
        """Add a node's result to the history, and note on its visit the route that it chose."""
        result = NodeResult(
            node=call.node,
            input=call.attempt.request.input,
            reply=member_reply.reply,
            steps=member_reply.steps,
            routes=self._graph.routes_of(call.node),
        )
        assert call.attempt.visits
        call.attempt.visits[-1].route = result.route if result.routes else None
        self._values.add(result)
        return result

    def _check_timeout(self) -> None:
        """Fail the trial, and blame its slowest node, if the workload's time is up."""
        if self.seconds > self._timeout_seconds:
            slowest = max(self._attempt.visits or (), key=lambda visit: visit.seconds)
            message = str(AgentError.timeout(self._timeout_seconds))
            raise AgentError("timeout", message, slowest.node)

    async def _follow_edges(self, node: str, result: NodeResult | None) -> None:
        with self._routing_errors_at(node):
            edges = await choose_edges(self._graph.nodes[node], result, self._values)
        for edge in edges:
            self._schedule.follow(edge, result)

    async def _reply(self) -> Reply:
        """Return the final answer, with what all the nodes used, cited and spent."""
        history = self._values.history
        reply = join_replies(await self._final_answer(), [result.reply for result in history])
        if reply.answer.trace is not None:
            reply.answer.trace = [step for result in history for step in result.trace]
        reply.usage = visits_usage(self._attempt)
        return reply

    async def _final_answer(self) -> Answer:
        history = self._values.history
        if not history:
            raise self._routing_error("every step was skipped", self._graph.start[0])
        with self._routing_errors_at(history[-1].node):
            if self._graph.shape == "supervisor":
                return supervisor_answer(history)
            if self._graph.shape == "generator":
                return best_draft(history)
            at_the_end = await hand_on(self._schedule.arrivals_at_end(), self._values)
            return (at_the_end or history[-1]).answer

    @contextmanager
    def _routing_errors_at(self, node: str) -> Iterator[None]:
        """Blame a node for the ValueError of a condition, a handoff or an ending."""
        try:
            yield
        except ValueError as error:
            raise self._routing_error(str(error), node) from None

    def _routing_error(self, message: str, node: str) -> AgentError:
        return AgentError("routing", message, below(self._attempt.node, node))


def _prior_result(arrivals: Sequence[Arrival]) -> NodeResult | None:
    """Return what the branches that reach a node bring, as one result. It is None at the start."""
    results = [arrival.prior for arrival in arrivals if arrival.prior]
    return join_results(results) if results else None


def _replies_or_raise(outcomes: Sequence[MemberReply | BaseException]) -> list[MemberReply]:
    """Return the replies of a round, or raise the error that decides the trial.

    An outage in any branch leaves the trial unknown, whatever went wrong in another.
    """
    errors = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    for error in errors:
        if not isinstance(error, AgentError):
            raise error
    if errors:
        raise errors[0]
    return [outcome for outcome in outcomes if isinstance(outcome, MemberReply)]
