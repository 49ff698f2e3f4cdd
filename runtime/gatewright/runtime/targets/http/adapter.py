"""Ask a service, and tell its own failures from those that leave a trial unknown."""

import time
from contextlib import nullcontext
from functools import partial

from gatewright.compiler.plan.services import describe_outside
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.server.agent_environment import dummy_key_names
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.gateway.watching.traffic import UnreadCall
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.environment import own_variables
from gatewright.runtime.setup.keys import NO_KEY
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import time_limit
from gatewright.runtime.targets.agent_caches.repeats import Answered, RepeatGuard
from gatewright.runtime.targets.base import Adapter
from gatewright.runtime.targets.http.client import NoReply, NotConnected
from gatewright.runtime.targets.http.pool import ServicePool
from gatewright.runtime.targets.http.process import ServiceProcess
from gatewright.runtime.targets.http.session import ServiceCaller, Session
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.runtime.worker.parent.process import describe_exit

# How long a service is given to show that it has died: after a broken connection, and after a
# reply that says nothing of its own end or reports an error.
_CRASH_SECONDS = 0.5
_DOUBT_SECONDS = 0.1


def http_adapter(setup: RunSetup) -> Adapter:
    """Return the adapter for the set-up's service."""
    service = setup.target.settings.service
    assert service, "the compiler requires a `url` for this adapter"
    # A service that is handed a dummy for a missing secret is also sent that dummy.
    variables = own_variables(setup) | dict.fromkeys(dummy_key_names(setup), NO_KEY)
    caller = ServiceCaller(service, variables)
    return StartedService(setup, caller) if service.start else OutsideService(setup, caller)


class OutsideService:
    """The adapter of a service that is already running. Only its replies can be seen."""

    def __init__(self, setup: RunSetup, caller: ServiceCaller) -> None:
        self._caller = caller
        self._timeout = setup.target.settings.timeout_seconds
        self._why_unseen = (
            f"{describe_outside(setup.target)}, so its steps cannot be seen; give it a `start` "
            "command, or have its reply list them in `tool_calls`"
        )

    async def answer(self, attempt: Attempt) -> Reply:
        attempt.open_seams()
        if attempt.gateway.watcher:
            unseen = UnreadCall(attempt.node, self._why_unseen, offers_tools=True)
            attempt.gateway.watcher.note_unread(unseen)
        session = await _session_of(attempt, self._caller)
        try:
            async with time_limit(attempt.watch, self._timeout):
                reply, _ = await session.ask(attempt.request, None, attempt.watch)
        except TimeoutError:
            raise AgentError.timeout(self._timeout) from None
        return reply

    async def close(self) -> None:
        pass


class StartedService:
    """The adapter of a service that Gatewright starts behind the gateway."""

    def __init__(self, setup: RunSetup, caller: ServiceCaller) -> None:
        self._setup = setup
        self._caller = caller
        self._timeout = setup.target.settings.timeout_seconds
        self._pool = ServicePool(setup, caller)
        self._guard = RepeatGuard(
            setup, self._ask, lambda: nullcontext(self._ask_new_process), self._keep_repeats_apart
        )
        self._has_been_ready = False

    async def answer(self, attempt: Attempt) -> Reply:
        return await self._guard.answer(attempt)

    async def close(self) -> None:
        await self._pool.close()
        self._guard.close()

    def _keep_repeats_apart(self, deterministic: set[int]) -> None:
        self._pool.has_cache = True

    async def _ask_new_process(self, probe: Attempt) -> Answered:
        try:
            return await self._ask(probe, wants_new=True)
        finally:
            await probe.end_processes()

    async def _ask(self, attempt: Attempt, *, wants_new: bool = False) -> Answered:
        with attempt.watch.paused():
            lend = partial(self._pool.lend, attempt, wants_new=wants_new)
            process = await attempt.keep(self._pool, lend)
            await process.lock.acquire()
        try:
            is_repeat = self._note_request(process, attempt)
            return Answered(await self._ask_behind_gateway(process, attempt), is_repeat)
        finally:
            process.lock.release()

    def _note_request(self, process: ServiceProcess, attempt: Attempt) -> bool:
        """Return whether a process has had this request. Raises Unavailable if it cannot answer."""
        if not self._has_been_ready:
            self._has_been_ready = True
            self._guard.note_agent_is_ready()
        is_repeat = process.is_reusable and attempt.request.key in process.asked
        process.asked.add(attempt.request.key)
        # The next attempt gets another process.
        if is_repeat and self._pool.has_cache:
            raise Unavailable("the service would answer from its cache")
        if not process.is_running:
            raise Unavailable("the service has ended between two requests")
        return is_repeat

    async def _ask_behind_gateway(self, process: ServiceProcess, attempt: Attempt) -> Reply:
        """Return the reply. Until a little after it, the process's calls are this trial's."""
        strays: list[ModelRequest] = []
        calls = self._pool.late_calls.without_strays(attempt, process.earlier_inputs, strays)
        process.routes.attempt = calls
        attempt.asked_at = time.time()
        has_ended_turn = False
        try:
            outcome = await self._outcome(process, attempt)
            process.earlier_inputs.note_answered(attempt.request)
            with attempt.watch.paused():
                if process.is_running and not strays:
                    await self._pool.late_calls.wait_for(calls)
            has_ended_turn = True
        except TimeoutError:
            outcome = AgentError.timeout(self._timeout)
        finally:
            with attempt.watch.paused():
                await self._end_turn(process, calls, may_be_busy=not has_ended_turn)
            attempt.log += calls.log
        if strays:
            raise Unavailable("the service was still calling a model for an earlier trial")
        if isinstance(outcome, Reply):
            return outcome
        raise self._true_failure(outcome, attempt)

    async def _outcome(self, process: ServiceProcess, attempt: Attempt) -> Reply | Exception:
        """Return the reply or the failure, and see whether the service has died over it."""
        session = await _session_of(attempt, self._caller)
        outcome: Reply | Exception
        try:
            async with time_limit(attempt.watch, self._timeout):
                outcome, may_be_cut = await session.ask(
                    attempt.request, process.port, attempt.watch
                )
            seconds = _DOUBT_SECONDS if may_be_cut else 0
        except NotConnected as outage:
            process.is_reusable = False
            return outage
        except NoReply as failure:
            outcome = AgentError("crash", str(failure))
            seconds = _CRASH_SECONDS
        except AgentError as error:
            outcome = error
            seconds = _CRASH_SECONDS if error.kind == "crash" else _DOUBT_SECONDS
        except Unavailable as outage:
            return outage
        with attempt.watch.paused():
            status = await process.wait_for_exit(seconds) if seconds else None
        if status is None or (status == 0 and isinstance(outcome, Reply)):
            return outcome
        attempt.log += process.take_log()
        return AgentError("crash", f"the service {describe_exit(status, attempt.log)}")

    async def _end_turn(self, process: ServiceProcess, attempt: Attempt, may_be_busy: bool) -> None:
        """Take the process out of the attempt, and stop one that may still be working on it."""
        process.routes.attempt = None if may_be_busy else self._pool.late_calls.between_trials()
        await end_model_calls(attempt, has_answered=False)
        attempt.log += process.take_log()
        if may_be_busy:
            await process.stop()

    def _true_failure(self, failure: Exception, attempt: Attempt) -> Exception:
        """Return the failure, or the environment's fault if the log shows a missing package."""
        if not isinstance(failure, AgentError):
            return failure
        command = self._setup.target.settings.command
        fault = environment_fault(attempt.log, self._setup, command, attempt)
        return BrokenEnvironment(f"the service failed: {fault.message}") if fault else failure


async def _session_of(attempt: Attempt, caller: ServiceCaller) -> Session:
    """Return the session that lasts for all turns of an attempt. Each node has its own."""
    return await attempt.keep((caller, attempt.node), lambda: nullcontext(Session(caller)))
