"""Recording a gate's baseline, or showing what recording it would change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import (
    Acceptance,
    Baseline,
    read_baseline,
    read_replaceable_baseline,
    write_baseline,
)
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.old_baselines.advice import refresh_notes
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.old_baselines.locks import locks_when_committed
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.lowering import ways_lowered
from gatewright.gates.pull_requests.removal import removal_file
from gatewright.gates.pull_requests.strictness import loosened_keys
from gatewright.gates.pull_requests.target_edits import target_edits
from gatewright.gates.refreshing.additions import with_additions
from gatewright.gates.refreshing.diff import BaselineDiff, compare_baselines, says_the_same
from gatewright.gates.refreshing.lock import baseline_lock
from gatewright.gates.refreshing.made_recordings import made_recordings
from gatewright.gates.refreshing.measuring import Extension, measure_baseline
from gatewright.gates.refreshing.paid_results import guard_paid_results
from gatewright.gates.refreshing.predecessor import find_base, with_held_results
from gatewright.gates.refreshing.progress import note_added
from gatewright.gates.refreshing.recordings import NewRecordings, keep_recordings
from gatewright.gates.refreshing.surplus import delete_surplus_recordings
from gatewright.gates.rules.vacuous import why_vacuous
from gatewright.runtime.records.locks import Locks
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.settings import RunSettings

_DROPPED_ACCEPTANCE = (
    "the old baseline's acceptance is dropped; if it is not merged yet, --accept again"
)


@dataclass(frozen=True)
class AcceptanceRequest:
    """What `--accept` asks for."""

    reason: str
    base: BaseCommit
    # These gates get the acceptance in any case, and the others only if their bar is lowered.
    named_gates: Collection[str]

    def acceptance_for(self, gate: Gate, new: Baseline) -> Acceptance | None:
        """Return the acceptance of a new baseline's latest results, or None if it needs none."""
        base_bar = self.base.bar(gate.id, gate.rules)
        if base_bar is None:
            return None
        own_bar = Bar(gate.rules, new)
        is_needed = (
            gate.id in self.named_gates
            or self.base.baseline_problem(gate.id)
            or ways_lowered(gate, self.base, base_bar, own_bar)
        )
        if not is_needed:
            return None
        loosened = list(loosened_keys(base_bar.rules, gate.rules))
        return Acceptance(
            reason=self.reason,
            replaces=base_bar.fingerprint,
            accepts=own_bar.without_held().fingerprint,
            target_edits=[edit.fingerprint for edit in target_edits(gate, self.base, base_bar)],
            loosened=None if gate.rules.deterministic else loosened,
        )


def update_baseline(
    plan: Plan,
    gate: Gate,
    settings: RunSettings,
    accept: AcceptanceRequest | None = None,
    extension: Extension | None = None,
    base: BaseCommit | None = None,
) -> BaselineDiff:
    """Run once and write the result, whatever it is: trying again would keep the luckiest.

    The bar that it keeps is that of `base` or, without one, that of the file.
    """
    require_inside(gate.baseline_file, plan.repository)
    with baseline_lock(plan, gate):
        old = read_replaceable_baseline(gate.baseline_file)
        new, outcome, kept_ids = measure_baseline(plan, gate, settings, old, extension)
        if new is None:
            return compare_baselines(gate, old, None, outcome)
        new = with_held_results(gate, old, new, base, outcome if extension else None)
        diff = replace_baseline(plan, gate, old, new, outcome, accept, kept_ids, settings.merge)
        if old and outcome and outcome.run.recorded and not gate.rules.incremental:
            delete_surplus_recordings(plan, gate, old, new)
        if extension and extension.more_trials:
            note_added(plan, gate, extension.more_trials)
        return diff


def replace_baseline(
    plan: Plan,
    gate: Gate,
    old: Baseline | None,
    new: Baseline,
    outcome: Outcome | None,
    accept: AcceptanceRequest | None = None,
    kept_ids: Collection[str] = (),
    shard_folders: Sequence[Path] = (),
) -> BaselineDiff:
    """Write a gate's new baseline, unless it says the same as the old one, and return the diff.

    `kept_ids` are the cases that keep the old one's trials, and so their recordings.
    The caller holds the `baseline_lock`. Raise BadInput where that would lose paid results.
    """
    loss_warning = guard_paid_results(plan, gate, old, new)
    old_locks = locks_when_committed(plan, gate, old)
    new = with_additions(gate, old, new)
    if old and not _is_worth_rewriting(old, new, old_locks):
        new = old
    new = _with_acceptance(gate, new, accept)
    recordings = NewRecordings({}, None)
    if gate.rules.incremental:
        made = made_recordings(gate, outcome, shard_folders)
        recordings = keep_recordings(plan, gate, old, new, made, kept_ids)
    new = new.with_recordings(recordings.cases)
    if new != old:
        write_baseline(new, gate.baseline_file)
    removal_file(plan, gate.id).unlink(missing_ok=True)

    before = old.with_locks(old_locks) if old else None
    diff = compare_baselines(gate, before, new.with_locks(old_locks), outcome)
    warnings = []
    if diff.warning:
        warnings.append(diff.warning)
    if loss_warning:
        warnings.append(loss_warning)
    if old and old.acceptance and not new.acceptance:
        warnings.append(_DROPPED_ACCEPTANCE)
    vacuous = why_vacuous(gate.rules, new)
    if vacuous:
        warnings.append(vacuous)
    warnings += refresh_notes(Allowance.of(Bar(gate.rules, old), new), new, gate.rules)
    accepted = new.acceptance.reason if accept and new.acceptance else None
    return diff.model_copy(
        update={
            "written": True,
            "changed": new != old,
            "accepted": accepted,
            "recordings": recordings.report,
            "warning": "; ".join(warnings) or None,
        }
    )


def diff_baseline(
    plan: Plan, gate: Gate, settings: RunSettings, base: BaseCommit | None = None
) -> BaselineDiff:
    """Compare the gate's baseline with the base commit's, or else a new run with the baseline."""
    committed = read_baseline(gate.baseline_file)
    if committed is None:
        return compare_baselines(gate, None, None, None)
    if base:
        return compare_baselines(gate, base.baseline(gate.id), committed, None)
    new, outcome, _ = measure_baseline(plan, gate, settings)
    if new:
        new = with_additions(gate, committed, new)
        new = with_held_results(gate, committed, new, find_base(plan))
        if committed.acceptance and not _is_worth_rewriting(committed, new, None):
            new = new.with_held(committed.held)
    return compare_baselines(gate, committed.with_acceptance(None), new, outcome)


def _is_worth_rewriting(old: Baseline, new: Baseline, old_locks: Locks | None) -> bool:
    """Return whether a new baseline says more than that a newer release has measured the same.

    `old_locks` are those that a baseline of release 0.1.0 was committed with.
    """
    if old.acceptance or old.is_from_0_1:
        # The same results stay accepted.
        new = new.with_held(old.held)
    if not (old.is_from_0_1 and old.acceptance):
        gains_locks = old.known_locks is None and bool(new.locks)
        return gains_locks or not says_the_same(old.with_acceptance(None), new)
    # What that release did not record is not worth the acceptance, which a rewrite would void.
    new = new.model_copy(update={"loaded_is_complete": old.loaded_is_complete})
    is_bumped = old_locks is not None and bool(Drift.of_locks(old_locks, new.locks))
    return is_bumped or not says_the_same(old.with_acceptance(None), new)


def _with_acceptance(gate: Gate, kept: Baseline, accept: AcceptanceRequest | None) -> Baseline:
    """Return the baseline that the file is to hold, with the acceptance that is asked for."""
    if accept:
        acceptance = accept.acceptance_for(gate, kept.with_acceptance(None))
        if acceptance:
            return kept.with_held(None).with_acceptance(acceptance)
    return kept
