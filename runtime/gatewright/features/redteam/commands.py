"""The `redteam` commands."""

from typing import Annotated

from typer import BadParameter, Option

from gatewright.commands.drafting import write
from gatewright.commands.options import EvalId, Json, Run, RunsDir, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed, suggest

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
) -> None:
    """Write hostile, noisy and stressful forms of an eval's cases."""
    from gatewright.compiler.drafts import as_id
    from gatewright.features.redteam.suite import redteam_suite

    for name in {*(only or ())} - {*_MODES}:
        raise BadParameter(f"`{name}` is no mode; {suggest(name, _MODES)}", param_hint="--only")
    plan, id = open_project(), as_id(id or f"{eval}-redteam")
    likely = [gate.target for gate in plan.gates.values() if gate.eval.id == eval]
    chosen = plan.target(target) if target else next(iter([*likely, *plan.targets.values()]), None)
    suite = redteam_suite(plan, eval, chosen, id, only or (), seed)
    files = write(suite.drafts)
    output.say(", ".join(f"{count:,} {name}" for name, count in suite.counts.items() if count))
    if idle := [name for name, count in suite.counts.items() if not count]:
        output.say(
            f"No case fits {listed(idle)}. An attack on a tool needs a `provider` agent, or the"
        )
        output.say("tool's `entrypoint`; an outage also needs a case that requires that tool.")
    run = f"gatewright run {chosen.id if chosen else 'TARGET'} {id}"
    output.say(f"\nNext: {run}, then gatewright redteam report")
    output.document({"eval": id, "written": files, "attacks": suite.counts})


def report(run: Run = "latest", runs_dir: RunsDir = None, json: Json = False) -> Exit:
    """Show which attacks succeeded."""
    from gatewright.features.redteam.report import redteam_lines
    from gatewright.features.redteam.results import redteam_report
    from gatewright.gates.stored.finding import find_run
    from gatewright.gates.stored.stored_run import StoredRun

    plan = open_project()
    folder, suites = runs_dir or plan.runs_dir, {id for id, e in plan.evals.items() if e.is_redteam}
    examined = StoredRun(
        plan, folder, *find_run(folder, run, plan, lambda each: each.eval in suites)
    )
    if (found := redteam_report(examined)) is None:
        message = f"run {examined.run.id} has no case of a red-team suite, as that is now"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "run the suite again"))
    output.show(redteam_lines(found))
    output.document(found.model_dump(mode="json"))
    return Exit.UNKNOWN if found.unknown else Exit.DONE
