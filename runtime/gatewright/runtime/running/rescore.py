"""Score a stored run's answers by today's checks, without running the agent."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.session import RunSession, RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


def rescore(plan: Plan, folder: Path, run: Run, settings: RunSettings) -> Outcome:
    """The result is a new run. Cases added since are left out, and changed inputs are unknown."""
    target, eval = (
        plan.target(run.target).with_prompt_variant(run.prompt_variant),
        plan.eval(run.eval),
    )
    cases = [case for case in eval.cases if case.id in run.cases]
    if not cases:
        message = f"eval `{eval.id}` no longer has any case of run {run.id}"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "run it again"))
    settings = replace(
        settings,
        purpose="rescore",
        rescore=(folder, run),
        seed=run.seed,
        first_trials=run.first_trials,
    )
    with RunSession(plan, target, eval, cases, settings) as again:
        again.measure({case.id: run.cases[case.id].trials for case in cases})
        return again.finish(
            {id: case.trials for id, case in run.planned.items() if id in eval.by_id}
        )
