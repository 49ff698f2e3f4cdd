"""A process whose start is cancelled is ended at once, with all that it has started."""

import asyncio
import os

import pytest

from gatewright.runtime.worker.parent.process import ChildProcess
from support import is_running, wait_until


def test_a_cancelled_start_does_not_wait_for_what_the_process_has_started(tmp_path):
    pid_file = tmp_path / "pid"
    script = "sleep 60 & echo $! > new; mv new pid; wait"

    async def cancel_while_starting():
        process = ChildProcess(lambda output: None)
        starting = asyncio.create_task(process.start(["sh", "-c", script], tmp_path, os.environ))
        while not process_has_been_spawned():
            await asyncio.sleep(0)
        # The loop stands still meanwhile, so the pipes are not connected yet.
        wait_until(pid_file.exists)
        starting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.wait_for(asyncio.shield(starting), 20)

    def process_has_been_spawned():
        return any("_connect_pipes" in repr(task) for task in asyncio.all_tasks())

    asyncio.run(cancel_while_starting())
    wait_until(lambda: not is_running(int(pid_file.read_text())))
