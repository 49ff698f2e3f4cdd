"""Find the run or baseline that a user names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.gates.baselines.baseline import require_baseline
from gatewright.gates.comparing.comparison import Comparison
from gatewright.runtime.records.bundles import is_bundle, unpacked
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import RUN_FILE, Run, finished_runs, read_run
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, closest

LATEST = "latest"


@dataclass(frozen=True)
class Stored:
    name: str
    results: Results
    # Of a run.
    folder: Path | None = None


def find_stored(plan: Plan | None, runs_dir: Path, name: str) -> Stored:
    """`name` is a gate's id, the path of a baseline, or anything that `find_run` takes."""
    if plan and name in plan.gates:
        return _baseline(plan.gates[name].baseline_file)
    if Path(name).is_file() and Path(name).name != RUN_FILE and not is_bundle(Path(name)):
        return _baseline(Path(name))
    folder, run = find_run(runs_dir, name, plan)
    return replace(_run(run), folder=folder)


def find_run(
    runs_dir: Path,
    name: str,
    plan: Plan | None = None,
    wanted: Callable[[Run], bool] = lambda run: True,
) -> tuple[Path, Run]:
    """The folder and record of a finished run.

    `name` is `latest`, the id or path of a run or a bundle, or a gate's or an eval's id.
    `latest` is the latest that is `wanted`.
    """
    gate = plan.gates.get(name) if plan else None
    is_eval = bool(plan and name in plan.evals)
    if name == LATEST or gate or is_eval:
        runs = [run for run in finished_runs(runs_dir) if not (run.is_aid or run.shard)]
        if not gate:
            runs = [run for run in runs if (run.eval == name if is_eval else wanted(run))]
        else:
            judged = gate.target.id, gate.target.prompt_variant, gate.eval.id
            runs = [run for run in runs if (run.target, run.prompt_variant, run.eval) == judged]
            runs = [run for run in runs if run.purpose.partition(":")[2] in ("", name)]
        if latest := max(runs, key=lambda run: run.started, default=None):
            return runs_dir / latest.id, latest
        hint = f"make one with `gatewright {f'gate {name}' if gate else 'run TARGET EVAL'}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no finished run", hint))

    for path in (runs_dir / name, Path(name)):
        path = unpacked(path) if is_bundle(path) else path
        if (file := path / RUN_FILE if path.is_dir() else path).is_file():
            if not (run := read_run(file)).finished:
                message, hint = f"run {run.id} did not finish", "finish it with --resume"
                raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file)))
            return file.parent, run
    other_names = plan.gates if plan else ()
    near = closest(name, [*other_names, LATEST, *(path.name for path in runs_dir.glob("*"))])
    hint = f"did you mean `{near}`?" if near else f"give a run's id or path, or `{LATEST}`"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"nothing stored is named `{name}`", hint))


def best_run(runs_dir: Path, like: Stored) -> Stored:
    """Of the other runs with the same cases and scorers, the one with the highest mean score."""
    rivals = [
        run
        for run in finished_runs(runs_dir)
        if _run(run).name != like.name
        and not run.is_aid
        and run.summary.score is not None
        and run.source == like.results.source
        and not ((comparison := Comparison(run, like.results)).cases or comparison.scorers)
    ]
    if not rivals:
        message = f"no other complete run has the cases and scorers of {like.name}"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "name both sides instead"))
    return _run(max(rivals, key=lambda run: (run.summary.score, run.started)))


def _run(run: Run) -> Stored:
    return Stored(f"run {run.id}", run.without_reruns())


def _baseline(file: Path) -> Stored:
    baseline = require_baseline(file)
    return Stored(f"baseline {baseline.gate}", baseline)


def run_behind(runs_dir: Path, results: Results, other_than: str = "") -> Path | None:
    """A stored run that shows what the target said when a baseline was recorded."""
    wanted = results.target, results.eval, results.surfaces, results.source
    alike = [
        run
        for run in finished_runs(runs_dir)
        if (run.target, run.eval, run.surfaces, run.source) == wanted
        and not run.smoke
        and run.id != other_than
    ]
    best = max(
        alike, key=lambda run: (run.purpose.startswith("baseline"), run.started), default=None
    )
    return runs_dir / best.id if best else None
