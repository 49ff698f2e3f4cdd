"""Call a user's tool, scorer or attachment in a worker, where a hang or a crash costs little."""

from dataclasses import replace
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.target_settings import TargetSettings
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.base import Call, Request
from gatewright.runtime.targets.python import PythonAdapter
from gatewright.spec.agent import AgentManifest


class Host:
    def __init__(self, setup: RunSetup, timeout: float, module: str = "entry") -> None:
        own = setup.target.settings
        manifest = AgentManifest(
            kind="Agent",
            id=setup.target.id,
            adapter="python",
            entrypoint=f"gatewright.runtime.worker.hosted.{module}:serve",
            env=dict(own.env),
            secrets=list(own.secrets),
            timeout_seconds=timeout,
        )
        target = replace(setup.target, settings=TargetSettings.of(manifest))
        self._pool = PythonAdapter(replace(setup, target=target, concurrency=setup.lanes))

    async def run(self, task: dict[str, JsonValue], within: Call) -> Any:
        """Its model calls and prints belong to `within`. Raises AgentError or Unavailable."""
        call = Call(Request(task, [], 0, 0), Stopwatch(), lambda: within.seams, serve=within.serve)
        try:
            reply = await self._pool.answer(call)
        finally:
            within.log += call.log
        return cast(list[Any], reply.answer.structured_output)[0]

    async def close(self) -> None:
        await self._pool.close()
