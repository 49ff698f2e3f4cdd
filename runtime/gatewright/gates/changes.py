"""The cases that changed, with what a reader needs to see why."""

from collections.abc import Mapping
from typing import get_args

from gatewright.gates.comparison import Comparison
from gatewright.gates.verdict import CaseChange, Change, Figures
from gatewright.runtime.experiment import Outcome
from gatewright.runtime.results import EPSILON, Results
from gatewright.runtime.selection import input_text

_INPUT_CHARACTERS = 400


def movements(comparison: Comparison) -> dict[str, Change]:
    """Every case whose figures differ, without judging whether it matters."""
    moved: dict[str, Change] = {}
    for id, (before, after) in comparison.pairs.items():
        for difference in (after.score - before.score, after.pass_rate - before.pass_rate):
            if abs(difference) > EPSILON:
                moved[id] = "improved" if difference > 0 else "worse"
    return moved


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
    for id in sorted(changes, key=lambda id: (get_args(Change).index(changes[id]), id)):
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
    return described
