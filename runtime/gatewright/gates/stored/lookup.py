"""Looking up the stored run or baseline that a user names."""

from collections.abc import Callable, Mapping
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import require_baseline
from gatewright.gates.comparing.comparison import Comparison, NamedResults
from gatewright.runtime.records.bundles import is_bundle, unpack_bundle
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.long_json import Batched, long_fingerprint
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import (
    RUN_FILE,
    Run,
    find_runs,
    finished_runs,
    latest_first,
    read_run,
    read_run_outline,
)
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, closest
from gatewright.spec.fingerprint import fingerprint

LATEST = "latest"


def find_stored(plan: Plan | None, runs_dir: Path, name: str) -> NamedResults:
    """Return the baseline of a gate's id or at a path, or else the run that `find_run` finds."""
    if plan and name in plan.gates:
        return _named_baseline(plan.gates[name].baseline_file)
    path = Path(name)
    if path.is_file() and path.name != RUN_FILE and not is_bundle(path):
        return _named_baseline(path)
    folder, run = find_run(runs_dir, name, plan)
    return named_run(run, folder)


def find_run(
    runs_dir: Path,
    name: str,
    plan: Plan | None = None,
    wanted: Callable[[Run], bool] = lambda run: True,
) -> tuple[Path, Run]:
    """Return the folder and the record of a finished run.

    `name` is `latest`, the id or path of a run or a bundle, or a gate's or an eval's id.
    `latest` is the latest run that is `wanted`, which is asked without the results of its cases.
    """
    if plan and name in plan.gates:
        gate = plan.gates[name]
        return _latest_run(runs_dir, lambda run: is_run_for(gate, run), f"gate {name}")
    if plan and name in plan.evals:
        return _latest_run(runs_dir, lambda run: run.eval == name, "run TARGET EVAL")
    if name == LATEST:
        return _latest_run(runs_dir, wanted, "run TARGET EVAL")

    for path in (runs_dir / name, Path(name)):
        file = _run_file(path)
        if file.is_file():
            return file.parent, _read_finished_run(file)
    raise _unknown_name(name, runs_dir, plan)


def best_run(runs_dir: Path, like: NamedResults) -> NamedResults:
    """Return the other run with the highest mean score, of those with like cases and scorers."""
    rivals = [run for run in finished_runs(runs_dir) if _is_rival(run, like)]
    if not rivals:
        message = f"no other complete run has the cases and scorers of {like.name}"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "name both sides instead"))
    return named_run(max(rivals, key=lambda run: (run.summary.score, run.started)))


def run_behind(runs_dir: Path, results: Results, other_than: str = "") -> Path | None:
    """Return the folder of a run that shows what the target said when a baseline was recorded."""
    candidates = [
        run
        for run in finished_runs(runs_dir, read_run_outline)
        if _has_subject_of(run, results) and not run.smoke and run.id != other_than
    ]
    if not candidates:
        return None
    if len(candidates) == 1:
        return runs_dir / candidates[0].id
    grades = grades_of(results)

    def likeness(run: Run) -> tuple[object, ...]:
        stored = find_runs([runs_dir / run.id / RUN_FILE])
        has_the_same_grades = any(grades_of(each.without_reruns()) == grades for _, each in stored)
        is_whole = not run.summary.unknown
        return has_the_same_grades, is_whole, run.purpose.startswith("baseline"), run.started

    return runs_dir / max(candidates, key=likeness).id


def subject_of(results: Results) -> str:
    """Return a fingerprint that is the same for all results of one version of a target and eval."""
    return fingerprint([results.target, results.surfaces, results.eval, results.source])


def grades_of(results: Results) -> str:
    """Return a fingerprint that is the same for a run and for the baseline that was made of it."""
    return long_fingerprint(Batched(results.cases, _grades_by_case))


def named_run(run: Run, folder: Path | None = None) -> NamedResults:
    """Return a run as one side of a comparison, without the reruns that would bias it."""
    return NamedResults(f"run {run.id}", run.without_reruns(), folder)


def judges(gate: Gate, run: Run) -> bool:
    """Return whether the gate is of the run's target, prompt variant and eval."""
    is_same_target = (
        run.target == gate.target.id and run.prompt_variant == gate.target.prompt_variant
    )
    return is_same_target and run.eval == gate.eval.id


def is_run_for(gate: Gate, run: Run) -> bool:
    """Return whether the gate judges the run, and no other gate made it."""
    return judges(gate, run) and gate_that_made(run) in (None, gate.id)


def gate_that_made(run: Run) -> str | None:
    """Return the id of the gate for which a run was made, or None if it was for none."""
    return run.purpose.partition(":")[2] or None


def _grades_by_case(cases: Mapping[str, CaseResult]) -> dict[str, object]:
    grades: dict[str, object] = {}
    for case_id, case in cases.items():
        scores = sorted((float(score), count) for score, count in case.scores)
        grades[case_id] = [case.fingerprint, case.trials, case.passes, scores]
    return grades


def _has_subject_of(run: Run, results: Results) -> bool:
    is_alike = (run.target, run.eval, run.source) == (results.target, results.eval, results.source)
    return is_alike and run.has_surfaces_of(results)


def _latest_run(runs_dir: Path, wanted: Callable[[Run], bool], command: str) -> tuple[Path, Run]:
    """Return the latest whole run that is `wanted`. `command` is what would make one."""

    def is_wanted(run: Run) -> bool:
        return run.finished and not (run.is_auxiliary or run.shard) and wanted(run)

    latest = next(latest_first(runs_dir.glob(f"*/{RUN_FILE}"), is_wanted), None)
    if latest is None:
        hint = f"make one with `gatewright {command}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no finished run", hint))
    return latest


def _run_file(path: Path) -> Path:
    """Return the run's file for the path of a bundle, of a run's folder, or of that file."""
    if is_bundle(path):
        path = unpack_bundle(path)
    return path / RUN_FILE if path.is_dir() else path


def _read_finished_run(file: Path) -> Run:
    run = read_run(file)
    if not run.finished:
        message = f"run {run.id} did not finish"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, "finish it with --resume", Location(file)))
    return run


def _unknown_name(name: str, runs_dir: Path, plan: Plan | None) -> BadInput:
    gate_ids = list(plan.gates) if plan else []
    run_ids = [path.name for path in runs_dir.glob("*")]
    nearest = closest(name, [*gate_ids, LATEST, *run_ids])
    hint = f"did you mean `{nearest}`?" if nearest else f"give a run's id or path, or `{LATEST}`"
    return BadInput(Diagnostic(Code.MISSING_FILE, f"nothing stored is named `{name}`", hint))


def _named_baseline(file: Path) -> NamedResults:
    baseline = require_baseline(file)
    return NamedResults(f"baseline {baseline.gate}", baseline)


def _is_rival(run: Run, like: NamedResults) -> bool:
    if run.is_auxiliary or run.summary.score is None or run.source != like.results.source:
        return False
    if named_run(run).name == like.name:
        return False
    comparison = Comparison(run, like.results)
    return not comparison.cases and not comparison.scorers
