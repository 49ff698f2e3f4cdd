"""Find the run or baseline that a user names."""

from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.gates.baseline import require_baseline
from gatewright.gates.comparison import Comparison
from gatewright.runtime.results import Results
from gatewright.runtime.runs import RUN_FILE, Run, read_run, stored_runs
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, closest

LATEST = "latest"


@dataclass(frozen=True)
class Stored:
    name: str
    results: Results


def find_stored(plan: Plan, runs_dir: Path, name: str) -> Stored:
    """`name` is a gate's id, `latest`, a run's id, or the path of a run or baseline."""
    if name in plan.gates:
        return _baseline(plan.gates[name].baseline_file)
    if name == LATEST:
        if latest := max(stored_runs(runs_dir), key=lambda run: run.started, default=None):
            return _run(latest)
        hint = "make one with `gatewright run TARGET EVAL`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "there is no finished run", hint))

    for path in (runs_dir / name, Path(name)):
        file = path / RUN_FILE if path.is_dir() else path
        if file.is_file() and file.name != RUN_FILE:
            return _baseline(file)
        if file.is_file():
            if not (run := read_run(file)).finished:
                message, hint = f"run {run.id} did not finish", "run it again"
                raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(file)))
            return _run(run)
    near = closest(name, [*plan.gates, LATEST, *(path.name for path in runs_dir.glob("*"))])
    hint = f"did you mean `{near}`?" if near else f"give a gate, a run's id or path, or `{LATEST}`"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"no run or baseline is named `{name}`", hint))


def best_run(runs_dir: Path, like: Stored) -> Stored:
    """Of the other runs with the same cases and scorers, the one with the highest mean score."""
    rivals = [
        run
        for run in stored_runs(runs_dir)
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
