"""The layer that keeps to a provider's limits, and waits out its passing faults."""

import asyncio
import random
import time
from collections.abc import Awaitable
from functools import partial

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.model_request import Caller, ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams, Sender
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.spec.models import ModelSettings

# The seconds before each retry, unless the provider names a wait.
_BACKOFF_SECONDS = (0.2, 0.5, 1, 2)
# A provider that names its wait is likely to answer after it, so it gets more tries.
_MAX_RETRIES_WITH_NAMED_WAIT = 8
# A provider that asks for more seconds than this is given up on.
MAX_RETRY_WAIT_SECONDS = 120


def retry_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer, or None for a run that calls no provider."""
    if not setup.can_call_live:
        return None
    limiters = _limiters_by_url(setup)

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        def send(request: ModelRequest) -> Awaitable[Completion]:
            caller = request.caller or Caller(setup.target, attempt.watch)
            limiter = limiters[_endpoint_url(caller.target)]
            return _send_with_retries(limiter, seams.model, request, caller.watch)

        return Seams(send, seams.hook)

    return wrap


class _RateLimiter:
    """Keeps the calls to one endpoint within its limits. Waiting is not the agent's time."""

    def __init__(self, models: list[ModelSettings]) -> None:
        # The members of a workload that call one endpoint keep to the lowest of their limits.
        concurrencies = [model.concurrency for model in models if model.concurrency]
        rates = [model.requests_per_minute for model in models if model.requests_per_minute]
        self._slots = asyncio.Semaphore(min(concurrencies)) if concurrencies else None
        self._gap_seconds = 60 / min(rates) if rates else 0
        self._queue = asyncio.Lock()
        self._next_start = 0.0

    async def send(self, model: Sender, request: ModelRequest, watch: Stopwatch) -> Completion:
        if not (self._slots or self._gap_seconds):
            return await _send_once(model, request, watch)
        if self._slots:
            with watch.paused():
                await self._slots.acquire()
        try:
            with watch.paused():
                await self._wait_for_turn()
            return await _send_once(model, request, watch)
        finally:
            if self._slots:
                self._slots.release()

    async def _wait_for_turn(self) -> None:
        async with self._queue:
            await asyncio.sleep(self._next_start - time.monotonic())
            self._next_start = time.monotonic() + self._gap_seconds


def _limiters_by_url(setup: RunSetup) -> dict[str | None, _RateLimiter]:
    models_by_url: dict[str | None, list[ModelSettings]] = {}
    for part in setup.target.parts:
        models = models_by_url.setdefault(_endpoint_url(part), [])
        if part.model:
            models.append(part.model)
    return {
        url: setup.shared_limit(("rate", setup.target.id, url), partial(_RateLimiter, models))
        for url, models in models_by_url.items()
    }


def _endpoint_url(target: Target) -> str | None:
    return target.endpoint.base_url if target.endpoint else None


async def _send_with_retries(
    limiter: _RateLimiter, model: Sender, request: ModelRequest, watch: Stopwatch
) -> Completion:
    retries = 0
    while True:
        try:
            return await limiter.send(model, request, watch)
        except Unavailable as outage:
            if outage.retry_after is not None and outage.retry_after > MAX_RETRY_WAIT_SECONDS:
                outage.args = (f"{outage}; it asks for a wait of {outage.retry_after:.0f} s",)
                outage.permanent = True
            wait = _seconds_before_retry(outage, retries)
            if wait is None or request.has_started_reply:
                raise
        with watch.paused():
            await asyncio.sleep(wait)
        retries += 1


def _seconds_before_retry(outage: Unavailable, retries: int) -> float | None:
    """Return how long to wait after this many retries, or None to give up."""
    if outage.permanent:
        return None
    if outage.retry_after is not None:
        return outage.retry_after if retries < _MAX_RETRIES_WITH_NAMED_WAIT else None
    if retries >= len(_BACKOFF_SECONDS):
        return None
    return _BACKOFF_SECONDS[retries] * random.uniform(0.75, 1)


async def _send_once(model: Sender, request: ModelRequest, watch: Stopwatch) -> Completion:
    """Make a call. The time that a failed one took is the provider's, not the agent's."""
    started = watch.elapsed
    try:
        return await model(request)
    except Unavailable:
        watch.rewind(watch.elapsed - started)
        raise
