"""Find the run or baseline that a user names."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.gates.baseline import require_baseline
from gatewright.gates.comparison import Comparison
from gatewright.runtime.results import Results
from gatewright.runtime.runs import RUN_FILE, Run, finished_runs, read_run
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, closest

LATEST = "latest"


@dataclass(frozen=True)
class Stored:
    name: str
    results: Results


def find_stored(plan: Plan, runs_dir: Path, name: str) -> Stored:
    """`name` is a gate's id, the path of a baseline, or anything that `find_run` takes."""
    if name in plan.gates:
        return _baseline(plan.gates[name].baseline_file)
    if Path(name).is_file() and Path(name).name != RUN_FILE:
        return _baseline(Path(name))
    return _run(find_run(runs_dir, name, plan.gates)[1])


def find_run(runs_dir: Path, name: str, other_names: Iterable[str] = ()) -> tuple[Path, Run]:
    """The folder and record of a finished run, given `latest`, its id or its path."""
    if name == LATEST:
        if latest := max(finished_runs(runs_dir), key=lambda run: run.started, default=None):
            return runs_dir / latest.id, latest
        hint = "make one with `gatewright run TARGET EVAL`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no finished run", hint))

    for path in (runs_dir / name, Path(name)):
        if (file := path / RUN_FILE if path.is_dir() else path).is_file():
            if not (run := read_run(file)).finished:
                message, hint = f"run {run.id} did not finish", "finish it with --resume"
                raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file)))
            return file.parent, run
    near = closest(name, [*other_names, LATEST, *(path.name for path in runs_dir.glob("*"))])
    hint = f"did you mean `{near}`?" if near else f"give a run's id or path, or `{LATEST}`"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"nothing stored is named `{name}`", hint))


def best_run(runs_dir: Path, like: Stored) -> Stored:
    """Of the other runs with the same cases and scorers, the one with the highest mean score."""
    rivals = [
        run
        for run in finished_runs(runs_dir)
        if _run(run).name != like.name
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
