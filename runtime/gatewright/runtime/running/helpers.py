"""The model and the processes that scorers wait for: an eval's judge, and its own scorers."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import JsonValue

from gatewright.compiler.plan import Eval, Target
from gatewright.runtime.gateway.meter import total
from gatewright.runtime.interface.seams import Seams, Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.running.runner import Runner, helper_setup, why_unready
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.base import Call, Request
from gatewright.spec.agent import AgentManifest

if TYPE_CHECKING:
    from gatewright.runtime.worker.host import Host

_SCORER_SECONDS = 60
_MOST_FAILURES_IN_A_ROW = 10


class Helpers:
    """Each starts when it is first needed."""

    def __init__(self, setup: RunSetup, eval: Eval) -> None:
        self._setup, self.is_live = setup, setup.mode == "live"
        self._judging = eval.judge and helper_setup(setup, _asking_for_verdicts(eval.judge))
        self._judge: Runner | None = None
        self._host: Host | None = None
        self._failures_in_a_row = 0
        told = eval.judge and eval.judge.prompts.get("instructions")
        self.judge_instructions = told.text if told else None
        # Why no trial can be scored, so that none should be paid for.
        unready = self._judging and why_unready(self._judging)
        self.why_hopeless = f"the judge cannot be called: {unready}" if unready else None

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self._setup)

    async def ask_judge(self, messages: list[JsonValue], trial: Trial) -> Answer:
        assert self._judging, "the compiler drops a rubric that has no judge"
        if self._judging.mode == "stub" and not self._judging.target.settings.stub:
            self.why_hopeless = "the stub cannot judge: script the judge's `stub`, or replay"
            raise Unavailable(self.why_hopeless)
        self._judge = self._judge or Runner(self._judging)
        asked, is_hopeless, _ = await self._judge.consult(trial.case, trial.number, messages)
        if asked.trajectory:
            trial.judge_usage = total(filter(None, [trial.judge_usage, asked.usage]))
        if asked.source != "live" and trial.source != "stub" and asked.answer:
            trial.source = asked.source
        self._failures_in_a_row = 0 if asked.answer else self._failures_in_a_row + 1
        if asked.answer:
            return asked.answer
        assert asked.fault
        if asked.fault.kind in ("truncated", "no-content"):
            return Answer("", finish_reason="length" if asked.fault.kind == "truncated" else None)
        reason = f"the judge cannot be called: {asked.fault.message}"
        if is_hopeless:
            self.why_hopeless = reason
        elif self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW and self.is_live:
            self.why_hopeless = f"{reason}; once mended, `gatewright rescore` judges what was run"
        raise Unavailable(reason)

    async def run_scorer(self, task: dict[str, JsonValue]) -> Any:
        from gatewright.runtime.worker.host import Host

        self._host = self._host or Host(
            replace(self._setup, target=scorer_target()), _SCORER_SECONDS
        )
        return await self._host.run(
            task, Call(Request(None, [], 0, 0), Stopwatch(), lambda: NO_SEAMS)
        )

    async def close(self) -> None:
        for each in (self._judge, self._host):
            if each:
                await each.close()


def scorer_target() -> Target:
    """Scorers run with none of the agent's settings. The Host puts in its own entry point."""
    return Target.bare(AgentManifest(kind="Agent", id="scorer", adapter="python", entrypoint="a:b"))


def asking_for(helper: Target, response_format: JsonValue) -> Target:
    """The manifest's own `response_format` wins, and null there sends none."""
    assert helper.endpoint
    settings = {"response_format": response_format} | helper.endpoint.settings
    kept: dict[str, JsonValue] = {
        key: value for key, value in settings.items() if value is not None
    }
    is_optional = "response_format" not in helper.endpoint.settings
    endpoint = replace(helper.endpoint, settings=kept, is_format_optional=is_optional)
    return replace(helper, endpoint=endpoint)


def _asking_for_verdicts(judge: Target) -> Target:
    from gatewright.runtime.scoring.scorers.judge import VERDICT_FORMAT

    return asking_for(judge, VERDICT_FORMAT)


async def _no_model(request: object) -> NoReturn:
    raise Unavailable("a scorer's client must name its own base URL; or use a `rubric`")


NO_SEAMS = Seams(_no_model, _no_model)
