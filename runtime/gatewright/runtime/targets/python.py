"""The `python` adapter, whose agent is a function or a framework's object in a pool of workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from gatewright.compiler.packs import pack_entrypoint
from gatewright.runtime.contract.convention import convention_of
from gatewright.runtime.contract.reading import read_reply
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import enabled_surfaces
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_caches.repeats import Answered, Ask, RepeatGuard
from gatewright.runtime.targets.bursts import AgentBursts
from gatewright.runtime.targets.workers import TargetWorkers, in_empty_workspace
from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool
from gatewright.runtime.worker.parent.tasks import AgentCode, AgentResult, AnswerRequest


class PythonAdapter:
    """The adapter of Python agents, of packs' agents and of workloads that a factory builds."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._workers = agent_workers(setup)
        pool = self._workers.shared
        ask = partial(self._ask, self._workers)
        self._guard = RepeatGuard(setup, ask, self._spare_worker, pool.keep_repeats_apart)
        self._is_agent_ready = False
        pool.on_first_start = self._note_agent_is_ready
        self.bursts = AgentBursts(pool, self._guard)

    async def answer(self, attempt: Attempt) -> Reply:
        return await self._guard.answer(attempt)

    async def close(self) -> None:
        self.bursts.close()
        await self._workers.close()
        self._guard.close()

    def _note_agent_is_ready(self) -> None:
        # Each workspace has a pool with a first start of its own.
        if not self._is_agent_ready:
            self._is_agent_ready = True
            self._guard.note_agent_is_ready()

    @asynccontextmanager
    async def _spare_worker(self) -> AsyncIterator[Ask]:
        workers = agent_workers(replace(self._setup, concurrency=1))
        try:
            yield partial(self._ask_outside_a_trial, workers)
        finally:
            await workers.close()

    async def _ask_outside_a_trial(self, workers: TargetWorkers, attempt: Attempt) -> Answered:
        if attempt.request.working_folder is None:
            return await self._ask(workers, attempt)
        async with in_empty_workspace(attempt):
            return await self._ask(workers, attempt)

    async def _ask(self, workers: TargetWorkers, attempt: Attempt) -> Answered:
        folder = attempt.request.working_folder
        if folder is None:
            return await self._ask_pool(workers.shared, attempt)
        try:
            answered = await self._ask_pool(await workers.pool_for(attempt), attempt)
        except AgentError as error:
            outage = workers.lending.outage_behind(error, folder)
            if outage is None:
                raise
            attempt.gateway.outage = outage
            raise outage from None
        # The worker has served no other trial, so it remembers no answer of one.
        return Answered(answered.reply)

    async def _ask_pool(self, pool: WorkerPool, attempt: Attempt) -> Answered:
        first_step = len(attempt.steps)
        job = self.bursts.take_left_job(attempt)
        if job is None:
            task = AnswerRequest(attempt.request, is_workload_member=attempt.node is not None)
            job = pool.submit(task, attempt)
        result: AgentResult = job.task.read_result(await pool.last_message(job))
        self.bursts.note_result(attempt, result)
        reply = None
        try:
            reply = _reply_in(result)
            return Answered(reply, result.is_repeat, result.seems_cached, result.may_be_set_up)
        finally:
            if result.fakes_reached is not None:
                self._stop_if_a_fake_was_missed(attempt, first_step, reply, result.fakes_reached)

    def _stop_if_a_fake_was_missed(
        self, attempt: Attempt, first_step: int, reply: Reply | None, fakes_reached: list[str]
    ) -> None:
        from gatewright.runtime.worker.parent.escapes import describe_escape

        reported = reply.tool_calls if reply else None
        reason = describe_escape(attempt, first_step, reported or [], fakes_reached)
        if reason:
            self._workers.shared.refuse_further_tasks(reason)
            raise Unavailable(reason, permanent=True)


def agent_workers(setup: RunSetup) -> TargetWorkers:
    """Return workers that load the set-up's target."""
    settings = PoolSettings(setup.target.settings.timeout_seconds, _agent_code(setup))
    return TargetWorkers(setup, settings)


def _agent_code(setup: RunSetup) -> AgentCode:
    target = setup.target
    settings = target.settings
    entrypoint = pack_entrypoint("adapter", settings.pack) if settings.pack else settings.entrypoint
    assert entrypoint, "the compiler requires an entry point or a pack for this adapter"
    convention = convention_of(target, setup.root)
    tools = target.enabled("tool")
    return AgentCode(
        entrypoint=entrypoint,
        surfaces=enabled_surfaces(target),
        declared_tools={tool.name: tool.entrypoint for tool in tools if tool.entrypoint},
        is_factory=target.traits.is_built_per_trial,
        pack_arguments=settings.pack_arguments if settings.pack else None,
        framework=settings.framework.model_dump() if settings.framework else None,
        convention=convention.description if convention else None,
    )


def _reply_in(result: AgentResult) -> Reply:
    if result.failure:
        raise result.failure
    reply = read_reply(result.value)
    if result.is_from_framework and isinstance(result.value, dict):
        reply.memory = result.value.get("memory")
        reply.output_tools = result.value.get("output_tools", ())
    return reply
