"""What an experiment finds. These records make up the JSON that its command prints."""

from typing import Literal

from pydantic import JsonValue

from gatewright.compiler.plan import Levels, arm_name
from gatewright.gates.differences import Difference, paired_differences
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Source
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.spec.experiment import Design

# Over all of an experiment's comparisons, the chance of calling a difference real that is not.
FALSE_ALARM_RATE = 0.03


class ArmResult(Record):
    """The figures of one arm, and what the design makes of them."""

    name: str
    levels: dict[str, JsonValue]
    run: str | None = None
    summary: Summary | None = None
    # Why the arm was not measured.
    unknown: str | None = None
    # This arm minus the control, with the score first.
    differences: list[Difference] = []
    # What the design makes of it, such as `noticed` or `finalist`.
    state: str | None = None
    note: str | None = None
    on_frontier: bool = False

    @classmethod
    def of(cls, levels: Levels, run: Run, control: Run | None = None) -> "ArmResult":
        """Return the result of a measured arm, compared with the control if one is given."""
        return cls(
            name=arm_name(levels),
            levels=dict(levels),
            run=run.id,
            summary=run.summary,
            differences=paired_differences(control, run) if control else [],
        )

    @property
    def score_change(self) -> float:
        """Return how much higher it scores than the control. It must have been compared."""
        return self.differences[0].change or 0

    def with_state(self, state: str | None, note: str | None = None) -> "ArmResult":
        """Return the result with what the design makes of it."""
        return self.model_copy(update={"state": state, "note": note})


class Effect(Record):
    """The effect of moving factors from their first levels, averaged over the other factors."""

    kind: Literal["main", "interaction"]
    levels: dict[str, JsonValue]
    change: float
    low: float | None
    high: float | None
    # Two-sided.
    p_value: float
    is_real: bool

    @property
    def name(self) -> str:
        """Return what reports call the effect, such as `a=1 × b=2`."""
        return arm_name(self.levels).replace(", ", " × ")


class ExperimentResult(Record):
    """All that an experiment has found."""

    id: str
    design: Design
    target: str
    eval: str
    source: Source | None
    trials: int
    # The trials that --resume took from an earlier run.
    reused: int
    # Why the experiment is incomplete, if it is.
    unknown: str | None
    arms: list[ArmResult]
    effects: list[Effect]
    # What the frontier weighs quality against.
    resource: Resource | None
    recommended: str | None
    conclusion: str | None
    interpreters: list[UsedInterpreter] = []


class Analysis(Record):
    """The part of an experiment's result that depends on its design."""

    arms: list[ArmResult]
    unknown: str | None = None
    effects: list[Effect] = []
    recommended: str | None = None
    conclusion: str | None = None
