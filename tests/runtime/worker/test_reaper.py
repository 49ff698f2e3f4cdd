"""No child outlives a runner that is killed, however soon after the child's start."""

import signal
import subprocess
import sys

from support import is_running, wait_until

# It is killed in the first turn of its event loop after the spawn.
RUNNER = """
import asyncio, os, pathlib, signal, subprocess
from gatewright.runtime.worker.parent.process import ChildProcess

def die():
    os.kill(os.getpid(), signal.SIGKILL)

class Spawned(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(command, **options)
        if command[0] == "sleep":
            print(self.pid, flush=True)
            asyncio.get_running_loop().call_soon(die)

async def main():
    await ChildProcess(print).start(["sleep", "60"], pathlib.Path(), os.environ)

subprocess.Popen = Spawned
os.register_at_fork(before=lambda: print("forked", flush=True))
asyncio.run(main())
"""


def test_a_child_is_reaped_from_its_spawn_on_and_needs_no_fork():
    runner = subprocess.run([sys.executable, "-c", RUNNER], capture_output=True, text=True)
    assert runner.returncode == -signal.SIGKILL, runner.stderr
    assert "forked" not in runner.stdout
    wait_until(lambda: not is_running(int(runner.stdout)))
