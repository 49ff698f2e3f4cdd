"""What the files alone say about one gate: whether it runs, how, and against which bars."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.plan.services import outside_service
from gatewright.gates.approval import why_unapproved
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import missing_baseline_message, read_baseline
from gatewright.gates.case_changes import moved_cases
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.evaluation.held_results import held_note, own_bar_alone
from gatewright.gates.old_baselines.locks import with_baseline_locks
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.edits import (
    changed_locks,
    changed_recordings,
    owed_locks,
    owed_surfaces,
)
from gatewright.gates.pull_requests.lowering import Lowering, review_lowering, unaccepted_lowering
from gatewright.gates.pull_requests.removal import accepted_removal
from gatewright.gates.pull_requests.strictness import loosened_keys, strongest_mode
from gatewright.gates.rules.imports import judge_imports
from gatewright.gates.rules.prefix import count_prefix, judge_prefix, limits_prefix
from gatewright.gates.rules.vacuous import judge_vacuous
from gatewright.gates.triggers import (
    RunChoice,
    choose_whether_to_run,
    may_be_incremental,
    may_fall_back,
)
from gatewright.gates.verdict import (
    CaseChange,
    Figures,
    Finding,
    LoweredResults,
    Preflight,
    finding,
)
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.setup.environment import load_env_files
from gatewright.runtime.setup.readiness import with_program_keys
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import Trigger

_MOST_BROKEN_CASES = 500


@dataclass(frozen=True)
class PlannedGate:
    """A gate, with the bars that it is held to and what the files say about it."""

    gate: Gate
    preflight: Preflight
    # None without a base commit, for a new gate, and where the change has leave to replace it.
    base_bar: Bar | None
    own_bar: Bar
    # Whether it may be replayed where its secrets are absent.
    may_fall_back: bool
    # Whether its bars and the trigger allow a check that starts from the baseline's recordings.
    may_be_incremental: bool

    def is_incremental(self, asked: RunSettings) -> bool:
        """Return whether a check starts from the baseline's recordings, if it has any.

        `asked` has the command's own options, before `choose_mode`. Any `--mode` is taken at its
        word, so `--mode live` checks an incremental gate wholly live. So does `--record`.
        """
        return self.may_be_incremental and asked.mode is None and not asked.record

    @property
    def bars(self) -> list[Bar]:
        """Return the bars that apply, first the one that is compared with."""
        return _in_force(self.base_bar, self.own_bar)

    @property
    def bars_for_trials(self) -> list[Bar]:
        """Return the bars that the trials are held to.

        The change's own is left out if it is the same as the base commit's, or if one of the two
        is deterministic and the other is not, since one run cannot serve both kinds. If the change
        refreshes the baseline, its own bar is the latest results, which must be true of its agent.
        """
        recorded_bar = replace(self.own_bar.without_held(), is_recorded_by_change=True)
        if self.base_bar is None:
            # Release 0.1.0 did not size its baselines, and a larger one would void the acceptance.
            baseline = self.own_bar.baseline
            is_accepted_in_0_1 = self.preflight.accepted and baseline and baseline.is_from_0_1
            return [recorded_bar if is_accepted_in_0_1 else self.own_bar]
        is_same_kind = self.base_bar.rules.deterministic == self.own_bar.rules.deterministic
        # A fingerprint does not show that a default of release 0.1.0 was taken out.
        is_stricter = any(loosened_keys(self.own_bar.rules, self.base_bar.rules))
        if is_same_kind and (is_stricter or self.base_bar.fingerprint != self.own_bar.fingerprint):
            is_refreshed = self.own_bar.baseline != self.base_bar.baseline
            return [self.base_bar, recorded_bar if is_refreshed else self.own_bar]
        return [self.base_bar]

    @property
    def needs_trials(self) -> bool:
        """Return whether any trial could change the verdict."""
        if any(finding.rule == "require_approval" for finding in self.preflight.findings):
            return False
        bar = self.base_bar or self.own_bar
        rules = bar.rules
        return bool(bar.baseline or rules.has_limits or rules.must_pass_tags or rules.attachment)


def plan_gate(
    plan: Plan, gate: Gate, base: BaseCommit | None, trigger: Trigger | None, *, is_named: bool
) -> PlannedGate:
    """Work out all that can be known about a gate without running it."""
    own_bar = Bar(gate.rules, read_baseline(gate.baseline_file))
    committed_bar = base.bar(gate.id, gate.rules) if base else None
    own_bar = _with_committed_control(own_bar, committed_bar)
    held_notes: list[Finding] = []
    if base is None:
        own_bar, held_notes = own_bar_alone(own_bar, trigger)
    is_unreadable = bool(base and base.baseline_problem(gate.id))
    base_bar = _base_bar(committed_bar, own_bar, is_unreadable)
    bars = _in_force(base_bar, own_bar)

    locks = changed_locks(plan, gate, committed_bar)
    choice = RunChoice(True, "it was named")
    if not is_named:
        choice = choose_whether_to_run(plan, gate, bars, base, trigger, locks)
    lowering = Lowering()
    if base and committed_bar:
        lowering = review_lowering(gate, base, committed_bar, own_bar)

    findings = list(lowering.findings)
    if not is_unreadable:
        findings += _baseline_findings(committed_bar, own_bar, choice.runs, lowering)
    if choice.runs:
        findings += _approval_and_import_findings(plan, gate, bars)
        findings += held_notes or held_note(bars[0])
        findings += judge_vacuous(bars)
    prefix = None
    if any(limits_prefix(bar.rules) for bar in bars):
        prefix = count_prefix(plan, gate.target)
        findings += judge_prefix(prefix, bars, own_bar)

    preflight = Preflight(
        id=gate.id,
        runs=choice.runs,
        reason=choice.reason,
        mode=strongest_mode(bar.rules.mode for bar in bars),
        is_new=base is not None and committed_bar is None,
        lowered=lowering.ways,
        accepted=lowering.accepted,
        lowered_results=_lowered_results(committed_bar, own_bar, lowering),
        owed=[] if choice.runs else _owed(plan, gate, bars, base, locks),
        recordings=changed_recordings(plan, gate, base) if base else None,
        locks=locks,
        prefix=prefix,
        findings=findings,
    )
    # The reports compare with the first bar's baseline.
    if choice.runs and base_bar:
        base_bar = with_baseline_locks(plan, gate, base_bar)
    elif choice.runs:
        own_bar = with_baseline_locks(plan, gate, own_bar)
    return PlannedGate(
        gate,
        preflight,
        base_bar,
        own_bar,
        may_fall_back=may_fall_back(bars, trigger),
        may_be_incremental=may_be_incremental(bars, trigger),
    )


def removal_preflight(plan: Plan, base: BaseCommit, gate_id: str) -> Preflight:
    """Return what the files say about a gate that only the base commit has."""
    ways = ["it deletes or renames the gate"]
    accepted = accepted_removal(plan, base, gate_id)
    return Preflight(
        id=gate_id,
        runs=False,
        reason="this change removes it",
        lowered=ways,
        accepted=accepted,
        findings=[] if accepted else [unaccepted_lowering(gate_id, ways, base)],
    )


def choose_mode(
    plan: Plan, base: BaseCommit | None, planned: PlannedGate, settings: RunSettings
) -> tuple[RunSettings, list[Finding]]:
    """Return the settings with `--mode` or else the gate's, and a note if that had to fall back."""
    mode = settings.mode or planned.preflight.mode
    can_fall_back = planned.may_fall_back and not outside_service(planned.gate.target)
    is_demanded = settings.mode is not None or settings.record
    if mode == "live" and can_fall_back and not is_demanded:
        absent = _absent_secrets(plan, planned.gate, base)
        if absent:
            note = f"{listed(absent)} is not set, so the model's answers are replayed, not live"
            return replace(settings, mode="replay"), [finding("fallback", "pass", note)]
    return replace(settings, mode=mode), []


def _absent_secrets(plan: Plan, gate: Gate, base: BaseCommit | None) -> list[str]:
    if not gate.secrets:
        return _secrets_that_the_setup_lacked(base)
    load_env_files(plan.env_files)
    variables = with_program_keys(gate.target, plan.root)
    needed = sorted(set(gate.secrets) - (gate.target.spare_keys(variables) - gate.eval.secrets))
    absent = [name for name in needed if not variables.get(name, "").strip()]
    base_gate = base.gate(gate.id) if base and absent else None
    if base_gate:
        # A change could name a secret that nobody has, so as never to run live.
        return [name for name in absent if name in base_gate.secrets]
    return absent


def _secrets_that_the_setup_lacked(base: BaseCommit | None) -> list[str]:
    """Return those that the workflow reports, since `ci.setup` may be what logs an agent in."""
    lacked = os.getenv("GATEWRIGHT_SETUP_LACKED", "").split()
    steps = base.project.ci.setup if base else []
    # Here too, a secret that the change adds does not count.
    return [name for name in lacked if any(name in step.secrets for step in steps)]


def _in_force(base_bar: Bar | None, own_bar: Bar) -> list[Bar]:
    return [base_bar, own_bar] if base_bar else [own_bar]


def _with_committed_control(own_bar: Bar, committed_bar: Bar | None) -> Bar:
    """Return the change's bar with the base commit's `control`, where that can decide a verdict.

    Pairs pass some checks that the stored baseline fails, and the reverse. So an edit of `control`
    needs no acceptance, and counts only once it is merged.
    """
    if committed_bar is None or committed_bar.rules.deterministic or own_bar.rules.deterministic:
        return own_bar
    rules = own_bar.rules.model_copy(update={"control": committed_bar.rules.control})
    return replace(own_bar, rules=rules)


def _base_bar(committed_bar: Bar | None, own_bar: Bar, is_unreadable: bool) -> Bar | None:
    """Return the base commit's bar as it applies, unless the change has leave to replace it."""
    if committed_bar is None or own_bar.acceptance_reason(committed_bar):
        return None
    if is_unreadable:
        # The change's own baseline never takes the place of one that cannot be read.
        return committed_bar
    committed = committed_bar.baseline
    own = own_bar.baseline
    # Real answers are not held to a stub's.
    leaves_the_stub = committed and own and committed.source == "stub" and own.source != "stub"
    if committed is None or leaves_the_stub:
        return replace(committed_bar, baseline=own)
    return committed_bar


def _lowered_results(
    committed_bar: Bar | None, own_bar: Bar, lowering: Lowering
) -> LoweredResults | None:
    """Return what an accepted baseline gives up. The run, being held to it, cannot show that."""
    old = committed_bar.baseline if committed_bar else None
    new = own_bar.baseline
    if not (lowering.accepted and lowering.ways and old and new):
        return None
    moved = moved_cases(Comparison(old, new))
    broken = [case_id for case_id, change in moved.items() if change == "worse"]
    before = old.mean_reference.results.summary
    if not broken and (new.summary.score or 0) >= (before.score or 0):
        return None
    cases = [
        CaseChange(
            id=case_id,
            change="regressed",
            before=Figures.of(old.cases[case_id]),
            after=Figures.of(new.cases[case_id]),
        )
        for case_id in broken[:_MOST_BROKEN_CASES]
    ]
    return LoweredResults(before=before, after=new.summary, cases=cases, broken=len(broken))


def _baseline_findings(
    committed_bar: Bar | None, own_bar: Bar, runs: bool, lowering: Lowering
) -> Iterator[Finding]:
    """Yield a finding if the change, or the base commit, lacks a baseline."""
    if own_bar.baseline is None:
        if runs or (committed_bar and committed_bar.baseline):
            message = f"{missing_baseline_message(own_bar.rules.id)}, and commit it"
            yield finding("baseline", "unknown", message)
    elif runs and committed_bar and committed_bar.baseline is None and not lowering.accepted:
        note = "the base commit has no baseline, so this change's own is used"
        yield finding("baseline", "pass", note)


def _approval_and_import_findings(plan: Plan, gate: Gate, bars: Sequence[Bar]) -> Iterator[Finding]:
    is_approval_required = any(bar.rules.require_approval for bar in bars)
    unapproved = why_unapproved(plan, gate.eval, is_approval_required)
    if unapproved:
        yield finding("require_approval", "fail", unapproved)
    forbidden: set[str] = set()
    for bar in bars:
        forbidden.update(bar.rules.forbid_imports)
    yield from judge_imports(plan, gate.target, forbidden)


def _owed(
    plan: Plan, gate: Gate, bars: Sequence[Bar], base: BaseCommit | None, locks: Drift | None
) -> list[str]:
    """Return the edited surfaces that wait for a live gate which pull requests never run."""
    is_live = any(bar.rules.mode == "live" for bar in bars)
    runs_on_changes = any("pull_request" in bar.rules.triggers for bar in bars)
    if base is None or not is_live or runs_on_changes:
        return []
    owed = owed_surfaces(plan, gate, bars[-1].baseline, base)
    if locks:
        owed += owed_locks(plan, gate, bars[-1].baseline, locks)
    return owed
