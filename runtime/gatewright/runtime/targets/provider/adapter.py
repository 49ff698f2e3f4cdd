"""The `provider` adapter, whose agent is its model in a loop with its tools."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from gatewright.runtime.contract.messages import INPUT_PLACEHOLDER, opening_messages
from gatewright.runtime.contract.reasoning import require_answer, set_reasoning_apart
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.tool_faults import MET_A_FAULT_KEY, Fault, fault_of
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Completion, Event
from gatewright.runtime.records.trial import Answer, Used
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.provider.model_loop import ModelLoop
from gatewright.runtime.targets.provider.skills import Skills, with_skills_on_call
from gatewright.runtime.targets.provider.toolbox import Toolbox
from gatewright.runtime.traces.reasoning_tags import join_thoughts


class _Offer(NamedTuple):
    """The skills that a model may call for, and the prompt that has the others."""

    skills: Skills
    system_prompt: str


class ProviderAdapter:
    """The adapter of agents that are only a model, prompts, skills and tools."""

    def __init__(self, setup: RunSetup) -> None:
        target = setup.target
        self._target = target
        self._toolbox = Toolbox(setup)
        self._for_tasks = _Offer(Skills(target), target.system_prompt)
        user_prompt = target.prompts.get("user")
        self._template = user_prompt.text if user_prompt else INPUT_PLACEHOLDER

    async def answer(self, attempt: Attempt) -> Reply:
        skills, system_prompt = self._for_triggers if attempt.request.trigger else self._for_tasks
        messages = opening_messages(attempt.request, system_prompt, self._template)
        opening_length = len(messages)
        loop = ModelLoop(self._target, self._toolbox, skills, attempt)
        completion = await loop.run(messages)

        answer = _answer_in(completion, join_thoughts(loop.thoughts))
        answer.used = self._surfaces_used(skills, loop.tool_steps)
        faults = attempt.request.tool_faults
        if faults:
            answer.metadata = {MET_A_FAULT_KEY: _met_a_fault(loop.tool_steps, faults)}
        # `said` is for the next turn of a dialogue to build on.
        return Reply(answer, completion.tool_calls, said=messages[opening_length:])

    async def close(self) -> None:
        await self._toolbox.close()

    @cached_property
    def _for_triggers(self) -> _Offer:
        """Return the skills as a coding agent offers them, since a preloaded one has no trigger."""
        target = with_skills_on_call(self._target)
        skills = Skills(target)
        return _Offer(skills, f"{target.system_prompt}\n\n{skills.menu}".strip())

    def _surfaces_used(self, skills: Skills, tool_steps: Sequence[Event]) -> Used | None:
        used = Used(
            skills=skills.names_used_in(tool_steps),
            mcps=self._toolbox.servers_used_in(tool_steps),
            prompts=[name for name in ("system", "user") if name in self._target.prompts],
        )
        return used if used.skills or used.mcps or used.prompts else None


def _answer_in(completion: Completion, reasoning: str) -> Answer:
    text = completion.content or completion.refusal or ""
    finish_reason = "refusal" if completion.refusal else completion.finish_reason
    answer = Answer(text, finish_reason=finish_reason, reasoning=reasoning or None)
    set_reasoning_apart(answer)
    if answer.reasoning is not None:
        require_answer(answer, has_calls=bool(completion.tool_calls))
    if not (text or completion.tool_calls):
        _check_empty_reply(completion)
    return answer


def _check_empty_reply(completion: Completion) -> None:
    """Raise AgentError unless the model did mean to say nothing."""
    if completion.finish_reason == "length":
        raise AgentError("truncated", "the reply was truncated before any text: see `max_tokens`")
    if completion.content is None or completion.finish_reason == "content_filter":
        message = f"the model returned no content (finish reason: {completion.finish_reason})"
        raise AgentError("no-content", message)


def _met_a_fault(tool_steps: Sequence[Event], faults: Sequence[Fault]) -> bool:
    """Return whether a fault took effect. A text is not added to a call that fails by itself."""
    for step in tool_steps:
        fault = fault_of(faults, step.name)
        if fault and (fault["error"] or not step.error):
            return True
    return False
