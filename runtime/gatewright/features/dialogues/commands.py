"""`path-compare`, and the `route-policy` commands."""

from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.commands.options import EvalId, Json, Run, RunsDir, open_project
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Block, Line, Verbatim
from gatewright.output.lints import count_errors, lint_blocks, lint_document
from gatewright.output.text import shown_path
from gatewright.spec.diagnostics import counted


def path_compare(
    run: Run = "latest",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Show the paths that a run's dialogues took, by strategy."""
    from gatewright.features.dialogues.paths import compare_paths
    from gatewright.features.dialogues.report import path_blocks
    from gatewright.gates.stored.lookup import find_run

    plan = open_project()
    folder, stored = find_run(runs_dir or plan.runs_dir, run, plan)
    comparison = compare_paths(folder, stored, plan.eval(stored.eval))
    return CommandResult(path_blocks(comparison), comparison)


def template(
    strategy: Annotated[
        Literal["direct", "alternative", "recovery", "exploration", "efficient", "thorough"],
        Option(help="That of the best route."),
    ] = "direct",
    json: Json = False,
) -> CommandResult:
    """Print a policy to start from."""
    from gatewright.compiler.manifest_edits import as_yaml
    from gatewright.features.dialogues.drafts import example_policy
    from gatewright.features.dialogues.routes_file import as_written

    document = {"route_policy": as_written(example_policy(strategy))}
    return CommandResult([Verbatim(as_yaml(document).rstrip())], document)


def draft(
    eval: EvalId,
    apply: Annotated[bool, Option("--apply", help="Write them to routes/EVAL.yaml.")] = False,
    json: Json = False,
) -> CommandResult:
    """Draft a policy for each dialogue that has none."""
    from gatewright.compiler.manifest_edits import as_yaml
    from gatewright.features.dialogues.drafts import draft_policies
    from gatewright.features.dialogues.routes_file import add_policies, as_written

    plan = open_project()
    policies = draft_policies(plan.eval(eval))
    cases = {id: {"route_policy": as_written(policy)} for id, policy in policies.items()}

    file = None
    block: Block
    if not policies:
        block = Line("Every dialogue with paths has a policy.")
    elif apply:
        file = shown_path(add_policies(plan, plan.eval(eval), policies))
        block = Line(f"wrote {file}; review and commit it.")
    else:
        block = Verbatim(as_yaml({"cases": cases}).rstrip())
    return CommandResult([block], {"cases": cases, "file": file})


def lint(
    eval: EvalId,
    target: Annotated[
        str | None, Option(metavar="ID", help="Check that this agent has the tools required.")
    ] = None,
    json: Json = False,
) -> CommandResult:
    """Find gaps in an eval's policies."""
    from gatewright.features.dialogues.declared import declared_dialogues
    from gatewright.features.dialogues.lint import lint_policies

    plan = open_project()
    diagnostics = lint_policies(plan.eval(eval), plan.target(target) if target else None)
    checked = counted(len(declared_dialogues(plan.eval(eval))), "dialogue")
    exit_code = Exit.FAILED if count_errors(diagnostics) else Exit.DONE
    return CommandResult(lint_blocks(diagnostics, checked), lint_document(diagnostics), exit_code)


def explain(eval: EvalId, json: Json = False) -> CommandResult:
    """Show which routes apply in each case."""
    from gatewright.features.dialogues.declared import declared_dialogues
    from gatewright.features.dialogues.report import policy_blocks, policy_document

    dialogues = declared_dialogues(open_project().eval(eval))
    return CommandResult(policy_blocks(dialogues), policy_document(dialogues))


def benchmark(eval: EvalId, json: Json = False) -> CommandResult:
    """Score an ideal agent on each route, to see that the policy rates it as meant."""
    from gatewright.features.dialogues.rehearsal import rehearse
    from gatewright.features.dialogues.report import rehearsal_blocks

    rehearsals = rehearse(open_project().eval(eval))
    if not rehearsals:
        exit_code = Exit.UNKNOWN
    elif all(rehearsal.is_as_meant for rehearsal in rehearsals):
        exit_code = Exit.DONE
    else:
        exit_code = Exit.FAILED
    document = {"routes": [rehearsal.model_dump() for rehearsal in rehearsals]}
    return CommandResult(rehearsal_blocks(rehearsals), document, exit_code)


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
) -> CommandResult:
    """Decide on a novel route that a run took."""
    from gatewright.features.dialogues.routes_file import RouteDecision, record_decision
    from gatewright.gates.stored.lookup import find_run

    plan = open_project()
    folder, stored = find_run(runs_dir or plan.runs_dir, run, plan)
    decided = RouteDecision(case, decision, route, route_id, reason)
    file = shown_path(record_decision(plan, plan.eval(stored.eval), folder, decided))
    message = f"wrote {file}; review and commit it, and refresh the eval's baselines."
    return CommandResult([Line(message)], {"file": file})
