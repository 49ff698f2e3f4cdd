"""How a gate's target is run: for a check, or for a baseline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.session import RunSettings, run_once, trace_shelf


class Work(NamedTuple):
    gate: Gate
    trials: dict[str, int]
    settings: RunSettings


def for_check(gate: Gate, settings: RunSettings, purpose: str = "gate") -> RunSettings:
    settings = _for(purpose, gate, settings)
    # With the baseline's seeds, a seeded agent would only repeat the baseline's luck. A recording,
    # though, must meet the same requests again.
    is_fresh = settings.mode != "replay" and not settings.record
    draws_seed = is_fresh and not gate.rules.deterministic
    return replace(settings, draws_seed=draws_seed)


def for_baseline(gate: Gate, settings: RunSettings) -> RunSettings:
    settings = _for("baseline", gate, settings)
    # A gate that will be replayed needs recordings of the trials that its baseline holds.
    is_replayed = gate.rules.fallback or gate.rules.mode == "replay"
    return replace(settings, record=True) if is_replayed and settings.mode == "live" else settings


def _for(purpose: str, gate: Gate, settings: RunSettings) -> RunSettings:
    budget = settings.budget.over(gate.rules.budget)
    mode = settings.mode or gate.rules.mode
    # The stub's replies need no recording.
    record = settings.record and mode != "stub"
    return replace(
        settings, purpose=f"{purpose}:{gate.id}", budget=budget, mode=mode, record=record
    )


def opening_trials(gate: Gate) -> dict[str, int]:
    """Those that a check runs whatever they show."""
    rules = gate.rules
    most = 1 if rules.deterministic else rules.max_trials
    return {c.id: min(max(rules.first_trials, c.min_trials), most) for c in gate.eval.cases}


def baseline_trials(gate: Gate) -> dict[str, int]:
    if gate.rules.deterministic:
        return opening_trials(gate)
    if gate.target.traces:
        return trace_shelf(gate.target, gate.eval).trials(opening_trials(gate))
    return {case.id: max(gate.rules.baseline_trials, case.min_trials) for case in gate.eval.cases}


def run_gate(plan: Plan, gate: Gate, trials: Mapping[str, int], settings: RunSettings) -> Outcome:
    return run_once(plan, gate.target, gate.eval, trials, settings)
