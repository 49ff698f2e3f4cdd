"""Measure the trials of an instant agent many at a time.

Such an agent answers sooner than a trial can be handed through all the layers and back. So a burst
takes its trials through each step together: asking, scoring and storing. A trial in which the agent
does anything but answer at once leaves the burst, and goes on from there in the usual way.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from gatewright.compiler.plan import Case, Eval
from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.run_writer import RunWriter
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.setup.run_setup import RunSetup

# A case, and the number of one of its trials.
_Wanted = tuple[Case, int]


def suits_bursts(setup: RunSetup, eval: Eval, cases: Iterable[Case]) -> bool:
    """Return whether a trial of this run needs only its answer, and scorers that never wait."""
    if setup.mode == "replay" or setup.record or setup.is_incremental:
        return False
    if setup.budget.seconds or setup.budget.tokens or setup.budget.cost:
        return False
    if setup.target.attachments or eval.judge or eval.code:
        return False
    return not any(case.fixture for case in cases)


@dataclass(eq=False)
class BurstMeasurer:
    """The steps of a run session, for a burst of trials."""

    runner: TrialRunner
    writer: RunWriter
    spending: RunSpending
    request_for: Callable[[Case, int], Request]
    score: Callable[[Trial, Case], Awaitable[None]]

    def is_wanted(self) -> bool:
        """Return whether the next trials should come in a burst."""
        return self.runner.wants_bursts() and not self.spending.why_stop

    async def measure(self, burst: list[_Wanted]) -> list[_Wanted]:
        """Run, score and store the trials. Return those that have left the burst."""
        requests = [(case.id, self.request_for(case, number)) for case, number in burst]
        ended = await self.runner.run_burst(requests)
        trials = []
        left = []
        for (case, number), unscored in zip(burst, ended, strict=True):
            if unscored is None:
                left.append((case, number))
                continue
            self.spending.count_trial(unscored)
            await self.score(unscored.trial, case)
            trials.append(unscored.trial)
        self.writer.add_all(trials)
        self.spending.stop(self.writer.why_mixed)
        return left
