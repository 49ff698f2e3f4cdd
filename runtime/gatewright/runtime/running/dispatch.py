"""Hand out trials, score them as they come back, and stop when no more should be run."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Protocol

from gatewright.compiler.plan import Case
from gatewright.runtime.gateway.budget import Spending
from gatewright.runtime.interface.seams import Event, Unavailable, Usage
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.helpers import Helpers
from gatewright.runtime.running.runner import UnscoredTrial, not_run
from gatewright.runtime.running.trial_cache import TrialCache
from gatewright.runtime.scoring.score import score
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.base import Oracle, Request
from gatewright.spec.budget import Budget

# After this many trials in a row have used up their retries, the service is taken to be down.
_MOST_OUTAGES_IN_A_ROW = 20
_MOST_SPARE_LANES = 60
_OF_CONVERSATIONS = ("dialogue", "per_turn")


class Executor(Protocol):
    """Where trials run. It is never shown a check."""

    async def lanes(self) -> int:
        """How many trials to keep in flight."""

    async def trial(self, case: str, request: Request) -> UnscoredTrial: ...

    async def close(self) -> None: ...


class Dispatcher:
    def __init__(
        self,
        make_executor: Callable[[], Executor],
        stock: TrialCache,
        helpers: Helpers,
        seed: int,
        setup: RunSetup,
    ) -> None:
        budget, self._oracle = setup.budget, setup.target.oracle
        self._make_executor, self._stock, self._seed = make_executor, stock, seed
        self._executor: Executor | None = None
        self._seconds, self._started = budget.seconds, time.monotonic()
        self._outages_in_a_row, self._wants_more = 0, False
        self._helpers = helpers
        self._why_stop = stock.why_incomplete or helpers.why_hopeless
        # A budget is for all three together.
        self._spending = Spending(budget)
        self.spent = {who: Spending(Budget()) for who in ("agent", "judge", "user")}
        self.reused = 0
        # Why trials were left unrun, if any was.
        self.stopped: str | None = None

    async def run(
        self, work: Iterable[tuple[Case, int]], on_trial: Callable[[Trial], None]
    ) -> None:
        """Run each (case, trial number), handing every trial over as it ends."""
        pending, spare = iter(work), 0

        async def lane(is_spare: bool) -> None:
            nonlocal spare
            for case, number in pending:
                trial = self._stock.take(case, number) if self._stock.runs else None
                self.reused += trial is not None
                trial = trial or await self._trial(case, number)
                # A stored answer has lost its secrets, so its old scores are the truer ones.
                is_scored = trial.score is not None and trial.fingerprint == case.fingerprint
                if not is_scored or self._stock.scorers_changed or trial.why_unseen:
                    trial.judge_usage = None
                    await score(trial, case, self._helpers)
                    if trial.judge_usage or self._helpers.why_hopeless:
                        self._after_judging(trial)
                on_trial(trial)
                if self._wants_more and spare < _MOST_SPARE_LANES:
                    spare += 1
                    lanes.create_task(lane(True))
                elif is_spare and not self._wants_more:
                    spare -= 1
                    return

        if not self._why_stop:
            self._executor = self._executor or self._make_executor()
        count = await self._executor.lanes() if self._executor else 1
        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(count):
                    lanes.create_task(lane(False))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def close(self) -> None:
        await self._helpers.close()
        if self._executor:
            await self._executor.close()

    def _after_judging(self, trial: Trial) -> None:
        if trial.judge_usage:
            self._pay("judge", trial.judge_usage, trial)
        if reason := self._helpers.why_hopeless:
            self._why_stop = self._why_stop or reason

    def _pay(self, who: str, usage: Usage, trial: Trial) -> None:
        # Recorded traces cost nothing, but a judge of them does.
        if trial.source != "replayed" or (who == "judge" and self._helpers.is_live):
            self.spent[who].add(usage)
            self._spending.add(usage)
            self._why_stop = self._why_stop or self._spending.why_stop()

    async def _trial(self, case: Case, number: int) -> Trial:
        digest = sha256(f"{self._seed}/{number}/{case.id}".encode()).digest()
        request = Request(
            case.input, case.turns, number, int.from_bytes(digest[:4]) >> 1, case.setting
        )
        if self._oracle:
            grade = partial(self._grade, case, number) if self._oracle != ["case_id"] else None
            request.oracle = Oracle(case.id, grade)
        tried = None
        if self._executor and not self._why_stop:
            run = self._in_time if self._seconds else self._executor.trial
            tried = await run(case.id, request)
        if tried is None:
            self.stopped = self._why_stop
            return not_run(case.id, request, self._why_stop or "")

        trial, self._wants_more = tried.trial, tried.wants_more
        if trial.answer or trial.usage.tokens:
            self._pay("agent", trial.usage, trial)
        if trial.user_usage:
            self._pay("user", trial.user_usage, trial)
        if trial.fault and trial.status == "unknown":
            self._outages_in_a_row += 1
            if tried.is_hopeless or self._outages_in_a_row >= _MOST_OUTAGES_IN_A_ROW:
                self._why_stop = self.stopped = trial.fault.message
        else:
            self._outages_in_a_row = 0
        return trial

    async def _grade(
        self, case: Case, number: int, answer: Answer, steps: list[Event]
    ) -> tuple[float, bool]:
        """A reply within a workload, by the checks that need no finished conversation."""
        checks = tuple(check for check in case.checks if check.scorer not in _OF_CONVERSATIONS)
        if not any(check.weight for check in checks):
            raise Unavailable("`prior_score` needs a check that applies to a single reply")
        trial = Trial(case.id, number, 0, "live", "unknown", answer=answer, trajectory=steps)
        await score(trial, case._replace(checks=checks), self._helpers)
        self._after_judging(trial)
        if trial.score is None:
            raise Unavailable(f"`prior_score` is unknown: {trial.reasons[0]}")
        return trial.score, trial.status == "passed"

    async def _in_time(self, case: str, request: Request) -> UnscoredTrial | None:
        assert self._seconds and self._executor
        if (left := self._started + self._seconds - time.monotonic()) > 0:
            # Not `wait_for`, which in Python 3.11 can swallow a Ctrl-C.
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    return await self._executor.trial(case, request)
        self._why_stop = f"the budget for time is used up: {self._seconds:g} s"
        return None
