"""Running the arms of an experiment, one by one, under one budget."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from gatewright.compiler.plan import Experiment, Levels, Plan, arm_name
from gatewright.runtime.gateway.metering.budget import Spending
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.trial import Source
from gatewright.runtime.records.used_interpreter import UsedInterpreter
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget


class ArmNotMeasured(Exception):
    """An arm has unknown trials, or the experiment has spent what it may."""


class MeasureArm(Protocol):
    """A function that runs one arm, as `ArmRunner.measure` does."""

    def __call__(
        self, levels: Levels, trials: Mapping[str, int], first_trial: int = 0, stage: str = ""
    ) -> Run:
        """Return the run of the arm with these levels, or raise ArmNotMeasured."""


def experiment_settings(
    experiment: Experiment, settings: RunSettings, stage: str = ""
) -> RunSettings:
    """Return the settings with the experiment's mode, and a purpose that names it and the stage."""
    manifest = experiment.manifest
    purpose = f"experiment:{manifest.id}"
    if stage:
        purpose += f":{stage}"
    mode = settings.mode or manifest.mode or experiment.target.settings.default_mode
    return replace(settings, mode=mode, purpose=purpose)


class ArmRunner:
    """Runs arms and counts what they spend.

    The command line's budgets are for the whole experiment, and the Project's are for each run.
    """

    def __init__(self, plan: Plan, experiment: Experiment, settings: RunSettings) -> None:
        self._plan = plan
        self._experiment = experiment
        self._settings = settings
        self._spending = Spending(settings.budget)
        self._started = time.monotonic()
        # That of the latest run, or None before the first.
        self.source: Source | None = None
        self.trials_spent = 0
        self.trials_reused = 0
        self.interpreters: list[UsedInterpreter] = []

    def measure(
        self, levels: Levels, trials: Mapping[str, int], first_trial: int = 0, stage: str = ""
    ) -> Run:
        """Return the run of the arm with these levels, or raise ArmNotMeasured.

        `trials` gives the trials of each case, which are numbered from `first_trial`.
        """
        settings = replace(
            experiment_settings(self._experiment, self._settings, stage),
            first_trials=dict.fromkeys(trials, first_trial) if first_trial else {},
            budget=self._remaining_budget(),
        )
        is_control = not levels or self.source is None
        arm = Arm(arm_name(levels), self._experiment.arm(levels))
        outcome = run_arms(self._plan, [arm], self._experiment.eval, trials, settings)[arm.name]
        self._count(outcome)

        why_unknown = outcome.why_unknown()
        # An arm that always breaks down has been measured, unless it is the control.
        if why_unknown and (outcome.run.summary.unknown or is_control):
            raise ArmNotMeasured(f"{arm.name}: {why_unknown}")
        return outcome.run

    def _count(self, outcome: Outcome) -> None:
        run = outcome.run
        for spent in (run.spent, *run.helpers_spent.values()):
            self._spending.add(Usage(tokens=spent.tokens, cost=spent.cost))
        self.source = run.source
        self.trials_spent += outcome.trials_spent
        self.trials_reused += run.reused
        self.interpreters += [used for used in run.interpreters if used not in self.interpreters]

    def _remaining_budget(self) -> Budget:
        """Return what the next run may spend, or raise ArmNotMeasured if nothing is left."""
        why_stop = self._spending.stop_reason()
        if why_stop:
            raise ArmNotMeasured(why_stop)

        whole = self._settings.budget
        seconds = None
        if whole.seconds:
            seconds = whole.seconds - (time.monotonic() - self._started)
            if seconds <= 0:
                raise ArmNotMeasured(f"the time is up after {whole.seconds:g} s")
        tokens = None
        if whole.tokens:
            tokens = max(round(whole.tokens - (self._spending.tokens or 0)), 1)
        cost = None
        if whole.cost:
            cost = whole.cost - (self._spending.cost or 0)
        return Budget(tokens=tokens, cost=cost, seconds=seconds)
