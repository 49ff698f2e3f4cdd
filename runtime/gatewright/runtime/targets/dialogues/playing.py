"""Play the user: along declared paths, or with a model that has a goal."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import cast

from pydantic import JsonValue

from gatewright.compiler.resolving.cases import conversation
from gatewright.runtime.interface.seams import Unavailable, Usage
from gatewright.runtime.records.trial import Exchange
from gatewright.runtime.targets.base import Reply, Request
from gatewright.runtime.targets.dialogues.following import follow
from gatewright.runtime.targets.replies import joined
from gatewright.spec.dialogues import Dialogue

DONE, GIVE_UP = "[DONE]", "[GIVE UP]"
_ROLE = f"""You play a user who is talking to an assistant. Write only your next message to it, \
briefly, as that user would. Never do the assistant's work, and tell only what you are asked.
Once your goal is reached, reply with just {DONE}. If it cannot be, reply with just {GIVE_UP}.

Your goal: """

# Gives the agent's reply to a request, and the number of steps that it took.
AskAgent = Callable[[Request], Awaitable[tuple[Reply, int]]]
# Gives the user model's reply to messages.
AskUser = Callable[[list[JsonValue]], Awaitable[str]]


@dataclass
class Play:
    """One dialogue. What was said stays here if the agent breaks down."""

    dialogue: Dialogue
    ask_agent: AskAgent
    ask_user: AskUser
    instructions: str | None
    exchanges: list[Exchange] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)

    async def run(self, opening: Request) -> Reply:
        """The last reply, with what the agent used and cited in all of them."""
        first = await self._opening() if opening.input is None else opening.input
        request, replies = replace(opening, input=first), []
        while True:
            reply, steps = await self.ask_agent(request)
            history = conversation(request.turns, request.input)
            said = cast(dict[str, JsonValue], history[-1]).get("content")
            text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
            self.exchanges.append(Exchange(text, reply.answer.output, steps, reply.answer.used))
            self.usage.append(reply.usage)
            replies.append(reply)
            if (line := await self._next_line()) is None:
                return joined(reply.answer, replies)
            answered: JsonValue = {"role": "assistant", "content": reply.answer.output}
            turns = [*history, *cast(list[JsonValue], reply.said), answered]
            request = replace(
                request, input=line, turns=turns, turn=len(replies), memory=reply.memory
            )

    async def _opening(self) -> str:
        line = await self._modelled_line()
        if not line or DONE in line or GIVE_UP in line:
            raise Unavailable("the user's model ended the dialogue before it began")
        return line

    async def _next_line(self) -> str | None:
        if self.dialogue.paths:
            return follow(self.dialogue, [(e.user, e.output) for e in self.exchanges]).next_line
        line = await self._modelled_line()
        if DONE in line or GIVE_UP in line:
            self.exchanges[-1].ending = "gave-up" if GIVE_UP in line else "done"
            return None
        return line if len(self.exchanges) < self.dialogue.max_turns else None

    async def _modelled_line(self) -> str:
        told = filter(
            None, [f"{_ROLE}{self.dialogue.goal}", self.dialogue.persona, self.instructions]
        )
        messages: list[JsonValue] = [
            {"role": "system", "content": "\n\n".join(told)},
            {"role": "user", "content": "Hello. How can I help?"},
        ]
        # To the model, the user's lines are its own.
        for each in self.exchanges:
            messages.append({"role": "assistant", "content": each.user})
            messages.append({"role": "user", "content": each.output or "(no reply)"})
        return (await self.ask_user(messages)).strip()
