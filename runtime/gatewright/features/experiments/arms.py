"""Run the arms of an experiment, and describe each beside the control."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, Protocol

from pydantic import ConfigDict, JsonValue

from gatewright.compiler.plan import Experiment, Levels, Plan, arm_name
from gatewright.gates.differences import Difference, paired_differences
from gatewright.runtime.gateway.budget import Spending
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Source
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget
from gatewright.spec.experiment import Design

# Over all of an experiment's comparisons, the chance of calling a difference real that is not.
FALSE_ALARM_RATE = 0.03


class ArmNotMeasured(Exception):
    """An arm has unknown trials, or the experiment has spent what it may."""


class Measure(Protocol):
    def __call__(
        self, levels: Levels, trials: Mapping[str, int], first: int = 0, stage: str = ""
    ) -> Run:
        """`first` is the number that each case's trials start from. Raises Unmeasured."""


class ArmResult(Record):
    model_config = ConfigDict(title="Arm")

    name: str
    levels: dict[str, JsonValue]
    run: str | None = None
    summary: Summary | None = None
    unknown: str | None = None
    # This arm minus the control.
    differences: list[Difference] = []
    # What the design makes of it.
    state: str | None = None
    note: str | None = None
    on_frontier: bool = False

    @classmethod
    def of(cls, levels: Levels, run: Run, control: Run | None) -> "ArmResult":
        compared = paired_differences(control, run) if control and control is not run else []
        return cls(
            name=arm_name(levels),
            levels={**levels},
            run=run.id,
            summary=run.summary,
            differences=compared,
        )


class Effect(Record):
    """Of moving factors from their first levels to these, averaged over the other factors."""

    kind: Literal["main", "interaction"]
    levels: dict[str, JsonValue]
    change: float
    low: float | None
    high: float | None
    # Two-sided.
    p_value: float
    is_real: bool


class Findings(Record):
    id: str
    design: Design
    target: str
    eval: str
    source: Source | None = None
    trials: int = 0
    # Taken from an earlier run, by --resume.
    reused: int = 0
    unknown: str | None = None
    arms: list[ArmResult] = []
    effects: list[Effect] = []
    # What the frontier weighs quality against.
    resource: Resource | None = None
    recommended: str | None = None
    conclusion: str | None = None


class Bench:
    """The command line's budgets are for the whole experiment, and the Project's for each run."""

    def __init__(self, plan: Plan, experiment: Experiment, settings: RunSettings) -> None:
        manifest = experiment.manifest
        mode = settings.mode or manifest.mode or experiment.target.settings.default_mode
        self._plan, self._experiment, self._settings = (
            plan,
            experiment,
            replace(settings, mode=mode),
        )
        self._spending, self._started = Spending(settings.budget), time.monotonic()
        self.findings = Findings(
            id=manifest.id, design=manifest.design, target=manifest.target, eval=manifest.eval
        )

    def settings(self, trials: Mapping[str, int], first: int = 0, stage: str = "") -> RunSettings:
        purpose = ":".join(filter(None, ["experiment", self._experiment.manifest.id, stage]))
        firsts = dict.fromkeys(trials, first) if first else {}
        return replace(self._settings, purpose=purpose, first_trials=firsts)

    def __call__(
        self, levels: Levels, trials: Mapping[str, int], first: int = 0, stage: str = ""
    ) -> Run:
        settings = replace(self.settings(trials, first, stage), budget=self._left())
        experiment, so_far = self._experiment, self.findings
        arm = Arm(arm_name(levels), experiment.arm(levels))
        outcome = run_arms(self._plan, [arm], experiment.eval, trials, settings)[arm.name]
        run = outcome.run
        for spent in (run.spent, *run.helpers_spent.values()):
            self._spending.add(Usage(tokens=spent.tokens, cost=spent.cost))
        counts = {
            "trials": so_far.trials + outcome.trials_spent,
            "reused": so_far.reused + run.reused,
        }
        self.findings = so_far.model_copy(update={**counts, "source": run.source})
        # An arm that always breaks down has been measured, unless it is the control.
        is_control = not levels or so_far.source is None
        if (reason := outcome.why_unknown()) and (run.summary.unknown or is_control):
            raise ArmNotMeasured(f"{arm_name(levels)}: {reason}")
        return run

    def _left(self) -> Budget:
        whole, spent = self._settings.budget, self._spending
        seconds = whole.seconds and whole.seconds - (time.monotonic() - self._started)
        if reason := spent.why_stop():
            raise ArmNotMeasured(reason)
        if seconds is not None and seconds <= 0:
            raise ArmNotMeasured(f"the time is up after {whole.seconds:g} s")
        return Budget(
            tokens=whole.tokens and max(round(whole.tokens - (spent.tokens or 0)), 1),
            cost=whole.cost and whole.cost - (spent.cost or 0),
            seconds=seconds,
        )


def with_frontier(findings: Findings) -> Findings:
    """An arm is on it when no other is at least as good and as cheap, and better in one."""
    measured = [arm for arm in findings.arms if arm.summary and any(arm.summary.usage.values())]
    resources: tuple[Resource, ...] = "cost", "tokens", "latency"
    for resource in resources:
        points = {
            arm.name: (arm.summary.score or 0, -amount)
            for arm in measured
            if arm.summary and (amount := arm.summary.usage.get(resource)) is not None
        }
        if points and len(points) == len(measured):
            beaten = {
                name
                for name, own in points.items()
                if any(p != own and p[0] >= own[0] and p[1] >= own[1] for p in points.values())
            }
            best = points.keys() - beaten
            arms = [
                arm.model_copy(update={"on_frontier": arm.name in best}) for arm in findings.arms
            ]
            return findings.model_copy(update={"arms": arms, "resource": resource})
    return findings
