"""The attachment that keeps to a provider's limits and waits out its passing faults."""

import asyncio
import random
import time
from collections.abc import Awaitable

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.seams import Seams, Sender
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.spec.models import ModelSettings

# Seconds before each retry, unless the provider names a wait.
_WAITS = (0.2, 0.5, 1, 2)
# A provider that names its wait is likely to answer after it, so it gets more tries.
_MOST_RETRIES_AS_ASKED = 8
LONGEST_WAIT = 120


class _Provider:
    def __init__(self, concurrency: int | None, requests_per_minute: float | None) -> None:
        self._slots = asyncio.Semaphore(concurrency) if concurrency else None
        self._gap = 60 / requests_per_minute if requests_per_minute else 0
        self._queue = asyncio.Lock()
        self._next_turn = 0.0

    async def send(self, model: Sender, request: ModelRequest, watch: Stopwatch) -> Completion:
        retries = 0
        while True:
            try:
                return await self._in_turn(model, request, watch)
            except Unavailable as outage:
                asked = outage.retry_after
                most = len(_WAITS) if asked is None else _MOST_RETRIES_AS_ASKED
                if asked is not None and asked > LONGEST_WAIT:
                    outage.args = (f"{outage}; it asks for a wait of {asked:.0f} s",)
                    outage.permanent = True
                has_started = request.client is not None and request.client.relay.has_started
                if outage.permanent or has_started or retries >= most:
                    raise
            with watch.paused():
                await asyncio.sleep(
                    _WAITS[retries] * random.uniform(0.75, 1) if asked is None else asked
                )
            retries += 1

    async def _in_turn(self, model: Sender, request: ModelRequest, watch: Stopwatch) -> Completion:
        if not (self._slots or self._gap):
            return await _unless_failed(model, request, watch)
        with watch.paused():
            if self._slots:
                await self._slots.acquire()
        try:
            with watch.paused():
                async with self._queue:
                    await asyncio.sleep(self._next_turn - time.monotonic())
                    self._next_turn = time.monotonic() + self._gap
            return await _unless_failed(model, request, watch)
        finally:
            if self._slots:
                self._slots.release()


async def _unless_failed(model: Sender, request: ModelRequest, watch: Stopwatch) -> Completion:
    """The time that a failed call took is the provider's, not the agent's."""
    started = watch.elapsed
    try:
        return await model(request)
    except Unavailable:
        watch.rewind(watch.elapsed - started)
        raise


def retries(setup: RunSetup) -> GatewayLayer | None:
    if not setup.can_call_live:
        return None
    # The members of a workload that call one endpoint keep to the lowest of their limits for it.
    models: dict[str | None, list[ModelSettings]] = {}
    for each in setup.target.parts:
        models.setdefault(_url(each), []).extend(filter(None, [each.model]))
    providers = {
        url: _Provider(
            min(filter(None, (each.concurrency for each in alike)), default=None),
            min(filter(None, (each.requests_per_minute for each in alike)), default=None),
        )
        for url, alike in models.items()
    }

    def attach(seams: Seams, attempt: Attempt) -> Seams:
        def send(request: ModelRequest) -> Awaitable[Completion]:
            target, watch = request.caller or (setup.target, attempt.watch)
            return providers[_url(target)].send(seams.model, request, watch)

        return Seams(send, seams.hook)

    return attach


def _url(target: Target) -> str | None:
    return target.endpoint.base_url if target.endpoint else None
