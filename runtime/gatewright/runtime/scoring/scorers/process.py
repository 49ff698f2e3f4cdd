"""Scorers for which surfaces the agent used, in what order, and in which turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gatewright.compiler.plan import Case
from gatewright.compiler.resolving.cases import conversation
from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.records.trial import Answer, Exchange, Trial, Used
from gatewright.runtime.scoring.scorers.base import Deferred, Grade, Services, quote
from gatewright.runtime.targets.replies import read_tool_call
from gatewright.runtime.traces.messages import text_of
from gatewright.spec.near_misses import as_identifier


@dataclass(frozen=True)
class Process:
    rules: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        outcomes = list(self._outcomes(answer, trial))
        broken = [each for each in outcomes if each]
        reason = "; ".join(broken) or "kept to every rule"
        return Grade(1 - len(broken) / len(outcomes), not broken, reason)

    def _outcomes(self, answer: Answer, trial: Trial) -> Iterator[str | None]:
        """For each rule, how it was broken."""
        used, events = answer.used or Used(), trial.trajectory or []
        own = [f"{event.kind}:{event.name}" for event in events]
        # Prompts come before any step. When the rest were used, only a `trace` can tell.
        steps = answer.trace or [*(f"prompt:{name}" for name in used.prompts), *own]
        seen = {kind: getattr(used, kind) for kind in ("skills", "plugins", "mcps", "prompts")}
        listed = [f"{kind[:-1]}:{name}" for kind, names in seen.items() for name in names]
        seen |= {
            "tools": trial.called_tools,
            "steps": [*steps, *own, *listed, *(f"tool:{name}" for name in trial.called_tools)],
        }
        for kind, _, name in (step.partition(":") for step in answer.trace or ()):
            seen[f"{kind}s"] = [*seen.get(f"{kind}s", ()), name]
        for key, wanted in self.rules.items():
            rule, _, kind = key.partition("_")
            if key == "max_steps":
                yield (
                    f"took {len(events)} steps, of {wanted} allowed"
                    if len(events) > wanted
                    else None
                )
            elif key == "order":
                in_order = [_spelt_alike(_step(name, steps)) for name in wanted]
                yield _disorder(in_order, [*map(_spelt_alike, steps)])
            else:
                for name in wanted:
                    is_used = (_step(name, seen[kind]) if kind == "steps" else name) in seen[kind]
                    if kind == "steps" and name.startswith("delegate:"):
                        is_used |= as_identifier(name.removeprefix("delegate:")) in trial.handoffs
                    how = "used the forbidden" if is_used else "did not use the"
                    yield (
                        None
                        if is_used == (rule == "required")
                        else f"{how} {kind[:-1]} {quote([name])}"
                    )


def _step(name: str, steps: Sequence[str]) -> str:
    """A tool needs no kind before its name, which may itself hold a colon."""
    is_tool = f"tool:{name}" in steps or (":" not in name and name not in steps)
    return f"tool:{name}" if is_tool else name


def _spelt_alike(step: str) -> str:
    """A hand-off to `Refund Agent` is seen in traffic as one to `refund_agent`."""
    kind, _, name = step.partition(":")
    return f"{kind}:{as_identifier(name)}" if kind == "delegate" else step


def _disorder(wanted: Sequence[str], steps: Sequence[str]) -> str | None:
    rest = iter(steps)
    for index, step in enumerate(wanted):
        if step not in rest:
            after = f" after {quote(wanted[index - 1 : index])}" if index else ""
            return f"did not take {quote([step])}{after}"
    return None


@dataclass(frozen=True)
class _TurnActivity:
    reply: str
    tools: list[str]
    skills: list[str]


@dataclass(frozen=True)
class PerTurn:
    expected: list[dict[str, Any]]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Deferred:
        async def with_history(services: Services, case: Case) -> Grade:
            turns, broken = [*_turns(answer, trial, case)], dict[int, list[str]]()
            for each in self.expected:
                broken.setdefault(each["turn"], []).extend(_breaches(each, turns))
            parts = {
                f"turn_{number}": Grade.of(
                    not how, f"turn {number} " + (", and ".join(how) or "is as expected")
                )
                for number, how in broken.items()
            }
            failed = [part.reason for part in parts.values() if not part.passed]
            reason = "; ".join(failed) or "every turn is as expected"
            return Grade(1 - len(failed) / len(parts), not failed, reason, parts)

        return with_history


def _turns(answer: Answer, trial: Trial, case: Case) -> Iterator[_TurnActivity]:
    """Those of the case's history, and then those that were played."""
    events = trial.trajectory or []
    played = trial.exchanges or [Exchange("", answer.output, len(events), answer.used)]
    history: list[_TurnActivity] = []
    messages: list[Any] = conversation(case.turns, case.input)
    for message in messages:
        if message["role"] == "user":
            history.append(_TurnActivity("", [], []))
        elif message["role"] == "assistant" and history:
            names = [read_tool_call(call).name for call in message.get("tool_calls") or ()]
            history[-1] = _TurnActivity(
                text_of(message.get("content")), history[-1].tools + names, []
            )
    # A recorded trace has the whole conversation in it.
    is_whole = trial.exchanges and not (case.setting and case.setting.dialogue)
    yield from [] if is_whole else history[:-1]
    rest = iter(events)
    for each in played:
        tools = [call.name for event in islice(rest, each.steps) if (call := trial.as_call(event))]
        yield _TurnActivity(each.output, tools, each.used.skills if each.used else [])


def _breaches(expected: dict[str, Any], turns: Sequence[_TurnActivity]) -> Iterator[str]:
    if expected["turn"] >= len(turns):
        yield f"never came: the last is turn {len(turns) - 1}"
        return
    turn = turns[expected["turn"]]
    for kind, used in (("tools", turn.tools), ("skills", turn.skills)):
        if lacking := [name for name in expected.get(kind, ()) if name not in used]:
            yield f"did not use {quote(lacking)}"
    if (phrases := expected.get("contains")) and not any(
        has_phrase(fold(turn.reply), p) for p in phrases
    ):
        yield f"lacks {quote(phrases, ' or ')}"
