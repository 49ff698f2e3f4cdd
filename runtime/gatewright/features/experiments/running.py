"""Running an experiment of any design."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from gatewright.compiler.plan import Experiment, Plan
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.files import write_atomically
from gatewright.compiler.resolving.experiments import resolve_experiment
from gatewright.features.experiments.ablation import analyse_ablation
from gatewright.features.experiments.factorial import analyse_factorial
from gatewright.features.experiments.frontier import Frontier, find_frontier
from gatewright.features.experiments.gating import why_refused
from gatewright.features.experiments.grid import (
    grid_levels,
    planned_trials,
    run_grid,
    why_incomplete,
)
from gatewright.features.experiments.results import Analysis, ExperimentResult
from gatewright.features.experiments.runner import ArmRunner, MeasureArm
from gatewright.features.experiments.search import run_search
from gatewright.features.experiments.search_plan import search_plan_of
from gatewright.output.hiding import hidden_json
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Location
from gatewright.spec.experiment import ExperimentManifest

_DESIGNS_WITH_A_FRONTIER = ("matrix", "optimize")


def resolve_undeclared(plan: Plan, manifest: ExperimentManifest) -> Experiment:
    """Resolve an experiment from the command line, by the same rules as one in a manifest."""
    problems = Problems()
    nowhere = Place(lambda path, on_key: Location(plan.root))
    experiment = resolve_experiment(
        manifest, nowhere, plan.targets, plan.evals, plan.aliases, problems
    )
    diagnostics = problems.ordered()
    if diagnostics:
        raise BadInput(*(replace(diagnostic, location=None) for diagnostic in diagnostics))
    assert experiment
    return experiment


def run_experiment(plan: Plan, experiment: Experiment, settings: RunSettings) -> ExperimentResult:
    """Run the arms, and return what the experiment's design makes of them."""
    manifest = experiment.manifest
    runner = ArmRunner(plan, experiment, settings)
    analysis = _run_design(plan, experiment, runner.measure, settings)
    frontier = Frontier(analysis.arms, None)
    if manifest.design in _DESIGNS_WITH_A_FRONTIER:
        frontier = find_frontier(analysis.arms)
    return ExperimentResult(
        id=manifest.id,
        design=manifest.design,
        target=manifest.target,
        eval=manifest.eval,
        source=runner.source,
        trials=runner.trials_spent,
        reused=runner.trials_reused,
        unknown=analysis.unknown,
        arms=frontier.arms,
        effects=analysis.effects,
        resource=frontier.resource,
        recommended=analysis.recommended,
        conclusion=analysis.conclusion,
        interpreters=runner.interpreters,
    )


def write_result(plan: Plan, result: ExperimentResult) -> Path:
    """Keep the result in a file, since its trials were paid for, and return the file."""
    file = plan.scratch(f"experiments/{result.id}.json")
    write_atomically(file, hidden_json(json.dumps(result.model_dump(mode="json"))).encode() + b"\n")
    return file


def _run_design(
    plan: Plan, experiment: Experiment, measure: MeasureArm, settings: RunSettings
) -> Analysis:
    design = experiment.manifest.design
    if design == "optimize":
        settings.progress.expect_several_runs(trials_in_all=None)
        veto = partial(why_refused, plan, experiment)
        return run_search(search_plan_of(experiment, settings.seed or 0), measure, veto)

    arms = grid_levels(experiment)
    trials = planned_trials(plan, experiment)
    settings.progress.expect_several_runs(len(arms) * sum(trials.values()))
    cells = run_grid(arms, trials, measure)
    if design == "ablate":
        return analyse_ablation(plan, experiment, cells)
    if design == "factorial":
        return analyse_factorial(experiment.manifest.vary, cells)
    return Analysis(arms=[cell.result for cell in cells], unknown=why_incomplete(cells))
