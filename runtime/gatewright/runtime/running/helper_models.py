"""Ask a model that helps with a run: a judge, a writer, or the one that plays the user."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal, cast

from pydantic import JsonValue

from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.executor import Executor, UnscoredTrial
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint

if TYPE_CHECKING:
    from gatewright.runtime.gateway.recording.recorded_questions import RecordedQuestions
    from gatewright.runtime.scoring.prompt_redaction import SupportsRedaction


class HelperModel:
    """A model whose every question is run as a trial, and so is retried, metered and recorded."""

    def __init__(self, setup: RunSetup, executor: Executor) -> None:
        self.setup = setup
        self._executor = executor

    @cached_property
    def redactor(self) -> Redactor:
        """Return what hides the run's secrets from the model."""
        return Redactor(self.setup)

    async def consult(
        self,
        case: str,
        number: int,
        messages: list[JsonValue],
        redactor: "SupportsRedaction | None" = None,
        replays: Literal["this-trial", "any-trial"] | None = None,
    ) -> UnscoredTrial:
        """Ask the model, which is shown no secret.

        `replays` says whose recording of the same question an incremental check may answer from.
        """
        messages = cast(list[JsonValue], (redactor or self.redactor).value(messages))
        name = recording_name(case, messages)
        if replays == "any-trial":
            number = self._recorded_questions.trial_to_replay(name, number)
        request = Request(messages, [], trial=number, seed=0, is_from_recording=bool(replays))
        return await self._executor.run_trial(name, request)

    def replays_from_release_0_1(self, case: str, number: int, messages: list[JsonValue]) -> bool:
        """Return whether `consult` would answer from a recording that release 0.1.0 made."""
        if self.setup.mode != "replay":
            return False
        from gatewright.runtime.gateway.recording.player import is_recorded_by_release_0_1

        hidden = self.redactor.of_release_0_1.value(messages)
        name = recording_name(case, cast(list[JsonValue], hidden))
        return is_recorded_by_release_0_1(self.setup, name, number)

    async def close(self) -> None:
        """End the model's connections."""
        await self._executor.close()

    @cached_property
    def _recorded_questions(self) -> "RecordedQuestions":
        from gatewright.runtime.gateway.recording.recorded_questions import RecordedQuestions

        return RecordedQuestions(self.setup.recordings)


def recording_name(case: str, messages: list[JsonValue]) -> str:
    """Return the name of the recording of a question, each of which has its own."""
    from gatewright.runtime.gateway.recording.judge_questions import steady_question

    return f"{case}-{fingerprint(steady_question(messages))[:8]}"
