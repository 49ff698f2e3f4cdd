"""Keep the model calls that a service makes after its reply out of the next trial.

A call says only which process it came from. So a trial keeps its process for a moment after the
reply, and the calls of a background task still count for it.
"""

import asyncio
import re
import time
from collections import deque
from typing import NamedTuple, NoReturn

from pydantic import JsonValue

from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.server.in_flight import end_model_calls
from gatewright.runtime.interface.seams import Completion, Unavailable
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.service import texts_in

_SHORT_WAIT_SECONDS = 0.1
_LONG_WAIT_SECONDS = 1
_WAIT_FOR_BACKGROUND_WORK_SECONDS = 3
_LONGEST_WAIT_SECONDS = 10
# A wait is this much longer than the longest delay that has been seen.
_MARGIN = 1.5
# This many different requests get a long wait, to see whether the service needs it.
_REQUESTS_WATCHED = 8
_MOST_LATE_CALLS = 10
_BACKGROUND_WORK = re.compile(
    r"BackgroundTask|Scheduler\b|\b(?:Thread|Timer|create_task|ensure_future|call_later"
    r"|call_on_close|submit|setTimeout)\("
)
# A shorter text may be in any prompt by chance.
_SHORTEST_TELLING_TEXT = 8
_INPUTS_REMEMBERED = 64
_MESSAGE_KEYS = ("messages", "input", "contents")
_PROMPT_ROLES = ("system", "developer")


class _EarlierInput(NamedTuple):
    text: str
    answered_at: float


class EarlierInputs:
    """What one process was last asked, by which a call that is not the present trial's is known."""

    def __init__(self) -> None:
        self._inputs: deque[_EarlierInput] = deque(maxlen=_INPUTS_REMEMBERED)

    def note_answered(self, request: Request) -> None:
        """Remember a request to which the process has just replied."""
        for text in _folded_texts(request.input):
            if len(text) >= _SHORTEST_TELLING_TEXT:
                self._inputs.appendleft(_EarlierInput(text, time.monotonic()))

    def delay_of(self, call: ModelRequest, request: Request) -> float | None:
        """Return how late a call is, if it quotes an earlier input and not the present one."""
        sent = "\n".join(_folded_texts(_conversation_in(call)))
        if any(text in sent for text in _folded_texts(request.input)):
            return None
        own = "\n".join(_folded_texts([request.input, *request.turns]))
        for earlier in self._inputs:
            if earlier.text in sent and earlier.text not in own:
                return time.monotonic() - earlier.answered_at
        return None


class LateCalls:
    """What one run has shown of a service's background work."""

    def __init__(self, setup: RunSetup) -> None:
        # Whether a call has come too late for its trial, so that no process may be used again.
        self.has_strays = False
        sources = read_sources(setup.target, setup.root).values()
        self._code_has_background_work = any(map(_BACKGROUND_WORK.search, sources))
        # The seconds of silence that every trial waits for.
        self._least_wait = 0.0
        # The requests whose long wait is over. Until then, their repeats need one too.
        self._watched: set[int] = set()

    async def wait_for(self, attempt: Attempt) -> None:
        """Return once the service has made no call for a while, after its reply to the attempt."""
        await end_model_calls(attempt, has_answered=True)
        if _count_calls(attempt):
            self._least_wait = max(self._least_wait, _SHORT_WAIT_SECONDS)
        seconds = self._watching_seconds(attempt.request)
        for _ in range(_MOST_LATE_CALLS):
            delay = await _delay_of_next_call(attempt, max(seconds, self._least_wait))
            if delay is None:
                break
            self._allow_for(delay)
            await end_model_calls(attempt, has_answered=True)
        else:
            self.has_strays = True
        if seconds:
            self._watched.add(attempt.request.key)

    def without_strays(
        self, attempt: Attempt, earlier: EarlierInputs, strays: list[ModelRequest]
    ) -> Attempt:
        """Return the part of an attempt that gets its calls. Earlier trials' go to `strays`."""

        async def send(call: ModelRequest) -> Completion:
            delay = earlier.delay_of(call, attempt.request)
            if delay is None:
                return await attempt.seams.model(call)
            strays.append(call)
            self._refuse_stray(call, delay)

        return attempt.part(attempt.request, attempt.watch, lambda seams: Seams(send, seams.hook))

    def between_trials(self) -> Attempt:
        """Return the attempt that gets the calls of an idle process, and refuses them."""
        idle_since = time.monotonic()
        waited = max(self._least_wait, _WAIT_FOR_BACKGROUND_WORK_SECONDS)

        async def refuse(call: object) -> NoReturn:
            self._refuse_stray(call, waited + time.monotonic() - idle_since)

        return Attempt("", Request(None, [], 0, 0), lambda _: Seams(refuse, refuse))

    def _refuse_stray(self, call: object, delay: float) -> NoReturn:
        self.has_strays = True
        # Only a call that offers tools can break a check, and so is worth a longer wait.
        if isinstance(call, ModelRequest) and call.body.get("tools"):
            self._allow_for(delay)
        raise Unavailable("the trial that this call belongs to is over")

    def _allow_for(self, delay: float) -> None:
        seconds = max(self._least_wait, _LONG_WAIT_SECONDS, delay * _MARGIN)
        self._least_wait = min(seconds, _LONGEST_WAIT_SECONDS)

    def _watching_seconds(self, request: Request) -> float:
        """Return how long to wait, to find out whether this request leads to late calls."""
        if request.key in self._watched:
            return 0
        is_early = len(self._watched) < _REQUESTS_WATCHED
        if self._code_has_background_work:
            return _WAIT_FOR_BACKGROUND_WORK_SECONDS if is_early else _LONG_WAIT_SECONDS
        return _LONG_WAIT_SECONDS if is_early else 0


async def _delay_of_next_call(attempt: Attempt, seconds: float) -> float | None:
    """Return the time until the service calls a model, or None if it does not within `seconds`."""
    calls = _count_calls(attempt)
    began = time.monotonic()
    while time.monotonic() - began < seconds:
        await asyncio.sleep(_SHORT_WAIT_SECONDS)
        if attempt.in_flight or _count_calls(attempt) > calls:
            return time.monotonic() - began
    return None


def _count_calls(attempt: Attempt) -> int:
    return sum(step.kind == "model" and is_within(step, attempt.node) for step in attempt.steps)


def _conversation_in(call: ModelRequest) -> JsonValue:
    """Return a call's messages without its instructions, whose examples may quote any case."""
    sent: JsonValue = next((call.body[key] for key in _MESSAGE_KEYS if key in call.body), None)
    if not isinstance(sent, list):
        return sent
    return [
        each for each in sent if not (isinstance(each, dict) and each.get("role") in _PROMPT_ROLES)
    ]


def _folded_texts(value: JsonValue) -> list[str]:
    return [text.strip().casefold() for text in texts_in(value) if text.strip()]
