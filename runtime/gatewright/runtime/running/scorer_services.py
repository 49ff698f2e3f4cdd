"""The model and the processes that scorers wait for: an eval's judge, and the user's scorers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.interface.seams import Unavailable, Usage
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.executor import UnscoredTrial
from gatewright.runtime.running.helper_models import HelperModel
from gatewright.runtime.running.replaying import count_judges_calls
from gatewright.runtime.running.runner import open_helper
from gatewright.runtime.setup.readiness import why_unready
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.traces.reasoning_tags import split_reasoning

if TYPE_CHECKING:
    from gatewright.runtime.scoring.prompt_redaction import PromptRedactor, SupportsRedaction
    from gatewright.runtime.worker.parent.pool import WorkerPool

_SCORER_SECONDS = 60
_MOST_FAILURES_IN_A_ROW = 10
_TOKENS_TO_THINK = 8000


class RunScorerServices:
    """The services of one run's scorers. The workers start when first needed."""

    def __init__(self, setup: RunSetup, eval: Eval) -> None:
        self._setup = setup
        self._judge_setup: RunSetup | None = None
        # The judge, by whether it has room to think.
        self._judges: dict[bool, HelperModel] = {}
        self._failures_in_a_row = 0
        # The workers of each entry point. Those that run under one interpreter share theirs.
        self._pools: dict[str, WorkerPool] = {}
        self._pools_by_interpreter: dict[Interpreter, WorkerPool] = {}
        self.judge_instructions: str | None = None
        # Why no trial can be scored, so that none should be paid for.
        self.why_hopeless: str | None = None
        # In an incremental check: whether a recorded verdict may stand, and who counts a live one.
        self.replays_judge = setup.is_incremental
        self.on_live_verdict: Callable[[Usage], None] = lambda usage: None
        if eval.judge:
            self._set_up_judge(eval.judge)

    @cached_property
    def redactor(self) -> Redactor:
        """Return what hides the run's secrets."""
        return Redactor(self._setup)

    def load_judge(self) -> None:
        """Load a live judge's SDK now. Later, it would add a second to the trials in flight."""
        setup = self._judge_setup
        if setup and setup.can_call_live and setup.mode != "stub":
            self._judge(with_room_to_think=False)

    def judge_redactor(self, trial: Trial, case: Case) -> "PromptRedactor":
        """Return what hides a trial's secrets from the judge."""
        from gatewright.runtime.scoring.prompt_redaction import redactor_for_judge

        is_replayed = self._setup.mode == "replay" and not (
            self._setup.record or self._setup.is_incremental
        )
        instructions = self.judge_instructions or ""
        return redactor_for_judge(self.redactor, trial, case, instructions, is_replayed=is_replayed)

    async def ask_judge(
        self,
        messages: list[JsonValue],
        trial: Trial,
        redactor: "SupportsRedaction",
        *,
        with_room_to_think: bool = False,
    ) -> Answer:
        """Return the judge's reply, and note its cost and source in the trial.

        `with_room_to_think` raises its limit on tokens. Raises Unavailable if it cannot be called.
        """
        if with_room_to_think and self.was_judged_by_release_0_1(messages, trial):
            with_room_to_think = False
        judge = self._judge(with_room_to_think)
        consulted = await judge.consult(
            trial.case,
            trial.number,
            messages,
            redactor,
            "any-trial" if self.replays_judge else None,
        )
        judging = consulted.trial
        if judging.trajectory:
            trial.judge_usage = total_usage(filter(None, [trial.judge_usage, judging.usage]))
        if judging.replay:
            count_judges_calls(trial, judging)
            if judging.replay.live_calls and judging.trajectory:
                self.on_live_verdict(judging.usage)
        if judging.answer is None:
            return self._without_verdict(consulted)
        if judging.source != "live" and trial.source != "stub" and not judging.replay:
            trial.source = judging.source
        self._failures_in_a_row = 0
        return judging.answer

    def was_judged_by_release_0_1(self, messages: list[JsonValue], trial: Trial) -> bool:
        """Return whether the run replays a reply to these messages that release 0.1.0 recorded."""
        judge = self._judge(with_room_to_think=False)
        return judge.replays_from_release_0_1(trial.case, trial.number, messages)

    async def run_scorer(self, task: dict[str, Any]) -> Any:
        """Return what a user's scorer gives. `task` has the fields of a GradeTrial."""
        from gatewright.runtime.worker.parent.tasks import GradeTrial

        grading = GradeTrial(task["entrypoint"], task["settings"], task["trial"], task["case"])
        return await self._pool_for(grading.entrypoint).call(grading)

    async def close(self) -> None:
        """End the judge's connection and the workers."""
        for judge in self._judges.values():
            await judge.close()
        for pool in self._pools_by_interpreter.values():
            await pool.close()

    def _pool_for(self, entrypoint: str) -> "WorkerPool":
        if entrypoint not in self._pools:
            from gatewright.runtime.worker.parent.placing import setup_for_scorer
            from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool

            setup = setup_for_scorer(self._setup, entrypoint)
            pool = WorkerPool(setup, PoolSettings(_SCORER_SECONDS))
            self._pools[entrypoint] = self._pools_by_interpreter.setdefault(setup.interpreter, pool)
        return self._pools[entrypoint]

    def _set_up_judge(self, judge: Target) -> None:
        from gatewright.runtime.scoring.scorers.judge import VERDICT_FORMAT

        self._judge_setup = self._setup.for_helper(with_response_format(judge, VERDICT_FORMAT))
        if "instructions" in judge.prompts:
            self.judge_instructions = judge.prompts["instructions"].text
        if self._setup.is_incremental:
            # It goes live where it is asked otherwise, and needs its key only then.
            self._judge_setup = replace(self._judge_setup, mode="live")
            return
        reason = why_unready(self._judge_setup)
        if reason:
            self.why_hopeless = f"the judge cannot be called: {reason}"

    def _judge(self, with_room_to_think: bool) -> HelperModel:
        setup = self._judge_setup
        assert setup, "no rubric is run without a judge"
        if setup.mode == "stub" and not setup.target.settings.stub:
            self.why_hopeless = "the stub cannot judge: script the judge's `stub`, or replay"
            raise Unavailable(self.why_hopeless)
        if with_room_to_think not in self._judges:
            if with_room_to_think:
                setup = replace(setup, target=_with_room_to_think(setup.target))
            self._judges[with_room_to_think] = open_helper(setup)
        return self._judges[with_room_to_think]

    def _without_verdict(self, consulted: UnscoredTrial) -> Answer:
        """Return an empty answer for a judge that said nothing, and raise for one that failed."""
        self._failures_in_a_row += 1
        fault = consulted.trial.fault
        assert fault
        if fault.kind in ("truncated", "no-content"):
            silence = Answer("", finish_reason="length" if fault.kind == "truncated" else None)
            if fault.reasoning and split_reasoning(fault.reasoning).reasoning is not None:
                silence.verbatim = fault.reasoning
            return silence
        reason = f"the judge cannot be called: {fault.message}"
        replay = consulted.trial.replay
        if replay and not replay.live_calls and self._setup.mode == "replay":
            # It has no key, which the other trials of this replay may not need.
            raise Unavailable(reason)
        if consulted.is_hopeless:
            self.why_hopeless = reason
        elif self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW and self._setup.mode == "live":
            self.why_hopeless = f"{reason}; once mended, `gatewright rescore` judges what was run"
        raise Unavailable(reason)


def _with_room_to_think(judge: Target) -> Target:
    """Return the judge with tokens for its thoughts on top of any limit that it declares."""
    assert judge.endpoint
    settings = dict(judge.endpoint.settings)
    for key in ("max_tokens", "max_completion_tokens"):
        limit = settings.get(key)
        if isinstance(limit, int):
            settings[key] = limit + _TOKENS_TO_THINK
    return replace(judge, endpoint=replace(judge.endpoint, settings=settings))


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
