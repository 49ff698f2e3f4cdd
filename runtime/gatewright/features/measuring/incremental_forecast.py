"""The forecast of an incremental check, whose live trials depend on what the change touches."""

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.measuring.forecast import Forecast
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.incremental.choosing import choose_recordings
from gatewright.gates.preflight import PlannedGate
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.running.work import as_run
from gatewright.output.incremental import describe_unusable

_ON_THE_RANGE = "only the replay can tell what a change touches; these are the live trials"


def forecast_incremental(
    plan: Plan, planned: PlannedGate, base: BaseCommit | None, usual: Forecast
) -> Forecast:
    """Return the forecast of an incremental check, given that of the same check run wholly live.

    Its likely trials, tokens and cost stay those of the usual check, as if all were touched.
    """
    gate = as_run(planned.gate, planned.bars_for_trials[0])
    with choose_recordings(plan, planned.gate, planned.bars_for_trials, base) as chosen:
        recorded = chosen.recordings
    if recorded is None:
        reasons = [note.message for note in chosen.notes]
        return usual.model_copy(update={"notes": [*reasons, *usual.notes]})
    unusable_count = len(recorded.problems)
    totals = _live_trials(gate, recorded.baseline, usual, unusable_count)
    outlooks = [usual.scaled(name, trials) for name, trials in totals.items()]
    # The first two of a usual check are its opening round, and that of an unchanged agent.
    outlooks += usual.outlooks[1 if gate.rules.deterministic else 2 :]

    notes = [_ON_THE_RANGE, *usual.notes]
    if recorded.problems:
        notes.insert(1, describe_unusable(recorded.problems))
    figures = {
        "trials": usual.trials * unusable_count // usual.cases,
        "replayed_trials": sum(map(len, recorded.trials.values())),
        "outlooks": outlooks,
        "notes": notes,
    }
    return usual.model_copy(update=figures)


def _live_trials(
    gate: Gate, baseline: Baseline, usual: Forecast, unusable_count: int
) -> dict[str, int]:
    """Return the live trials of harmless changes, by how many cases they touch."""
    # Imported late, since scipy takes longer than many a dry run.
    from gatewright.features.power.gate_simulator import few_touched_cases, touched_trials

    def trials_for(touched: int) -> int:
        live_cases = min(touched + unusable_count, usual.cases)
        if gate.rules.deterministic or not live_cases:
            return round(usual.trials * live_cases / usual.cases)
        return round(float(touched_trials(gate, baseline, live_cases).sum()))

    totals = {"if no case is touched": trials_for(0)}
    for touched in few_touched_cases(usual.cases):
        name = "if one is" if touched == 1 else f"if {touched:,} are"
        totals[name] = trials_for(touched)
    totals["if all are"] = usual.likely_trials
    return totals
