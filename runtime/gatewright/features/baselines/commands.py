"""The `baseline` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from gatewright.commands.options import Gates, Json, Results, open_project
from gatewright.commands.result import CommandResult
from gatewright.commands.run_options import RunOptions, runs_trials
from gatewright.output.hiding import hidden

if TYPE_CHECKING:
    from gatewright.compiler.plan import Gate, Plan
    from gatewright.gates.pull_requests.base_commit import BaseCommit
    from gatewright.gates.refreshing.measuring import Extension
    from gatewright.gates.refreshing.refresh import AcceptanceRequest

_Accept = Annotated[
    str | None, Option(metavar="REASON", help="Record why a lower bar is intended.")
]
_ReplacedBase = Annotated[
    str | None,
    Option(
        metavar="REF",
        help="The commit whose bar is kept, or replaced by --accept. "
        "By default, where this branch began.",
    ),
]
_NewCases = Annotated[
    bool,
    Option("--new-cases", help="Run only added and edited cases. The target must be unchanged."),
]
_AddTrials = Annotated[
    int | None,
    Option(
        min=1,
        max=1000,
        metavar="N",
        help="Add N trials a case to the baseline. The target must be unchanged.",
    ),
]
_ComparedBase = Annotated[
    str | None,
    Option(metavar="REF", help="Run nothing; compare the files with those of this commit."),
]


@runs_trials
def update(
    options: RunOptions,
    gates: Gates = None,
    accept: _Accept = None,
    base: _ReplacedBase = None,
    new_cases: _NewCases = False,
    add_trials: _AddTrials = None,
    results: Results = None,
    json: Json = False,
) -> CommandResult:
    """Run gates' targets and write baselines/GATE.json."""
    from gatewright.features.baselines.results import publish_diffs
    from gatewright.gates.pull_requests.removal import select_gates
    from gatewright.gates.refreshing.progress import forget_added
    from gatewright.gates.refreshing.refresh import update_baseline

    plan = open_project()
    reason = _parse_reason(accept)
    base_commit = _replaced_base(plan, base, reason)
    accepted_base = base_commit if reason else None
    selection = select_gates(plan, accepted_base, gates or (), renames=True)
    acceptance = None
    if reason and accepted_base:
        acceptance = _acceptance_request(reason, accepted_base, gates, selection.gates)
    extension = _extension(new_cases, add_trials)

    early_result = _prepare_recording(options, plan, selection.gates, extension)
    if early_result:
        return early_result
    with options.settings() as settings:
        diffs = [
            update_baseline(plan, gate, settings, acceptance, extension, base_commit)
            for gate in selection.gates
        ]
    if add_trials and all(diff.written for diff in diffs):
        forget_added(plan, selection.gates)
    removal_files = _accept_removals(plan, selection.removed_ids, acceptance)
    return publish_diffs(diffs, removal_files, results)


@runs_trials
def diff(
    options: RunOptions, gates: Gates = None, base: _ComparedBase = None, json: Json = False
) -> CommandResult:
    """Run gates' targets and show what `update` would change."""
    from gatewright.features.baselines.results import publish_diffs
    from gatewright.gates.pull_requests.base_commit import BaseCommit
    from gatewright.gates.refreshing.refresh import diff_baseline

    plan = open_project()
    chosen_gates = plan.select_gates(gates or ())
    base_commit = None if base is None else BaseCommit(plan, base)
    if base_commit is None:
        early_result = _prepare_recording(options, plan, chosen_gates, extension=None)
        if early_result:
            return early_result
    with options.settings() as settings:
        diffs = [diff_baseline(plan, gate, settings, base_commit) for gate in chosen_gates]
    return publish_diffs(diffs)


def show(gates: Gates = None, json: Json = False) -> CommandResult:
    """Print baselines."""
    from gatewright.features.baselines.results import listing_result
    from gatewright.gates.baselines.baseline import read_baseline

    chosen_gates = open_project().select_gates(gates or ())
    return listing_result({gate.id: read_baseline(gate.baseline_file) for gate in chosen_gates})


def _parse_reason(accept: str | None) -> str | None:
    if accept is None:
        return None
    reason = hidden(accept.strip())
    if not reason:
        raise BadParameter("give a reason", param_hint="--accept")
    return reason


def _replaced_base(plan: "Plan", ref: str | None, reason: str | None) -> "BaseCommit | None":
    """Return the commit whose bar is kept, or accepted away. Only `--accept` must have one."""
    from gatewright.gates.pull_requests.base_commit import BaseCommit
    from gatewright.gates.refreshing.predecessor import find_base

    if reason is None and ref is None:
        return find_base(plan)
    return BaseCommit(plan, ref)


def _acceptance_request(
    reason: str, base: "BaseCommit", named_ids: Sequence[str] | None, gates: "Sequence[Gate]"
) -> "AcceptanceRequest":
    from gatewright.gates.refreshing.refresh import AcceptanceRequest

    if not named_ids and len(gates) == 1:
        # A project's only gate needs no naming.
        named_ids = [gates[0].id]
    return AcceptanceRequest(reason, base, named_ids or ())


def _extension(new_cases: bool, add_trials: int | None) -> "Extension | None":
    """Return what is to be added to each baseline, or None if it is to be measured anew."""
    from gatewright.gates.refreshing.measuring import Extension

    if new_cases or add_trials:
        return Extension(add_trials or 0)
    return None


def _prepare_recording(
    options: RunOptions, plan: "Plan", gates: "Sequence[Gate]", extension: "Extension | None"
) -> CommandResult | None:
    """Refuse what cannot be recorded, before any trial is paid for.

    A dry run or a shard goes no further than this, so for those it returns the command's result.
    """
    from gatewright.features.measuring.gate_forecast import forecast_baseline
    from gatewright.features.measuring.results import forecast_result, run_shard
    from gatewright.gates.baselines.baseline import read_replaceable_baseline
    from gatewright.gates.refreshing.measuring import plan_baseline

    with options.settings() as settings:
        all_work = []
        forecasts = []
        for gate in gates:
            old_baseline = read_replaceable_baseline(gate.baseline_file)
            baseline_plan = plan_baseline(plan, gate, settings, old_baseline, extension)
            all_work.append(baseline_plan.work)
            if options.dry_run:
                forecasts.append(forecast_baseline(plan, baseline_plan, old_baseline))
        if options.dry_run:
            return forecast_result(forecasts)
        if options.shard:
            return run_shard(plan, all_work)
    return None


def _accept_removals(
    plan: "Plan", gate_ids: Sequence[str], acceptance: "AcceptanceRequest | None"
) -> dict[str, Path]:
    """Write the acceptance of each gate's removal, and return the files by gate id."""
    from gatewright.gates.pull_requests.removal import accept_removal

    if acceptance is None:
        return {}
    return {
        gate_id: accept_removal(plan, gate_id, acceptance.reason, acceptance.base)
        for gate_id in gate_ids
    }
