"""Whether `incremental: true` would pay for a gate that lacks it."""

from itertools import islice
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.recording_folders import why_never_recorded
from gatewright.gates.stored.lookup import judges
from gatewright.runtime.records.case_results import usage_mean
from gatewright.runtime.records.runs import Run, latest_runs, read_trials
from gatewright.spec.diagnostics import BadInput

_MOST_TRIALS_READ = 1000


def would_pay(plan: Plan, gate: Gate, baseline: Baseline) -> bool:
    """Return whether the gate's checks pay for model calls that they could replay."""
    rules = gate.rules
    if rules.incremental or rules.mode != "live" or "pull_request" not in rules.triggers:
        return False
    if baseline.source != "live" or rules.limits_latency or why_never_recorded(gate):
        return False
    traits = gate.target.traits
    if traits.is_model_loop or traits.is_coding_agent:
        return True

    def is_telling(run: Run) -> bool:
        return run.finished and run.source == "live" and judges(gate, run) and not run.is_auxiliary

    for folder, _ in latest_runs(plan.runs_dir, gate.target.id, gate.eval.id, is_telling):
        return _has_calls_through_the_gateway(folder)
    # A baseline does not say who counted its tokens. The gateway makes a step of each call too.
    cases = baseline.cases.values()
    return bool(usage_mean(cases, "tokens") and usage_mean(cases, "steps"))


def _has_calls_through_the_gateway(run_folder: Path) -> bool:
    """Return whether the gateway saw a model call. An agent's own report of one does not count."""
    try:
        trials = islice(read_trials(run_folder), _MOST_TRIALS_READ)
        return any(trial.traffic and trial.traffic.protocols for trial in trials)
    except (BadInput, OSError):
        return False
