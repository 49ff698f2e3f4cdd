"""What an experiment would run, and what that is likely to cost."""

from dataclasses import replace

from gatewright.compiler.plan import Experiment, Levels, Plan, arm_name
from gatewright.features.experiments.grid import grid_levels, planned_trials
from gatewright.features.experiments.runner import experiment_settings
from gatewright.features.experiments.search_plan import SearchPlan, search_plan_of
from gatewright.features.measuring.forecast import forecast_run
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.experiment import Design


class PlannedStage(Record):
    """A round of a search, or the whole of any other design."""

    name: str
    arms: int
    # Of all the arms together.
    trials: int


class ExperimentForecast(Record):
    """What an experiment would run."""

    id: str
    design: Design
    source: str = "static"
    arms: list[str]
    stages: list[PlannedStage]
    trials: int
    # Null when there is nothing to go by.
    tokens: float | None
    cost: float | None
    # What those two are estimated from.
    basis: str


def forecast_experiment(
    plan: Plan, experiment: Experiment, settings: RunSettings
) -> ExperimentForecast:
    """Return the arms and trials planned. Every arm is priced as the target as it stands."""
    arms: list[Levels]
    if experiment.manifest.design == "optimize":
        search = search_plan_of(experiment, settings.seed or 0)
        arms = [{}, *search.candidates]
        stages = _search_stages(search)
    else:
        arms = grid_levels(experiment)
        trials_an_arm = sum(planned_trials(plan, experiment).values())
        stages = [PlannedStage(name="all", arms=len(arms), trials=len(arms) * trials_an_arm)]
    trials = sum(stage.trials for stage in stages)

    each_case_once = dict.fromkeys(experiment.eval.by_id, 1)
    settings = replace(experiment_settings(experiment, settings), first_trials={}, resume=False)
    one_pass = forecast_run(plan, experiment.target, experiment.eval, each_case_once, settings)
    return ExperimentForecast(
        id=experiment.manifest.id,
        design=experiment.manifest.design,
        arms=[arm_name(levels) for levels in arms],
        stages=stages,
        trials=trials,
        tokens=_scaled(one_pass.tokens, len(each_case_once), trials),
        cost=_scaled(one_pass.cost, len(each_case_once), trials),
        basis=one_pass.basis,
    )


def _search_stages(search: SearchPlan) -> list[PlannedStage]:
    rounds = {
        f"round {number}": search_round for number, search_round in enumerate(search.rounds, 1)
    }
    rounds["final"] = search.final
    return [
        PlannedStage(name=name, arms=search_round.arms, trials=search_round.total_trials)
        for name, search_round in rounds.items()
    ]


def _scaled(amount: float | None, from_trials: int, to_trials: int) -> float | None:
    return None if amount is None else round_significant(amount * to_trials / from_trials)
