"""The `redteam` commands."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import EvalId, Json, Run, RunsDir, open_project
from gatewright.commands.result import CommandResult, Exit
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan, Target

_MODES = ("adversarial", "robustness", "stress")


def generate(
    eval: EvalId,
    id: Annotated[
        str | None, Option("--id", metavar="ID", help="By default, EVAL-redteam.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="ID", help="Whose tools to attack. By default, the gate's.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="MODE", help="adversarial, robustness or stress. Repeatable."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same suite.")] = 0,
    json: Json = False,
) -> CommandResult:
    """Write hostile, noisy and stressful forms of an eval's cases."""
    from gatewright.compiler.drafts import as_id
    from gatewright.features.redteam.report import suite_blocks
    from gatewright.features.redteam.suite import redteam_suite

    modes = only or []
    for mode in modes:
        if mode not in _MODES:
            raise BadParameter(f"`{mode}` is no mode; {suggest(mode, _MODES)}", param_hint="--only")
    plan = open_project()
    suite_id = as_id(id or f"{eval}-redteam")
    attacked = _choose_target(plan, eval, target)
    suite = redteam_suite(plan, eval, attacked, suite_id, modes, seed)
    files = write(suite.drafts)
    return CommandResult(
        blocks=suite_blocks(suite_id, suite.counts, attacked.id if attacked else "TARGET"),
        document={"eval": suite_id, "written": files, "attacks": suite.counts},
    )


def report(run: Run = "latest", runs_dir: RunsDir = None, json: Json = False) -> CommandResult:
    """Show which attacks succeeded."""
    from gatewright.features.redteam.report import redteam_blocks
    from gatewright.features.redteam.results import redteam_report
    from gatewright.gates.stored.lookup import find_run
    from gatewright.gates.stored.stored_run import StoredRun

    plan = open_project()
    runs_dir = runs_dir or plan.runs_dir
    suite_ids = {id for id, eval in plan.evals.items() if eval.is_redteam}
    folder, suite_run = find_run(runs_dir, run, plan, lambda other: other.eval in suite_ids)
    results = redteam_report(StoredRun(plan, runs_dir, folder, suite_run))
    if results is None:
        message = f"run {suite_run.id} has no case of a red-team suite, as that is now"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "run the suite again"))
    exit_code = Exit.UNKNOWN if results.unknown else Exit.DONE
    return CommandResult(redteam_blocks(results), results, exit_code)


def _choose_target(plan: "Plan", eval_id: str, target_id: str | None) -> "Target | None":
    """Return the target that is named, else the one that the eval gates, else the first."""
    from gatewright.features.authoring.reviewing import gated_target

    if target_id:
        return plan.target(target_id)
    return gated_target(plan, eval_id) or next(iter(plan.targets.values()), None)
