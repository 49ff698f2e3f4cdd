"""Take an agent through a case's dialogue, with each turn as a part of one attempt."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.targets.dialogues.playing import AskUser, DialoguePlayer
from gatewright.spec.dialogues import Dialogue


class DialogueTurns:
    """The turns of one attempt at a dialogue. `ask_agent` gets the reply to a single turn."""

    def __init__(self, attempt: Attempt, ask_agent: Callable[[Attempt], Awaitable[Reply]]) -> None:
        self._attempt = attempt
        self._ask_agent = ask_agent
        self._agent_seconds = 0.0

    async def play(self, dialogue: Dialogue, ask_user: AskUser, instructions: str | None) -> Reply:
        """Return the last reply. `ask_user` and its `instructions` are for a modelled user."""
        attempt = self._attempt
        play = DialoguePlayer(dialogue, self._take_turn, ask_user, instructions)
        attempt.exchanges = play.exchanges
        try:
            reply = await play.run(attempt.request)
            return replace(reply, usage=total_usage(play.usage))
        finally:
            # Only the agent's own time counts.
            attempt.watch.restart(self._agent_seconds)
            attempt.latency = self._agent_seconds

    async def _take_turn(self, request: Request) -> tuple[Reply, int]:
        """Return the agent's reply to one turn, and the number of steps that it took."""
        attempt = self._attempt
        turn = attempt.part(request, attempt.watch)
        earlier_steps = len(attempt.steps)
        attempt.watch.restart()
        try:
            reply = await self._ask_agent(turn)
        finally:
            attempt.log += turn.log
            if turn.visits:
                attempt.visits = (attempt.visits or []) + turn.visits
            self._agent_seconds += turn.seconds
        notes = attempt.gateway
        notes.note_cut(reply.answer)
        if notes.watcher and notes.failures:
            notes.watcher.end_turn()
            notes.failures.end_turn()
        return reply, len(attempt.steps) - earlier_steps
