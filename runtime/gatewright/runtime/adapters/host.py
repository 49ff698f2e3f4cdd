"""Call a user's tool or scorer in a worker, where a hang or a crash costs only that call."""

from dataclasses import replace
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.plan import Target
from gatewright.runtime.adapters.base import Call, Request
from gatewright.runtime.adapters.python import PythonAdapter
from gatewright.runtime.attempt import Setup, Stopwatch

_ENTRYPOINT = "gatewright.runtime.hosted.entry:serve"


class Host:
    def __init__(self, setup: Setup, timeout: float) -> None:
        changes = {"entrypoint": _ENTRYPOINT, "timeout_seconds": timeout}
        target: Target = replace(
            setup.target, manifest=setup.target.manifest.model_copy(update=changes)
        )
        self._pool = PythonAdapter(replace(setup, target=target, concurrency=setup.lanes))

    async def run(self, task: dict[str, JsonValue], within: Call) -> Any:
        """Its model calls and prints belong to `within`. Raises AgentError or Unavailable."""
        call = Call(Request(task, [], 0, 0), Stopwatch(), lambda: within.seams)
        try:
            reply = await self._pool.answer(call)
        finally:
            within.log += call.log
        return cast(list[Any], reply.answer.structured_output)[0]

    async def close(self) -> None:
        await self._pool.close()
