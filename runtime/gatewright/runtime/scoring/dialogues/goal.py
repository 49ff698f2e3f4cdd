"""The decision whether a dialogue reached its goal."""

from collections.abc import Sequence
from typing import NamedTuple

from gatewright.runtime.matching.dialogue_paths import affirms, find_position, planned_turns
from gatewright.runtime.matching.phrases import ProseText
from gatewright.runtime.records.trial import Exchange
from gatewright.runtime.scoring.quoting import quote, quote_all
from gatewright.spec.base import as_list
from gatewright.spec.dialogues import Dialogue, DialoguePath

# A shorter phrase would be found in a reply by chance.
_MIN_SUCCESS_PHRASE_CHARACTERS = 4


class GoalResult(NamedTuple):
    """Whether a dialogue reached its goal, and how that is known."""

    is_achieved: bool
    reason: str


def check_goal(
    dialogue: Dialogue, exchanges: Sequence[Exchange], completed_path: DialoguePath | None
) -> GoalResult:
    """Decide whether the goal was reached. `completed_path` is one that was followed to its end."""
    if completed_path:
        return _goal_on_path(dialogue, completed_path, exchanges[-1].output)
    if dialogue.paths:
        return _goal_off_paths(dialogue, exchanges)
    return _goal_with_simulated_user(dialogue, exchanges)


def success_phrases_in(reply: str, owner: Dialogue | DialoguePath) -> list[str]:
    """Return the success criteria and the outcome of a dialogue or path that the reply states."""
    outcome = owner.goal if isinstance(owner, Dialogue) else owner.expected_outcome
    return [
        phrase
        for phrase in as_list(owner.success_criteria) + as_list(outcome)
        if len(phrase.strip()) >= _MIN_SUCCESS_PHRASE_CHARACTERS and _states(reply, phrase)
    ]


def _goal_on_path(dialogue: Dialogue, path: DialoguePath, last_reply: str) -> GoalResult:
    """Accept a completed path. The criteria count only where it accepts any last reply."""
    criteria = as_list(dialogue.success_criteria) + as_list(path.success_criteria)
    needs_a_criterion = bool(criteria) and not planned_turns(path)[-1].accepted
    if needs_a_criterion and not any(_states(last_reply, criterion) for criterion in criteria):
        return GoalResult(False, f"the last reply lacks {quote_all(criteria, ' or ')}")
    return GoalResult(True, f"followed the path `{path.path_id}`")


def _goal_off_paths(dialogue: Dialogue, exchanges: Sequence[Exchange]) -> GoalResult:
    """Accept a dialogue that left its paths only if its last reply states a success."""
    owners: list[Dialogue | DialoguePath] = [dialogue, *dialogue.paths]
    for owner in owners:
        phrases = success_phrases_in(exchanges[-1].output, owner)
        if phrases:
            return GoalResult(True, f"reached {quote(phrases[0])}")

    reason = f"reply {len(exchanges)} fits no path"
    expected = _expected_last_replies(dialogue, exchanges)
    if expected:
        reason += f"; expected {quote_all(expected, ' or ')}"
    return GoalResult(False, reason)


def _expected_last_replies(dialogue: Dialogue, exchanges: Sequence[Exchange]) -> list[str]:
    """Return the replies that would have kept to the path that fitted until the last exchange."""
    earlier = exchanges[:-1]
    path = find_position(dialogue, earlier).path
    remaining = planned_turns(path)[len(earlier) :] if path else []
    return remaining[0].accepted if remaining else []


def _goal_with_simulated_user(dialogue: Dialogue, exchanges: Sequence[Exchange]) -> GoalResult:
    """Look for each criterion in any reply. With none, trust the model that played the user."""
    ending = exchanges[-1].ending
    if ending == "gave-up":
        return GoalResult(False, "the user gave up")
    criteria = as_list(dialogue.success_criteria)
    missing = []
    for criterion in criteria:
        if not any(_states(exchange.output, criterion) for exchange in exchanges):
            missing.append(criterion)
    if missing:
        return GoalResult(False, f"no reply has {quote_all(missing)}")
    if criteria or ending == "done":
        return GoalResult(True, "reached the goal")
    return GoalResult(False, "the turns ran out (`max_turns`)")


def _states(reply: str, phrase: str) -> bool:
    """Return whether the reply has the phrase, and does not deny it."""
    return ProseText(reply).has(phrase) and affirms(reply, phrase)
