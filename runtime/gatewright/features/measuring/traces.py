"""Score files of traces that no manifest names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Case, Check, Eval, Plan, Target
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.session import run_once
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.trace_files import read_traces
from gatewright.runtime.setup.run_setup import python_of_eval, with_python
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.fingerprint import fingerprint

# The id of both the target and the eval that stand in for manifests.
_STAND_IN_ID = "traces"


def score_traces(
    plan: Plan,
    eval: Eval | None,
    files: Sequence[Path],
    case_field: str | None,
    settings: RunSettings,
) -> Outcome:
    """Score the traces in the files by an eval's checks, and store that as a run.

    With no eval, each trace is a case, and is checked for loops and for an answer.
    """
    target = _target_of_traces(files, case_field)
    if eval is None:
        eval = _eval_of_traces(target.traces)
    target = with_python(target, python_of_eval(plan, eval.id))
    one_trial_each = dict.fromkeys(eval.by_id, 1)
    return run_once(plan, target, eval, one_trial_each, settings)


def target_of_run(plan: Plan, run: Run) -> Target:
    """Return a stored run's target. If `score` made the run, no manifest has it."""
    if run.target == _STAND_IN_ID and run.target not in plan.targets:
        return with_python(_target_of_traces((), None), python_of_eval(plan, run.eval))
    return plan.target(run.target).with_prompt_variant(run.prompt_variant)


def eval_of_run(plan: Plan, run: Run) -> Eval:
    """Return a stored run's eval. Raise BadInput if `score` made the run without one."""
    if run.eval == _STAND_IN_ID and run.eval not in plan.evals:
        message = f"run {run.id} scored traces without an eval, so it has no checks to apply again"
        hint = "score the files with `gatewright score FILE... --eval ID`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    return plan.eval(run.eval)


def _target_of_traces(files: Sequence[Path], case_field: str | None) -> Target:
    names = [str(file) for file in files]
    manifest = AgentManifest(kind="Agent", id=_STAND_IN_ID, adapter="traces", traces=names)
    distinct_files = tuple(dict.fromkeys(file.resolve() for file in files))
    return replace(Target.bare(manifest), traces=distinct_files, case_field=case_field)


def _eval_of_traces(files: tuple[Path, ...]) -> Eval:
    checks = (Check("trajectory", "trajectory", {}),)
    cases = []
    for trace in read_traces(files):
        task = trace.trajectory.task
        task_fingerprint = fingerprint(task)
        case = Case(
            id=trace.name,
            input=task,
            turns=[],
            tags=(),
            checks=checks,
            fingerprint=task_fingerprint,
            input_fingerprint=task_fingerprint,
            min_trials=1,
            place=trace.place,
        )
        cases.append(case)
    return Eval(
        id=_STAND_IN_ID,
        cases=tuple(cases),
        splits={},
        scoring={"trajectory": None},
        sources=frozenset(),
    )
