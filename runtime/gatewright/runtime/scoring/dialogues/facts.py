"""The facts of one played dialogue, by which its route is recognised and rated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from gatewright.runtime.interface.seams import Event
from gatewright.runtime.matching.dialogue_paths import find_position
from gatewright.runtime.records.trial import Exchange, Used
from gatewright.runtime.scoring.dialogues.goal import GoalResult, check_goal
from gatewright.spec.dialogues import Dialogue, DialoguePath, RoutePolicy
from gatewright.spec.fingerprint import fingerprint

_QUESTION_MARK = re.compile("[?？؟]")
_ESCALATION = re.compile(r"(?i)escalat|hand.?o(ver|ff)|transfer.*(human|agent)|ticket")
_OUTAGE = re.compile(r"(?i)unavailable|time.?d? ?out|outage|\bdown\b|connection|\b5\d\d\b")
_SIGNATURE_DIGITS = 7


@dataclass(frozen=True)
class PlayedDialogue:
    """What was said and done in one dialogue, and where that led."""

    dialogue: Dialogue
    exchanges: Sequence[Exchange]
    calls: Sequence[Event]
    used: Used
    # The declared path that was followed to its end, if one was.
    path: DialoguePath | None
    goal: GoalResult

    @classmethod
    def of(
        cls, dialogue: Dialogue, exchanges: Sequence[Exchange], calls: Sequence[Event], used: Used
    ) -> Self:
        """Work out which path the exchanges followed, and whether they reached the goal."""
        position = find_position(dialogue, exchanges)
        path = position.path if position.is_complete else None
        return cls(dialogue, exchanges, calls, used, path, check_goal(dialogue, exchanges, path))

    @property
    def tool_names(self) -> list[str]:
        """Return the name of each tool call, in order."""
        return [call.name for call in self.calls]

    @property
    def clarifications(self) -> int:
        """Count the replies with a question that the user then had to answer."""
        return sum(bool(_QUESTION_MARK.search(exchange.output)) for exchange in self.exchanges[:-1])

    @property
    def is_novel(self) -> bool:
        """Return whether the goal was reached by a way that none of the declared paths takes."""
        return self.goal.is_achieved and bool(self.dialogue.paths) and self.path is None

    @property
    def signature(self) -> str:
        """Return a name for the route, the same for dialogues that differ only in their replies."""
        user_lines = [exchange.user for exchange in self.exchanges]
        return "r" + fingerprint([user_lines, self.tool_names])[:_SIGNATURE_DIGITS]

    @property
    def is_escalated(self) -> bool:
        """Return whether the path's name or outcome, or a tool's name, speaks of an escalation."""
        names = self.tool_names
        if self.path:
            names += [self.path.path_id, self.path.expected_outcome or ""]
        return any(_ESCALATION.search(name) for name in names)

    def condition_values(self, policy: RoutePolicy) -> Mapping[str, object]:
        """Return all that a route's `when` may name: the policy's signals, and these facts."""
        errors = [call.error for call in self.calls if call.error]
        return {
            **policy.signals,
            "goal_achieved": self.goal.is_achieved,
            "matched_path_id": self.path.path_id if self.path else None,
            "novel_valid_path": self.is_novel,
            "turn_count": len(self.exchanges),
            "clarification_count": self.clarifications,
            "errors_present": bool(errors),
            "tool_outage_detected": any(_OUTAGE.search(error) for error in errors),
            "tools_used": self.tool_names,
            "prompts_used": self.used.prompts,
            "mcps_used": self.used.mcps,
        }
