"""Commands that run several arms of a target and compare them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from gatewright.commands.options import EvalId, Json, TargetId, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions, runs_whole

if TYPE_CHECKING:
    from gatewright.compiler.plan import Experiment, Plan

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
) -> Exit:
    """Compare targets, models and settings in every combination."""
    factors = ({"target": [*targets]} if targets[1:] else {}) | _factors(vary)
    keys = {"target": targets[0], "eval": eval, "vary": factors, "trials": trials, "split": split}
    return _undeclared("matrix", keys, options, json)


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
) -> Exit:
    """Switch off each surface in turn, to see which matter."""
    surfaces = [name.strip() for each in surface or () for name in each.split(",")]
    keys = {"target": target, "eval": eval, "surfaces": surfaces, "trials": trials, "split": split}
    return _undeclared("ablate", keys, options, json)


@runs_whole
def factorial(
    options: RunOptions,
    target: TargetId,
    eval: EvalId,
    vary: _Vary = None,
    trials: _Trials = None,
    split: _Split = "full",
    json: Json = False,
) -> Exit:
    """Find the main effects of factors, and their interactions."""
    keys = {
        "target": target,
        "eval": eval,
        "vary": _factors(vary),
        "trials": trials,
        "split": split,
    }
    return _undeclared("factorial", keys, options, json)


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
) -> Exit:
    """Search for a better setting, and confirm it."""
    options = replace(options, budget_seconds=timeout or options.budget_seconds)
    keys = {
        "target": target,
        "eval": eval,
        "vary": _factors(vary),
        "budget": budget,
        "split": split,
    }
    return _undeclared("optimize", keys, options, json)


@runs_whole
def experiment(
    options: RunOptions,
    id: Annotated[str, Argument(metavar="ID", help="The id of an Experiment.")],
    json: Json = False,
) -> Exit:
    """Run an experiment that a manifest declares."""
    plan = open_project()
    return _run(plan, plan.experiment(id), options)


def _factors(written: Sequence[str] | None) -> dict[str, list[object]]:
    from gatewright.compiler.readers.yaml_reader import plain_scalar

    factors: dict[str, list[object]] = {}
    for each in written or ():
        name, _, levels = each.partition("=")
        if not (name and levels):
            raise BadParameter(f"write `{name}=A,B`", param_hint="--vary")
        # To a variable, 1.10 is not 1.1.
        read = str if name.strip().startswith("env.") else plain_scalar
        factors.setdefault(name.strip(), []).extend(read(t.strip()) for t in levels.split(","))
    return factors


def _undeclared(design: str, keys: Mapping[str, object], options: RunOptions, json: bool) -> Exit:
    from gatewright.features.experiments.running import undeclared
    from gatewright.spec.experiment import ExperimentManifest

    plan = open_project()
    # Its names are checked with the rest, where a wrong one gets a hint.
    blank = ExperimentManifest(kind="Experiment", id=design, target="x", eval="x")
    manifest = blank.model_copy(update={**keys, "design": design})
    return _run(plan, undeclared(plan, manifest), options)


def _run(plan: "Plan", experiment: "Experiment", options: RunOptions) -> Exit:
    from gatewright.features.experiments.report import experiment_lines, outlook_lines
    from gatewright.features.experiments.running import outlook, run_experiment, why_blind
    from gatewright.output.lines import line, word
    from gatewright.output.text import shown_path

    if warning := why_blind(experiment):
        output.warn([line(word("warning"), ": ", warning)])
    if options.dry_run:
        with options.settings() as settings:
            planned = outlook(plan, experiment, settings)
        output.show(outlook_lines(planned))
        output.document(planned.model_dump(mode="json"))
        return Exit.DONE
    with options.settings() as settings:
        found = run_experiment(plan, experiment, settings)
    output.show(experiment_lines(found))
    # Its trials were paid for, so the findings outlast the terminal.
    file = plan.scratch(f"experiments/{found.id}.json")
    output.say(f"\nwrote {shown_path(file)}")
    output.document(found.model_dump(mode="json"), file)
    return Exit.UNKNOWN if found.unknown else Exit.DONE
