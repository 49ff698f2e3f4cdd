"""Ask the Project's writer, outside any run. Its calls are retried and metered like any other's."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.helpers import asking_for
from gatewright.runtime.running.runner import Runner
from gatewright.runtime.scoring.scorers.judge import unwrapped
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.budget import Budget
from gatewright.spec.gate import Mode

M = TypeVar("M", bound=BaseModel)

_ATTEMPTS = 2


def ask_writer(
    plan: Plan, questions: Sequence[tuple[str, str]], shape: type[M], mode: Mode
) -> list[M | str]:
    """Each question is a role and a text. Gives each reply, or why there is none."""
    writer = plan.writer
    assert writer
    schema: JsonValue = {"name": shape.__name__.lower(), "schema": shape.model_json_schema()}
    writer = asking_for(writer, {"type": "json_schema", "json_schema": schema})
    told = "".join(f"\n{prompt.text}" for prompt in writer.prompts.values())
    load_env_files(plan.env_files)
    budget = Budget().over(plan.budget)
    setup = RunSetup(
        writer, plan.root, mode, plan.root, False, budget, plan.secrets, plan.env_files
    )
    redactor = Redactor(setup)

    async def ask(runner: Runner, lanes: asyncio.Semaphore, role: str, text: str) -> M | str:
        messages: list[JsonValue] = [
            {"role": "system", "content": role + told},
            {"role": "user", "content": text},
        ]
        for number in range(_ATTEMPTS):
            async with lanes:
                trial = (await runner.consult("writer", number, messages)).trial
            if trial.answer is None:
                return redactor.text(f"the writer failed: {trial.reasons[0]}")
            try:
                return shape.model_validate_json(unwrapped(redactor.text(trial.answer.output)))
            except ValidationError:
                if trial.answer.finish_reason == "length":
                    return "the writer's reply was truncated; raise its `max_tokens`"
        return "the writer's reply could not be read"

    async def ask_all() -> list[M | str]:
        runner, lanes = Runner(setup), asyncio.Semaphore(setup.lanes)
        try:
            return await asyncio.gather(*(ask(runner, lanes, *each) for each in questions))
        finally:
            await runner.close()

    return asyncio.run(ask_all())
