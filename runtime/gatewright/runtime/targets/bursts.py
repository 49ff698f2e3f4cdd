"""Ask an instant Python agent for many trials at once, without an attempt for each.

A burst has one attempt, which belongs to the request that ends it: the last, or the first in which
the agent does anything but answer at once. All before that have only a text and a latency.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from gatewright.runtime.contract.reading import read_reply
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.agent_caches.repeats import RepeatGuard
from gatewright.runtime.traces.reasoning_tags import may_have_reasoning, split_reasoning
from gatewright.runtime.worker.parent.bursts import AnswerAll, EarlyAnswer
from gatewright.runtime.worker.parent.pool import WorkerPool
from gatewright.runtime.worker.parent.tasks import AgentResult, AnswerRequest
from gatewright.runtime.worker.parent.worker import WorkerJob

# How long the answers of a burst may wait for its end, before they are scored and stored.
_LONGEST_WAIT_SECONDS = 0.02

Connect = Callable[[Attempt], Seams]
# The text that the agent gave, and its latency.
BareAnswer = tuple[str, float]


class AgentBursts:
    """The bursts of one agent, and the jobs that they have left to its adapter."""

    def __init__(self, pool: WorkerPool, guard: RepeatGuard) -> None:
        self._pool = pool
        self._guard = guard
        self._was_last_answer_bare = False
        # By case and trial.
        self._left: dict[tuple[str, int], WorkerJob] = {}

    def are_wanted(self) -> bool:
        """Return whether the agent has lately given bare answers, and at once."""
        is_instant = self._pool.is_bursting and self._was_last_answer_bare
        return is_instant and not self._guard.has_suspicions

    def note_result(self, attempt: Attempt, result: AgentResult) -> None:
        """Note how the agent answered outside a burst."""
        may_be_bare = self._pool.is_bursting and not result.is_from_framework
        self._was_last_answer_bare = (
            may_be_bare and _is_untouched(attempt) and _bare_text(result.value) is not None
        )

    async def ask(
        self, cases: Sequence[str], requests: Sequence[Request], connect: Connect
    ) -> AsyncIterator[list[BareAnswer | None]]:
        """Yield what becomes of the requests, in order and as it comes.

        None stands for a trial that must be run in the usual way. If the agent has been asked
        already, that goes on with `left_attempt`, and asks nothing twice.
        """
        task = AnswerAll(requests)

        def turn_to_open_request(attempt: Attempt) -> Attempt:
            attempt.case = cases[len(task.early_answers)]
            attempt.request = requests[len(task.early_answers)]
            return attempt

        attempt = Attempt(cases[0], requests[0], lambda own: connect(turn_to_open_request(own)))
        job = self._pool.submit(task, attempt)
        taken = 0
        has_ended = False
        try:
            while not has_ended:
                await asyncio.wait([job.done], timeout=_LONGEST_WAIT_SECONDS)
                has_ended = job.done.done()
                early = task.early_answers[taken:]
                answers = self._read(cases[taken:], requests[taken:], early, attempt, connect)
                taken += len(early)
                if has_ended:
                    turn_to_open_request(attempt).connect = connect
                    answers.append(self._read_last(job, task))
                    answers += [None] * (len(requests) - taken - 1)
                yield answers
        finally:
            if not has_ended:
                job.cancel()

    def left_attempt(self, case: str, trial: int) -> Attempt | None:
        """Return the attempt at a trial that a burst has left unfinished, if there is one."""
        job = self._left.get((case, trial))
        return job.attempt if job else None

    def take_left_job(self, attempt: Attempt) -> WorkerJob | None:
        """Return the ended job of such an attempt, and forget it."""
        return self._left.pop((attempt.case, attempt.request.trial), None)

    def close(self) -> None:
        """Drop the jobs of a run that has stopped before it took them."""
        for job in self._left.values():
            job.cancel()

    def _read(
        self,
        cases: Sequence[str],
        requests: Sequence[Request],
        early: list[EarlyAnswer],
        burst: Attempt,
        connect: Connect,
    ) -> list[BareAnswer | None]:
        answers: list[BareAnswer | None] = []
        for case, request, (value, latency, is_repeat) in zip(cases, requests, early, strict=False):
            text = _bare_text(value)
            if text is not None and self._guard.accepts(request, text, burst):
                answers.append((text, latency))
                continue
            done = {"value": value, "latency": latency, "instant": True}
            attempt = Attempt(case, request, connect)
            attempt.watch.restart(burst.watch.elapsed)
            job = WorkerJob(AnswerRequest(request, False), attempt, asyncio.Future())
            job.finish((done | {"repeat": True}) if is_repeat else done)
            self._left[case, request.trial] = job
            answers.append(None)
        if early:
            self._pool.count_instant(len(early), sum(latency for _, latency, _ in early))
        return answers

    def _read_last(self, job: WorkerJob, task: AnswerAll) -> BareAnswer | None:
        attempt = job.attempt
        done = job.done.result() if job.has_answer else {}
        if "instant" in done and task.is_plain_result(done) and _is_untouched(attempt):
            text = _bare_text(done["value"])
            if text is not None and self._guard.accepts(attempt.request, text, attempt):
                return text, done["latency"]
        self._left[attempt.case, attempt.request.trial] = job
        return None


def _bare_text(value: object) -> str | None:
    """Return the output of what an agent returned, if that is all that it holds."""
    if isinstance(value, str):
        has_thoughts = may_have_reasoning(value) and split_reasoning(value).reasoning is not None
        return None if has_thoughts else value
    if not (isinstance(value, dict) and len(value) == 1):
        return None
    try:
        reply = read_reply(value)
    except AgentError:
        return None
    return reply.answer.output if reply == Reply(Answer(reply.answer.output)) else None


def _is_untouched(attempt: Attempt) -> bool:
    """Return whether the agent has called no model, reported no step and printed nothing."""
    # The watcher comes with the seams.
    return attempt.gateway.watcher is None and not attempt.log
