"""The arms of the designs that run every arm alike: matrix, ablate and factorial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from gatewright.compiler.plan import Experiment, Levels, Plan, arm_name
from gatewright.features.experiments.gating import declared_rules, judging_rules
from gatewright.features.experiments.results import ArmResult
from gatewright.features.experiments.runner import ArmNotMeasured, MeasureArm
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.selection import Selection
from gatewright.spec.gate import GateManifest

_DEFAULT_TRIALS = {"matrix": 3, "factorial": 5, "ablate": 10}


@dataclass(frozen=True)
class GridCell:
    """One arm of a grid, after the attempt to measure it."""

    result: ArmResult
    # None if it was not measured.
    run: Run | None


def grid_levels(experiment: Experiment) -> list[Levels]:
    """Return the levels of each arm, the control's first."""
    if experiment.manifest.design == "ablate":
        return [{}, *surfaces_switched_off(experiment)]
    factors = experiment.manifest.vary
    return [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]


def surfaces_switched_off(experiment: Experiment) -> list[Levels]:
    """Return the levels of one arm for each surface, in which that surface is off."""
    return [{surface: "off"} for surface in experiment.surfaces]


def ablation_rules(plan: Plan, experiment: Experiment) -> list[GateManifest]:
    """Return the rules of each gate that judges an ablation, or the defaults if there is none."""
    declared = judging_rules(plan, experiment)
    if declared:
        return declared
    defaults = {
        "kind": "Gate",
        "id": "default",
        "target": experiment.target.id,
        "eval": experiment.eval.id,
    }
    return [GateManifest.model_validate(defaults)]


def planned_trials(plan: Plan, experiment: Experiment) -> dict[str, int]:
    """Return the trials that each arm gets of each case, by the case's id."""
    manifest = experiment.manifest
    trials = manifest.trials or _default_trials(plan, experiment)
    return {case.id: trials for case in Selection(manifest.split).apply(experiment.eval)}


def run_grid(
    arms: Sequence[Levels], trials: Mapping[str, int], measure: MeasureArm
) -> list[GridCell]:
    """Run the arms, and compare each with the first. If that one is not measured, run no other."""
    control = _run_cell(arms[0], trials, measure, None)
    if control.run is None:
        return [control]
    return [control, *(_run_cell(levels, trials, measure, control.run) for levels in arms[1:])]


def why_incomplete(cells: Sequence[GridCell]) -> str | None:
    """Return why the first arm that was not measured was not, or None if all were."""
    return next((cell.result.unknown for cell in cells if cell.result.unknown), None)


def _default_trials(plan: Plan, experiment: Experiment) -> int:
    design = experiment.manifest.design
    usual = _DEFAULT_TRIALS[design]
    if design == "ablate":
        # The arms need enough trials for the most demanding of the gates that judge them.
        return max(
            1 if rules.deterministic else max(usual, rules.first_trials)
            for rules in ablation_rules(plan, experiment)
        )
    declared = declared_rules(plan, experiment)
    if design == "matrix" and declared and declared[0].deterministic:
        return 1
    return usual


def _run_cell(
    levels: Levels, trials: Mapping[str, int], measure: MeasureArm, control: Run | None
) -> GridCell:
    try:
        run = measure(levels, trials)
    except ArmNotMeasured as reason:
        result = ArmResult(name=arm_name(levels), levels=dict(levels), unknown=str(reason))
        return GridCell(result, None)
    return GridCell(ArmResult.of(levels, run, control), run)
