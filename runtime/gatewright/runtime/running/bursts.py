"""Measure the trials of an instant agent many at a time.

Such an agent answers sooner than a trial can be handed through all the layers and back. So a burst
takes its trials through each step together: asking, scoring and storing. A trial in which the agent
does anything but answer at once leaves the burst, and goes on from there in the usual way.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from gatewright.compiler.plan import Case, Eval
from gatewright.compiler.plan.triggers import has_triggers
from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.bare_trials import PlainPass, bare_trial
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.executor import UnscoredTrial
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.run_writer import RunWriter
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.running.spending import RunSpending
from gatewright.runtime.scoring.plain_grading import grade_text, has_full_marks
from gatewright.runtime.scoring.score import score_trial
from gatewright.runtime.scoring.scorers.base import ScorerServices
from gatewright.runtime.setup.run_setup import RunSetup

# A case, and the number of one of its trials.
_Wanted = tuple[Case, int]
# No bare trial reports any usage, so one stands for all.
_ANY_BARE_TRIAL = UnscoredTrial(bare_trial(case="", number=0, seed=0, output="", latency=0))


def suits_bursts(setup: RunSetup, eval: Eval, cases: Iterable[Case]) -> bool:
    """Return whether a trial of this run needs only its answer, and scorers that never wait."""
    if setup.mode == "replay" or setup.record or setup.is_incremental:
        return False
    if setup.budget.seconds or setup.budget.tokens or setup.budget.cost:
        return False
    if setup.target.attachments or setup.target.oracle_names:
        return False
    if eval.judge or eval.code or has_triggers(eval):
        return False
    return not any(case.fixture for case in cases)


@dataclass(eq=False)
class BurstMeasurer:
    """The steps of a run session, for a burst of trials."""

    runner: TrialRunner
    writer: RunWriter
    spending: RunSpending
    services: ScorerServices

    def is_wanted(self) -> bool:
        """Return whether the next trials should come in a burst."""
        return self.runner.wants_bursts() and not self.spending.why_stop

    async def measure(self, burst: list[_Wanted]) -> list[_Wanted]:
        """Run, score and store the trials. Return those that have left the burst."""
        run_seed = self.writer.run.seed
        ids = [case.id for case, _ in burst]
        requests = [
            Request(case.input, case.turns, number, trial_seed(run_seed, case.id, number))
            for case, number in burst
        ]
        asked = zip(burst, requests, strict=True)
        left: list[_Wanted] = []
        async for answers in self.runner.run_burst(ids, requests):
            trials = []
            passes: list[PlainPass] = []
            for answer, ((case, number), request) in zip(answers, asked, strict=False):
                if answer is None:
                    left.append((case, number))
                    continue
                output, latency = answer
                grade, version = grade_text(output, case)
                if grade and has_full_marks(grade):
                    reason = grade.reason
                    passes.append((case, number, request.seed, output, latency, reason, version))
                else:
                    trial = bare_trial(case.id, number, request.seed, output, latency)
                    trials.append(await self._scored(trial, case, grade))
            if passes or trials:
                await self._store(passes, trials)
        return left

    async def _scored(self, trial: Trial, case: Case, known_grade: Grade | None = None) -> Trial:
        await score_trial(trial, case, self.services, lambda _: known_grade)
        return trial

    async def _store(self, passes: list[PlainPass], trials: list[Trial]) -> None:
        if passes and not self.writer.try_adding_passes(passes):
            for case, number, seed, output, latency, *_ in passes:
                trial = bare_trial(case.id, number, seed, output, latency)
                trials.append(await self._scored(trial, case))
        if trials:
            self.writer.add_bare(trials)
        self.spending.count_trial(_ANY_BARE_TRIAL)
        self.spending.stop(self.writer.why_mixed)
