"""The start of a worker's process, and its loop over bursts of tasks."""

import os
import sys
from collections.abc import Callable

from gatewright.runtime.hooks import (
    gatewright_bytecode,
    gatewright_files,
    gatewright_imports,
    gatewright_sockets,
    gatewright_variables,
    python_path_with_hooks,
)
from gatewright.runtime.worker.child.agent import LoadedAgent
from gatewright.runtime.worker.child.cache_hits import CacheHits
from gatewright.runtime.worker.child.channel import Channel
from gatewright.runtime.worker.child.log import flush_log, report_failure
from gatewright.runtime.worker.child.server import TaskServer


def main() -> None:
    """Carry out the `start` task, and then serve tasks until the runner has no more."""
    channel = Channel()
    is_own = _install_hooks()

    (start,) = channel.receive_tasks()
    channel.serial = start["serial"]
    project_root, *other_roots = start["import_roots"]
    sys.path[:] = [project_root, *sys.path, *other_roots]
    try:
        agent = LoadedAgent(start["agent"], CacheHits(is_own)) if start["agent"] else None
    except BaseException as error:
        channel.exit_if_forked(error)
        channel.send_done(report_failure(error))
        # Wait to be ended, so that the runner does not take this for a crash.
        channel.receive_tasks()
        return
    if "asyncio" in sys.modules:
        from gatewright.runtime.worker.child.lasting_loop import keep_one_loop

        keep_one_loop()
    if "agents.tool" in sys.modules:
        from gatewright.runtime.worker.child.hidden_errors import watch_agents_sdk

        watch_agents_sdk(channel)
    flush_log()
    channel.send_done({"value": {"takes_messages": bool(agent and agent.takes_messages)}})

    server = TaskServer(channel, agent, project_root)
    while burst := channel.receive_tasks():
        for task in burst:
            was_instant = server.serve(task)
            if not was_instant:
                break


def _install_hooks() -> Callable[[str], bool]:
    """Install the hooks here and in any Python that this process starts.

    Return the test of whether a file is the repository's.
    """
    gatewright_variables.install()
    gatewright_sockets.install()
    is_own = gatewright_imports.install()
    gatewright_bytecode.install(is_own)
    if "GATEWRIGHT_LENDING" in os.environ:
        from gatewright.runtime.hooks import gatewright_lending

        gatewright_lending.install()
    gatewright_files.install()
    os.environ["PYTHONPATH"] = python_path_with_hooks(os.environ.get("PYTHONPATH"))
    return is_own
