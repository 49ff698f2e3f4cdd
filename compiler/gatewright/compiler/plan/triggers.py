"""What a `skill_trigger` check asks."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan.capabilities import ResolvedCapability
from gatewright.compiler.plan.cases import Case, Check
from gatewright.compiler.plan.evals import Eval
from gatewright.compiler.plan.targets import Target
from gatewright.spec.triggers import SKILL_TRIGGER

# By whether the skill should be used. The mean of the first is the recall.
METRICS = {True: "should_trigger", False: "should_not_trigger"}


class Trigger(NamedTuple):
    """Whether a skill should be used for a case."""

    should_trigger: bool
    # None stands for the target's only skill.
    skill: str | None = None

    # A run fills these in for its target. They are no part of a fingerprint.
    spellings: Sequence[str] = ()
    # Whether the target or the repository is known to have the skill.
    exists: bool = False

    @property
    def metric(self) -> str:
        """Return the metric of the check."""
        return METRICS[self.should_trigger]

    def as_config(self) -> JsonValue:
        """Return it as the settings of a check."""
        return {**self._asdict(), "spellings": list(self.spellings)}

    def is_among(self, names: Sequence[str]) -> bool:
        """Return whether one of these is a name of the skill, perhaps after `plugin:`."""
        bare_names = [name.rpartition(":")[2] for name in names]
        return any(name in self.spellings for name in (*names, *bare_names))


def trigger_of(check: Check) -> Trigger | None:
    """Return what a check asks of a skill, or None if it is another kind of check."""
    if check.scorer != SKILL_TRIGGER or check.config is None:
        return None
    config: Any = check.config
    return Trigger(**config)


def skill_under_test(target: Target, eval: Eval) -> ResolvedCapability | None:
    """Return the skill of a coding agent that an eval is about, if it has that one switched on."""
    skills = [skill for skill in target.enabled("skill") if skill.furnishings]
    name = eval.skill or skill_mentioned_in(eval.id, [skill.name for skill in skills])
    skill = target.skill_named(name) if name else None
    return skill if skill in skills else None


def skill_mentioned_in(text: str, names: Iterable[str]) -> str | None:
    """Return the one skill that an id or a path, such as `evals/pdf-triggers.json`, names."""
    words = _as_words(text)
    mentioned = {name for name in names if _as_words(name) in words}
    # `pdf-forms.json` is not also about `pdf`.
    longest = max(mentioned, key=len, default="")
    is_clear = all(_as_words(name) in _as_words(longest) for name in mentioned)
    return longest if longest and is_clear else None


def _as_words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {text.casefold()} ")


def only_trigger(case: Case) -> Trigger | None:
    """Return the trigger of a case that checks nothing else."""
    return trigger_of(case.checks[0]) if len(case.checks) == 1 else None


def has_triggers(eval: Eval) -> bool:
    """Return whether any case of an eval has a trigger, without looking at each."""
    return not eval.scoring.keys().isdisjoint(METRICS.values())
