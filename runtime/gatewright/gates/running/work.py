"""The trials and settings with which a gate's target is run, for a check or for a baseline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.recording_folders import (
    folder_to_replay,
    own_folder,
    why_never_recorded,
)
from gatewright.gates.rules.baseline_size import first_baseline_trials
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.gateway.recording.files import last_recorded_trial, recorded_trials
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.session import run_once
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.trial_maker import load_recorded_traces
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import MOST_TRIALS


class GateWork(NamedTuple):
    """One round of a gate's trials that is still to be run."""

    gate: Gate
    # How many of each case, by its id.
    trials: dict[str, int]
    settings: RunSettings


def as_run(gate: Gate, first_bar: Bar) -> Gate:
    """Return the gate with the rules that say how to run it. The budget is no rule, and stays."""
    return replace(gate, rules=first_bar.rules.model_copy(update={"budget": gate.rules.budget}))


def opening_work(plan: Plan, gate: Gate, settings: RunSettings) -> GateWork:
    """Return the first round of a check."""
    settings = settings_for_check(gate, settings)
    return GateWork(gate, opening_trials(gate, replayable_trials(plan, gate, settings)), settings)


def settings_for_check(gate: Gate, settings: RunSettings, purpose: str = "gate") -> RunSettings:
    """Return the settings of a run that is compared with the gate's baseline."""
    settings = _with_gate_settings(gate, settings, purpose)
    # With the baseline's seeds, a seeded agent would only repeat the baseline's luck. A recording,
    # though, must meet the same requests again.
    uses_recordings = settings.mode == "replay" or settings.record
    return replace(settings, draws_seed=not (uses_recordings or gate.rules.deterministic))


def settings_for_baseline(gate: Gate, settings: RunSettings) -> RunSettings:
    """Return the settings of a run that becomes the gate's baseline."""
    settings = _with_gate_settings(gate, settings, "baseline")
    if gate.rules.incremental and settings.mode == "live" and not why_never_recorded(gate):
        return replace(settings, record=True, records_in_run=True)
    if gate.rules.may_be_replayed and settings.mode == "live":
        return replace(settings, record=True)
    return settings


def opening_trials(gate: Gate, replayable: int = MOST_TRIALS) -> dict[str, int]:
    """Return the trials of each case that a check runs whatever they show.

    A case's `min_trials` counts only as far as its trials are `replayable`.
    """
    if gate.target.traces:
        # They are no sample to stop early in: the latest, and the only bad one, may come last.
        traces = load_recorded_traces(gate.target, gate.eval)
        return traces.count_trials(dict.fromkeys(gate.eval.by_id, 1))
    fewest = gate.rules.first_trials
    return {case.id: max(fewest, min(case.min_trials, replayable)) for case in gate.eval.cases}


def baseline_trials(gate: Gate, replayable: int) -> dict[str, int]:
    """Return the trials of each case in the first round of a new baseline."""
    if gate.rules.deterministic or gate.target.traces:
        return opening_trials(gate, replayable)
    first = first_baseline_trials(gate.rules)
    return {case.id: max(first, min(case.min_trials, replayable)) for case in gate.eval.cases}


def replayable_trials(plan: Plan, gate: Gate, settings: RunSettings) -> int:
    """Return the most trials that a case can get. A replay has only those that were recorded."""
    if settings.mode != "replay" or settings.record:
        return MOST_TRIALS
    # An agent that calls no model has no recordings, and needs none.
    return recorded_trials(folder_to_replay(gate)) or MOST_TRIALS


def trials_to_replay(
    plan: Plan, gate: Gate, baseline: Results | None, settings: RunSettings
) -> dict[str, int]:
    """Return the trials of each case in a statistical gate's replay, which are the baseline's.

    A case gets fewer if its recordings end sooner, as those of `gate --record` may.
    """
    replayable = replayable_trials(plan, gate, settings)
    fewest = opening_trials(gate, replayable)
    folder = folder_to_replay(gate)
    trials = baseline_trials(gate, replayable)
    for case_id in trials:
        before = baseline.cases.get(case_id) if baseline else None
        if before:
            # Only where all trials scored alike can a part of them be compared with the whole.
            most = gate.rules.most_trials if len(before.scores) == 1 else before.trials
            trials[case_id] = min(before.trials, most)
        last = last_recorded_trial(folder, case_id, among=trials[case_id])
        if last is not None and not settings.record:
            trials[case_id] = last + 1
    return {case_id: max(count, fewest[case_id]) for case_id, count in trials.items()}


def min_trials_notes(gate: Gate, run: Run) -> list[Finding]:
    """Return a note on the cases that have fewer recordings or traces than their `min_trials`."""
    if run.source != "replayed":
        return []
    short = [case.id for case in gate.eval.cases if run.cases[case.id].trials < case.min_trials]
    if not short:
        return []
    remedy = f"record them with `gatewright baseline update {gate.id} --mode live --record`"
    if gate.target.traces:
        remedy = "add traces"
    message = f"{listed(short)} had fewer trials than `min_trials`, as no more are recorded"
    return [finding("min_trials", "pass", f"{message}; {remedy}")]


def run_gate(plan: Plan, gate: Gate, trials: Mapping[str, int], settings: RunSettings) -> Outcome:
    """Run one round of trials of the gate's target on its eval, and judge nothing."""
    return run_once(plan, gate.target, gate.eval, trials, settings)


def _with_gate_settings(gate: Gate, settings: RunSettings, purpose: str) -> RunSettings:
    """Return the settings, with the gate's own wherever the command line leaves the choice."""
    mode = settings.mode or gate.rules.mode
    return replace(
        settings,
        purpose=f"{purpose}:{gate.id}",
        budget=settings.budget.over(gate.rules.budget),
        mode=mode,
        # The stub's replies need no recording.
        record=settings.record and mode != "stub",
        recordings=own_folder(gate) if own_folder(gate).is_dir() else None,
    )
