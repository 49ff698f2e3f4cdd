"""Finding the edit at fault, by putting changed files and surfaces back on the cases that broke."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatewright.compiler.repository.commit import CommitCopy
from gatewright.features.diagnosis.blame_record import Blame, write_blame
from gatewright.features.diagnosis.blame_search import BlameSearch
from gatewright.features.diagnosis.conclusion import describe_fault
from gatewright.features.diagnosis.reverting import Reverter
from gatewright.features.diagnosis.suspects import SuspectFinder
from gatewright.features.diagnosis.versions import TargetHistory, target_of_run
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.cause_result import Edit
from gatewright.gates.causes.cause import files_of_refresh, surfaces_since
from gatewright.gates.causes.changed_lines import with_lines
from gatewright.gates.causes.earlier_commit import EarlierCommit, origin_behind
from gatewright.gates.causes.edits import EarlierFiles, EditFinder
from gatewright.gates.causes.renames import with_renames
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.confirming.ignored_files import is_program
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_since
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

_DEFAULT_TRIALS = 10
_MOST_EDITS_QUOTED = 3


@dataclass(frozen=True)
class _Changes:
    """All that is known to differ between a run's agent and the earlier one."""

    earlier: EarlierFiles
    surfaces: Drift
    edits: list[Edit]
    not_compared: list[str]
    # The programs that the agent runs and git ignores, which no copy builds again.
    builds: list[str]

    @property
    def likely_files(self) -> list[str]:
        return [edit.file for edit in self.edits if edit.use != "unused"]

    @property
    def unbuilt_sources(self) -> list[str]:
        """Return the likeliest of the changed files that may act through such a program."""
        sources = [edit for edit in self.edits if edit.file not in self.builds]
        for use in ("used", "possible") if self.builds else ():
            files = [edit.file for edit in sources if edit.use == use]
            if files:
                return files
        return []


def blame_edits(
    stored: StoredRun,
    broken_cases: Sequence[str],
    base: str | None,
    trials: int | None,
    settings: RunSettings,
) -> Blame:
    """Return which edits broke the cases. If that took trials, keep it with the run.

    `base` is the commit that holds the old files. Without it, they are looked for.
    """
    if stored.before is None:
        hint = "record a baseline, or give --against"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is nothing to revert to", hint))
    run = stored.run
    eval = stored.plan.eval(run.eval)
    tree = WorkingTree(stored.plan, [stored.runs_dir])
    declared = DeclaredFiles.of(tree, target_of_run(stored.plan, run), eval)
    _require_unchanged_target(declared, run)

    cases = [case_id for case_id in broken_cases if case_id in eval.by_id]
    if not cases and run.summary.unknown:
        return Blame(at_fault=[], message="no case that was measured broke", is_unknown=True)
    if not cases and _has_old_agent_fallen(stored):
        message = "the old agent does as badly today, so the provider or the data has drifted"
        return Blame(at_fault=[], message=message)
    if not cases:
        return Blame(at_fault=[], message="no case broke, so there is nothing to blame")
    history = TargetHistory(stored, base)
    before = stored.before.results
    if before.known_locks is None and run.locks:
        before = history.with_locks_of_its_commit(before)
    origin = origin_behind(before, cases[0]) if isinstance(before, Baseline) else Origin.of(before)
    changes = _changes(stored, declared, before, origin, history.earlier_commit(origin))
    obstacle = _without_trials(changes, run)
    if obstacle:
        return obstacle

    reverter = Reverter(stored)
    finder = SuspectFinder(declared, history, reverter, origin)
    is_deterministic = bool(stored.judged and stored.judged.bars[0].rules.deterministic)
    mode = settings.mode or run.mode
    search = BlameSearch(
        plan=stored.plan,
        reverter=reverter,
        suspects=finder.find(changes.surfaces, changes.edits, changes.earlier.commit),
        eval_id=run.eval,
        before=before,
        trials=dict.fromkeys(cases, trials or (1 if is_deterministic else _DEFAULT_TRIALS)),
        settings=replace(settings, purpose="blame", mode=mode, runs_dir=stored.runs_dir),
        is_deterministic=is_deterministic,
    )
    blame = _blame(search, changes, tree)
    write_blame(stored.folder, blame)
    return blame


def _has_old_agent_fallen(stored: StoredRun) -> bool:
    control = stored.result.control if stored.result else None
    return control is not None and control.fault == "baseline"


def _require_unchanged_target(declared: DeclaredFiles, run: Run) -> None:
    """Raise BadInput unless the files still hold the target that the run measured."""
    current = replace(Fingerprints.of_results(run), surfaces=declared.surfaces.fingerprints)
    edits = staleness(run, current).surfaces.describe("surface")
    files = [name for name in changed_since(declared.tree, run.loaded) if not name.endswith("/")]
    if edits or files:
        message = f"the target has changed since this run: {'; '.join(edits) or listed(files)}"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, "run the gate again, and blame that run"))


def _changes(
    stored: StoredRun,
    declared: DeclaredFiles,
    before: Results,
    origin: Origin,
    commit: EarlierCommit,
) -> _Changes:
    used_files = UsedFiles.read(stored.folder) or UsedFiles()
    earlier = EarlierFiles(origin, *commit, files_of_refresh(stored.runs_dir, before))
    surfaces = surfaces_since(origin.surfaces, before, stored.run)
    finder = EditFinder(declared, stored.run, used_files, surfaces, earlier)
    edits = finder.edits()
    repository = stored.plan.repository
    if edits and earlier.commit:
        edits = with_renames(edits, repository, CommitCopy(repository, earlier.commit))
    tree = declared.tree
    ignored = sorted({*finder.ignored_inputs(), *tree.ignored(declared.surface_files)})
    builds = [stored.plan.name(file) for file in map(tree.path, ignored) if is_program(file)]
    return _Changes(earlier, surfaces, edits, finder.not_compared(), builds)


def _without_trials(changes: _Changes, run: Run) -> Blame | None:
    """Return the blame where no trial could add to it."""
    surfaces = changes.surfaces
    if surfaces:
        return None
    if surfaces.has_unseen_service:
        message = "the service may have changed, and no surface has: Gatewright does not start it"
        if changes.likely_files:
            message += f"; with a `start` command, blame can try {listed(changes.likely_files)}"
        return Blame(at_fault=[], message=message, is_unknown=True)
    if changes.likely_files:
        return None
    if surfaces.not_compared:
        message = (
            f"{listed(surfaces.not_compared)} may have changed, and no other surface has: release "
            "0.1.0 recorded no locks, so name the baseline's commit with --base"
        )
        return Blame(at_fault=[], message=message, is_unknown=True)
    if "environment" in run.behaviour.faults:
        return Blame(at_fault=[], message="no surface changed: the environment is broken")
    if changes.edits:
        return None
    if run.out_of_sync:
        return Blame(at_fault=[], message=f"no file changed: {run.out_of_sync}")
    if changes.not_compared:
        unseen = " or ".join(changes.not_compared)
        message = f"no edit was found, but {unseen} may have changed unseen"
        return Blame(at_fault=[], message=message, is_unknown=True)
    return Blame(at_fault=[], message="nothing has changed, so this is drift or luck")


def _blame(search: BlameSearch, changes: _Changes, tree: WorkingTree) -> Blame:
    if search.control.run.summary.unknown:
        message = f"the target cannot be run: {search.control.why_unknown()}"
        found = Blame(at_fault=[], message=message, is_unknown=True)
    elif not search.is_still_broken():
        message = "the cases do as well as before when run again, so no edit can be blamed"
        found = Blame(at_fault=[], message=message)
    else:
        search.search()
        found = _conclude(search, changes)
    reversals = list(search.reversals.values())
    if found.is_unknown and changes.unbuilt_sources:
        # To put back a source without its build clears it of nothing.
        reversals = []
    return Blame(
        at_fault=found.at_fault,
        message=found.message,
        is_unknown=found.is_unknown,
        cases=list(search.trials),
        trials=search.trials_spent,
        suspects=len({suspect.surface for suspect in search.suspects}),
        reversals=reversals,
        edits=_edits_at_fault(search, changes, tree),
    )


def _edits_at_fault(search: BlameSearch, changes: _Changes, tree: WorkingTree) -> list[Edit]:
    reversals = search.reversals.values()
    files = {file for reversal in reversals if reversal.mended_cases for file in reversal.files}
    guilty = [edit for edit in changes.edits if edit.file in files][:_MOST_EDITS_QUOTED]
    if not (guilty and changes.earlier.commit):
        return []
    earlier = CommitCopy(tree.plan.repository, changes.earlier.commit)
    redactor = Redactor(tree.plan)
    used = (edit.model_copy(update={"use": "used"}) for edit in guilty)
    return [with_lines(edit, tree, earlier, redactor) for edit in used]


def _conclude(search: BlameSearch, changes: _Changes) -> Blame:
    reversals = search.reversals.values()
    guilty = [reversal for reversal in reversals if reversal.state == "at fault"]
    if guilty:
        at_fault = [reversal.surface for reversal in guilty]
        return Blame(at_fault=at_fault, message=describe_fault(guilty, changes.surfaces))
    untried = [reversal.surface for reversal in reversals if reversal.state == "unknown"]
    if changes.unbuilt_sources:
        message = (
            f"{listed(changes.unbuilt_sources)} may be at fault, but git ignores "
            f"{listed(changes.builds)}, which blame does not build again; to prove it, have the "
            'agent\'s command build first, as in `[sh, -c, "npm run -s build && npm -s start"]`'
        )
    elif untried:
        message = f"{listed(untried)} could not be tried, and no other is at fault"
    elif search.why_unknown:
        message = f"the target cannot be run with every edit put back: {search.why_unknown}"
    else:
        message = (
            "putting back every edit does not mend the cases, so the cause lies elsewhere, "
            "such as in a provider that has drifted"
        )
        if not search.is_deterministic:
            message += ", or the trials are too few"
        return Blame(at_fault=[], message=message)
    return Blame(at_fault=[], message=message, is_unknown=True)
