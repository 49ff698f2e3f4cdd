"""The designs that run every arm alike: matrix, ablate and factorial."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product

from gatewright.compiler.plan import Experiment, Levels, Plan, arm_name
from gatewright.features.experiments.arms import (
    FALSE_ALARM_RATE,
    ArmNotMeasured,
    ArmResult,
    Bench,
    Effect,
    Findings,
)
from gatewright.gates.bars import judge_stored
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.differences import score_difference
from gatewright.gates.verdict import RELATIVE_RULES
from gatewright.runtime.records.arithmetic import round_significant
from gatewright.runtime.records.pooling import pool_results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.selection import Selection
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest

_TRIALS = {"matrix": 3, "factorial": 5, "ablate": 10}
_HIGHEST_ORDER = 3


def grid(experiment: Experiment) -> list[Levels]:
    """The first is the control."""
    if experiment.manifest.design == "ablate":
        return [{}, *({surface: "off"} for surface in experiment.surfaces)]
    factors = experiment.manifest.vary
    return [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]


def rules_of(plan: Plan, experiment: Experiment) -> GateManifest:
    """Those of the gate of this target and eval, or else the defaults."""
    same = {"target": experiment.target.id, "eval": experiment.eval.id}
    own = (g.rules for g in plan.gates.values() if (g.target.id, g.eval.id) == (*same.values(),))
    return next(own, None) or GateManifest.model_validate({"kind": "Gate", "id": "x", **same})


def planned_trials(plan: Plan, experiment: Experiment) -> dict[str, int]:
    manifest = experiment.manifest
    is_exact = rules_of(plan, experiment).deterministic and manifest.design != "factorial"
    each = manifest.trials or (1 if is_exact else _TRIALS[manifest.design])
    return {case.id: each for case in Selection(manifest.split).apply(experiment.eval)}


def run_design(plan: Plan, experiment: Experiment, bench: Bench) -> Findings:
    trials, cells = planned_trials(plan, experiment), grid(experiment)
    runs: list[Run | None] = []
    arms = []
    for levels in cells:
        try:
            runs.append(run := bench(levels, trials))
            arms.append(ArmResult.of(levels, run, runs[0]))
        except ArmNotMeasured as reason:
            runs.append(None)
            arms.append(ArmResult(name=arm_name(levels), levels={**levels}, unknown=str(reason)))
            if runs[0] is None:
                break
    found = {"arms": arms, "unknown": next((arm.unknown for arm in arms if arm.unknown), None)}
    findings = bench.findings.model_copy(update=found)
    if experiment.manifest.design == "ablate" and runs[0]:
        return _ablation(findings, runs[0], runs, rules_of(plan, experiment))
    if experiment.manifest.design == "factorial" and not findings.unknown:
        measured = [(levels, run) for levels, run in zip(cells, runs, strict=True) if run]
        return _factorial(findings, experiment.manifest.vary, measured)
    return findings


def _ablation(
    findings: Findings, control: Run, runs: Sequence[Run | None], rules: GateManifest
) -> Findings:
    """A loss is noticed when the gate would fail for it."""
    arms = []
    for arm, run in zip(findings.arms, runs, strict=True):
        state = note = None
        if run and run is not control:
            found = judge_stored(rules, control, run).findings
            verdicts = {each.verdict for each in found if each.rule in RELATIVE_RULES}
            pairs = Comparison(control, run).pairs.values()
            has_moved = any(was.scores != now.scores for was, now in pairs)
            is_unsure = ("inconclusive" in verdicts and has_moved) or not control.summary.score
            state = "noticed" if "fail" in verdicts else "unclear" if is_unsure else "unnoticed"
            kind, _, name = next(iter(arm.levels)).partition(":")
            if kind == "tool" and name.rpartition("/")[2] in run.behaviour.tools:
                state, note = "still used", "the agent calls it anyway: see `context.tools`"
        arms.append(arm.model_copy(update={"state": state, "note": note}))
    lost = [next(iter(arm.levels)) for arm in arms if arm.state == "unnoticed"]
    conclusion = f"the eval would not notice losing {listed(lost, 20)}" if lost else None
    if not control.summary.score:
        conclusion = "the target scores 0 as it stands, so no loss could show"
    if all(arm.state == "noticed" for arm in arms[1:]):
        conclusion = "the eval notices the loss of each surface"
    return findings.model_copy(update={"arms": arms, "conclusion": conclusion})


def _factorial(
    findings: Findings, factors: Mapping[str, Sequence[object]], cells: Sequence[tuple[Levels, Run]]
) -> Findings:
    contrasts = [*_contrasts(factors)]
    first = cells[0][0]
    effects = [_effect(each, first, cells, len(contrasts)) for each in contrasts]
    real = [arm_name(each.levels).replace(", ", " × ") for each in effects if each.is_real]
    conclusion = f"more than noise: {listed(real, 10)}" if real else "no effect is more than noise"
    return findings.model_copy(update={"effects": effects, "conclusion": conclusion})


def _contrasts(factors: Mapping[str, Sequence[object]]) -> Iterator[dict[str, object]]:
    for order in range(1, _HIGHEST_ORDER + 1):
        for names in combinations(factors, order):
            for levels in product(*(factors[name][1:] for name in names)):
                yield dict(zip(names, levels, strict=True))


def _effect(
    moved: Mapping[str, object], first: Levels, cells: Sequence[tuple[Levels, Run]], among: int
) -> Effect:
    """An interaction is a difference of differences, so its cells fall on two sides by parity."""
    sides: tuple[list[Run], list[Run]] = [], []
    for levels, run in cells:
        if all(levels[name] in (level, first[name]) for name, level in moved.items()):
            sides[sum(levels[name] == first[name] for name in moved) % 2].append(run)
    plus, minus = (
        runs[0].model_copy(
            update={
                "cases": {
                    id: reduce(pool_results, (r.cases[id] for r in runs)) for id in runs[0].cases
                }
            }
        )
        for runs in sides
    )
    found, scale = score_difference(minus, plus), 2 ** (len(moved) - 1)
    p_value = min(2 * (found.p_value or 1), 1)
    return Effect.model_validate(
        {
            "kind": "main" if len(moved) == 1 else "interaction",
            "levels": moved,
            "change": round_significant((found.change or 0) * scale),
            "low": found.low and round_significant(found.low * scale),
            "high": found.high and round_significant(found.high * scale),
            "p_value": p_value,
            "is_real": p_value < FALSE_ALARM_RATE / among,
        }
    )
