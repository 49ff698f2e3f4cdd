"""The forecast of a check or a baseline, whose number of trials depends on what they show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil

from gatewright.compiler.plan import Plan
from gatewright.features.measuring.forecast import Forecast, Outlook, forecast_run
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.preflight import PlannedGate
from gatewright.gates.refreshing.rounds import BaselinePlan
from gatewright.gates.rules.baseline_size import (
    most_baseline_trials,
    trials_for_variance,
    wanted_trials_of,
)
from gatewright.gates.running.work import (
    GateWork,
    as_run,
    opening_work,
    replayable_trials,
    trials_to_replay,
)
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import counted, listed

_LEAST = "at the least"
_MOST = "at the most"
# With no baseline to go by, one trial in ten is taken to fail.
_USUAL_VARIANCE = 0.09
_ON_THE_MOST = "the most needs every case to stay in doubt; `max_trials` or a `budget` lowers it"


def forecast_baseline(plan: Plan, baseline_plan: BaselinePlan, old: Baseline | None) -> Forecast:
    """Return the forecast of a new baseline, which is taken to be as noisy as the old one."""
    work = baseline_plan.work
    gate = work.gate
    if work.settings.shard or not baseline_plan.growing_ids:
        return _forecast_round(plan, work)
    case_count = len(gate.eval.cases)
    replayable = replayable_trials(plan, gate, work.settings)

    def in_all(size: int) -> dict[str, int]:
        wanted = min(size + baseline_plan.more_trials, replayable)
        grown = {id: max(work.trials[id], wanted) for id in baseline_plan.growing_ids}
        return work.trials | grown

    likely_name = "if one trial in ten fails"
    likely_size = trials_for_variance(gate.rules, case_count, _USUAL_VARIANCE)
    if old and (old.source == "stub") == (work.settings.mode == "stub"):
        likely_name = "if it is as noisy as before"
        likely_size = wanted_trials_of(gate.rules, old.cases.values())

    least = in_all(trials_for_variance(gate.rules, case_count, 0))
    totals = {
        _LEAST: sum(least.values()),
        likely_name: sum(in_all(likely_size).values()),
        _MOST: sum(in_all(most_baseline_trials(gate.rules, case_count)).values()),
    }
    return _with_outlooks(plan, work._replace(trials=least), totals)


def forecast_check(
    plan: Plan, planned: PlannedGate, settings: RunSettings, *, is_scheduled: bool
) -> Forecast:
    """Return the forecast of a gate's check, with the trials that a statistical one adds."""
    bars = planned.bars_for_trials
    gate = as_run(planned.gate, bars[0])
    rules = gate.rules
    work = opening_work(plan, gate, settings)
    opening = sum(work.trials.values())
    if work.settings.shard or gate.target.traces:
        return _forecast_round(plan, work)
    if rules.deterministic and rules.control and work.settings.mode == "live":
        return _with_outlooks(plan, work, {"if it passes": opening, "with a control": 2 * opening})
    if rules.deterministic or not planned.needs_trials:
        return _forecast_round(plan, work)
    if work.settings.mode == "replay":
        replayed = trials_to_replay(plan, gate, bars[-1].baseline, work.settings)
        return _forecast_round(plan, work._replace(trials=replayed))

    totals = {_LEAST: opening} | _usual_totals(work, bars[0].baseline)
    most = max(_most_trials(work, bar) for bar in bars)
    totals = {name: min(total, most) for name, total in totals.items()}
    forecast = _with_outlooks(plan, work, totals | {_MOST: most})
    notes = [*forecast.notes, *_rerun_notes(plan, work, bars, is_scheduled)]
    if not rules.max_trials:
        notes.append(_ON_THE_MOST)
    return forecast.model_copy(update={"notes": notes})


def _rerun_notes(plan: Plan, work: GateWork, bars: Sequence[Bar], is_scheduled: bool) -> list[str]:
    """Return a note if the check would continue the evidence of earlier attempts."""
    from gatewright.gates.reruns.rerun import Rerun, has_fresh_trials

    gate = work.gate
    session = RunSession(plan, gate.target, gate.eval, gate.eval.cases, work.settings)
    if not has_fresh_trials(session.run):
        return []
    carried = Rerun(session, bars, work.settings, is_scheduled=is_scheduled).preview()
    if carried is None:
        return []
    return [
        f"this would continue the evidence of {counted(carried.trials, 'trial')} from "
        f"{listed(carried.runs)}, so it may take more or fewer new ones than a first attempt"
    ]


def _usual_totals(work: GateWork, baseline: Baseline | None) -> dict[str, int]:
    """Return the trials that simulated checks take, by the way that the change goes."""
    if baseline is None:
        return {}
    # Imported late, since scipy takes longer than many a dry run.
    from gatewright.features.power.gate_simulator import usual_trials

    rules = work.gate.rules.model_copy(update={"mode": work.settings.mode})
    usual = usual_trials(replace(work.gate, rules=rules), baseline)
    case_count = len(work.trials)
    totals = {"if nothing changed": round(usual.unchanged.mean() * case_count)}
    if usual.on_drop is not None:
        name = f"if the mean falls by {rules.drop_to_catch:g}"
        totals[name] = round(usual.on_drop.mean() * case_count)
    return totals


def _most_trials(work: GateWork, bar: Bar) -> int:
    """Return the trials that a bar's test takes if the suite and every case stay in doubt."""
    from gatewright.gates.rules.sequential.most_trials import most_trials

    rules = bar.rules.model_copy(update={"mode": work.settings.mode})
    return most_trials(rules, work.gate.eval.cases, bar.baseline)


def _forecast_round(plan: Plan, work: GateWork) -> Forecast:
    gate = work.gate
    forecast = forecast_run(plan, gate.target, gate.eval, work.trials, work.settings)
    return forecast.model_copy(update={"gate": gate.id})


def _with_outlooks(plan: Plan, work: GateWork, totals: Mapping[str, int]) -> Forecast:
    """Return the forecast of work that may grow, given its trials in all for each way it may go.

    Those are in order of size. The likely one is the second or, of only two, the first.
    """
    opening = _forecast_round(plan, work)
    # What a trial uses is taken from the whole opening round, since all of that may be reused.
    without_reuse = replace(work.settings, resume=False, merge=())
    whole_round = _forecast_round(plan, work._replace(settings=without_reuse))
    reused = _reusable_trials(plan, work, max(totals.values()))
    outlooks = [
        whole_round.scaled(name, max(total - reused, opening.trials))
        for name, total in totals.items()
    ]
    likely = outlooks[1] if len(outlooks) > 2 else outlooks[0]
    figures = {
        "likely_trials": likely.trials,
        "most_trials": outlooks[-1].trials,
        "reused": min(reused, totals[likely.name]),
        "tokens": likely.tokens,
        "cost": likely.cost,
        "seconds": likely.seconds,
        "outlooks": outlooks,
        "notes": _budget_notes(work.settings.budget.over(plan.budget), outlooks[-1]),
    }
    return opening.model_copy(update=figures)


def _reusable_trials(plan: Plan, work: GateWork, most: int) -> int:
    """Return how many trials earlier runs supply, also for the rounds after the first."""
    if not (work.settings.resume or work.settings.merge):
        return 0
    even_share = ceil(most / len(work.trials))
    trials = {case_id: max(count, even_share) for case_id, count in work.trials.items()}
    return _forecast_round(plan, work._replace(trials=trials)).reused


def _budget_notes(budget: Budget, most: Outlook) -> list[str]:
    """Return a note for each part of the budget that ends before the most trials are run."""
    notes = []
    for name, limit in budget:
        amount = getattr(most, name)
        if limit and amount and amount > limit:
            trials = round(most.trials * limit / amount)
            notes.append(f"the budget for {name}, {limit:,g}, ends after about {trials:,} trials")
    return notes
