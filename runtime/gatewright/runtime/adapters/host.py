"""Call a user's tool, scorer or attachment in a worker, where a hang or a crash costs little."""

from dataclasses import replace
from typing import Any, cast

from pydantic import JsonValue

from gatewright.runtime.adapters.base import Call, Request
from gatewright.runtime.adapters.python import PythonAdapter
from gatewright.runtime.running.attempt import Setup, Stopwatch
from gatewright.spec.agent import AgentManifest


class Host:
    def __init__(self, setup: Setup, timeout: float, module: str = "entry") -> None:
        own = setup.target.manifest
        manifest = AgentManifest(
            kind="Agent",
            id=own.id,
            adapter="python",
            entrypoint=f"gatewright.runtime.hosted.{module}:serve",
            env=own.env,
            secrets=own.secrets,
            timeout_seconds=timeout,
        )
        target = replace(setup.target, manifest=manifest)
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
