"""The user's side of a dialogue: lines from declared paths, or from a model that has a goal."""

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import cast

from pydantic import JsonValue

from gatewright.compiler.plan import conversation
from gatewright.runtime.contract.reasoning import own_words, verbatim_exchange
from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.interface.seams import Unavailable, Usage
from gatewright.runtime.matching.dialogue_paths import find_position
from gatewright.runtime.records.trial import Answer, Exchange
from gatewright.runtime.targets.joining import join_replies
from gatewright.spec.dialogues import Dialogue

_DONE = "[DONE]"
_GIVE_UP = "[GIVE UP]"
_USER_PROMPT = f"""You play a user who is talking to an assistant. Write only your next message \
to it, briefly, as that user would. Never do the assistant's work, and tell only what you are asked.
Once your goal is reached, reply with just {_DONE}. If it cannot be, reply with just {_GIVE_UP}.

Your goal: """

# Returns the agent's reply to a request, and the number of steps that it took.
AskAgent = Callable[[Request], Awaitable[tuple[Reply, int]]]
# Returns the reply of the model that plays the user. It takes the messages for that model, and the
# same with everyone's thoughts left in, which is how release 0.1.0 recorded them.
AskUser = Callable[[list[JsonValue], list[JsonValue]], Awaitable[Answer]]


@dataclass
class DialoguePlayer:
    """Plays one dialogue with an agent. What was said stays here if the agent breaks down."""

    dialogue: Dialogue
    ask_agent: AskAgent
    ask_user: AskUser
    # The eval's own instructions for the model that plays the user.
    instructions: str | None
    exchanges: list[Exchange] = field(default_factory=list)
    # What the agent spent in each exchange.
    usage: list[Usage] = field(default_factory=list)
    # The last line of the model that plays the user, as it came, if thoughts were cut from it.
    _user_verbatim: str | None = field(default=None, init=False)

    async def run(self, opening: Request) -> Reply:
        """Play to the end. Return the last reply, with what the agent used and cited in all."""
        request = opening
        if request.input is None:
            request = replace(request, input=await self._opening_line())
        replies = []
        while True:
            reply, steps = await self.ask_agent(request)
            replies.append(reply)
            history = conversation(request.turns, request.input)
            self._record(history[-1], reply, steps)

            line = await self._next_line()
            if line is None:
                return join_replies(reply.answer, replies)
            answer: JsonValue = {"role": "assistant", "content": own_words(reply.answer)}
            turns = [*history, *cast(list[JsonValue], reply.said), answer]
            request = replace(
                request, input=line, turns=turns, turn=len(replies), memory=reply.memory
            )

    def _record(self, user_message: JsonValue, reply: Reply, steps: int) -> None:
        content = cast(dict[str, JsonValue], user_message).get("content")
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        exchange = Exchange(text, reply.answer.output, steps, reply.answer.used)
        exchange.verbatim = reply.answer.verbatim
        exchange.user_verbatim = self._user_verbatim
        self.exchanges.append(exchange)
        self.usage.append(reply.usage)

    async def _opening_line(self) -> str:
        line = await self._ask_user_model()
        if not line or _DONE in line or _GIVE_UP in line:
            raise Unavailable("the user's model ended the dialogue before it began")
        return line

    async def _next_line(self) -> str | None:
        """Return what the user says next, or None if the dialogue is over."""
        if self.dialogue.paths:
            return find_position(self.dialogue, self.exchanges).next_line
        line = await self._ask_user_model()
        if _GIVE_UP in line:
            self.exchanges[-1].ending = "gave-up"
            return None
        if _DONE in line:
            self.exchanges[-1].ending = "done"
            return None
        if len(self.exchanges) >= self.dialogue.max_turns:
            return None
        return line

    async def _ask_user_model(self) -> str:
        messages = self._messages_for_user(self.exchanges)
        with_thoughts = self._messages_for_user(map(verbatim_exchange, self.exchanges))
        line = await self.ask_user(messages, with_thoughts)
        self._user_verbatim = line.verbatim and line.verbatim.strip()
        return line.output.strip()

    def _messages_for_user(self, exchanges: Iterable[Exchange]) -> list[JsonValue]:
        paragraphs = [
            f"{_USER_PROMPT}{self.dialogue.goal}",
            self.dialogue.persona,
            self.instructions,
        ]
        messages: list[JsonValue] = [
            {"role": "system", "content": "\n\n".join(filter(None, paragraphs))},
            {"role": "user", "content": "Hello. How can I help?"},
        ]
        # The roles are swapped: to this model, the user's lines are its own.
        for exchange in exchanges:
            messages.append({"role": "assistant", "content": exchange.user})
            messages.append({"role": "user", "content": exchange.output or "(no reply)"})
        return messages
