"""The model and the processes that scorers wait for: an eval's judge, and the user's scorers."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from gatewright.compiler.plan import Eval, Target
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.executor import UnscoredTrial
from gatewright.runtime.running.runner import TrialRunner
from gatewright.runtime.setup.readiness import why_unready
from gatewright.runtime.setup.run_setup import RunSetup

if TYPE_CHECKING:
    from gatewright.runtime.worker.parent.pool import WorkerPool

_SCORER_SECONDS = 60
_MOST_FAILURES_IN_A_ROW = 10


class RunScorerServices:
    """The services of one run's scorers. The judge and the workers start when first needed."""

    def __init__(self, setup: RunSetup, eval: Eval) -> None:
        self._setup = setup
        self._judge_setup: RunSetup | None = None
        self._judge: TrialRunner | None = None
        self._failures_in_a_row = 0
        self._pool: WorkerPool | None = None
        self.judge_instructions: str | None = None
        # Why no trial can be scored, so that none should be paid for.
        self.why_hopeless: str | None = None
        if eval.judge:
            self._set_up_judge(eval.judge)

    @cached_property
    def redactor(self) -> Redactor:
        """Return what hides the run's secrets."""
        return Redactor(self._setup)

    async def ask_judge(self, messages: list[JsonValue], trial: Trial) -> Answer:
        """Return the judge's reply, and note its cost and source in the trial.

        Raises Unavailable if it cannot be called.
        """
        consulted = await self._judge_runner().consult(trial.case, trial.number, messages)
        judging = consulted.trial
        if judging.trajectory:
            trial.judge_usage = total_usage(filter(None, [trial.judge_usage, judging.usage]))
        if judging.answer is None:
            return self._without_verdict(consulted)
        if judging.source != "live" and trial.source != "stub":
            trial.source = judging.source
        self._failures_in_a_row = 0
        return judging.answer

    async def run_scorer(self, task: dict[str, Any]) -> Any:
        """Return what a user's scorer gives. `task` has the fields of a GradeTrial."""
        from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool
        from gatewright.runtime.worker.parent.tasks import GradeTrial

        if self._pool is None:
            self._pool = WorkerPool(self._setup.for_scorers(), PoolSettings(_SCORER_SECONDS))
        grading = GradeTrial(task["entrypoint"], task["settings"], task["trial"], task["case"])
        return await self._pool.call(grading)

    async def close(self) -> None:
        """End the judge's connection and the workers."""
        if self._judge:
            await self._judge.close()
        if self._pool:
            await self._pool.close()

    def _set_up_judge(self, judge: Target) -> None:
        from gatewright.runtime.scoring.scorers.judge import VERDICT_FORMAT

        self._judge_setup = self._setup.for_helper(with_response_format(judge, VERDICT_FORMAT))
        if "instructions" in judge.prompts:
            self.judge_instructions = judge.prompts["instructions"].text
        reason = why_unready(self._judge_setup)
        if reason:
            self.why_hopeless = f"the judge cannot be called: {reason}"

    def _judge_runner(self) -> TrialRunner:
        setup = self._judge_setup
        assert setup, "the compiler drops a rubric that has no judge"
        if setup.mode == "stub" and not setup.target.settings.stub:
            self.why_hopeless = "the stub cannot judge: script the judge's `stub`, or replay"
            raise Unavailable(self.why_hopeless)
        if self._judge is None:
            self._judge = TrialRunner(setup)
        return self._judge

    def _without_verdict(self, consulted: UnscoredTrial) -> Answer:
        """Return an empty answer for a judge that said nothing, and raise for one that failed."""
        self._failures_in_a_row += 1
        fault = consulted.trial.fault
        assert fault
        if fault.kind == "truncated":
            return Answer("", finish_reason="length")
        if fault.kind == "no-content":
            return Answer("")
        reason = f"the judge cannot be called: {fault.message}"
        if consulted.is_hopeless:
            self.why_hopeless = reason
        elif self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW and self._setup.mode == "live":
            self.why_hopeless = f"{reason}; once mended, `gatewright rescore` judges what was run"
        raise Unavailable(reason)


def with_response_format(model: Target, response_format: JsonValue) -> Target:
    """Return a judge or a writer that asks for its replies in this format.

    The manifest's own `response_format` wins, and null there sends none.
    """
    assert model.endpoint
    declared = model.endpoint.settings
    settings = {"response_format": response_format} | declared
    endpoint = replace(
        model.endpoint,
        settings={key: value for key, value in settings.items() if value is not None},
        is_format_optional="response_format" not in declared,
    )
    return replace(model, endpoint=endpoint)
