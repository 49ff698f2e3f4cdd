"""`path-compare`, and the `route-policy` commands."""

from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.commands.options import EvalId, Json, Run, RunsDir, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.features.scorers.commands import report_remarks
from gatewright.spec.diagnostics import counted


def path_compare(
    run: Run = "latest",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Show the paths that a run's dialogues took, by strategy."""
    from gatewright.features.dialogues.paths import compare_paths
    from gatewright.features.dialogues.report import path_lines
    from gatewright.gates.stored.finding import find_run

    plan = open_project()
    folder, stored = find_run(runs_dir or plan.runs_dir, run, plan)
    found = compare_paths(folder, stored, plan.eval(stored.eval))
    output.show(path_lines(found))
    output.document(found.model_dump(mode="json"))


def template(
    strategy: Annotated[
        Literal["direct", "alternative", "recovery", "exploration", "efficient", "thorough"],
        Option(help="That of the best route."),
    ] = "direct",
    json: Json = False,
) -> None:
    """Print a policy to start from."""
    from gatewright.compiler.manifest_edits import as_yaml
    from gatewright.features.dialogues import policies
    from gatewright.features.dialogues.routes_file import plain

    output.document(written := {"route_policy": plain(policies.template(strategy))})
    output.say(as_yaml(written).rstrip())


def draft(
    eval: EvalId,
    apply: Annotated[bool, Option("--apply", help="Write them to routes/EVAL.yaml.")] = False,
    json: Json = False,
) -> None:
    """Draft a policy for each dialogue that has none."""
    from gatewright.compiler.manifest_edits import as_yaml
    from gatewright.features.dialogues import policies
    from gatewright.features.dialogues.routes_file import add_policies, plain
    from gatewright.output.text import shown_path

    plan = open_project()
    drafts = policies.draft(plan.eval(eval))
    written = {"cases": {id: {"route_policy": plain(policy)} for id, policy in drafts.items()}}
    file = shown_path(add_policies(plan, plan.eval(eval), drafts)) if apply and drafts else None
    output.document({**written, "file": file})
    if not drafts:
        output.say("Every dialogue with paths has a policy.")
    else:
        output.say(f"wrote {file}; review and commit it." if file else as_yaml(written).rstrip())


def lint(
    eval: EvalId,
    target: Annotated[
        str | None, Option(metavar="ID", help="Check that this agent has the tools required.")
    ] = None,
    json: Json = False,
) -> Exit:
    """Find gaps in an eval's policies."""
    from gatewright.features.dialogues.policies import dialogues, lint_policies

    plan = open_project()
    remarks = lint_policies(plan.eval(eval), plan.target(target) if target else None)
    return report_remarks(remarks, counted(len(dialogues(plan.eval(eval))), "dialogue"))


def explain(eval: EvalId, json: Json = False) -> None:
    """Show which routes apply in each case."""
    from gatewright.features.dialogues.policies import applies, dialogues
    from gatewright.features.dialogues.report import policy_lines

    found = {id: each for id, (_, each) in dialogues(open_project().eval(eval)).items()}
    output.show(line for each in found.items() for line in policy_lines(*each))
    routes = [
        {
            "case": id,
            **route.model_dump(),
            "valid": route in policy.routes,
            "applies": applies(route, policy),
        }
        for id, dialogue in found.items()
        if (policy := dialogue.route_policy)
        for route in (*policy.routes, *policy.invalid_routes)
    ]
    output.document({"routes": routes})


def benchmark(eval: EvalId, json: Json = False) -> Exit:
    """Score an ideal agent on each route, to see that the policy rates it as meant."""
    from gatewright.features.dialogues.policies import rehearse
    from gatewright.features.dialogues.report import rehearsal_lines

    rehearsals = rehearse(open_project().eval(eval))
    output.show(rehearsal_lines(rehearsals))
    output.document({"routes": [each.model_dump() for each in rehearsals]})
    if any(each.passed != each.meant_to_pass for each in rehearsals):
        return Exit.FAILED
    return Exit.DONE if rehearsals else Exit.UNKNOWN


def review(
    case: Annotated[str, Argument(metavar="CASE", help="The id of a case.")],
    decision: Annotated[
        Literal["approve", "reject", "convert"],
        Option(help="`convert` makes it a declared path and route."),
    ],
    run: Annotated[str, Option("--run", metavar="RUN", help="A run's id or path.")] = "latest",
    route: Annotated[
        str | None, Option(metavar="SIGNATURE", help="Which, if the case took several.")
    ] = None,
    route_id: Annotated[str | None, Option(metavar="ID", help="Its name, once converted.")] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Decide on a novel route that a run took."""
    from gatewright.features.dialogues.routes_file import RouteDecision, record_decision
    from gatewright.gates.stored.finding import find_run
    from gatewright.output.text import shown_path

    plan = open_project()
    folder, stored = find_run(runs_dir or plan.runs_dir, run, plan)
    wanted = RouteDecision(case, decision, route, route_id, reason)
    file = shown_path(record_decision(plan, plan.eval(stored.eval), folder, wanted))
    output.say(f"wrote {file}; review and commit it, and refresh the eval's baselines.")
    output.document({"file": file})
