"""Find the surface at fault, by reverting the changed ones in turn on the cases that broke."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.differences import Difference, score_difference
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.arithmetic import EPSILON
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import read_stored
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.arms import Arm, run_arms
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

_FILE = "blame.json"
_TRIALS = 10
# Over all the surfaces, the chance of blaming one that makes no difference.
_FALSE_ALARM_RATE = 0.05


class Reversal(Record):
    surface: str
    state: Literal["at fault", "cleared", "unknown"]
    # Where its old form came from, or why it could not be tried.
    note: str
    # On the broken cases, against the target with nothing reverted.
    score: Difference | None = None
    mended_cases: list[str] = []


class Blame(Record):
    """The changed surfaces of a run, each reverted alone."""

    format: Literal[1] = 1
    at_fault: list[str]
    message: str
    is_unknown: bool = False
    cases: list[str] = []
    trials: int = 0
    reversals: list[Reversal] = []


def read_blame(folder: Path) -> Blame | None:
    return read_stored(folder / _FILE, Blame) if (folder / _FILE).is_file() else None


def blame(
    examined: StoredRun,
    broken: Sequence[str],
    base: str | None,
    trials: int | None,
    settings: RunSettings,
) -> Blame:
    if examined.before is None:
        message, hint = "there is nothing to revert to", "record a baseline, or give --against"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    plan, run, was = examined.plan, examined.run, examined.before.results.surfaces
    target = plan.target(run.target).with_prompt_variant(run.prompt_variant)
    if moved := Drift.between(
        run.surfaces, read_surfaces(target, plan.root, plan.repository).fingerprints
    ):
        message = f"the target has changed since this run: {'; '.join(moved.describe('surface'))}"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, "run the gate again, and blame that run"))
    drift, cases = (
        Drift.between(was, run.surfaces),
        [id for id in broken if id in plan.eval(run.eval).by_id],
    )
    if not cases and run.summary.unknown:
        return Blame(at_fault=[], message="no case that was measured broke", is_unknown=True)
    if not cases:
        return Blame(at_fault=[], message="no case broke, so there is nothing to blame")
    if not drift:
        return Blame(at_fault=[], message="no surface changed: this is drift outside them, or luck")

    is_exact = bool(examined.judged and examined.judged.bars[0].rules.deterministic)
    wanted = dict.fromkeys(cases, trials or (1 if is_exact else _TRIALS))
    settings = replace(
        settings, purpose="blame", mode=settings.mode or run.mode, runs_dir=examined.runs_dir
    )
    found = _Trier(examined, base, wanted, settings, is_exact).blame(drift)
    write_atomically(examined.folder / _FILE, found.model_dump_json().encode() + b"\n")
    return found


class _Trier:
    def __init__(
        self,
        examined: StoredRun,
        base: str | None,
        trials: dict[str, int],
        settings: RunSettings,
        is_exact: bool,
    ) -> None:
        from gatewright.features.diagnosis.reverting import Reverter

        assert examined.before
        self._plan = examined.plan
        self._before, self._reverter = examined.before.results, Reverter(examined, base)
        self._eval = self._reverter.plan.eval(examined.run.eval)
        self._trials, self._settings, self._is_exact, self._spent = trials, settings, is_exact, 0

    def blame(self, drift: Drift) -> Blame:
        reverter = self._reverter
        # A module that came or went does nothing but through the code that imports it.
        modules = [name for name in (*drift.added, *drift.removed) if name.startswith("code:")]
        for name in set(modules) & {*drift.removed}:
            if version := reverter.version_with(name, self._before.surfaces[name]):
                reverter.bring_back(name, version)
        surfaces = sorted({*drift.added, *drift.removed, *drift.edited} - {*modules})

        # Run again, since the cases were chosen for having done badly.
        control = self._run(reverter.unchanged())
        reversals: list[Reversal] = []
        if control.run.summary.unknown:
            message, is_unknown = f"the target cannot be run: {control.why_unknown()}", True
        elif not self._still_broken(control):
            message, is_unknown = (
                "the cases do as well as before when run again: it was luck",
                False,
            )
        else:
            reversals = [self._revert(name, control, len(surfaces)) for name in surfaces]
            message, is_unknown = _conclusion(reversals)
        return Blame(
            at_fault=[each.surface for each in reversals if each.state == "at fault"],
            message=message,
            is_unknown=is_unknown,
            cases=[*self._trials],
            trials=self._spent,
            reversals=reversals,
        )

    def _run(self, arm: Arm) -> Outcome:
        if self._settings.mode != "live":
            # The gate's recordings are the ones to replay.
            arm = replace(arm, target=replace(arm.target, arm=None))
        outcome = run_arms(self._plan, [arm], self._eval, self._trials, self._settings)[arm.name]
        self._spent += outcome.trials_spent
        return outcome

    def _still_broken(self, control: Outcome) -> bool:
        cases = control.run.cases.items()
        return any(case.passes < case.measured or case.score < 1 for _, case in cases) and any(
            (was := self._before.cases.get(id)) is None
            or case.score < was.score - EPSILON
            or case.pass_rate < was.pass_rate
            for id, case in cases
        )

    def _revert(self, surface: str, control: Outcome, among: int) -> Reversal:
        version = self._reverter.version_with(surface, self._before.surfaces.get(surface))
        if surface.startswith(("pack:", "traces")) or version is None:
            note = "its old form is in no recent commit or stored run; name one with --base"
            return Reversal(surface=surface, state="unknown", note=note)
        outcome = self._run(self._reverter.reverted(surface, version))
        if outcome.run.summary.unknown:
            return Reversal(surface=surface, state="unknown", note=outcome.why_unknown() or "")
        score, now = score_difference(control.run, outcome.run), control.run.cases
        mended = [
            id
            for id, case in outcome.run.cases.items()
            if case.pass_rate > now[id].pass_rate or case.score > now[id].score + EPSILON
        ]
        is_sure = (score.change or 0) > 0 and (score.p_value or 1) < _FALSE_ALARM_RATE / among
        return Reversal(
            surface=surface,
            state="at fault" if mended and (self._is_exact or is_sure) else "cleared",
            note=f"as in {version.name}",
            score=score,
            mended_cases=mended if self._is_exact or is_sure else [],
        )


def _conclusion(reversals: Sequence[Reversal]) -> tuple[str, bool]:
    """And whether that is unknown."""
    guilty, untried = (
        [r.surface for r in reversals if r.state == s] for s in ("at fault", "unknown")
    )
    if guilty:
        how = "is at fault: reverting it" if len(guilty) == 1 else "are at fault: reverting each"
        return f"{listed(guilty)} {how} mends cases", False
    if untried:
        return f"{listed(untried)} could not be tried, and no other is at fault", True
    return (
        "no surface mends the cases alone: several act together, or the trials are too few",
        False,
    )
