"""Finding the surface at fault, by reverting the changed ones in turn on the cases that broke."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gatewright.compiler.plan import Plan
from gatewright.features.diagnosis.blame_record import Blame, Reversal, write_blame
from gatewright.features.diagnosis.reverting import Reverter
from gatewright.features.diagnosis.versions import TargetHistory, target_of_run
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.differences import score_difference
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.locks import LOCK_PREFIX
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

_DEFAULT_TRIALS = 10
# Over all the surfaces, the chance of blaming one that makes no difference.
_FALSE_ALARM_RATE = 0.05
# The beginnings of the names of surfaces that cannot be put back.
_IRREVERSIBLE = ("pack:", "traces")


def blame_surfaces(
    stored: StoredRun,
    broken_cases: Sequence[str],
    base: str | None,
    trials: int | None,
    settings: RunSettings,
) -> Blame:
    """Return which changed surfaces broke the cases. If that took trials, keep it with the run.

    `base` is the commit that holds the old surfaces. Without it, they are looked for.
    """
    if stored.before is None:
        hint = "record a baseline, or give --against"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is nothing to revert to", hint))
    run = stored.run
    before = stored.before.results
    _require_unchanged_target(stored.plan, run)

    cases = [case_id for case_id in broken_cases if case_id in stored.plan.eval(run.eval).by_id]
    if not cases and run.summary.unknown:
        return Blame(at_fault=[], message="no case that was measured broke", is_unknown=True)
    if not cases:
        return Blame(at_fault=[], message="no case broke, so there is nothing to blame")
    history = TargetHistory(stored, base)
    if before.known_locks is None and run.locks:
        before = history.with_locks_of_its_commit(before)
    drift = staleness(before, run).surfaces
    if not drift and drift.has_unseen_service:
        message = "the service may have changed, and no surface has: Gatewright does not start it"
        return Blame(at_fault=[], message=message, is_unknown=True)
    if not drift and drift.not_compared:
        message = (
            f"{listed(drift.not_compared)} may have changed, and no other surface has: release "
            "0.1.0 recorded no locks, so name the baseline's commit with --base"
        )
        return Blame(at_fault=[], message=message, is_unknown=True)
    if not drift and "environment" in run.behaviour.faults:
        return Blame(at_fault=[], message="no surface changed: the environment is broken")
    if not drift:
        cause = run.out_of_sync or "this is drift outside them, or luck"
        return Blame(at_fault=[], message=f"no surface changed: {cause}")

    blame = _BlameSearch.of(stored, before, history, cases, trials, settings).blame(drift)
    write_blame(stored.folder, blame)
    return blame


def _require_unchanged_target(plan: Plan, run: Run) -> None:
    """Raise BadInput unless the files still hold the target that the run measured."""
    surfaces = read_surfaces(target_of_run(plan, run), plan.root, plan.repository).fingerprints
    current = replace(Fingerprints.of_results(run), surfaces=surfaces)
    edits = staleness(run, current).surfaces.describe("surface")
    if edits:
        message = f"the target has changed since this run: {'; '.join(edits)}"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, "run the gate again, and blame that run"))


class _BlameConclusion(NamedTuple):
    message: str
    is_unknown: bool = False


@dataclass
class _BlameSearch:
    """The runs that look for the surface at fault."""

    plan: Plan
    reverter: Reverter
    eval_id: str
    # The results from before the cases broke.
    before: Results
    # The trials of each broken case in one run, by the case's id.
    trials: Mapping[str, int]
    settings: RunSettings
    # Whether one trial is taken as the truth.
    is_deterministic: bool
    trials_spent: int = 0

    @classmethod
    def of(
        cls,
        stored: StoredRun,
        before: Results,
        history: TargetHistory,
        cases: Sequence[str],
        trials: int | None,
        settings: RunSettings,
    ) -> "_BlameSearch":
        """Return a search that runs the cases in the way that the stored run did."""
        is_deterministic = bool(stored.judged and stored.judged.bars[0].rules.deterministic)
        default_trials = 1 if is_deterministic else _DEFAULT_TRIALS
        mode = settings.mode or stored.run.mode
        return cls(
            plan=stored.plan,
            reverter=Reverter(stored, history),
            eval_id=stored.run.eval,
            before=before,
            trials=dict.fromkeys(cases, trials or default_trials),
            settings=replace(settings, purpose="blame", mode=mode, runs_dir=stored.runs_dir),
            is_deterministic=is_deterministic,
        )

    def blame(self, drift: Drift) -> Blame:
        """Revert each changed surface alone, if the cases are still broken without that."""
        self._restore_deleted_modules(drift)
        # The unchanged target runs again, since the cases were chosen for having done badly.
        control = self._run(self.reverter.unchanged_arm())
        reversals = []
        if control.run.summary.unknown:
            message = f"the target cannot be run: {control.why_unknown()}"
            conclusion = _BlameConclusion(message, is_unknown=True)
        elif not _is_still_broken(self.before, control.run):
            message = "the cases do as well as before when run again: it was luck"
            conclusion = _BlameConclusion(message)
        else:
            suspects = _suspects(drift)
            for surface in suspects:
                reversals.append(self._revert(surface, control.run, len(suspects)))
            conclusion = _conclude(reversals, drift)
        return Blame(
            at_fault=_surfaces_in_state(reversals, "at fault"),
            message=conclusion.message,
            is_unknown=conclusion.is_unknown,
            cases=list(self.trials),
            trials=self.trials_spent,
            reversals=reversals,
        )

    def _restore_deleted_modules(self, drift: Drift) -> None:
        """Put deleted modules back for all the runs, since reverted code may import them."""
        for surface in filter(_is_module, drift.removed):
            version = self.reverter.history.version_with(surface, self.before.surfaces[surface])
            if version:
                self.reverter.restore_module(surface, version)

    def _revert(self, surface: str, control: Run, suspect_count: int) -> Reversal:
        version = self.reverter.history.version_with(surface, self.before.surfaces.get(surface))
        if version is None or surface.startswith(_IRREVERSIBLE):
            note = "its old form is in no recent commit or stored run; name one with --base"
            return Reversal(surface=surface, state="unknown", note=note)
        try:
            outcome = self._run_reverted(self.reverter.reverted_arm(surface, version))
        except NotBuilt as error:
            return Reversal(surface=surface, state="unknown", note=str(error))
        if outcome.run.summary.unknown:
            return Reversal(surface=surface, state="unknown", note=outcome.why_unknown() or "")

        score = score_difference(control, outcome.run)
        has_risen = (score.change or 0) > 0
        is_significant = (score.p_value or 1) < _FALSE_ALARM_RATE / suspect_count
        mended = []
        if self.is_deterministic or (has_risen and is_significant):
            mended = _improved_cases(control, outcome.run)
        return Reversal(
            surface=surface,
            state="at fault" if mended else "cleared",
            note=f"as in {version.name}",
            score=score,
            mended_cases=mended,
        )

    def _run_reverted(self, arm: Arm) -> Outcome:
        """Run an arm. On an old lock, the new code may need the packages that came with it."""
        outcome = self._run(arm)
        summary = outcome.run.summary
        has_crashed = summary.unknown or summary.errors
        if not (has_crashed and arm.copy and arm.copy.locks and arm.copy.locks.installs):
            return outcome
        locks = replace(arm.copy.locks, keeps_added_packages=True)
        return self._run(replace(arm, copy=replace(arm.copy, locks=locks)))

    def _run(self, arm: Arm) -> Outcome:
        if self.settings.mode != "live":
            # An arm with a name has recordings of its own, but the gate's are the ones to replay.
            arm = replace(arm, target=replace(arm.target, arm=None))
        eval = self.reverter.plan.eval(self.eval_id)
        outcome = run_arms(self.plan, [arm], eval, self.trials, self.settings)[arm.name]
        self.trials_spent += outcome.trials_spent
        return outcome


def _suspects(drift: Drift) -> list[str]:
    """Return the changed surfaces that are worth reverting.

    A module that came or went does nothing but through the code that imports it.
    """
    came_or_went = [name for name in (*drift.added, *drift.removed) if not _is_module(name)]
    return sorted([*came_or_went, *drift.edited])


def _is_module(surface: str) -> bool:
    return surface.startswith("code:")


def _is_still_broken(before: Results, rerun: Run) -> bool:
    """Return whether any case still falls short, and any is new or does worse than before."""
    if all(case.passes == case.measured and case.score >= 1 for case in rerun.cases.values()):
        return False
    return any(
        case_id not in before.cases or _does_better(before.cases[case_id], than=case)
        for case_id, case in rerun.cases.items()
    )


def _improved_cases(control: Run, reverted: Run) -> list[str]:
    return [
        case_id
        for case_id, case in reverted.cases.items()
        if _does_better(case, than=control.cases[case_id])
    ]


def _does_better(case: CaseResult, than: CaseResult) -> bool:
    return case.pass_rate > than.pass_rate or case.score > than.score + EPSILON


def _conclude(reversals: Sequence[Reversal], drift: Drift) -> _BlameConclusion:
    at_fault = _surfaces_in_state(reversals, "at fault")
    moved = [change for change in drift.packages if LOCK_PREFIX + change.lock in at_fault]
    of_locks = Drift(added=[], removed=[], edited=[], packages=moved)
    bumps = f" ({of_locks.describe_packages()})" if moved else ""
    if len(at_fault) == 1:
        return _BlameConclusion(f"{listed(at_fault)} is at fault: reverting it mends cases{bumps}")
    if at_fault:
        return _BlameConclusion(
            f"{listed(at_fault)} are at fault: reverting each mends cases{bumps}"
        )
    untried = _surfaces_in_state(reversals, "unknown")
    if untried:
        message = f"{listed(untried)} could not be tried, and no other is at fault"
        return _BlameConclusion(message, is_unknown=True)
    return _BlameConclusion(
        "no surface mends the cases alone: several act together, or the trials are too few"
    )


def _surfaces_in_state(reversals: Sequence[Reversal], state: str) -> list[str]:
    return [reversal.surface for reversal in reversals if reversal.state == state]
