"""Naming the edits behind a check that did not pass."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.cause_result import CheckCause, Edit
from gatewright.gates.causes.changed_lines import with_lines
from gatewright.gates.causes.earlier_commit import earlier_commit, origin_behind
from gatewright.gates.causes.edits import EarlierFiles, EditFinder
from gatewright.gates.causes.renames import with_renames
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.stored.lookup import subject_of
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import finished_runs, read_run_outline
from gatewright.spec.diagnostics import BadInput

_MOST_EDITS = 50
_MOST_EDITS_QUOTED = 3
_MOST_UNUSED_NAMED = 3


def find_cause(
    plan: Plan,
    gate: Gate,
    baseline: Baseline,
    outcome: Outcome,
    base: BaseCommit | None,
    broken_case: str | None,
) -> CheckCause:
    """Return what has changed since the results were recorded that `broken_case` is held to."""
    try:
        return _compare_files(plan, gate, baseline, outcome, base, broken_case)
    except Exception as error:
        # Nothing that goes wrong here may cost the check its verdict.
        unseen = f"any file (comparing them raised {type(error).__name__})"
        return CheckCause(edits=[], not_compared=[unseen])


def _compare_files(
    plan: Plan,
    gate: Gate,
    baseline: Baseline,
    outcome: Outcome,
    base: BaseCommit | None,
    broken_case: str | None,
) -> CheckCause:
    run = outcome.run
    origin = origin_behind(baseline, broken_case)
    earlier = earlier_commit(plan, gate, baseline, origin, base.commit if base else None)
    tree = WorkingTree(plan, [outcome.folder.parent])
    declared = DeclaredFiles.of(tree, gate.target, gate.eval)
    surfaces = surfaces_since(origin.surfaces, baseline, run)
    finder = EditFinder(
        declared,
        run,
        UsedFiles.read(outcome.folder) or UsedFiles(),
        surfaces,
        EarlierFiles(origin, *earlier, files_of_refresh(outcome.folder.parent, baseline)),
    )
    edits = finder.edits(base.changes if base else None)
    if edits and earlier.commit:
        # A partial clone may lack the old files, which leaves the names to show.
        with suppress(BadInput, OSError):
            edits = _in_detail(edits, tree, earlier.commit, base)
    suspects = [edit for edit in edits if edit.use != "unused"]
    has_several = len(suspects) > 1 or len(surfaces.names) > 1
    blame = f"gatewright diagnose {gate.id} --blame"
    return CheckCause(
        edits=suspects[:_MOST_EDITS],
        since=earlier.commit,
        more_edits=len(suspects[_MOST_EDITS:]),
        unused_edits=len(edits) - len(suspects),
        unused_files=[] if suspects else [edit.file for edit in edits[:_MOST_UNUSED_NAMED]],
        not_compared=finder.not_compared(),
        command=blame if has_several else None,
    )


def surfaces_since(surfaces: dict[str, str], baseline: Results, run: Results) -> Drift:
    """Return how a run differs from the surfaces of the baseline, or of results that it holds."""
    return Comparison(baseline.model_copy(update={"surfaces": surfaces}), run).surfaces


def files_of_refresh(runs_dir: Path, baseline: Results) -> UsedFiles | None:
    """Return the files that the refresh behind a baseline used, if its run is stored here."""
    if isinstance(baseline, Baseline) and baseline.held:
        return None
    refreshes = [
        run
        for run in finished_runs(runs_dir, read_run_outline)
        if run.purpose.startswith("baseline") and _measured(run) == _measured(baseline)
    ]
    latest = max(refreshes, key=lambda run: run.started, default=None)
    return UsedFiles.read(runs_dir / latest.id) if latest else None


def _measured(results: Results) -> tuple[object, ...]:
    return subject_of(results), results.loaded, results.summary.score


def _in_detail(
    edits: Sequence[Edit], tree: WorkingTree, commit: str, base: BaseCommit | None
) -> list[Edit]:
    """Return the edits with renames paired, and the likeliest with their changed lines."""
    repository = tree.plan.repository
    earlier = CommitCopy(repository, commit)
    # The change's own edit of a file is quoted without those that were merged before it.
    before_change = earlier
    if base and base.commit != commit:
        before_change = CommitCopy(repository, base.commit)
    redactor = Redactor(tree.plan)
    detailed = with_renames(edits, repository, earlier)
    for index, edit in enumerate(detailed[:_MOST_EDITS_QUOTED]):
        if edit.use != "unused":
            other_side = earlier if edit.is_merged else before_change
            detailed[index] = with_lines(edit, tree, other_side, redactor)
    return detailed
