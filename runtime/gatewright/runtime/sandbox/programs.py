"""Run a program that is not the agent, such as a set-up command, a check or a tear-down."""

import asyncio
from contextlib import nullcontext
from typing import NamedTuple

from gatewright.runtime.sandbox.confining import Sandbox
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.worker.parent.process import ChildProcess

MAX_OUTPUT_BYTES = 8 * 2**20


class Finished(NamedTuple):
    """How a program ended."""

    # None if its time ran out.
    status: int | None
    # What it wrote to standard output, or the end of that if `is_cut`.
    output: str
    is_cut: bool
    # The end of what it wrote to standard error.
    log: str


async def run_program(launch: Launch, sandbox: Sandbox | None, seconds: float) -> Finished:
    """Run a program with no input, and then end all that it started.

    Raises OSError if it cannot start, and Unavailable if the sandbox cannot.
    """
    output = bytearray()

    def collect(data: bytes) -> None:
        output.extend(data)
        del output[: -MAX_OUTPUT_BYTES - 1]

    process = ChildProcess(collect)
    confining = sandbox.confine(launch, is_agent=False) if sandbox else nullcontext(launch)
    async with confining as confined:
        await confined.start(process)
        try:
            process.stdin.write_eof()
            await asyncio.wait([process.exited], timeout=seconds)
            status = confined.exit_status(process) if process.exited.done() else None
        finally:
            await process.end()
    is_cut = len(output) > MAX_OUTPUT_BYTES
    return Finished(status, output.decode(errors="replace"), is_cut, process.take_log())
