"""The one way from a case to a scored trial."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Case, Target
from gatewright.runtime.adapters.base import AgentError, Call, Reply, Request
from gatewright.runtime.meter import total
from gatewright.runtime.registry import REGISTRY
from gatewright.runtime.scoring import scored
from gatewright.runtime.seams import Event, Seams, Unavailable, Usage
from gatewright.runtime.trial import Fault, Trial
from gatewright.spec.diagnostics import listed
from gatewright.spec.fingerprint import fingerprint_bytes

if TYPE_CHECKING:
    from gatewright.runtime.openai_client import OpenAIClient

# Seconds before each further attempt at an unknown trial, unless the service names a wait.
_WAITS = (0.1, 0.4, 1.6)
_LONGEST_WAIT = 120
# After this many trials in a row have used up their retries, the service is taken to be down.
_MOST_OUTAGES_IN_A_ROW = 20


class Runner:
    def __init__(self, target: Target, root: Path, seed: int) -> None:
        self._seed = seed
        self._adapter = REGISTRY.adapters[target.manifest.adapter](target, root)
        self._attachments = [REGISTRY.attachments["meter"]]
        self._client: OpenAIClient | None = None
        self._outages_in_a_row = 0
        # Once set, no trial can succeed, and the rest are not tried.
        self._stopped: str | None = None
        if unset := [name for name in target.secrets if not os.environ.get(name, "").strip()]:
            self._stopped = f"{listed(unset)} must be set, and in CI be a repository secret"
        elif target.endpoint:
            from gatewright.runtime import openai_client

            timeout = target.manifest.timeout_seconds
            self._client = openai_client.OpenAIClient(target.endpoint, timeout)

    async def run(
        self, work: Iterable[tuple[Case, int]], concurrency: int, on_trial: Callable[[Trial], None]
    ) -> None:
        """Run each (case, trial number), handing every trial over as it ends."""
        pending = iter(work)

        async def lane() -> None:
            for case, number in pending:
                on_trial(await self._trial(case, number))

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(concurrency):
                    lanes.create_task(lane())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def close(self) -> None:
        await self._adapter.close()
        if self._client:
            await self._client.close()

    async def _trial(self, case: Case, number: int) -> Trial:
        seed = int(fingerprint_bytes(f"{self._seed}/{number}/{case.id}".encode()), 16) % 2**31
        request = Request(case.input, case.turns, number, seed)
        if self._stopped:
            fault = Fault(kind="not-run", message=self._stopped)
            identity = {"case": case.id, "number": number, "seed": seed, "source": "live"}
            return Trial.model_validate(identity | {"status": "unknown", "fault": fault})

        for retries, wait in enumerate((*_WAITS, None)):
            trial, outage = await self._attempt(case, request, retries)
            if outage is None:
                self._outages_in_a_row = 0
                return scored(trial, case.checks)
            asked = outage.retry_after or 0
            if wait is None or outage.permanent or self._stopped or asked > _LONGEST_WAIT:
                break
            await asyncio.sleep(asked or wait)
        self._outages_in_a_row += 1
        if trial.fault and (
            (outage and outage.permanent) or self._outages_in_a_row >= _MOST_OUTAGES_IN_A_ROW
        ):
            self._stopped = trial.fault.message
        return trial

    async def _attempt(
        self, case: Case, request: Request, retries: int
    ) -> tuple[Trial, Unavailable | None]:
        events: list[Event] = []
        seams = Seams(self._client, events.append)
        for attach in self._attachments:
            seams = attach(seams)
        call, started = Call(request, seams), time.perf_counter()
        reply, fault, outage = None, None, None
        try:
            reply = await self._adapter.answer(call)
            _pass_on_tool_calls(reply, events, seams)
        except AgentError as error:
            fault = Fault(kind=error.kind, message=str(error))
        except Unavailable as error:
            fault, outage = Fault(kind="unavailable", message=str(error)), error

        trial = Trial(
            case=case.id,
            number=request.trial,
            seed=request.seed,
            source="live",
            # An answer is unknown until it is scored.
            status="error" if fault and not outage else "unknown",
            score=0 if fault and not outage else None,
            answer=reply.answer if reply else None,
            fault=fault,
            trajectory=events if events or (reply and reply.tool_calls is not None) else None,
            usage=_usage(reply, events),
            latency=round(call.latency or time.perf_counter() - started, 6),
            retries=retries,
            log=call.log,
        )
        return trial, outage


def _pass_on_tool_calls(reply: Reply, events: list[Event], seams: Seams) -> None:
    """Calls in the reply become steps, except those that the agent has emitted already."""
    emitted = [event.name for event in events if event.kind == "tool"]
    for call in reply.tool_calls or ():
        if call.name in emitted:
            emitted.remove(call.name)
        else:
            seams.hook(Event("tool", call.name, call.arguments))


def _usage(reply: Reply | None, events: list[Event]) -> Usage:
    """What the agent reports wins, since it may know of calls that were not metered."""
    own = reply.usage if reply else Usage()
    if not events:
        return own
    metered = total(event.usage for event in events if event.usage)
    tokens = metered if own.tokens is None else own
    cost = metered.cost if own.cost is None else own.cost
    return Usage(tokens.input_tokens, tokens.output_tokens, tokens.tokens, cost)
