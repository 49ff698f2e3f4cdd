"""The cases that changed, with what a reader needs to see why."""

from collections.abc import Mapping
from typing import get_args

from gatewright.compiler.plan import Plan
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.verdict import CaseChange, Change, Figures, Position
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import EPSILON, CaseResult, Results
from gatewright.runtime.running.selection import input_text

_INPUT_CHARACTERS = 400
_MOST_LOCATED = 50


def movements(comparison: Comparison) -> dict[str, Change]:
    """Every case whose figures differ. Those that may well have differed by chance are flaky."""
    moved: dict[str, Change] = {}
    for id, (before, after) in comparison.pairs.items():
        for difference in (after.score - before.score, after.pass_rate - before.pass_rate):
            if abs(difference) > EPSILON:
                moved[id] = "improved" if difference > 0 else "worse"
        if id in moved and _is_like_chance(before, after):
            moved[id] = "flaky"
    return moved


def _is_like_chance(before: CaseResult, after: CaseResult) -> bool:
    old, new = ([score for score, _ in case.scores] for case in (before, after))
    if len(old) == len(new) == 1 or min(old) > max(new) or min(new) > max(old):
        return False
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.stats.exact import case_p_value

    was, now = (before.passes, before.measured), (after.passes, after.measured)
    return min(case_p_value(*was, *now), case_p_value(*now, *was)) > 0.05


def case_changes(
    before: Results | None, after: Results, judged: Mapping[str, Change], outcome: Outcome | None
) -> list[CaseChange]:
    """The gravest first."""
    changes: dict[str, Change] = {}
    if before:
        drift = Comparison(before, after).cases
        changes |= {id: change for change, ids in drift for id in ids}
    changes |= {id: "unknown" for id, case in after.cases.items() if case.unknown}
    changes |= judged

    described = []
    for id in [id for id in after.cases if id in changes] + sorted(
        changes.keys() - after.cases.keys()
    ):
        sample = outcome.samples.get(id) if outcome else None
        described.append(
            CaseChange(
                id=id,
                change=changes[id],
                before=Figures.of(before.cases.get(id) if before else None),
                after=Figures.of(after.cases.get(id)),
                input=input_text(outcome.cases[id])[:_INPUT_CHARACTERS]
                if outcome and sample
                else None,
                output=sample and sample.output,
                reason=sample and sample.reason,
            )
        )
    return sorted(described, key=_gravity)


def located(cases: list[CaseChange], outcome: Outcome, plan: Plan) -> list[CaseChange]:
    """The first few with their lines, which are slow to find in a long file."""
    return [
        case.model_copy(
            update={"position": Position.of(outcome.cases[case.id].place.location, plan)}
        )
        if number < _MOST_LOCATED and case.id in outcome.cases
        else case
        for number, case in enumerate(cases)
    ]


def _gravity(case: CaseChange) -> tuple[int, float]:
    sides = [side.score for side in (case.before, case.after) if side and side.score is not None]
    return get_args(Change).index(case.change), -abs(sides[0] - sides[-1]) if sides else 0
