"""The precision and recall of each skill, from the results of a trigger eval's cases."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import Field

from gatewright.compiler.plan import Case
from gatewright.compiler.plan.triggers import trigger_of
from gatewright.runtime.records.arithmetic import PLACES
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import CaseResult


class SkillFigures(Record):
    """How well one skill triggers. The shares give each case the same weight."""

    precision: float | None = Field(
        description="Of the queries that triggered it, those that should. Null if none did."
    )
    recall: float | None = Field(
        description="Of those that should trigger it, those that did. Null if none was measured."
    )
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    unmeasured: int = Field(description="Trials that are unknown or ended in an error.")


class _Row(NamedTuple):
    """The trials of one case."""

    should_trigger: bool
    answered: int
    triggered: int
    unmeasured: int


def skill_figures(
    cases: Iterable[Case], results: Mapping[str, CaseResult]
) -> dict[str, SkillFigures]:
    """Return the figures of each skill that the cases' `skill_trigger` checks name."""
    rows_by_skill = defaultdict(list)
    for case in cases:
        triggers = [trigger for trigger in map(trigger_of, case.checks) if trigger]
        result = results[case.id]
        metrics = Counter(trigger.metric for trigger in triggers)
        # Checks that share a metric in one case cannot be told apart in its result.
        for trigger in (each for each in triggers if metrics[each.metric] == 1):
            answered = result.answered if trigger.metric in result.metrics else 0
            # An error counts as 0 in the mean.
            right = round(result.metrics.get(trigger.metric, 0) * result.measured)
            triggered = right if trigger.should_trigger else answered - right
            row = _Row(trigger.should_trigger, answered, triggered, result.trials - answered)
            rows_by_skill[str(trigger.skill)].append(row)
    return {skill: _figures(rows) for skill, rows in sorted(rows_by_skill.items())}


def _figures(rows: list[_Row]) -> SkillFigures:
    positives = [row for row in rows if row.should_trigger and row.answered]
    negatives = [row for row in rows if not row.should_trigger and row.answered]
    hits = sum(row.triggered / row.answered for row in positives)
    false_alarms = sum(row.triggered / row.answered for row in negatives)
    return SkillFigures(
        precision=_share(hits, hits + false_alarms),
        recall=_share(hits, len(positives)),
        true_positives=sum(row.triggered for row in positives),
        false_positives=sum(row.triggered for row in negatives),
        false_negatives=sum(row.answered - row.triggered for row in positives),
        true_negatives=sum(row.answered - row.triggered for row in negatives),
        unmeasured=sum(row.unmeasured for row in rows),
    )


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, PLACES) if whole else None
