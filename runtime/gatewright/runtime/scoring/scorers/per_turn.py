"""The scorer for what the agent did in single turns of a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gatewright.compiler.plan import Case, conversation
from gatewright.runtime.contract.reading import read_tool_call
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    as_json,
    describe,
)
from gatewright.runtime.matching.phrases import searchable
from gatewright.runtime.records.trial import Answer, Exchange, Trial
from gatewright.runtime.scoring.quoting import quote_all, quote_names
from gatewright.runtime.scoring.scorers.base import DeferredGrade, Scorer, ScorerServices
from gatewright.runtime.traces.content import text_of


@dataclass
class _TurnActivity:
    """What the agent said and used in reply to one user message."""

    reply: str = ""
    tools: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PerTurn(Scorer):
    """Passes if each listed turn is as expected. The value is the share of turns that are."""

    # Each has the keys of a `TurnCheck`.
    expectations: list[dict[str, Any]]
    is_literal: bool = False
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> DeferredGrade:
        # The earlier turns are in the case, which only a deferred grade is given.
        return partial(self._grade_turns, answer, trial)

    async def _grade_turns(
        self, answer: Answer, trial: Trial, services: ScorerServices, case: Case
    ) -> Grade:
        turns = _earlier_turns(trial, case) + _played_turns(answer, trial)
        breaches: dict[int, list[Mismatch]] = {}
        for expected in self.expectations:
            found = _turn_breaches(expected, turns, self.is_literal)
            breaches.setdefault(expected["turn"], []).extend(found)

        parts = {}
        for number, turn_breaches in breaches.items():
            outcome = ", and ".join(breach.about for breach in turn_breaches) or "is as expected"
            parts[f"turn_{number}"] = Grade.of(not turn_breaches, f"turn {number} {outcome}")
        mismatches = [
            replace(breach, about=f"turn {number} {breach.about}")
            for number, turn_breaches in breaches.items()
            for breach in turn_breaches
        ]
        failures = sum(not part.passed for part in parts.values())
        reason = describe(mismatches) or "every turn is as expected"
        return Grade(1 - failures / len(parts), not failures, reason, parts, mismatches=mismatches)


def _earlier_turns(trial: Trial, case: Case) -> list[_TurnActivity]:
    """Return the turns of the case's history that came before those of the trial."""
    turns: list[_TurnActivity] = []
    messages: list[Any] = conversation(case.turns, case.input)
    for message in messages:
        if message["role"] == "user":
            turns.append(_TurnActivity())
        elif message["role"] == "assistant" and turns:
            calls = message.get("tool_calls") or ()
            turns[-1].tools.extend(read_tool_call(call).name for call in calls)
            turns[-1].reply = text_of(message.get("content"))

    is_dialogue = case.fixture and case.fixture.dialogue
    if trial.exchanges and not is_dialogue:
        # The exchanges are those of a recorded trace, which has the whole conversation in it.
        return []
    # The last user message is the one that the trial answers.
    return turns[:-1]


def _played_turns(answer: Answer, trial: Trial) -> list[_TurnActivity]:
    steps = trial.trajectory or []
    exchanges = trial.exchanges or [Exchange("", answer.output, len(steps), answer.used)]
    turns = []
    start = 0
    for exchange in exchanges:
        end = start + exchange.steps
        calls = [trial.as_call(step) for step in steps[start:end]]
        tools = [call.name for call in calls if call]
        skills = exchange.used.skills if exchange.used else []
        turns.append(_TurnActivity(exchange.output, tools, skills))
        start = end
    return turns


def _turn_breaches(
    expected: dict[str, Any], turns: Sequence[_TurnActivity], is_literal: bool
) -> list[Mismatch]:
    if expected["turn"] >= len(turns):
        return [Mismatch(f"never came: the last is turn {len(turns) - 1}")]
    turn = turns[expected["turn"]]
    breaches = []
    for key, used in (("tools", turn.tools), ("skills", turn.skills)):
        missing = [name for name in expected.get(key, ()) if name not in used]
        if missing:
            breaches.append(Mismatch(f"did not use {quote_all(missing)}", actual=quote_names(used)))
    phrases = expected.get("contains")
    if phrases and not any(map(searchable(turn.reply, is_literal).has_answer, phrases)):
        lack = f"lacks {quote_all(phrases, ' or ')}"
        breaches.append(Mismatch(lack, actual=as_json(turn.reply)))
    return breaches
