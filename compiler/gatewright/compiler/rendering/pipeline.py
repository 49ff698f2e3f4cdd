"""The back half of the compiler, which brings the generated files in line with the Plan."""

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.changes import FileChange, compare_with_disk, write_changes
from gatewright.compiler.rendering.checkout import Checkout
from gatewright.compiler.rendering.editor_schema import write_editor_schema
from gatewright.compiler.rendering.render import SESSIONS_FILE, render
from gatewright.compiler.rendering.verify import verify
from gatewright.spec.diagnostics import Diagnostic


def compile_plan(plan: Plan, *, check_only: bool) -> list[FileChange]:
    """Render, verify, compare and, unless `check_only` is set, write. Return what differed.

    Raise BadInput, before anything is written, rather than overwrite a file that is not ours.
    """
    files = render(plan)
    verify(files, plan)
    changes = compare_with_disk(files, plan)
    if not check_only:
        write_changes(changes)
        write_editor_schema(plan.root, plan.repository)
    return changes


def pending_changes(plan: Plan) -> list[FileChange]:
    """Return what `gatewright compile` must change for CI to work."""
    changes = compile_plan(plan, check_only=True)
    if plan.ci.settings.github:
        return changes
    # Another CI system needs no generated file, but one that is there must not be stale.
    return [change for change in changes if change.action == "remove" or _is_stale(change)]


def workflow_warnings(plan: Plan) -> tuple[Diagnostic, ...]:
    """Return why the workflows might fail on a runner, though all is well on this machine."""
    if not plan.has_workflows:
        return ()
    return (*plan.ci.warnings, *Checkout(plan).warnings())


def _is_stale(change: FileChange) -> bool:
    return change.action == "update" and change.path.name == SESSIONS_FILE
