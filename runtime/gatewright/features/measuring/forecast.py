"""The trials that a command would run and what they would likely cost, without running any."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.tokens import token_counter
from gatewright.gates.baselines.baseline import read_baseline
from gatewright.gates.rules.prefix import count_prefix
from gatewright.gates.running.work import GateWork
from gatewright.runtime.gateway.metering.prices import with_cost
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.case_results import Resource, usage_mean
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import finished_runs
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings

_USUAL_REPLY_TOKENS = 256


class Forecast(Record):
    """The trials of one target on one eval that a command would run, and their likely cost."""

    target: str
    eval: str
    gate: str | None = None
    source: str = "static"
    cases: int
    # Those that are sure to run.
    trials: int
    # About how many usually run. Only for a statistical gate is that more.
    likely_trials: int
    # Further trials, which --resume or --merge would take from earlier runs.
    reused: int
    # These two are for the likely trials. They are null when there is nothing to go by.
    tokens: float | None
    cost: float | None
    # What the tokens and the cost were estimated from.
    basis: str


class Forecasts(Record):
    """The outcome of a command with `--dry-run`."""

    plans: list[Forecast]


class _UsageEstimate(NamedTuple):
    tokens: float | None
    cost: float | None
    basis: str


def forecast_run(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> Forecast:
    """Return the forecast of one run. `trials` says how many each case gets, by its id."""
    if settings.shard:
        trials = {case_id: trials[case_id] for case_id in settings.shard.select_cases(trials)}
    to_run = trials
    if settings.resume or settings.merge:
        cases = [eval.by_id[case_id] for case_id in trials]
        to_run = RunSession(plan, target, eval, cases, settings).still_to_run(trials)
    count_to_run = sum(to_run.values())

    estimate = _estimate_usage(plan, target, eval, to_run, settings)
    basis = estimate.basis
    if eval.helpers:
        helpers = " and the ".join(helper.id for helper in eval.helpers)
        basis += f", leaving out the {helpers}"
    return Forecast(
        target=target.id,
        eval=eval.id,
        cases=len(trials),
        trials=count_to_run,
        likely_trials=count_to_run,
        reused=sum(trials.values()) - count_to_run,
        tokens=estimate.tokens,
        cost=estimate.cost,
        basis=basis,
    )


def forecast_gate(plan: Plan, work: GateWork) -> Forecast:
    """Return the forecast of a gate's work, with the trials that a check usually adds to it."""
    gate = work.gate
    opening = forecast_run(plan, gate.target, gate.eval, work.trials, work.settings)
    baseline = read_baseline(gate.baseline_file)
    if baseline is None or not _may_add_trials(work):
        return opening.model_copy(update={"gate": gate.id})

    from gatewright.features.power.estimate import usual_trials

    usual_total = round(usual_trials(gate.rules, baseline) * opening.cases)
    likely_trials = max(usual_total - opening.reused, opening.trials)
    # What a trial uses is taken from the whole opening round, since all of that may be reused.
    without_reuse = replace(work.settings, resume=False, merge=())
    whole_round = forecast_run(plan, gate.target, gate.eval, work.trials, without_reuse)
    return Forecast(
        target=opening.target,
        eval=opening.eval,
        gate=gate.id,
        cases=opening.cases,
        trials=opening.trials,
        likely_trials=likely_trials,
        reused=opening.reused,
        tokens=_scaled(whole_round.tokens, whole_round.trials, likely_trials),
        cost=_scaled(whole_round.cost, whole_round.trials, likely_trials),
        basis=opening.basis,
    )


def _may_add_trials(work: GateWork) -> bool:
    """Return whether the work is a statistical check, which goes on until it can decide."""
    is_check = work.settings.purpose.startswith("gate:")
    return is_check and not work.gate.rules.deterministic and not work.settings.shard


def _scaled(amount: float | None, from_trials: int, to_trials: int) -> float | None:
    if not amount:
        return amount
    return round_significant(amount * to_trials / from_trials)


def _estimate_usage(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> _UsageEstimate:
    """Estimate the tokens and the cost of the trials from the best source that there is."""
    if settings.mode in ("stub", "replay") and not settings.record:
        return _UsageEstimate(0, 0, f"the mode `{settings.mode}`, which calls no model")
    if target.traces:
        return _UsageEstimate(0, 0, "recorded traces, which call no model")
    for name, results in _stored_results(plan, settings.runs_dir or plan.runs_dir):
        if _shows_usage_of(results, target, eval):
            tokens = _extrapolate(results, "tokens", trials)
            cost = _extrapolate(results, "cost", trials)
            return _UsageEstimate(tokens, cost, name)
    return _estimate_from_prompts(plan, target, eval, trials)


def _stored_results(plan: Plan, runs_dir: Path) -> list[tuple[str, Results]]:
    """Return the finished runs, the latest first, and then the baselines, each with its name."""
    runs = sorted(finished_runs(runs_dir), key=lambda run: run.started, reverse=True)
    stored: list[tuple[str, Results]] = [(f"run {run.id}", run) for run in runs]
    for gate_id, gate in plan.gates.items():
        baseline = read_baseline(gate.baseline_file)
        if baseline:
            stored.append((f"baseline {gate_id}", baseline))
    return stored


def _shows_usage_of(results: Results, target: Target, eval: Eval) -> bool:
    if results.target != target.id or results.eval != eval.id or results.source == "stub":
        return False
    cases = results.cases.values()
    return usage_mean(cases, "tokens") is not None or usage_mean(cases, "cost") is not None


def _extrapolate(results: Results, resource: Resource, trials: Mapping[str, int]) -> float | None:
    """Return what the trials use if each case goes as before, and a new one like the average."""
    overall_mean = usage_mean(results.cases.values(), resource)
    if overall_mean is None:
        return None
    amounts = []
    for case_id, count in trials.items():
        case = results.cases.get(case_id)
        spread = case.usage.get(resource) if case else None
        mean = spread.mean if spread else overall_mean
        amounts.append(count * mean)
    return round_significant(sum(amounts))


def _estimate_from_prompts(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int]
) -> _UsageEstimate:
    """Estimate one model call a trial. Only where Gatewright makes the call is its text known."""
    model = target.model
    if not (target.traits.is_model_loop and model):
        return _UsageEstimate(None, None, "nothing: this target has no stored run with usage")
    reply_tokens = model.max_tokens or _USUAL_REPLY_TOKENS
    input_tokens = _count_input_tokens(plan, target, eval, trials)
    trial_count = sum(trials.values())
    mean_usage = Usage(input_tokens // max(trial_count, 1), reply_tokens)
    cost = with_cost(mean_usage, model.name, target).cost
    if cost:
        cost = round_significant(cost * trial_count)
    basis = f"the length of its prompts, and replies of {reply_tokens} tokens"
    return _UsageEstimate(input_tokens + reply_tokens * trial_count, cost, basis)


def _count_input_tokens(plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int]) -> int:
    prefix_tokens = count_prefix(plan, target).tokens
    counter = token_counter(plan.tokenizer)
    total = 0
    for case_id, count in trials.items():
        case_tokens = counter.count(_approximate_request(target, eval.by_id[case_id]))
        total += (prefix_tokens + case_tokens) * count
    return total


def _approximate_request(target: Target, case: Case) -> str:
    """Return a text of about the length of what a case adds to the target's fixed prefix."""
    template = target.prompts["user"].text if "user" in target.prompts else ""
    return template + json.dumps([case.input, case.turns], ensure_ascii=False)
