"""Commands that measure a target."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatewright.cli.options import Gates, Json, RunsDir, open_project
from gatewright.cli.output import Exit, output
from gatewright.cli.running import RunOptions, report_forecasts, report_runs, runs_trials


@runs_trials
def run(
    options: RunOptions,
    target: Annotated[str, Argument(metavar="TARGET", help="The id of an agent.")],
    eval: Annotated[str, Argument(metavar="EVAL", help="The id of an eval.")],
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
    from gatewright.runtime.experiment import run_once
    from gatewright.runtime.selection import Selection

    plan = open_project(json)
    agent, suite = plan.target(target).with_prompt_variant(prompt_variant), plan.eval(eval)
    cases = Selection(split, tag or (), case or (), match, limit).apply(suite)
    wanted = {each.id: max(trials, each.min_trials) for each in cases}
    with options.settings() as settings:
        if options.dry_run:
            from gatewright.gates.forecast import forecast

            return report_forecasts([forecast(plan, agent, suite, wanted, settings)])
        outcome = run_once(plan, agent, suite, wanted, settings)
    return report_runs([outcome])


@runs_trials
def gate(
    options: RunOptions,
    gates: Gates = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Take the baseline and rules from this commit.")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="Append the report to FILE, as Markdown.")
    ] = None,
    json: Json = False,
) -> Exit:
    """Run gates and judge them against their baselines."""
    from gatewright.gates.base_commit import BaseCommit
    from gatewright.gates.baseline import read_baseline
    from gatewright.gates.check import check_gate
    from gatewright.gates.purposes import for_check, opening_trials, run_gate
    from gatewright.reports.gates import gate_lines, markdown, overview_lines

    plan = open_project(json)
    chosen = plan.select_gates(gates or ())
    commit = None if base is None else BaseCommit(plan, base)
    for each in chosen:
        # Refuse a damaged one before any trial is paid for.
        read_baseline(each.baseline_file)

    if options.dry_run or options.shard:
        from gatewright.gates.forecast import forecast_gate

        with options.settings() as settings:
            work = [(each, opening_trials(each), for_check(each, settings)) for each in chosen]
            if options.dry_run:
                return report_forecasts([forecast_gate(plan, *each, True) for each in work])
            shards = [run_gate(plan, *each) for each in work]
        return report_runs(shards, as_list=True)

    results = []
    for each in chosen:
        with options.settings() as settings:
            results.append(check_gate(plan, each, settings, commit))
        output.show(gate_lines(results[-1]))
    if len(results) > 1:
        output.show(overview_lines(results))
    if summary:
        with summary.open("a", encoding="utf-8") as file:
            file.write(markdown(line for result in results for line in gate_lines(result)))
    output.document({"gates": [result.model_dump(mode="json") for result in results]})

    blocking = {result.verdict for result in results if result.blocks}
    if blocking - {"unknown"}:
        return Exit.FAILED
    return Exit.UNKNOWN if blocking else Exit.DONE


def rescore(
    run: Annotated[str, Argument(metavar="[RUN]", help="A run's id or path.")] = "latest",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Score a stored run again by today's checks."""
    from gatewright.gates.stored import find_run
    from gatewright.runtime.rescore import rescore

    plan = open_project(json)
    with RunOptions(runs_dir=runs_dir).settings() as settings:
        outcome = rescore(plan, *find_run(runs_dir or plan.runs_dir, run), settings)
    return report_runs([outcome])
