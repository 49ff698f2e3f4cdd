"""Make a stored run the baseline, unless something speaks against it."""

from collections.abc import Iterator
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside
from gatewright.features.health.check import check_project, critical_except_drafts
from gatewright.gates.approval import why_unapproved
from gatewright.gates.baselines.baseline import Baseline, read_replaceable_baseline
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.old_baselines.locks import locks_changed_since
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.gates.refreshing.lock import baseline_lock
from gatewright.gates.refreshing.measuring import build_baseline
from gatewright.gates.refreshing.predecessor import find_base, with_held_results
from gatewright.gates.refreshing.refresh import replace_baseline
from gatewright.gates.rules.baseline_size import too_few_trials_warning
from gatewright.gates.stored.judged import Judged, read_judged
from gatewright.gates.stored.rejudging import judge_today
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import Finding, finding
from gatewright.runtime.dependencies.changes import TreeChanges
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import listed

# These rules find fault with the old baseline, so replacing it is the cure.
_RULES_ON_THE_OLD_BASELINE = ("require_clean_benchmark", "baseline", "acceptance")


class Promotion(Record):
    """The outcome of `gatewright promote`."""

    run: str
    gate: str
    promoted: bool
    refusals: list[Finding]
    # How the baseline changed, if the run was promoted.
    baseline: BaselineDiff | None = None


def promote_run(stored: StoredRun, gate: Gate) -> Promotion:
    """Write the run as the gate's baseline, or return every reason not to. Nothing is run."""
    with baseline_lock(stored.plan, gate):
        return _promote(stored, gate)


def _promote(stored: StoredRun, gate: Gate) -> Promotion:
    run = stored.run
    old = read_replaceable_baseline(gate.baseline_file)
    mismatch = _why_not_comparable(stored, gate)
    refusals = [*_mode_refusals(run, gate), *_project_refusals(stored, gate)]
    refusals += _replay_refusals(stored, gate)
    if mismatch:
        return Promotion(run=run.id, gate=gate.id, promoted=False, refusals=[mismatch, *refusals])

    outcome, judged = judge_today(stored.plan, gate, stored.folder, run)
    refusals += _gate_refusals(stored, judged)
    refusals += _losses_hidden_by_edits(gate, old, run)
    unknown = outcome.why_unknown()
    if unknown:
        refusals = [refusal for refusal in refusals if refusal.rule != "min_coverage"]
        refusals.append(finding("min_coverage", "unknown", unknown))
    if refusals:
        return Promotion(run=run.id, gate=gate.id, promoted=False, refusals=refusals)

    diff = _write_baseline(stored.plan, gate, old, outcome)
    return Promotion(run=run.id, gate=gate.id, promoted=True, refusals=[], baseline=diff)


def _why_not_comparable(stored: StoredRun, gate: Gate) -> Finding | None:
    """Return a refusal if the run is not what the gate would run, so that it cannot be judged."""
    run = stored.run
    if run.smoke or run.shard:
        return finding("smoke", "fail", "it is a smoke run, and a baseline needs the full split")
    changes = staleness(run, Fingerprints.of_files(stored.plan, gate)).changes
    changed_files = _changed_files(stored, gate)
    if changed_files:
        changes.append(f"{listed(changed_files)} changed")
    if changes:
        return finding("stale", "fail", f"it is not of the present files: {'; '.join(changes)}")
    return None


def _changed_files(stored: StoredRun, gate: Gate) -> list[str]:
    """Return the changed files, surfaces aside, that the run's trials rest on."""
    tree = WorkingTree(stored.plan, [stored.runs_dir])
    changed = set(changed_since(tree, stored.run.loaded))
    changes = TreeChanges(DeclaredFiles.of(tree, gate.target, gate.eval))
    used_files = changes.files_used_by(stored.folder)
    if used_files:
        changed.update(changes.since_elsewhere(stored.run, used_files))
    changed.update(locks_changed_since(stored.plan, gate, stored.folder, stored.run))
    return sorted(changed)


def _mode_refusals(run: Run, gate: Gate) -> Iterator[Finding]:
    """Refuse a stub's answers for a gate that uses a real model, and the reverse."""
    is_stub_run = run.source == "stub"
    is_stub_gate = gate.rules.mode == "stub"
    if run.behaviour.model_calls and is_stub_run != is_stub_gate:
        message = f"it is {run.source}, and the gate's mode is {gate.rules.mode}"
        yield finding("mode", "fail", message)


def _replay_refusals(stored: StoredRun, gate: Gate) -> Iterator[Finding]:
    """Refuse an incremental check, whose replayed calls only repeat the old baseline's luck."""
    judged = read_judged(stored.folder)
    replays = judged.result.incremental if judged else None
    if replays and (replays.replayed_trials or replays.replayed_calls):
        remedy = f"run `gatewright baseline update {gate.id}`"
        yield finding("incremental", "fail", f"it replays the baseline's recordings; {remedy}")


def _project_refusals(stored: StoredRun, gate: Gate) -> Iterator[Finding]:
    """Refuse an unapproved eval, and whatever `gatewright check` finds critical."""
    plan = stored.plan
    unapproved = why_unapproved(plan, gate.eval, gate.rules.require_approval)
    if unapproved:
        yield finding("require_approval", "fail", unapproved)
    for critical in critical_except_drafts(check_project(plan, [gate], stored.runs_dir)):
        place = ""
        if critical.location:
            place = f"{plan.name(critical.location.file)}:{critical.location.line}: "
        message = f"a critical finding: {place}{critical.message}"
        yield finding(critical.code.value, "fail", message)


def _gate_refusals(stored: StoredRun, judged: Judged) -> list[Finding]:
    """Return one finding for each rule of the gate that fails the run, or cannot tell."""
    findings = judged.result.findings
    earlier = read_judged(stored.folder)
    # The rules that release 0.1.0 stored have its defaults, which the fingerprint allows for.
    if earlier and (earlier.own == judged.own or earlier.own.fingerprint == judged.own.fingerprint):
        # The gate that made the run may have seen more, from its reruns or from the files.
        findings = [*earlier.result.findings, *findings]

    by_rule = {}
    for candidate in findings:
        is_objection = candidate.verdict in ("fail", "unknown")
        if is_objection and candidate.rule not in _RULES_ON_THE_OLD_BASELINE:
            by_rule[candidate.rule] = candidate
    return list(by_rule.values())


def _losses_hidden_by_edits(gate: Gate, old: Baseline | None, run: Run) -> Iterator[Finding]:
    """Refuse cases that were edited along with the target, and pass under half as often.

    An edited case is compared with nothing, so it could hide what the target lost.
    """
    if old is None:
        return
    changes = staleness(old, run)
    if not changes.surfaces:
        return
    lost = [
        case_id
        for case_id in changes.cases.edited
        if run.cases[case_id].pass_rate < old.cases[case_id].pass_rate / 2
    ]
    if lost:
        message = f"{listed(lost)} were edited along with the target, and now fail"
        remedy = f"if that is intended, run `gatewright baseline update {gate.id}`"
        yield finding("edited-cases", "fail", f"{message}; {remedy}")


def _write_baseline(plan: Plan, gate: Gate, old: Baseline | None, outcome: Outcome) -> BaselineDiff:
    require_inside(gate.baseline_file, plan.repository)
    # A gate reruns the cases that fail, which would bias a baseline.
    outcome = replace(outcome, run=outcome.run.without_reruns())
    new = build_baseline(plan, gate, outcome.run, outcome.run.cases)
    new = with_held_results(gate, old, new, find_base(plan))
    diff = replace_baseline(plan, gate, old, new, outcome)
    warnings = [diff.warning]
    if not (gate.rules.deterministic or gate.target.traces):
        warnings.append(too_few_trials_warning(gate.rules, new))
    warning = "; ".join(filter(None, warnings)) or None
    # A promotion spends no trials.
    return diff.model_copy(update={"trials": 0, "warning": warning})
