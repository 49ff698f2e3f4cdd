"""The model that plays the user of dialogues."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.runtime.contract.replay_request import hidden_values_of
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import Answer
from gatewright.runtime.running.helper_models import HelperModel, recording_name
from gatewright.runtime.running.replaying import count_users_calls
from gatewright.runtime.setup.readiness import why_unready

if TYPE_CHECKING:
    from gatewright.runtime.scoring.prompt_redaction import SupportsRedaction


class SimulatedUser:
    """The user of all a runner's dialogues that have no paths."""

    def __init__(self, model: HelperModel) -> None:
        self._model = model
        # Why the model cannot be called, if so.
        self.why_unready = why_unready(model.setup)

    async def next_line(
        self, attempt: Attempt, messages: list[JsonValue], with_thoughts: list[JsonValue]
    ) -> Answer:
        """Return what the user says next in an attempt, and count its usage there."""
        if self._model.replays_from_release_0_1(attempt.case, attempt.request.trial, with_thoughts):
            messages = with_thoughts
        redactor = self._redactor_for(attempt, messages)
        progress = attempt.gateway.replay
        is_replayed = progress and attempt.request.is_from_recording and not progress.was_restarted
        consulted = await self._model.consult(
            attempt.case,
            attempt.request.trial,
            messages,
            redactor,
            "this-trial" if is_replayed else None,
        )
        trial = consulted.trial
        if progress:
            count_users_calls(progress, trial)
            progress.require_running()
        if trial.trajectory:
            attempt.user_usage = total_usage(filter(None, [attempt.user_usage, trial.usage]))
        if trial.answer is None:
            reason = f"the model that plays the user failed: {'; '.join(trial.reasons)}"
            attempt.gateway.outage = Unavailable(reason, permanent=consulted.is_hopeless)
            raise attempt.gateway.outage
        if trial.source != "live" and not progress:
            attempt.gateway.source = trial.source
        attempt.gateway.note_cut(trial.answer)
        return trial.answer

    async def close(self) -> None:
        """End the model's connections."""
        await self._model.close()

    def _redactor_for(self, attempt: Attempt, messages: list[JsonValue]) -> "SupportsRedaction":
        """Return what hides a dialogue's secrets from this model, the same on every machine."""
        from gatewright.runtime.gateway.recording.origins import texts_of_request
        from gatewright.runtime.scoring.prompt_redaction import redactor_for_user

        setup = self._model.setup
        request = attempt.request
        if self._model.replays_from_release_0_1(attempt.case, request.trial, messages):
            return self._model.redactor.of_release_0_1
        replayed = attempt.gateway.hidden.values if attempt.gateway.hidden else []
        values = [*hidden_values_of(request), *replayed]
        make_redactor = partial(
            redactor_for_user, self._model.redactor, values, texts_of_request(request)
        )
        prompt_redactor = make_redactor(is_replayed=False)
        if setup.mode != "replay" or setup.record:
            return prompt_redactor
        name = recording_name(attempt.case, prompt_redactor.value(messages))
        is_recorded = recording_file(setup.recordings, name, request.trial).exists()
        return prompt_redactor if is_recorded else make_redactor(is_replayed=True)
