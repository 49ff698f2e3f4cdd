"""Ask the Project's writer, outside any run. Its calls are retried and metered like any other's."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.helper_models import HelperModel
from gatewright.runtime.running.runner import open_helper
from gatewright.runtime.running.scorer_services import with_response_format
from gatewright.runtime.scoring.judge_replies import unwrap_reply
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget
from gatewright.spec.models import Mode

_ReplyT = TypeVar("_ReplyT", bound=BaseModel)

# How often a question is asked while its replies cannot be read.
_MOST_TRIES = 2


def ask_writer(
    plan: Plan, questions: Sequence[tuple[str, str]], shape: type[_ReplyT], mode: Mode
) -> list[_ReplyT | str]:
    """Return the reply to each question, or a text that says why there is none.

    A question is a system prompt and a user's message. `shape` is the record that a reply must be.
    """
    assert plan.writer
    schema: JsonValue = {"name": shape.__name__.lower(), "schema": shape.model_json_schema()}
    writer = with_response_format(plan.writer, {"type": "json_schema", "json_schema": schema})
    load_env_files(plan.env_files)
    budget = Budget().over(plan.budget)
    setup = replace(RunSetup.outside_a_run(plan, writer), mode=mode, budget=budget)
    return asyncio.run(_ask_all(setup, questions, shape))


async def _ask_all(
    setup: RunSetup, questions: Sequence[tuple[str, str]], shape: type[_ReplyT]
) -> list[_ReplyT | str]:
    writer = open_helper(setup)
    consultation = _Consultation(setup, writer, shape)
    try:
        return await asyncio.gather(*(consultation.ask(role, text) for role, text in questions))
    finally:
        await writer.close()


class _Consultation(Generic[_ReplyT]):
    """The questions to one writer, of which as many are in flight as it has lanes."""

    def __init__(self, setup: RunSetup, writer: HelperModel, shape: type[_ReplyT]) -> None:
        self._writer = writer
        self._shape = shape
        self._lanes = asyncio.Semaphore(setup.lanes)
        self._redactor = Redactor(setup)
        self._instructions = "".join(f"\n{prompt.text}" for prompt in setup.target.prompts.values())

    async def ask(self, role: str, text: str) -> _ReplyT | str:
        messages: list[JsonValue] = [
            {"role": "system", "content": role + self._instructions},
            {"role": "user", "content": text},
        ]
        for number in range(_MOST_TRIES):
            async with self._lanes:
                consulted = await self._writer.consult("writer", number, messages)
            answer = consulted.trial.answer
            if answer is None:
                return self._redactor.text(f"the writer failed: {consulted.trial.reasons[0]}")
            try:
                return self._shape.model_validate_json(
                    unwrap_reply(self._redactor.text(answer.output))
                )
            except ValidationError:
                if answer.finish_reason == "length":
                    return "the writer's reply was truncated; raise its `max_tokens`"
        return "the writer's reply could not be read"
