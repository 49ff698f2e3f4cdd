"""Keep an agent's own cache from passing one answer off as several trials.

A cache in a worker's memory is got round, by giving each repeat to a worker that has not seen it.
One that outlives the process cannot be, so the run is unknown.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.interface.seams import Event, Unavailable
from gatewright.runtime.records.trial import NO_USAGE
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_caches.answer_files import AnswerFiles

_REMEDY = "switch the cache off for Gatewright, for example by a variable in the agent's `env`"
# How often a suspicion is put to the test in one run, since each test starts a process.
_MOST_TESTS = 3
# A test of the memory asks this often, and lets the first answers fill the cache.
_MEMORY_PROBES = 40
_FILLING_PROBES = 10
# It ends after so many equal answers in a row that took the usual work.
_UNCACHED_PROBES = 3
_STORE_PROBES = 6
# An agent that is quick, free and gave one answer in this many processes is deterministic.
_AGREEING_PROCESSES = 30
_QUICK_SECONDS = 0.02


class Answered(NamedTuple):
    """A reply, with what the agent's process shows of how it came about."""

    reply: Reply
    # Whether that process had been given the same request before.
    is_repeat: bool = False
    # Whether it then gave the same answer with less work.
    seems_cached: bool = False
    # Whether the work that it saved may only have been that of setting itself up.
    may_be_set_up: bool = False


Ask = Callable[[Attempt], Awaitable[Answered]]


@dataclass(slots=True)
class _History:
    """The answers to one request so far, each by the hash of its output."""

    # For each answer that came from a model, the request of a trial that gave it.
    from_model: dict[int, Request] = field(default_factory=dict)
    # The first answer after repeats were kept apart, and how many processes have given it.
    first_output: int | None = None
    processes: int = 0


class RepeatGuard:
    """Asks an agent, and sees to it that each answer which it returns was worked out anew."""

    def __init__(
        self,
        setup: RunSetup,
        ask: Ask,
        spare_process: Callable[[], AbstractAsyncContextManager[Ask]],
        keep_apart: Callable[[set[int]], None] | None = None,
    ) -> None:
        """`spare_process` gives a way to ask that leaves the trials' processes as they are.

        `keep_apart` has every later repeat go to a process that has not seen it. It takes a set
        that will hold the keys of the requests which need that no longer.
        """
        self._ask = ask
        self._spare_process = spare_process
        self._keep_apart = keep_apart
        self._files = AnswerFiles(setup)
        self._histories: dict[int, _History] = {}
        # The first two requests that differ, of which one can warm up a spare process.
        self._first_requests: dict[int, Request] = {}
        self._testing = asyncio.Lock()
        self._tests = 0
        self._is_keeping_apart = False
        self._has_varied = False
        self._deterministic: set[int] = set()
        self._refusal: str | None = None

    async def answer(self, attempt: Attempt) -> Reply:
        """Return the agent's reply. Raise Unavailable if it can only come from a cache."""
        if self._refusal:
            self._refuse(self._refusal)
        request = attempt.request
        key = request.key
        if len(self._first_requests) < 2:
            self._first_requests.setdefault(key, request)
        first_step = len(attempt.steps)
        answered = await self._ask(attempt)
        if attempt.gateway.replay:
            # What an agent says to a refused call shows nothing of its caches.
            attempt.gateway.replay.require_running()
        output = answered.reply.answer.output
        if answered.may_be_set_up and len(self._first_requests) == 1:
            # Only another request, asked first, could tell that from a cache.
            answered = answered._replace(seems_cached=False)

        if attempt.steps and _has_generated(attempt, first_step):
            self._history(key).from_model.setdefault(hash(output), request)
            self._files.note_answer(key, attempt, output, is_from_model=True)
            return answered.reply
        if answered.is_repeat and key not in self._deterministic:
            may_be_cached = answered.seems_cached or self._is_keeping_apart or self._histories
            if may_be_cached and await self._caches_in_memory(request, answered):
                _drop_steps(attempt, first_step)
                return await self.answer(attempt)
        elif self._histories:
            await self._refuse_if_model_is_skipped(key, output)
        cache_file = self._files.cache_behind(key, attempt, output, answered.seems_cached)
        if cache_file:
            self._refuse(_why_cached_in(cache_file))
        if self._is_keeping_apart:
            self._count_process(key, attempt, answered.reply)
        return answered.reply

    @property
    def has_suspicions(self) -> bool:
        """Return whether even an answer that does not seem cached needs a closer look."""
        return bool(self._refusal or self._histories or self._is_keeping_apart)

    def accepts(self, request: Request, output: str, burst: Attempt) -> bool:
        """Return whether an answer that called no model, and did not seem cached, can be kept.

        It is a short form of `answer`, for a request that was sent in `burst`.
        """
        if self._refusal or self._histories or self._is_keeping_apart:
            return False
        key = request.key
        if not self._files.has_use_for(key):
            return True
        attempt = burst.part(request, burst.watch)
        cache_file = self._files.cache_behind(key, attempt, output, False)
        if cache_file:
            self._refusal = _why_cached_in(cache_file)
        return not cache_file

    def note_agent_is_ready(self) -> None:
        """Note that the agent has started, and has not been asked anything yet."""
        self._files.note_prepared()

    def close(self) -> None:
        """Remember the files in which the agent has stored answers. Its processes have ended."""
        self._files.save()

    def _history(self, key: int) -> _History:
        if key not in self._histories:
            self._histories[key] = _History()
        return self._histories[key]

    def _request_that_called_model(self, key: int, output: str) -> Request | None:
        history = self._histories.get(key)
        return history.from_model.get(hash(output)) if history else None

    async def _caches_in_memory(self, request: Request, answered: Answered) -> bool:
        """Return whether the agent is now known to cache. Its repeats are kept apart if so."""
        async with self._testing:
            if self._is_keeping_apart:
                return True
            output = answered.reply.answer.output
            is_cached = self._request_that_called_model(request.key, output) is not None
            if not is_cached and answered.seems_cached and self._tests < _MOST_TESTS:
                self._tests += 1
                is_cached = await self._test_memory(request)
            if is_cached and self._keep_apart:
                self._is_keeping_apart = True
                self._keep_apart(self._deterministic)
            return self._is_keeping_apart

    async def _test_memory(self, request: Request) -> bool:
        """Return whether a spare process sticks to one answer, and gives it with less work."""
        others = [other for key, other in self._first_requests.items() if key != request.key]
        outputs: list[str] = []
        hits: list[bool] = []
        async with self._spare_process() as ask:
            if others:
                await _probe(ask, others[0])
            for number in range(_MEMORY_PROBES):
                # Each trial has a seed of its own, and one seed may well give one answer.
                answered = await _probe(ask, replace(request, seed=request.seed ^ number))
                if answered is None:
                    # An agent that takes a lock cannot be tested, so the suspicion stands.
                    return number == 0
                outputs.append(answered.reply.answer.output)
                hits.append(answered.seems_cached)
                if len(set(outputs[_FILLING_PROBES:])) > 1 or _is_steady(outputs, hits):
                    return False
        return sum(hits) > _MEMORY_PROBES / 2

    async def _refuse_if_model_is_skipped(self, key: int, output: str) -> None:
        """Raise Unavailable if even new processes give a model's answer without calling it."""
        request = self._request_that_called_model(key, output)
        if request is None:
            return
        async with self._testing:
            if self._refusal:
                self._refuse(self._refusal)
            if self._tests == _MOST_TESTS:
                return
            self._tests += 1
            async with self._spare_process() as ask:
                for _ in range(_STORE_PROBES):
                    answered = await _probe(ask, request)
                    if answered is None or answered.reply.answer.output != output:
                        return
            self._refuse(
                "the agent repeats an answer without calling its model, from a cache that "
                f"outlives its process, so its trials are not independent; {_REMEDY}"
            )

    def _count_process(self, key: int, attempt: Attempt, reply: Reply) -> None:
        """Stop starting processes for a request whose cached answer is as good as a new one."""
        history = self._history(key)
        output = hash(reply.answer.output)
        if history.first_output is None:
            history.first_output = output
        if output != history.first_output:
            self._has_varied = True
            self._deterministic.clear()
        if attempt.latency < _QUICK_SECONDS and reply.usage == NO_USAGE and not history.from_model:
            history.processes += 1
        if history.processes >= _AGREEING_PROCESSES and not self._has_varied:
            self._deterministic.add(key)

    def _refuse(self, reason: str) -> NoReturn:
        self._refusal = reason
        raise Unavailable(reason, permanent=True)


async def _probe(ask: Ask, request: Request) -> Answered | None:
    """Ask outside any trial, at no cost. Return None if the agent fails or calls for a model."""
    model_calls: list[object] = []

    async def refuse_model(call: object) -> NoReturn:
        model_calls.append(call)
        asking.cancel()
        raise Unavailable("this request is no trial, and may call no model")

    async def ignore_step(step: Event) -> None:
        pass

    attempt = Attempt("", request, lambda _: Seams(refuse_model, ignore_step))
    asking = asyncio.ensure_future(ask(attempt))
    try:
        await asyncio.wait([asking])
        return None if model_calls else asking.result()
    except (AgentError, Unavailable):
        return None
    finally:
        asking.cancel()


def _why_cached_in(file: str) -> str:
    return (
        f"the agent answers from its cache in {file}, so its trials are not "
        f"independent and may be an older version's; {_REMEDY}"
    )


def _is_steady(outputs: list[str], hits: list[bool]) -> bool:
    """Return whether the latest answers were the same, and each took the usual work."""
    latest = outputs[-_UNCACHED_PROBES - 1 :]
    is_same = len(latest) > _UNCACHED_PROBES and len(set(latest)) == 1
    return is_same and not any(hits[-_UNCACHED_PROBES:])


def _has_generated(attempt: Attempt, first_step: int) -> bool:
    """Return whether a model wrote something in this attempt. An embedding does not count."""
    return any(
        step.kind == "model" and "embed" not in step.name and is_within(step, attempt.node)
        for step in attempt.steps[first_step:]
    )


def _drop_steps(attempt: Attempt, first_step: int) -> None:
    """Forget the steps of an answer that is not kept. In a workload, other nodes count on them."""
    if attempt.node is None:
        del attempt.steps[first_step:]
