"""The `baseline` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from gatewright.commands.options import Gates, Json, Results, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions, runs_trials
from gatewright.features.measuring.results import short_of_judging

if TYPE_CHECKING:
    from gatewright.compiler.plan import Gate, Plan
    from gatewright.gates.refreshing.diff import BaselineDiff
    from gatewright.gates.refreshing.measuring import Extension


@runs_trials
def update(
    options: RunOptions,
    gates: Gates = None,
    accept: Annotated[
        str | None, Option(metavar="REASON", help="Record why a lower bar is intended.")
    ] = None,
    base: Annotated[
        str | None,
        Option(
            metavar="REF",
            help="The commit whose bar --accept replaces. "
            "By default, the merge base with the default branch.",
        ),
    ] = None,
    new_cases: Annotated[
        bool,
        Option(
            "--new-cases", help="Run only added and edited cases. The target must be unchanged."
        ),
    ] = False,
    add_trials: Annotated[
        int | None,
        Option(
            min=1,
            max=1000,
            metavar="N",
            help="Add N trials a case to the baseline. The target must be unchanged.",
        ),
    ] = None,
    results: Results = None,
    json: Json = False,
) -> Exit:
    """Run gates' targets and write baselines/GATE.json."""
    from gatewright.gates.pull_requests.base_commit import BaseCommit
    from gatewright.gates.pull_requests.removal import accept_removal, select_gates
    from gatewright.gates.refreshing.measuring import Extension
    from gatewright.gates.refreshing.refresh import AcceptanceRequest, update_baseline
    from gatewright.output.text import shown_path

    reason = accept and accept.strip()
    if reason == "":
        raise BadParameter("give a reason", param_hint="--accept")
    plan = open_project()
    commit = BaseCommit(plan, base) if reason or base is not None else None
    chosen, removed = select_gates(plan, commit if reason else None, gates or (), renames=True)
    # A project's only gate needs no naming.
    named = gates or [gate.id for gate in chosen if len(chosen) == 1]
    acceptance = AcceptanceRequest(reason, commit, named) if reason and commit else None
    extension = Extension(add_trials or 0) if new_cases or add_trials else None
    if (code := _short_of_recording(options, plan, chosen, extension)) is not None:
        return code
    with options.settings() as settings:
        diffs = [update_baseline(plan, gate, settings, acceptance, extension) for gate in chosen]
    for id in removed:
        assert acceptance
        file = shown_path(accept_removal(plan, id, acceptance.reason, acceptance.base))
        output.say(f"Gate {id}: its removal is accepted in {file}; review and commit it\n")
    return _report(diffs, removed, results)


@runs_trials
def diff(
    options: RunOptions,
    gates: Gates = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Run nothing; compare the files with those of this commit."),
    ] = None,
    json: Json = False,
) -> Exit:
    """Run gates' targets and show what `update` would change."""
    from gatewright.gates.pull_requests.base_commit import BaseCommit
    from gatewright.gates.refreshing.refresh import diff_baseline

    plan = open_project()
    chosen = plan.select_gates(gates or ())
    commit = None if base is None else BaseCommit(plan, base)
    if not commit and (code := _short_of_recording(options, plan, chosen, None)) is not None:
        return code
    with options.settings() as settings:
        diffs = [diff_baseline(plan, gate, settings, commit) for gate in chosen]
    return _report(diffs)


def _short_of_recording(
    options: RunOptions, plan: "Plan", gates: "list[Gate]", extension: "Extension | None"
) -> Exit | None:
    """Refuse what cannot be recorded before any trial is paid for; do a dry run or a shard."""
    from gatewright.gates.baselines.baseline import read_replaceable_baseline
    from gatewright.gates.refreshing.measuring import plan_baseline

    with options.settings() as settings:
        work = [
            plan_baseline(
                plan, gate, settings, read_replaceable_baseline(gate.baseline_file), extension
            ).work
            for gate in gates
        ]
        return short_of_judging(options, plan, work) if options.dry_run or options.shard else None


def _report(
    diffs: "list[BaselineDiff]", removed: Sequence[str] = (), results: Path | None = None
) -> Exit:
    from gatewright.features.baselines.report import diff_lines
    from gatewright.gates.refreshing.diff import BaselineDiffs

    output.show(line for each in diffs for line in diff_lines(each))
    document = BaselineDiffs(baselines=diffs, removed=[*removed])
    output.document(document.model_dump(mode="json"), results)
    return Exit.UNKNOWN if any(each.unknown for each in diffs) else Exit.DONE


def show(gates: Gates = None, json: Json = False) -> Exit:
    """Print baselines."""
    from gatewright.features.baselines.report import baseline_lines
    from gatewright.gates.baselines.baseline import missing_baseline_message, read_baseline

    chosen = open_project().select_gates(gates or ())
    found = {gate.id: read_baseline(gate.baseline_file) for gate in chosen}
    for id, baseline in found.items():
        if baseline:
            output.show(baseline_lines(baseline))
        else:
            output.say(f"Baseline {id}: {missing_baseline_message(id)}")
    missing = [id for id, baseline in found.items() if baseline is None]
    baselines = [baseline.model_dump(mode="json") for baseline in found.values() if baseline]
    output.document({"baselines": baselines, "missing": missing})
    return Exit.UNKNOWN if missing else Exit.DONE
