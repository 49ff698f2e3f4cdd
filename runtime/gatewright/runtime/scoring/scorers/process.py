"""The scorer for which surfaces and steps the agent used, and in what order."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gatewright.compiler.plan import Case
from gatewright.compiler.resolving.tool_names import parse_step
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    Mismatch,
    at_step,
)
from gatewright.runtime.interface.seams import EventKind
from gatewright.runtime.records.step_numbers import step_of_call
from gatewright.runtime.records.trial import Answer, Trial, Used
from gatewright.runtime.scoring.quoting import quote, quote_all, quote_names
from gatewright.runtime.scoring.scorers.base import Scorer, failed_grade
from gatewright.runtime.scoring.visibility import REPORTED_SURFACES, Observable
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted
from gatewright.spec.near_misses import as_identifier

# What a ban on each kind of step needs to see. A ban on any other kind needs the surfaces.
_NEEDED_TO_BAN = {
    "tool": Observable.TRACED_TOOL_CALLS,
    "delegate": Observable.TRACED_STEPS,
    "model": Observable.MODEL_CALLS,
}
_OTHER_STEPS: dict[EventKind, str] = {"model": "model call", "delegate": "hand-off"}


@dataclass(frozen=True)
class Process(Scorer):
    """Passes if the agent kept to every rule. The value is the share of rules that it kept to.

    The rules are the keys of a `ProcessCheck`. A step is written as `kind:name`.
    """

    rules: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Grade:
        outcomes = list(self._check_rules(answer, trial))
        breaches = [breach for breach in outcomes if breach]
        share = 1 - len(breaches) / len(outcomes)
        return (
            failed_grade(breaches, share) if breaches else Grade(share, True, "kept to every rule")
        )

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        if self.rules.get("forbidden_tools"):
            yield Observable.TRACED_TOOL_CALLS
        if self.rules.get("max_steps") is not None:
            yield Observable.STEPS
        if any(self.rules.get(f"forbidden_{kind}") for kind in REPORTED_SURFACES):
            yield Observable.SURFACES
        for written in as_list(self.rules.get("forbidden_steps")):
            step = parse_step(str(written), is_forbidden=True)
            yield _NEEDED_TO_BAN.get(step.kind, Observable.SURFACES)

    def forbids(self, case: Case) -> bool:
        return any(self._forbidden_names())

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        names_used = _names_used(answer, trial)
        return [
            f"the {kind} {quote(name)}"
            for kind, name in self._forbidden_names()
            if _is_used(kind, name, names_used[kind], trial)
        ]

    def grade_without_newly_seen(self, answer: Answer, trial: Trial) -> Grade | None:
        # The other rules either forbid a step, or can only gain by seeing more.
        max_steps = self.rules.get("max_steps")
        if max_steps is None or trial.newly_seen is None:
            return None
        rules = self.rules | {"max_steps": max_steps + trial.newly_seen.steps}
        return Process(rules).grade(answer, trial)

    def _forbidden_names(self) -> Iterator[tuple[str, str]]:
        """Yield the kind and the name of each thing that the rules forbid."""
        for key, setting in self.rules.items():
            demand, _, kinds = key.partition("_")
            if demand == "forbidden":
                for name in as_list(setting):
                    yield kinds.removesuffix("s"), str(name)

    def _check_rules(self, answer: Answer, trial: Trial) -> Iterator[Mismatch | None]:
        """Yield how each rule was broken, or None. Each name in a list is a rule of its own."""
        names_used = _names_used(answer, trial)
        for key, setting in self.rules.items():
            if key == "max_steps":
                yield _check_max_steps(setting, trial)
            elif key == "order":
                yield _check_order(setting, _ordered_steps(answer, trial))
            else:
                demand, _, kinds = key.partition("_")
                kind = kinds.removesuffix("s")
                check = _check_required if demand == "required" else _check_forbidden
                for name in setting:
                    yield check(kind, name, names_used[kind], trial)


def _check_max_steps(max_steps: int, trial: Trial) -> Mismatch | None:
    step_count = len(trial.trajectory or ())
    if step_count <= max_steps:
        return None
    about = f"took {step_count} steps, of {max_steps} allowed"
    kinds = Counter(step.kind for step in trial.trajectory or ())
    # Reports number only the tool calls, so the count would seem too high.
    others = [counted(kinds[kind], noun) for kind, noun in _OTHER_STEPS.items() if kinds[kind]]
    return Mismatch(f"{about}, counting {' and '.join(others)}" if others else about)


def _check_order(order: Sequence[str], steps: Sequence[str]) -> Mismatch | None:
    """Name the first step of `order` that was not taken after the one before it."""
    taken = [_normalise_handoff(step) for step in steps]
    position = 0
    previous = None
    for written in order:
        step = _normalise_handoff(_with_kind(written, steps))
        if step not in taken[position:]:
            after = "" if previous is None else f" after {quote(previous)}"
            about = f"did not take {quote(step)}{after}"
            return Mismatch(about, actual=quote_all(_like(step, taken)) or "none")
        position = taken.index(step, position) + 1
        previous = step
    return None


def _check_required(
    kind: str, name: str, names_used: Sequence[str], trial: Trial
) -> Mismatch | None:
    if _is_used(kind, name, names_used, trial):
        return None
    instead = _like(name, names_used) if kind == "step" else names_used
    return Mismatch(f"did not use the {kind} {quote(name)}", actual=quote_names(instead))


def _check_forbidden(
    kind: str, name: str, names_used: Sequence[str], trial: Trial
) -> Mismatch | None:
    if not _is_used(kind, name, names_used, trial):
        return None
    tool = name.removeprefix("tool:") if kind == "step" else name
    step = step_of_call(trial, tool) if kind in ("tool", "step") else None
    return at_step(f"used the forbidden {kind} {quote(name)}", step)


def _like(wanted: str, steps: Sequence[str]) -> list[str]:
    """Return the steps to show beside a missing one. Model calls are noise, unless it is one."""
    if wanted.startswith("model:"):
        return list(steps)
    return [step for step in steps if not step.startswith("model:")]


def _is_used(kind: str, name: str, names_used: Sequence[str], trial: Trial) -> bool:
    if kind != "step":
        return name in names_used
    if _with_kind(name, names_used) in names_used:
        return True
    is_handoff = name.startswith("delegate:")
    return is_handoff and as_identifier(name.removeprefix("delegate:")) in trial.handoffs


def _names_used(answer: Answer, trial: Trial) -> dict[str, list[str]]:
    """Return, by kind, the names of all that the agent used. The kind `step` has every step."""
    used = answer.used or Used()
    names = {
        "skill": list(used.skills),
        "plugin": list(used.plugins),
        "mcp": list(used.mcps),
        "prompt": list(used.prompts),
        "tool": trial.called_tools,
    }
    steps = list(answer.trace or ()) + _trajectory_steps(trial)
    for kind, names_of_kind in names.items():
        steps.extend(f"{kind}:{name}" for name in names_of_kind)
    names["step"] = steps

    for step in answer.trace or ():
        kind, _, name = step.partition(":")
        names.setdefault(kind, []).append(name)
    return names


def _ordered_steps(answer: Answer, trial: Trial) -> list[str]:
    """Return the steps whose order is known.

    Prompts come before any step. When the other surfaces were used, only a `trace` can tell.
    """
    if answer.trace:
        return answer.trace
    prompts = answer.used.prompts if answer.used else []
    return [f"prompt:{name}" for name in prompts] + _trajectory_steps(trial)


def _trajectory_steps(trial: Trial) -> list[str]:
    return [f"{event.kind}:{event.name}" for event in trial.trajectory or ()]


def _with_kind(name: str, steps: Sequence[str]) -> str:
    """Return a step as `kind:name`. A tool needs no kind, and its name may itself hold a colon."""
    as_tool = f"tool:{name}"
    is_tool = as_tool in steps or (":" not in name and name not in steps)
    return as_tool if is_tool else name


def _normalise_handoff(step: str) -> str:
    """Spell a hand-off as traffic shows it, where `Refund Agent` is `refund_agent`."""
    kind, _, name = step.partition(":")
    return f"{kind}:{as_identifier(name)}" if kind == "delegate" else step
