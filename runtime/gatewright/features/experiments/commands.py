"""Commands that run several arms of a target and compare them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import EvalId, Json, TargetId, open_project
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult, Exit
from gatewright.commands.run_options import RunOptions, runs_whole

if TYPE_CHECKING:
    from gatewright.compiler.plan import Experiment, Plan
    from gatewright.spec.experiment import Design

_Vary = Annotated[
    list[str] | None,
    Option(
        metavar="FACTOR=A,B", help="Such as temperature=0,0.7 or tool:search=on,off. Repeatable."
    ),
]
_Trials = Annotated[int | None, Option(min=1, max=1000, metavar="N", help="Trials a case and arm.")]
_Split = Annotated[str, Option(metavar="NAME", help="Only the cases of this split.")]


@runs_whole
def matrix(
    options: RunOptions,
    targets: Annotated[list[str], Argument(metavar="TARGET...", help="The first is the control.")],
    eval: EvalId,
    vary: _Vary = None,
    trials: _Trials = None,
    split: _Split = "full",
    json: Json = False,
) -> CommandResult:
    """Compare targets, models and settings in every combination."""
    factors: dict[str, list[object]] = {}
    if len(targets) > 1:
        factors["target"] = list(targets)
    factors |= _parse_factors(vary)
    return _run_undeclared(
        "matrix", options, target=targets[0], eval=eval, vary=factors, trials=trials, split=split
    )


@runs_whole
def ablate(
    options: RunOptions,
    target: TargetId,
    eval: EvalId,
    surface: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this surface, or this kind, such as `tool`. Repeatable."),
    ] = None,
    trials: _Trials = None,
    split: _Split = "full",
    json: Json = False,
) -> CommandResult:
    """Switch off each surface in turn, to see which matter."""
    surfaces: list[str] = []
    for names in surface or ():
        surfaces += [name.strip() for name in names.split(",")]
    return _run_undeclared(
        "ablate", options, target=target, eval=eval, surfaces=surfaces, trials=trials, split=split
    )


@runs_whole
def factorial(
    options: RunOptions,
    target: TargetId,
    eval: EvalId,
    vary: _Vary = None,
    trials: _Trials = None,
    split: _Split = "full",
    json: Json = False,
) -> CommandResult:
    """Find the main effects of factors, and their interactions."""
    factors = _parse_factors(vary)
    return _run_undeclared(
        "factorial", options, target=target, eval=eval, vary=factors, trials=trials, split=split
    )


@runs_whole
def optimize(
    options: RunOptions,
    target: TargetId,
    eval: EvalId,
    vary: _Vary = None,
    budget: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help="The most trials in all. Default: 60 a case."),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(min=1e-3, max=1e9, metavar="SECONDS", help="The same as --budget-seconds."),
    ] = None,
    split: Annotated[str, Option(metavar="NAME", help="Search on this split alone.")] = "full",
    json: Json = False,
) -> CommandResult:
    """Search for a better setting, and confirm it."""
    options = replace(options, budget_seconds=timeout or options.budget_seconds)
    factors = _parse_factors(vary)
    return _run_undeclared(
        "optimize", options, target=target, eval=eval, vary=factors, budget=budget, split=split
    )


@runs_whole
def experiment(
    options: RunOptions,
    id: Annotated[str, Argument(metavar="ID", help="The id of an Experiment.")],
    json: Json = False,
) -> CommandResult:
    """Run an experiment that a manifest declares."""
    plan = open_project()
    return _run(plan, plan.experiment(id), options)


def _parse_factors(options: Sequence[str] | None) -> dict[str, list[object]]:
    """Return the levels of each factor that the options `--vary` name."""
    from gatewright.compiler.readers.yaml_reader import plain_scalar

    factors: dict[str, list[object]] = {}
    for option in options or ():
        name, _, levels = option.partition("=")
        if not (name and levels):
            raise BadParameter(f"write `{name}=A,B`", param_hint="--vary")
        factor = name.strip()
        # A variable's levels stay text, since to a variable 1.10 is not 1.1.
        parse = str if factor.startswith("env.") else plain_scalar
        factors.setdefault(factor, []).extend(parse(level.strip()) for level in levels.split(","))
    return factors


def _run_undeclared(design: "Design", options: RunOptions, **keys: object) -> CommandResult:
    """Run the experiment that a manifest with these keys would declare."""
    from gatewright.features.experiments.running import resolve_undeclared
    from gatewright.spec.experiment import ExperimentManifest

    plan = open_project()
    # The keys skip the model's validation, so that resolving can give a wrong name its hint.
    blank = ExperimentManifest(kind="Experiment", id=design, design=design, target="x", eval="x")
    manifest = blank.model_copy(update=keys)
    return _run(plan, resolve_undeclared(plan, manifest), options)


def _run(plan: "Plan", experiment: "Experiment", options: RunOptions) -> CommandResult:
    from gatewright.features.experiments.dry_run import forecast_experiment
    from gatewright.features.experiments.report import dry_run_blocks, experiment_blocks
    from gatewright.features.experiments.running import run_experiment, write_result
    from gatewright.features.experiments.switches import why_switches_are_unseen
    from gatewright.output.blocks import Line, state

    warning = why_switches_are_unseen(experiment)
    if warning:
        # It comes before the trials, so that the user can still save their cost.
        output.warn([Line(state("warning"), ": ", warning)])

    with options.settings() as settings:
        if options.dry_run:
            forecast = forecast_experiment(plan, experiment, settings)
            return CommandResult(dry_run_blocks(forecast), forecast)
        result = run_experiment(plan, experiment, settings)
    file = write_result(plan, result)
    exit_code = Exit.UNKNOWN if result.unknown else Exit.DONE
    return CommandResult(experiment_blocks(result, file), result, exit_code)
