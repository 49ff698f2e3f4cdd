"""Record a gate's baseline, or show what recording it would change."""

from collections.abc import Collection

from gatewright.compiler.files import require_inside
from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.base_commit import Bar, BaseCommit
from gatewright.gates.baseline import (
    Acceptance,
    Baseline,
    NewerFormat,
    baseline_text,
    parse_baseline,
    read_baseline,
    write_baseline,
)
from gatewright.gates.changes import case_changes, movements
from gatewright.gates.comparison import Comparison, Drift
from gatewright.gates.verdict import CaseChange
from gatewright.runtime.experiment import Outcome, RunSettings, run_once
from gatewright.runtime.results import Resource, Results, Summary, summarise
from gatewright.runtime.trial import Record, Source
from gatewright.spec.diagnostics import BadInput


class BaselineDiff(Record):
    """How one baseline differs from an earlier one."""

    id: str
    file: str
    # Why there is no new baseline, if there is none.
    unknown: str | None = None
    written: bool = False
    changed: bool = False
    trials: int = 0
    source: Source | None = None
    before: Summary | None = None
    after: Summary | None = None
    cases: list[CaseChange] = []
    scorers: Drift | None = None
    surfaces: Drift | None = None
    accepted: str | None = None


def update_baseline(
    plan: Plan,
    gate: Gate,
    settings: RunSettings,
    accept: tuple[str, BaseCommit] | None = None,
) -> BaselineDiff:
    """Run once and write the result, whatever it is: trying again would keep the luckiest."""
    require_inside(gate.baseline_file, plan.repository)
    old = _readable_baseline(gate)
    new, outcome = _measure(plan, gate, settings)
    if new is None:
        return _diff(gate, old, None, outcome)

    if accept and (held := accept[1].bar(gate)):
        marks = {"replaces": held.fingerprint, "accepts": Bar(gate.rules, new).fingerprint}
        new = new.model_copy(update={"acceptance": Acceptance(reason=accept[0], **marks)})
    elif old and old.model_copy(update={"acceptance": None}) == new:
        new = old
    if new != old:
        write_baseline(new, gate.baseline_file)
    accepted = accept and new.acceptance and new.acceptance.reason
    return _diff(gate, old, new, outcome).model_copy(update={"written": True, "accepted": accepted})


def diff_baseline(
    plan: Plan, gate: Gate, settings: RunSettings, base: BaseCommit | None = None
) -> BaselineDiff:
    """The file against the base commit's, or else a new run against the file."""
    own = read_baseline(gate.baseline_file)
    if own is None:
        return _diff(gate, None, None, None)
    if base:
        return _diff(gate, base.baseline(gate), own, None)
    new, outcome = _measure(plan, gate, settings)
    return _diff(gate, own.model_copy(update={"acceptance": None}), new, outcome)


def _readable_baseline(gate: Gate) -> Baseline | None:
    """A damaged baseline may be replaced; one from a newer version may not."""
    try:
        return read_baseline(gate.baseline_file)
    except NewerFormat:
        raise
    except BadInput:
        return None


def _measure(plan: Plan, gate: Gate, settings: RunSettings) -> tuple[Baseline | None, Outcome]:
    outcome = run_once(plan, gate.target, gate.eval, dict.fromkeys(gate.eval.by_id, 1), settings)
    if outcome.why_unknown():
        return None, outcome
    return baseline_of(gate, outcome.run, ("tokens", "cost", "steps")), outcome


def baseline_of(gate: Gate, results: Results, resources: Collection[Resource]) -> Baseline:
    cases = {
        id: case.model_copy(
            update={"usage": {k: v for k, v in case.usage.items() if k in resources}}
        )
        for id, case in results.cases.items()
    }
    summary = summarise(cases)
    usage = {resource: value for resource, value in summary.usage.items() if resource in resources}
    parts = {name: getattr(results, name) for name in Results.model_fields}
    parts |= {"cases": cases, "summary": summary.model_copy(update={"usage": usage})}
    # Through its text, so that it equals the same baseline read from a file.
    text = baseline_text(Baseline(format=1, gate=gate.id, **parts))
    return parse_baseline(text.encode(), gate.baseline_file)


def _diff(
    gate: Gate, old: Baseline | None, new: Baseline | None, outcome: Outcome | None
) -> BaselineDiff:
    known = BaselineDiff(
        id=gate.id,
        file=str(gate.baseline_file),
        trials=outcome.trials_spent if outcome else 0,
        before=summarise(old.cases) if old else None,
    )
    if new is None:
        missing = f"there is no baseline: record one with `gatewright baseline update {gate.id}`"
        return known.model_copy(update={"unknown": outcome.why_unknown() if outcome else missing})

    comparison = old and Comparison(old, new)
    if comparison:
        changes = movements(comparison)
    else:
        changes = {id: "failing" for id, case in new.cases.items() if not case.passes}
    found = {
        "changed": new != old,
        "source": new.source,
        "after": summarise(new.cases),
        "cases": case_changes(old, new, changes, outcome),
        "scorers": comparison and comparison.scorers,
        "surfaces": comparison and comparison.surfaces,
    }
    return known.model_copy(update=found)
