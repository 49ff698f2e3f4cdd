"""What `doctor` says of `incremental`: that it would pay, or whether its recordings are fit."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.features.power.incremental_advice import would_pay
from gatewright.gates.baselines.baseline import Baseline, require_baseline
from gatewright.gates.baselines.recording_folders import folder_to_replay, why_never_recorded
from gatewright.gates.incremental.recorded import open_recordings
from gatewright.gates.running.work import opening_trials
from gatewright.output import figures
from gatewright.output.incremental import describe_unusable
from gatewright.runtime.records.case_results import usage_mean
from gatewright.spec.diagnostics import Severity, counted


class Remark(NamedTuple):
    """One line of the doctor's report."""

    severity: Severity
    message: str


def examine_incremental(plan: Plan, gate: Gate) -> Iterator[Remark]:
    """Yield what there is to say of a gate whose baseline can be used."""
    baseline = require_baseline(gate.baseline_file)
    if would_pay(plan, gate, baseline):
        yield Remark("info", _suggestion(gate, baseline))
    # `validate` warns of the key where it does nothing.
    if gate.rules.checks_incrementally and not why_never_recorded(gate):
        yield from _examine_recordings(plan, gate)


def _suggestion(gate: Gate, baseline: Baseline) -> str:
    trials = sum(opening_trials(gate).values())
    amounts = [counted(trials, "live trial")]
    tokens = usage_mean(baseline.cases.values(), "tokens")
    if tokens:
        amounts.append(f"{figures.format_number(trials * tokens)} tokens")
    cost = usage_mean(baseline.cases.values(), "cost")
    if cost:
        amounts.append(f"cost {figures.format_number(trials * cost)}")
    return (
        f"`incremental: true` would save at least {', '.join(amounts)} (static) on each change "
        "that touches no model request"
    )


def _examine_recordings(plan: Plan, gate: Gate) -> Iterator[Remark]:
    command = f"`gatewright baseline update {gate.id}`"
    with open_recordings(plan, gate, None) as recordings:
        if recordings is None:
            fault = "the baseline has no recordings, so checks run all cases live"
            yield Remark("warning", f"{fault}; {command} makes them, or says why it cannot")
            return
        if recordings.problems:
            yield Remark("warning", f"{describe_unusable(recordings.problems)}; run {command}")
            return
        trials = sum(map(len, recordings.trials.values()))
    why_absent = _why_ci_lacks_them(plan, gate)
    if why_absent:
        yield Remark("warning", why_absent)
    else:
        yield Remark("info", f"{counted(trials, 'recorded trial')} can be replayed")


def _why_ci_lacks_them(plan: Plan, gate: Gate) -> str | None:
    folder = folder_to_replay(gate)
    name = plan.name(folder)
    if ignored_paths(folder.rglob("*.json"), plan.repository):
        return f"git ignores recordings in `{name}`, so CI runs their cases live; mend that rule"
    if git(folder, "status", "--porcelain", "--untracked-files=all", "--", "."):
        return f"the recordings in `{name}` are not committed; commit them with the baseline"
    return None
