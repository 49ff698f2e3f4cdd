"""Run one process of an agent: behind the gateway, confined if it is to be, and timed."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.gateway.server.loopback import Loopback
from gatewright.runtime.gateway.server.process_routes import ProcessRoutes
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sandbox.confining import Sandbox, has_own_home
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.setup.command_python import missing_program_advice
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Alarm
from gatewright.runtime.worker.parent.process import ChildProcess
from gatewright.runtime.workspaces import trees

# Takes a piece of standard output, and returns whether the process may go on.
OutputReader = Callable[[bytes], bool]


class AgentProcesses:
    """Starts the processes of one target, each with loopback URLs of its own."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._timeout = setup.target.settings.timeout_seconds
        self._loopback = Loopback(setup)
        self._sandbox = Sandbox(setup)

    async def run(
        self,
        attempt: Attempt,
        make_launch: Callable[[ProcessRoutes], Launch],
        input: str,
        read_output: OutputReader,
    ) -> int:
        """Run a process on this input, and return its exit status. Its log goes into the attempt.

        Raises AgentError if its time runs out, and Unavailable if it cannot start.
        """
        routes = await self._loopback.open_routes()
        routes.attempt = attempt
        status = None
        try:
            launch = make_launch(routes)
            launch = replace(launch, ports=[*launch.ports, *routes.ports])
            if self._sandbox.is_on and not has_own_home(launch):
                launch = await _with_home_of(attempt, launch, self)
            async with self._sandbox.confine(launch) as confined:
                status = await self._run(attempt, confined, input, read_output)
            return status
        finally:
            self._loopback.close_routes(routes)
            await end_model_calls(attempt, has_answered=status == 0)

    async def close(self) -> None:
        """Close the gateway's port."""
        await self._loopback.close()

    async def _run(
        self, attempt: Attempt, launch: Launch, input: str, read_output: OutputReader
    ) -> int:
        def pass_on(data: bytes) -> None:
            if not read_output(data):
                process.kill()

        process = ChildProcess(pass_on)
        await self._start(process, launch)
        try:
            has_exited = await self._feed_and_wait(process, input, attempt)
        finally:
            await process.end()
            attempt.log = process.take_log()
        if not has_exited:
            raise AgentError.timeout(self._timeout)
        return launch.exit_status(process)

    async def _start(self, process: ChildProcess, launch: Launch) -> None:
        try:
            await launch.start(process)
        except OSError as error:
            reason = f"cannot start `{launch.command[0]}`: {error.strerror}"
            is_lasting = isinstance(error, FileNotFoundError | PermissionError)
            if isinstance(error, FileNotFoundError):
                reason += missing_program_advice(list(launch.command), self._setup)
            raise (BrokenEnvironment(reason) if is_lasting else Unavailable(reason)) from None

    async def _feed_and_wait(self, process: ChildProcess, input: str, attempt: Attempt) -> bool:
        """Write the input to the process, and return whether it exits in time."""
        time_is_up: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        alarm = Alarm(lambda _: time_is_up.set_result(0))
        alarm.set(attempt.watch, self._timeout)
        try:
            process.stdin.write(input.encode())
            process.stdin.write_eof()
            await asyncio.wait([process.exited, time_is_up], return_when=asyncio.FIRST_COMPLETED)
            return process.exited.done()
        finally:
            alarm.close()


async def _with_home_of(attempt: Attempt, launch: Launch, owner: AgentProcesses) -> Launch:
    """Return the launch with a fresh home that lasts through all the turns of an attempt."""
    home = await attempt.keep((owner, "home"), empty_home)
    env = {**launch.env, "HOME": str(home)}
    return replace(launch, env=env, writable=[*launch.writable, home])


@asynccontextmanager
async def empty_home() -> AsyncIterator[Path]:
    """Yield a new folder, and afterwards delete it with all that an agent has left there."""
    home = Path(tempfile.mkdtemp(prefix="gatewright-")).resolve()
    try:
        yield home
    finally:
        trees.remove_all(home)
