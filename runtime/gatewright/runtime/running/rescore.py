"""Score a stored run's answers by today's checks, without running the agent."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Eval, Plan, Target
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


def rescore(
    plan: Plan, target: Target, eval: Eval, folder: Path, run: Run, settings: RunSettings
) -> Outcome:
    """Make a new run of the stored answers.

    Cases that were added since are left out, and those whose input has changed are unknown.
    """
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
    planned = {id: result.trials for id, result in run.planned.items() if id in eval.by_id}
    with RunSession(plan, target, eval, cases, settings) as session:
        session.measure_all({case.id: run.cases[case.id].trials for case in cases})
        return session.finish(planned)
