"""One running copy of a service, from its start to its end."""

import asyncio
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from urllib.parse import urlsplit

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.confining import Sandbox
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.http import supervisor
from gatewright.runtime.targets.http.late_calls import EarlierInputs
from gatewright.runtime.targets.http.ports import is_listening
from gatewright.runtime.targets.http.session import ServiceCaller
from gatewright.runtime.targets.http.templates import RequestValues, ready_request
from gatewright.runtime.worker.parent.failed_imports import environment_fault
from gatewright.runtime.worker.parent.process import ChildProcess, describe_exit

_POLL_SECONDS = 0.05
# These come from a service that is up, and only wants another request than a bare GET.
_STATUSES_OF_A_READY_SERVICE = (401, 403, 405)
_LOG_LINES = 3


class ExitedAtStart(BrokenEnvironment):
    """A service has ended before it was ready. An edit may be why, as with a failed import."""


class ServiceProcess:
    """A service that Gatewright has started, with loopback URLs of its own."""

    def __init__(
        self, setup: RunSetup, caller: ServiceCaller, port: int, routes: ProcessRoutes
    ) -> None:
        self.port = port
        self.routes = routes
        # Held while it answers, so that each of its model calls belongs to one trial.
        self.lock = asyncio.Lock()
        # How many attempts have it, and the keys of the requests that it was asked in earlier ones.
        self.borrowers = 0
        self.asked: set[int] = set()
        self.earlier_inputs = EarlierInputs()
        # Whether it may serve another attempt.
        self.is_reusable = True
        self._setup = setup
        self._caller = caller
        self._service = caller.service
        self._host = urlsplit(self._service.origin.replace("{port}", "1")).hostname or ""
        self._child = ChildProcess(lambda _: None, ends_itself=True)
        self._stopping: asyncio.Future[None] | None = None
        self._launch: Launch | None = None
        self._cleanup = AsyncExitStack()
        self._has_started = False

    @property
    def is_running(self) -> bool:
        """Return whether it has neither ended nor been told to."""
        return not (self._child.exited.done() or self._stopping)

    async def start(self, launch: Launch, attempt: Attempt) -> None:
        """Start it, and wait until it is ready. Raises Unavailable, with its log in the attempt."""
        if await is_listening(self._host, self.port):
            reason = (
                f"something else is listening on port {self.port}; stop that, or write `{{port}}` "
                "in `url` and `start` so that a free port is chosen"
            )
            raise Unavailable(reason, permanent=self._service.fixed_port is not None)
        command = [sys.executable, "-I", "-S", supervisor.__file__, *launch.command]
        ports = self.routes.ports
        launch = replace(launch, command=command, ports=ports, served_port=self.port)
        self._launch = await self._cleanup.enter_async_context(Sandbox(self._setup).confine(launch))
        try:
            await self._launch.start(self._child)
        except OSError as error:
            raise Unavailable(f"cannot start the service: {error.strerror}") from None
        self._has_started = True
        why_unready = await self._wait_until_ready()
        if why_unready:
            has_exited = self._child.exited.done()
            attempt.log = await self._last_words() if has_exited else self.take_log()
            raise self._failure_to_start(attempt.log, None if has_exited else why_unready)
        # What it says as it starts belongs to no trial.
        self.take_log()

    def take_log(self) -> str:
        """Return the end of what it has printed since this was last called."""
        return self._child.take_log()

    async def wait_for_exit(self, seconds: float) -> int | None:
        """Return its exit status, if it ends by itself within this time."""
        await asyncio.wait([self._child.exited], timeout=seconds)
        return self._exit_status() if self._child.exited.done() else None

    async def stop(self) -> None:
        """End it and all that it has started. That goes on even if the caller is cancelled."""
        if self._stopping is None:
            self._stopping = asyncio.ensure_future(self._stop())
        await asyncio.shield(self._stopping)

    async def _stop(self) -> None:
        if self._has_started:
            self._child.stdin.close()
            await self.wait_for_exit(2 * supervisor.GRACE_SECONDS + 1)
            await self._child.end()
        await self._cleanup.aclose()

    def _exit_status(self) -> int:
        assert self._launch
        return self._launch.exit_status(self._child)

    async def _last_words(self) -> str:
        await self.stop()
        return self.take_log()

    async def _wait_until_ready(self) -> str | None:
        """Return why it is not ready, once it has exited or its time is up."""
        deadline = time.monotonic() + self._service.start_timeout_seconds
        why_unready = f"nothing listens on port {self.port}"
        while time.monotonic() < deadline and await self.wait_for_exit(_POLL_SECONDS) is None:
            if await is_listening(self._host, self.port):
                refusal = await self._ask_if_ready(deadline - time.monotonic())
                if refusal is None:
                    return None
                why_unready = refusal
        return why_unready

    async def _ask_if_ready(self, seconds: float) -> str | None:
        """Return why `ready` does not count as answered, or None if it does or is not given."""
        if self._service.ready is None:
            return None
        request = ready_request(self._service, RequestValues(self._caller.secrets, self.port))
        try:
            async with asyncio.timeout(max(seconds, 1)):
                response = await self._caller.client.send(request, None, Stopwatch())
        except (TimeoutError, Unavailable, AgentError):
            return f"`{self._service.ready}` does not answer"
        if response.status < 400 or response.status in _STATUSES_OF_A_READY_SERVICE:
            return None
        return f"`{self._service.ready}` answers with HTTP {response.status}"

    def _failure_to_start(self, log: str, why_unready: str | None) -> Unavailable:
        """Return the fault of a service that is not ready for this reason, or else has exited."""
        fault = environment_fault(log, self._setup, self._setup.target.settings.command)
        if fault and (fault.is_fatal or not why_unready):
            return BrokenEnvironment(f"the service cannot start: {fault.message}")
        if why_unready:
            seconds = self._service.start_timeout_seconds
            reason = f"was not ready within {seconds:g} s (`start_timeout_seconds`): {why_unready}"
        else:
            reason = f"{describe_exit(self._exit_status(), '')} before it was ready"
        # The frames of a traceback are indented, and say less than its error.
        lines = [line for line in log.splitlines() if line[:1].strip()]
        lines = [line for line in lines if not line.startswith("Traceback")]
        if lines:
            reason += "; its log ends: " + " | ".join(lines[-_LOG_LINES:])
        if why_unready:
            return Unavailable(f"the service {reason}", permanent=True)
        return ExitedAtStart(f"the service {reason}")
