"""Measure a gate's target for a baseline: afresh, or by adding to the one it has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import Baseline, baseline_text, parse_baseline
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.old_baselines import counted_as_in_0_1
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.purposes import Work, baseline_trials, for_baseline, run_gate
from gatewright.gates.rules.prefix import count_prefix
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import CaseResult, Results, pooled, summarise
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.session import RunSettings
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


@dataclass(frozen=True)
class Extension:
    """Keep the results that still hold, run the cases that have none, and add trials to the rest.

    Every trial that is run is kept, so no amount of extending can pick out the lucky ones.
    """

    more_trials: int = 0


def baseline_work(
    plan: Plan, gate: Gate, settings: RunSettings, old: Baseline | None, extension: Extension | None
) -> tuple[dict[str, CaseResult], Work]:
    """What recording would keep and run. Raises BadInput if `old` cannot be extended."""
    settings = for_baseline(gate, settings)
    kept = _kept_cases(plan, gate, old, settings) if extension else {}
    more = extension.more_trials if extension else 0
    trials = {
        id: more if id in kept else fresh + more for id, fresh in baseline_trials(gate).items()
    }
    first = {id: case.trials for id, case in kept.items() if more}
    settings = replace(settings, first_trials=first)
    return kept, Work(gate, {id: count for id, count in trials.items() if count}, settings)


def record(
    plan: Plan,
    gate: Gate,
    settings: RunSettings,
    old: Baseline | None = None,
    extension: Extension | None = None,
) -> tuple[Baseline | None, Outcome | None]:
    """The new baseline, unless a trial is unknown, and the run, unless none was needed."""
    kept, (_, trials, settings) = baseline_work(plan, gate, settings, old, extension)
    if old and not trials:
        return as_baseline(plan, gate, old, kept), None
    outcome = run_gate(plan, gate, trials, settings)
    if outcome.why_unknown():
        return None, outcome
    origin = _joined(old, kept, outcome.run) if old and kept else outcome.run
    return as_baseline(plan, gate, origin, origin.cases), outcome


def _joined(old: Baseline, kept: Collection[str], run: Results) -> Results:
    """Return the run together with the kept results, all counted and priced alike."""
    old = repriced(old, run)
    new = run.cases
    if old.is_from_0_1:
        new = {id: counted_as_in_0_1(case) for id, case in new.items()}
        # Trials that join those of release 0.1.0 are graded as they were.
        joining = (id for id in new if id in kept and not old.cases[id].grades_in_0_1)
        new |= {id: new[id].graded_as_in_0_1() for id in joining}
    cases = {id: old.cases[id] for id in kept}
    cases |= {id: pooled(cases[id], case) if id in kept else case for id, case in new.items()}
    joined = {"cases": cases, "prices": old.prices | run.prices, "metering": old.metering}
    return run.model_copy(update=joined)


def _kept_cases(
    plan: Plan, gate: Gate, old: Baseline | None, settings: RunSettings
) -> dict[str, CaseResult]:
    """The results that still hold. Raises BadInput if the target or a scorer has changed."""
    reasons = ["there is none"]
    if old:
        now = read_surfaces(gate.target, plan.root, plan.repository)
        surfaces = Drift.between(old.surfaces, now.fingerprints)
        edited = Drift.between(old.scorers, scorer_fingerprints(gate.eval)).edited
        reasons = surfaces.describe("surface") + [f"scorer `{name}` edited" for name in edited]
        if (old.source == "stub") != (settings.mode == "stub"):
            reasons.append(f"it is {old.source}, and the mode is {settings.mode}")
    if old is None or reasons:
        message = f"cannot add to the baseline of `{gate.id}`: {'; '.join(reasons)}"
        hint = f"record it whole, with `gatewright baseline update {gate.id}`"
        raise BadInput(Diagnostic(Code.STALE_BASELINE, message, hint))
    return {
        case.id: held
        for case in gate.eval.cases
        if (held := old.cases.get(case.id))
        and held.fingerprint == case.fingerprint
        and {name.partition(".")[0] for name in held.metrics}
        == {check.metric for check in case.checks}
    }


def as_baseline(
    plan: Plan, gate: Gate, origin: Results, cases: Mapping[str, CaseResult]
) -> Baseline:
    # Timings never repeat, so they would change the file at every refresh.
    unused = {"latency"} if gate.rules.max_latency_growth is None else set()
    cases = {
        id: replace(case, usage={k: v for k, v in case.usage.items() if k not in unused})
        for id, case in cases.items()
    }
    summary = summarise(cases)
    usage = {resource: value for resource, value in summary.usage.items() if resource not in unused}
    baseline = Baseline(
        format=1,
        gate=gate.id,
        target=gate.target.id,
        prompt_variant=gate.target.prompt_variant,
        eval=gate.eval.id,
        source=origin.source,
        surfaces=origin.surfaces,
        scorers=scorer_fingerprints(gate.eval),
        summary=summary.model_copy(update={"usage": usage}),
        cases=cases,
        prices={key: origin.prices[key] for case in cases.values() for key in case.models or ()},
        metering=origin.metering,
        prefix=None if gate.rules.max_prefix_growth is None else count_prefix(plan, gate.target),
    )
    # Through its text, so that it equals the same baseline read from a file.
    return parse_baseline(baseline_text(baseline).encode(), gate.baseline_file)
