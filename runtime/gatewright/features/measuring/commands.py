"""The commands that measure a target: `run`, `score` and `rescore`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.commands.options import EvalId, Json, Run, RunsDir, TargetId, open_any, open_project
from gatewright.commands.result import CommandResult
from gatewright.commands.run_options import RunOptions, runs_trials

JudgeMode = Annotated[
    Literal["stub", "replay", "live"] | None, Option(help="Who answers the judge's calls.")
]
RecordJudge = Annotated[bool, Option("--record", help="Keep the judge's live calls.")]


@runs_trials
def run(
    options: RunOptions,
    target: TargetId,
    eval: EvalId,
    trials: Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="Trials a case.")] = 1,
    split: Annotated[str, Option(metavar="NAME", help="Only the cases of this split.")] = "full",
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="TAG", help="Only cases with this tag. Repeatable."),
    ] = None,
    case: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this case. Repeatable.")
    ] = None,
    match: Annotated[
        str | None, Option(metavar="TEXT", help="Only cases whose id or input holds TEXT.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N cases.")] = None,
    prompt_variant: Annotated[
        str | None, Option(metavar="NAME", help="One of the agent's `prompt_variants`.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Measure a target on an eval, without judging it."""
    from gatewright.features.measuring.report import ablation_hint
    from gatewright.features.measuring.results import forecast_result, run_result
    from gatewright.runtime.running.selection import Selection
    from gatewright.runtime.running.session import run_once

    plan = open_project()
    chosen_target = plan.target(target).with_prompt_variant(prompt_variant)
    chosen_eval = plan.eval(eval)
    cases = Selection(split, tag or (), case or (), match, limit).apply(chosen_eval)
    trials_by_case = {selected.id: max(trials, selected.min_trials) for selected in cases}
    with options.settings() as settings:
        settings = replace(settings, mode=settings.mode or chosen_target.settings.default_mode)
        if options.dry_run:
            from gatewright.features.measuring.forecast import forecast_run

            expected = forecast_run(plan, chosen_target, chosen_eval, trials_by_case, settings)
            return forecast_result([expected])
        outcome = run_once(plan, chosen_target, chosen_eval, trials_by_case, settings)
    result = run_result(outcome)
    return result._replace(blocks=[*result.blocks, *ablation_hint(chosen_target, chosen_eval)])


def score(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Recorded traces, as JSON or JSON Lines.")
    ],
    eval: Annotated[
        str | None,
        Option(metavar="ID", help="Apply this eval's checks. Else look for loops and an answer."),
    ] = None,
    case_field: Annotated[
        str | None, Option(metavar="NAME", help="The field of a trace that holds its case's id.")
    ] = None,
    mode: JudgeMode = None,
    record: RecordJudge = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Score recorded traces, as a run."""
    from gatewright.features.measuring.results import run_result
    from gatewright.features.measuring.traces import score_traces

    plan = open_project() if eval else open_any()
    chosen_eval = plan.eval(eval) if eval else None
    options = RunOptions(mode=mode, record=record, runs_dir=runs_dir)
    with options.settings() as settings:
        outcome = score_traces(plan, chosen_eval, files, case_field, settings)
    return run_result(outcome)


def rescore(
    run: Run = "latest",
    mode: JudgeMode = None,
    record: RecordJudge = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Score a stored run again by today's checks."""
    from gatewright.features.measuring.results import run_result
    from gatewright.features.measuring.traces import eval_of_run, target_of_run
    from gatewright.gates.stored.lookup import find_run
    from gatewright.runtime.running.rescore import rescore

    plan = open_project()
    options = RunOptions(mode=mode, record=record, runs_dir=runs_dir)
    with options.settings() as settings:
        folder, stored_run = find_run(runs_dir or plan.runs_dir, run, plan)
        target = target_of_run(plan, stored_run)
        eval = eval_of_run(plan, stored_run)
        outcome = rescore(plan, target, eval, folder, stored_run, settings)
    return run_result(outcome)
