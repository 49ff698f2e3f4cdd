"""The trials that a command would run and what they would likely cost, without running any."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.tokens import token_counter
from gatewright.gates.baselines.baseline import read_replaceable_baseline
from gatewright.gates.rules.prefix import count_prefix
from gatewright.runtime.gateway.metering.prices import with_cost
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.base import Record, SparseRecord
from gatewright.runtime.records.case_results import Resource, usage_mean
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import finished_runs
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings

_USUAL_REPLY_TOKENS = 256


class Outlook(Record):
    """What a command spends if things go one way. A figure is null with nothing to go by."""

    name: str
    trials: int
    tokens: float | None
    cost: float | None
    seconds: float | None


class Forecast(SparseRecord):
    """The trials of one target on one eval that a command would run, and their likely cost."""

    left_out_at_default = ("replayed_trials",)

    target: str
    eval: str
    gate: str | None = None
    source: str = "static"
    cases: int
    # Those that are sure to run.
    trials: int
    # About how many usually run. Only for a statistical gate is that more.
    likely_trials: int
    # The most that it runs, the old agent's included.
    most_trials: int
    # Further trials, which --resume or --merge would take from earlier runs.
    reused: int
    # Those of the baseline that an incremental check replays first, at no cost.
    replayed_trials: int = 0
    # These three are for the likely trials. They are null when there is nothing to go by.
    tokens: float | None
    cost: float | None
    seconds: float | None
    # What the tokens and the cost were estimated from.
    basis: str
    # The ways that it may go, where the number of trials is not fixed.
    outlooks: list[Outlook] = []
    notes: list[str] = []

    def scaled(self, name: str, trials: int) -> Outlook:
        """Return the outlook for so many trials, each of which spends what a likely one does."""
        return Outlook(
            name=name,
            trials=trials,
            tokens=_scaled(self.tokens, self.likely_trials, trials),
            cost=_scaled(self.cost, self.likely_trials, trials),
            seconds=_scaled(self.seconds, self.likely_trials, trials),
        )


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

    stored = _stored_results(plan, target, eval, settings)
    estimate = _estimate_usage(plan, target, eval, to_run, settings, stored)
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
        most_trials=count_to_run,
        reused=sum(trials.values()) - count_to_run,
        tokens=estimate.tokens,
        cost=estimate.cost,
        seconds=_estimate_seconds(target, to_run, settings, stored),
        basis=basis,
    )


def _scaled(amount: float | None, from_trials: int, to_trials: int) -> float | None:
    if not amount:
        return amount
    return round_significant(amount * to_trials / from_trials)


def _estimate_usage(
    plan: Plan,
    target: Target,
    eval: Eval,
    trials: Mapping[str, int],
    settings: RunSettings,
    stored: Mapping[str, Results],
) -> _UsageEstimate:
    """Estimate the tokens and the cost of the trials from the best source that there is."""
    if settings.mode in ("stub", "replay") and not settings.record:
        return _UsageEstimate(0, 0, f"the mode `{settings.mode}`, which calls no model")
    if target.traces:
        return _UsageEstimate(0, 0, "recorded traces, which call no model")
    for name, results in stored.items():
        tokens = _extrapolate(results, "tokens", trials)
        cost = _extrapolate(results, "cost", trials)
        if tokens is not None or cost is not None:
            return _UsageEstimate(tokens, cost, name)
    return _estimate_from_prompts(plan, target, eval, trials)


def _estimate_seconds(
    target: Target, trials: Mapping[str, int], settings: RunSettings, stored: Mapping[str, Results]
) -> float | None:
    """Estimate the time that live trials take, from the latest live ones that were timed."""
    if settings.mode in ("stub", "replay"):
        return None
    lanes = settings.concurrency or target.settings.concurrency
    for results in stored.values():
        latency = _extrapolate(results, "latency", trials)
        if latency is not None and results.source == "live":
            return round_significant(latency / lanes)
    return None


def _stored_results(
    plan: Plan, target: Target, eval: Eval, settings: RunSettings
) -> dict[str, Results]:
    """Return by name the target's runs on the eval, the latest first, and then its baselines."""
    runs = finished_runs(settings.runs_dir or plan.runs_dir)
    latest_first = sorted(runs, key=lambda run: run.started, reverse=True)
    stored: dict[str, Results] = {f"run {run.id}": run for run in latest_first}
    for gate_id, gate in plan.gates.items():
        baseline = read_replaceable_baseline(gate.baseline_file)
        if baseline:
            stored[f"baseline {gate_id}"] = baseline
    return {
        name: results
        for name, results in stored.items()
        if results.target == target.id and results.eval == eval.id and results.source != "stub"
    }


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
