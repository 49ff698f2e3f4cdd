"""Grade counts, order and exactness without the steps that release 0.1.0 could not see."""

from dataclasses import replace
from typing import Any

from gatewright.compiler.plan import Check
from gatewright.runtime.records.trial import Answer, EarlierGrade, Trial
from gatewright.runtime.scoring.scorers.base import Grade, find_scorer


def grade_in_0_1(check: Check, answer: Answer, trial: Trial, now: Grade) -> EarlierGrade | None:
    """Return the grade without the newly seen steps, if they cost the check anything."""
    if (now.passed and now.value == 1) or not (then := _regraded(check, answer, trial)):
        return None
    parts = {name: part.value for name, part in (then.parts or {}).items()}
    has_part_fallen = any(parts.get(name, 0) > p.value for name, p in (now.parts or {}).items())
    if then.value > now.value or (then.passed and not now.passed) or has_part_fallen:
        return EarlierGrade(then.value, then.passed, parts)
    return None


def _regraded(check: Check, answer: Answer, trial: Trial) -> Grade | None:
    """A step that the check forbids is never left out."""
    config: Any = check.config
    if not (trial.newly_seen and trial.newly_seen.steps):
        return None
    if check.scorer == "process" and config.get("max_steps") is not None:
        # Its other rules either forbid a step, or can only gain by seeing more.
        config = config | {"max_steps": config["max_steps"] + trial.newly_seen.steps}
    elif check.scorer == "trajectory":
        registry = config.get("tool_registry")
        steps = [
            step
            for step in trial.trajectory or ()
            if not step.observed or (registry is not None and step.name not in registry)
        ]
        trial = replace(trial, trajectory=steps)
    else:
        return None
    grade = find_scorer(check.scorer)(config).grade(answer, trial)
    assert isinstance(grade, Grade)
    return grade
