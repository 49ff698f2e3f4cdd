"""The trials that a command would run and what they would likely cost, without running any."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Case, Eval, Gate, Plan, Target
from gatewright.compiler.tokens import token_counter
from gatewright.gates.baselines.baseline import read_baseline
from gatewright.gates.rules.prefix import count_prefix
from gatewright.runtime.gateway.prices import priced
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
    target: str
    eval: str
    gate: str | None = None
    source: str = "static"
    cases: int
    # Those that are sure to run, and for a statistical gate, about how many usually do.
    trials: int
    likely_trials: int
    # Further trials, which --resume or --merge would take from earlier runs.
    reused: int
    # Of the likely trials. Null when there is nothing to go by.
    tokens: float | None
    cost: float | None
    basis: str


def forecast(
    plan: Plan, target: Target, eval: Eval, trials: Mapping[str, int], settings: RunSettings
) -> Forecast:
    if settings.shard:
        trials = {id: trials[id] for id in settings.shard.select_cases(trials)}
    cases, planned = len(trials), sum(trials.values())
    if settings.resume or settings.merge:
        chosen = [eval.by_id[id] for id in trials]
        trials = RunSession(plan, target, eval, chosen, settings).still_to_run(trials)
    total = sum(trials.values())
    tokens: float | None = None
    cost: float | None = None
    basis = "nothing: this target has no stored run with usage"
    if settings.mode in ("stub", "replay") and not settings.record:
        tokens, cost, basis = 0, 0, f"the mode `{settings.mode}`, which calls no model"
    elif target.traces:
        tokens, cost, basis = 0, 0, "recorded traces, which call no model"
    elif past := _past_results(plan, target, eval, settings.runs_dir or plan.runs_dir):
        basis, results = past
        tokens, cost = (_as_before(results, resource, trials) for resource in ("tokens", "cost"))
    elif target.traits.is_model_loop and (model := target.model):
        reply = model.max_tokens or _USUAL_REPLY_TOKENS
        prefix, count = count_prefix(plan, target).tokens, token_counter(plan.tokenizer).count
        asked = sum((prefix + count(_asked(target, eval.by_id[id]))) * trials[id] for id in trials)
        each = priced(Usage(asked // max(total, 1), reply), model.name, target).cost
        tokens, cost = asked + reply * total, each and round_significant(each * total)
        basis = f"the length of its prompts, and replies of {reply} tokens"
    if helpers := [each.id for each in (eval.judge, eval.user) if each]:
        basis += f", leaving out the {' and the '.join(helpers)}"
    return Forecast(
        target=target.id,
        eval=eval.id,
        cases=cases,
        reused=planned - total,
        basis=basis,
        trials=total,
        likely_trials=total,
        tokens=tokens,
        cost=cost,
    )


def forecast_gate(
    plan: Plan, gate: Gate, trials: Mapping[str, int], settings: RunSettings
) -> Forecast:
    """`trials` are those that are sure to run. A check may then go on."""
    sure = forecast(plan, gate.target, gate.eval, trials, settings)
    baseline = read_baseline(gate.baseline_file)
    if (
        not (settings.purpose.startswith("gate:") and baseline)
        or gate.rules.deterministic
        or settings.shard
    ):
        return sure.model_copy(update={"gate": gate.id})
    from gatewright.features.power.estimate import usual_trials

    likely = max(round(usual_trials(gate.rules, baseline) * sure.cases) - sure.reused, sure.trials)
    whole = forecast(
        plan, gate.target, gate.eval, trials, replace(settings, resume=False, merge=())
    )
    scaled = {
        name: value and round_significant(value * likely / whole.trials)
        for name, value in (("tokens", whole.tokens), ("cost", whole.cost))
    }
    return sure.model_copy(update={"gate": gate.id, "likely_trials": likely, **scaled})


def _past_results(
    plan: Plan, target: Target, eval: Eval, runs_dir: Path
) -> tuple[str, Results] | None:
    runs = sorted(finished_runs(runs_dir), key=lambda run: run.started, reverse=True)
    found: list[tuple[str, Results | None]] = [(f"run {run.id}", run) for run in runs]
    found += [(f"baseline {id}", read_baseline(g.baseline_file)) for id, g in plan.gates.items()]
    for name, results in found:
        if results and (results.target, results.eval) == (target.id, eval.id):
            usage = (usage_mean(results.cases.values(), each) for each in ("tokens", "cost"))
            if results.source != "stub" and any(each is not None for each in usage):
                return name, results
    return None


def _as_before(results: Results, resource: Resource, trials: Mapping[str, int]) -> float | None:
    if (usual := usage_mean(results.cases.values(), resource)) is None:
        return None
    spreads = {id: case.usage.get(resource) for id, case in results.cases.items()}
    each = (count * (s.mean if (s := spreads.get(id)) else usual) for id, count in trials.items())
    return round_significant(sum(each))


def _asked(target: Target, case: Case) -> str:
    template = target.prompts["user"].text if "user" in target.prompts else ""
    return template + json.dumps([case.input, case.turns], ensure_ascii=False)
