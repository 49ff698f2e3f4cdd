"""Record a gate's baseline, or show what recording it would change."""

from collections.abc import Collection
from dataclasses import dataclass

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import (
    Acceptance,
    Baseline,
    NotOurs,
    how_to_record,
    read_baseline,
    write_baseline,
)
from gatewright.gates.baselines.measuring import Extension, record
from gatewright.gates.comparing.changes import case_changes, movements
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.lowering import lowering
from gatewright.gates.pull_requests.removal import removal_file
from gatewright.gates.verdict import CaseChange
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Summary, summarise
from gatewright.runtime.records.trial import Record, Source
from gatewright.runtime.running.session import RunSettings
from gatewright.spec.diagnostics import BadInput


class BaselineDiff(Record):
    """How one baseline differs from an earlier one."""

    id: str
    file: str
    # Why there is no new baseline, if there is none.
    unknown: str | None = None
    warning: str | None = None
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


class BaselineDiffs(Record):
    baselines: list[BaselineDiff]
    # The gates whose removal was accepted.
    removed: list[str] = []


@dataclass(frozen=True)
class Accept:
    reason: str
    base: BaseCommit
    # Of the other gates, only those whose bar is lowered get the acceptance.
    named: Collection[str]

    def of(self, gate: Gate, new: Baseline) -> Acceptance | None:
        held, own = self.base.bar(gate.id, gate.rules), Bar(gate.rules, new)
        if not (held and (gate.id in self.named or lowering(gate, self.base, held, own))):
            return None
        return Acceptance(reason=self.reason, replaces=held.fingerprint, accepts=own.fingerprint)


def update_baseline(
    plan: Plan,
    gate: Gate,
    settings: RunSettings,
    accept: Accept | None = None,
    extension: Extension | None = None,
) -> BaselineDiff:
    """Run once and write the result, whatever it is: trying again would keep the luckiest."""
    require_inside(gate.baseline_file, plan.repository)
    old = replaceable_baseline(gate)
    return replace_baseline(plan, gate, old, *record(plan, gate, settings, old, extension), accept)


def replace_baseline(
    plan: Plan,
    gate: Gate,
    old: Baseline | None,
    new: Baseline | None,
    outcome: Outcome | None,
    accept: Accept | None = None,
) -> BaselineDiff:
    if new is None:
        return _diff(gate, old, None, outcome)

    bare, warning = old and old.model_copy(update={"acceptance": None}), None
    if bare and _says_the_same(bare, new):
        new = bare
    if accept and (acceptance := accept.of(gate, new)):
        new = new.model_copy(update={"acceptance": acceptance})
    elif old and bare == new:
        new = old
    elif old and old.acceptance:
        warning = (
            "the old baseline's acceptance is dropped; if it is not merged yet, --accept again"
        )
    if new != old:
        write_baseline(new, gate.baseline_file)
    removal_file(plan, gate.id).unlink(missing_ok=True)
    diff = _diff(gate, old, new, outcome)
    accepted = accept and new.acceptance and new.acceptance.reason
    notes = Bar(gate.rules, old).allowance(new).after_refresh(new, gate.rules)
    warning = "; ".join(filter(None, [diff.warning or warning, *notes])) or None
    changes = {"written": True, "accepted": accepted, "warning": warning}
    return diff.model_copy(update=changes)


def diff_baseline(
    plan: Plan, gate: Gate, settings: RunSettings, base: BaseCommit | None = None
) -> BaselineDiff:
    """The file against the base commit's, or else a new run against the file."""
    own = read_baseline(gate.baseline_file)
    if own is None:
        return _diff(gate, None, None, None)
    if base:
        return _diff(gate, base.baseline(gate.id), own, None)
    new, outcome = record(plan, gate, settings)
    return _diff(gate, own.model_copy(update={"acceptance": None}), new, outcome)


def replaceable_baseline(gate: Gate) -> Baseline | None:
    """A damaged baseline counts as none."""
    try:
        return read_baseline(gate.baseline_file)
    except NotOurs:
        raise
    except BadInput:
        return None


def _says_the_same(old: Baseline, new: Baseline) -> bool:
    """A file is not rewritten only to say that a newer release has measured the same."""
    return new.model_copy(update={"metering": old.metering}) == old


def _diff(
    gate: Gate, old: Baseline | None, new: Baseline | None, outcome: Outcome | None
) -> BaselineDiff:
    known = BaselineDiff(
        id=gate.id,
        file=str(gate.baseline_file),
        trials=outcome.trials_spent if outcome else 0,
        warning=outcome.bypass_warning if outcome else None,
        before=summarise(old.cases) if old else None,
    )
    if new is None:
        reason = outcome.why_unknown() if outcome else how_to_record(gate.id)
        return known.model_copy(update={"unknown": reason})

    comparison = old and Comparison(old, new)
    if comparison:
        changes = movements(comparison)
    else:
        imperfect = {id: case for id, case in new.cases.items() if case.passes < case.trials}
        changes = {id: "flaky" if case.passes else "failing" for id, case in imperfect.items()}
    found = {
        "changed": not (old and _says_the_same(old, new)),
        "source": new.source,
        "before": old and summarise(repriced(old, new).cases),
        "after": summarise(new.cases),
        "cases": case_changes(old, new, changes, outcome),
        "scorers": comparison and comparison.scorers,
        "surfaces": comparison and comparison.surfaces,
    }
    return known.model_copy(update=found)
