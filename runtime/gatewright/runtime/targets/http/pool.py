"""The running copies of a service. Each answers one trial at a time, in whatever language it is."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.files import name_of_start
from gatewright.runtime.gateway.server.agent_environment import command_environment
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.gateway.server.loopback import Loopback
from gatewright.runtime.gateway.stack import GatewayStack
from gatewright.runtime.gateway.watching.replay_progress import ReplayProgress
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.http.late_calls import LateCalls
from gatewright.runtime.targets.http.launching import own_modules, service_launch
from gatewright.runtime.targets.http.ports import release_port, reserve_port
from gatewright.runtime.targets.http.process import ExitedAtStart, ServiceProcess
from gatewright.runtime.targets.http.session import ServiceCaller
from gatewright.runtime.workspaces.lending import Lending

# The latest process on each fixed port. An old agent and the new one take turns at theirs.
_ON_FIXED_PORTS: dict[int, ServiceProcess] = {}


class ServicePool:
    """Starts a process for each attempt that finds none free, and stops them all in the end."""

    def __init__(self, setup: RunSetup, caller: ServiceCaller) -> None:
        self.late_calls = LateCalls(setup)
        # Whether the service remembers its answers, so that no process may be used again.
        self.has_cache = False
        self._setup = setup
        self._caller = caller
        self._fixed_port = caller.service.fixed_port
        self._env = command_environment(setup)
        self._loopback = Loopback(setup)
        self._processes: list[ServiceProcess] = []
        # The first starts alone, since it may create a database or build an index.
        self._first_start = asyncio.Lock()
        self._has_started = False
        self._first_failure: Unavailable | None = None
        # Set once a copy has failed to start beside another, as one that locks a file does.
        self._runs_alone = False
        self._replacing = asyncio.Lock()

    @asynccontextmanager
    async def lend(self, attempt: Attempt, *, wants_new: bool) -> AsyncIterator[ServiceProcess]:
        """Yield a ready process for the length of an attempt. Raises Unavailable."""
        is_own = wants_new or self._keeps_apart or attempt.request.working_folder is not None
        process = await (self._start(attempt, is_own=True) if is_own else self._borrow(attempt))
        try:
            yield process
        finally:
            process.borrowers -= 1
            is_spent = self._keeps_apart or not (process.is_reusable and process.is_running)
            if is_spent and not process.borrowers:
                await self._stop(process)

    async def close(self) -> None:
        """Stop every process, and close the gateway's port."""
        await asyncio.gather(*map(self._stop, list(self._processes)))
        await self._loopback.close()
        if "_gateway" in vars(self):
            await self._gateway.close()

    @property
    def _keeps_apart(self) -> bool:
        return self.has_cache or self.late_calls.has_strays

    @cached_property
    def _lending(self) -> Lending:
        return Lending(self._setup, own_modules(self._setup))

    @cached_property
    def _gateway(self) -> GatewayStack:
        """Return the gateway of the calls that a service makes as it starts."""
        return GatewayStack(self._setup, is_live=self._setup.can_call_live)

    async def _borrow(self, attempt: Attempt) -> ServiceProcess:
        """Return a free process, or a new one, or else one to take turns at."""
        for ended in list(self._processes):
            if not (ended.is_running or ended.borrowers):
                await self._stop(ended)
        # One that runs alone is replaced by just one attempt, which the others wait for.
        async with self._replacing if self._runs_alone else nullcontext():
            return await self._free_or_new(attempt)

    async def _free_or_new(self, attempt: Attempt) -> ServiceProcess:
        process = self._least_busy()
        is_alone = self._runs_alone or self._fixed_port
        if process is None or (process.borrowers and not is_alone):
            try:
                return await self._start(attempt, is_own=False)
            except Unavailable:
                process = self._least_busy()
                if process is None:
                    raise
                self._runs_alone = True
        process.borrowers += 1
        return process

    def _least_busy(self) -> ServiceProcess | None:
        usable = [each for each in self._processes if each.is_running and each.is_reusable]
        return min(usable, key=lambda process: process.borrowers, default=None)

    async def _start(self, attempt: Attempt, *, is_own: bool) -> ServiceProcess:
        """Return a new process, which the attempt has borrowed."""
        async with self._first_start:
            if self._first_failure:
                raise self._first_failure
            if not self._has_started:
                try:
                    return await self._start_now(attempt, is_own)
                except Unavailable as failure:
                    self._first_failure = failure if failure.permanent else None
                    raise
        return await self._start_now(attempt, is_own)

    async def _start_now(self, attempt: Attempt, is_own: bool) -> ServiceProcess:
        routes = await self._loopback.open_routes()
        port = self._fixed_port or reserve_port()
        process = ServiceProcess(self._setup, self._caller, port, routes)
        process.borrowers = 1
        process.is_reusable = False
        self._processes.append(process)
        try:
            await self._take_fixed_port(process)
            await self._start_behind_gateway(process, attempt)
        except BaseException:
            await self._stop(process)
            raise
        process.is_reusable = not is_own
        self._has_started = True
        return process

    async def _take_fixed_port(self, process: ServiceProcess) -> None:
        if self._fixed_port is None:
            return
        holder = _ON_FIXED_PORTS.get(process.port)
        if holder and holder.borrowers and holder.is_running:
            reason = f"two services need port {process.port} at once; write `{{port}}` in its place"
            raise Unavailable(reason, permanent=True)
        _ON_FIXED_PORTS[process.port] = process
        if holder:
            await holder.stop()

    async def _start_behind_gateway(self, process: ServiceProcess, attempt: Attempt) -> None:
        """Start a process. Its model calls until it is ready are recorded, but are no trial's."""
        workspace = attempt.request.working_folder
        # What it finds in a workspace, and so may send to a model, differs from case to case.
        name = name_of_start(self._setup.target.id, attempt.case if workspace else None)
        request = Request(None, [], trial=0, seed=0, folder=workspace)
        start_up = Attempt(name, request, lambda attempt: self._gateway.connect(attempt))
        if self._setup.is_incremental:
            # A live run starts it live, since its fresh trials use the same process.
            is_live = self._setup.can_call_live
            start_up.gateway.replay = ReplayProgress(may_go_live=is_live, is_live=is_live)
        process.routes.attempt = start_up
        env = self._env | process.routes.env
        try:
            launch = service_launch(self._setup, env, process.port, workspace)
            if workspace:
                lend = partial(self._lending.variables, attempt, launch.env)
                launch = replace(launch, env=await attempt.keep((self, process.routes.token), lend))
            await process.start(launch, attempt)
            await end_model_calls(start_up, has_answered=True)
            if start_up.gateway.replay:
                start_up.gateway.replay.require_running()
        except Unavailable as failure:
            raise _true_cause(failure, start_up) from None
        finally:
            process.routes.attempt = self.late_calls.between_trials()
            await end_model_calls(start_up, has_answered=False)
        for save_recording in start_up.gateway.on_measured:
            save_recording()

    async def _stop(self, process: ServiceProcess) -> None:
        self._loopback.close_routes(process.routes)
        await process.stop()
        if process in self._processes:
            self._processes.remove(process)
            release_port(process.port)
        if _ON_FIXED_PORTS.get(process.port) is process:
            del _ON_FIXED_PORTS[process.port]


def _true_cause(failure: Unavailable, start_up: Attempt) -> Unavailable:
    """Return the failure of a model call that kept a service from starting, or else its own."""
    if start_up.gateway.replay and start_up.gateway.replay.stopped_by:
        return Unavailable(
            f"as the service starts, {start_up.gateway.replay.stopped_by}", permanent=True
        )
    calls = start_up.gateway.failures
    outage = calls.outage(was_ended=True) if calls else None
    names_its_cause = isinstance(failure, BrokenEnvironment) and type(failure) is not ExitedAtStart
    if outage is None or names_its_cause:
        return failure
    return Unavailable(f"the service cannot start: {outage}", permanent=True)
