"""Commands that measure a target."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.commands.options import (
    EvalId,
    Json,
    Run,
    RunsDir,
    TargetId,
    open_any,
    open_project,
)
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions, runs_trials
from gatewright.features.measuring.results import report_forecasts, report_runs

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
) -> Exit:
    """Measure a target on an eval, without judging it."""
    from gatewright.runtime.running.selection import Selection
    from gatewright.runtime.running.session import run_once

    plan = open_project()
    agent, suite = plan.target(target).with_prompt_variant(prompt_variant), plan.eval(eval)
    cases = Selection(split, tag or (), case or (), match, limit).apply(suite)
    wanted = {each.id: max(trials, each.min_trials) for each in cases}
    with options.settings() as settings:
        settings = replace(settings, mode=settings.mode or agent.settings.default_mode)
        if options.dry_run:
            from gatewright.features.measuring.forecast import forecast

            return report_forecasts([forecast(plan, agent, suite, wanted, settings)])
        outcome = run_once(plan, agent, suite, wanted, settings)
    return report_runs([outcome])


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
) -> Exit:
    """Score recorded traces, as a run."""
    from gatewright.features.measuring.traces import score_traces

    plan = open_project() if eval else open_any()
    with RunOptions(mode=mode, record=record, runs_dir=runs_dir).settings() as settings:
        outcome = score_traces(plan, plan.eval(eval) if eval else None, files, case_field, settings)
    return report_runs([outcome])


def rescore(
    run: Run = "latest",
    mode: JudgeMode = None,
    record: RecordJudge = False,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Score a stored run again by today's checks."""
    from gatewright.gates.stored.lookup import find_run
    from gatewright.runtime.running.rescore import rescore

    plan = open_project()
    with RunOptions(mode=mode, record=record, runs_dir=runs_dir).settings() as settings:
        outcome = rescore(plan, *find_run(runs_dir or plan.runs_dir, run, plan), settings)
    return report_runs([outcome])
